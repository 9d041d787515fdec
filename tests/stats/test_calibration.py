"""Methods that are truly equal: findings must be as rare, and intervals as sure, as they claim.

Each bound is the stated rate plus the simulation's own error, at the binomial's 99.9 % quantile.
"""

import numpy as np
import pytest
from scipy import stats

from graflag_stats.inference import average_ranks
from graflag_stats.ranks import friedman
from graflag_stats.sweep import tabulate
from tests.stats.records import cell, report

TRIALS, TRUTH = 6000, 0.8


def at_most_five_percent(findings):
    return sum(findings) <= stats.binom.ppf(0.999, len(findings), 0.05)


def equal_models(seeds, trials=TRIALS, shift=0.0):
    """Four models per task. A seed's split is hard or easy for all of them alike."""
    rng = np.random.default_rng(seeds)
    values = TRUTH + rng.normal(0, 0.02, (trials, 4, seeds)) + rng.normal(0, 0.02, (trials, 1, seeds))
    values[:, 0] += shift
    return {f"t{i}": dict(zip("abcd", task, strict=True)) for i, task in enumerate(values.tolist())}


@pytest.mark.parametrize(("method", "seeds"), [("t", 3), ("t", 10), ("wilcoxon", 10)])
def test_false_differences_stay_within_the_stated_rate(method, seeds):
    frame = report(equal_models(seeds)).pairwise(method=method)
    assert at_most_five_percent(frame.groupby("task").significant.any())
    assert not at_most_five_percent((frame.p_raw < 0.05).groupby(frame.task).any()), "without Holm it would fail"


def test_false_equivalence_at_the_margin_stays_within_the_stated_rate():
    frame = report(equal_models(10, shift=0.04)).equivalence(0.04).query("model_a == 'a'")
    assert at_most_five_percent(frame.verdict.isin(["equivalent", "trivial"]).groupby(frame.task).any())


@pytest.mark.parametrize(("method", "seeds"), [("t", 2), ("t", 10), ("bootstrap", 50)])
def test_intervals_cover_about_95_percent(method, seeds):
    frame = report(equal_models(seeds, 800), bootstrap_n=1000).summary(method=method)
    assert ((frame.ci_low <= TRUTH) & (frame.ci_high >= TRUTH)).mean() == pytest.approx(0.95, abs=0.015)


@pytest.mark.parametrize("shape", [(4, 2), (26, 2), (5, 3), (10, 4), (8, 20)])
def test_friedman_rejects_equal_models_within_the_stated_rate(shape):
    draws = np.random.default_rng(0).normal(size=(600, *shape))
    assert at_most_five_percent([friedman(average_ranks(draw))["rejected"] for draw in draws])


def test_a_sweep_seldom_calls_an_equal_method_worse_than_the_best():
    records = []
    for dataset, models in equal_models(5, 600).items():
        records += [run for model, values in models.items() for run in cell(model, values, dataset)]
        records += cell("exact", [TRUTH] * 5, dataset, scores_hash="same")
    table = tabulate(records)
    cells = [[table.cells[row, dataset] for row in table.rows] for dataset in table.datasets]
    assert at_most_five_percent([not all(c.best or c.tied_with_best for c in column) for column in cells])
    covered = [c.low <= TRUTH <= c.high for column in cells for c in column if not c.deterministic]
    assert np.mean(covered) == pytest.approx(0.95, abs=0.015)


def test_a_bootstrap_of_ten_seeds_earns_its_warning():
    with pytest.warns(UserWarning, match="covers less than it claims"):
        frame = report(equal_models(10, 800), bootstrap_n=1000).summary(method="bootstrap")
    assert ((frame.ci_low <= TRUTH) & (frame.ci_high >= TRUTH)).mean() < 0.92
