"""BenchmarkReport on the inputs that tempt a report into claiming too much."""

import json
import math
import pickle

import numpy as np
import pytest
from pytest import approx

from graflag_stats import BenchmarkReport
from graflag_stats.histories import ReportWarning
from tests.stats.records import report

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::graflag_stats.histories.ReportWarning")
NAN = math.nan
TWO = {"a": [0.8, 0.9, 0.7], "b": [0.5, 0.7, 0.2]}


def test_repeated_seeds_are_refused_and_a_bare_number_is_one_seed():
    with pytest.raises(ValueError, match="0 more than once"):
        BenchmarkReport([0, 0, 0], {})
    with pytest.warns(ReportWarning, match="one seed") as caught:
        assert BenchmarkReport(10, {}).seeds == (10,)
    assert caught[0].filename == __file__
    with pytest.raises(ValueError, match="a on t has 2 histories"):
        BenchmarkReport([0], {"t": {"a": [{"test_acc": [1]}] * 2}}).summary()


@pytest.mark.parametrize("precision", [np.float64, np.float32])
@pytest.mark.parametrize(("a", "b"), [([0.75] * 3, [0.5] * 3), ([0.8, 0.7, 0.9], [0.7, 0.6, 0.8])])
def test_a_difference_without_spread_has_no_t(a, b, precision):
    made = report({"t": {"a": precision(a), "b": precision(b)}})
    [pair], [power] = made.pairwise().itertuples(), made.power().itertuples()
    assert pair.sigma_d == 0 and not pair.significant and not power.detectable
    assert np.isnan([pair.p_raw, pair.p_holm, pair.cohens_dz, power.mde, power.observed_power]).all()
    with pytest.warns(ReportWarning):
        assert made.pairwise(method="wilcoxon").p_raw.item() == 0.25


def test_identical_models_are_equivalent():
    assert report({"t": {"a": TWO["a"], "b": TWO["a"]}}).equivalence(0.01).verdict.item() == "equivalent"


@pytest.mark.parametrize("method", ["t", "bootstrap"])
def test_one_seed_has_no_spread_or_interval(method, tmp_path):
    made = report({"t": {"a": [0.8]}}, ci_method=method)
    assert made.summary().iloc[0].tolist() == approx([1, 0.8, NAN, NAN, NAN, NAN], nan_ok=True)
    assert r"0.800 \pm \mathrm{n/a}" in made.to_latex(tmp_path / "t.tex").read_text()


@pytest.mark.parametrize("bad", [NAN, math.inf])
def test_a_failed_run_is_named_never_best_and_spoils_nothing_else(bad, tmp_path):
    made = report({task: {"A": [0.99, bad, 0.99], **TWO} for task in "xy"})
    assert made.failed_runs().values.tolist() == [["x", "A", 1], ["y", "A", 1]]
    with pytest.warns(ReportWarning, match=r"2 runs failed.*x/A/1|not ranked.*: A$") as caught:
        assert made.summary().loc["x", "A"][["n_seeds", "mean"]].tolist() == [2, 0.99]
        assert made.mean_ranks().to_dict() == {"a": 1, "b": 2}
        assert made.friedman()["chi2"] == 2
        assert made.pairwise().n_seeds.tolist() == [2, 2, 3] * 2
        lines = {line.split()[0]: line for line in made.to_latex(tmp_path / "t.tex").read_text().splitlines()}
    assert "2 runs failed" in str(caught[0].message)
    assert "(1 failed)" in lines["A"] and "mathbf" not in lines["A"] and "mathbf" in lines["a"]
    assert json.loads(made.to_json(), parse_constant=pytest.fail)["histories"]["x"]["A"][1] == {"test_acc": [None]}
    assert BenchmarkReport.from_json(made.to_json()).failed_runs().equals(made.failed_runs())


def test_best_val_takes_the_first_best_epoch_and_ignores_nan():
    histories = {
        "acc": {"a": [{"val_acc": [0.5, 0.9, NAN], "test_acc": [0.1, 0.2, 0.3]}]},
        "mae": {"a": [{"val_mae": [0.2, 0.2, 0.9], "test_mae": [4, 5, 6]}]},
        "lost": {"a": [{"val_acc": [NAN], "test_acc": [0.7]}]},
    }
    made = BenchmarkReport([0], histories, epoch_selection="best_val")
    assert made.selected_epochs()[["epoch", "value"]].values.ravel() == approx([2, 0.2, 1, 4, NAN, NAN], nan_ok=True)
    assert made.final_metrics(epoch_selection="final")["mae"] == {"a": [6]}


def test_best_val_needs_a_separate_test_series():
    made = BenchmarkReport([0], {"t": {"a": [{"val_acc": [0.9, 0.5]}]}}, epoch_selection="best_val")
    assert made.epoch_selection_support().best_val_supported.to_dict() == {"t": False}
    with pytest.raises(ValueError, match="best_val cannot serve t"):
        made.summary()
    assert made.selected_epochs(strict=False)[["selection", "value"]].values.tolist() == [["final", 0.5]]


def test_cells_of_unequal_size_pair_by_seed():
    made = report({"t": {"a": [0.5, 0.7, 0.9], "b": [0.4, 0.5], "c": [0.1]}})
    pairs = made.pairwise()
    assert pairs.n_seeds.tolist() == [2, 1, 1] and pairs.mean_diff[0] == approx(0.15)
    assert pairs.cohens_dz[1:].isna().all()
    made.cell_seeds = {"t": {"b": [2, 7]}}
    assert made.pairwise()[["n_seeds", "mean_diff"]].values[0] == approx([1, 0.5])


@pytest.mark.parametrize(("models", "needed"), [(2, 6), (4, 8)])
def test_wilcoxon_warns_when_it_cannot_reject(models, needed):
    def apart(seeds):
        return report({"t": {f"m{i}": (i + 1) * np.linspace(0.2, 0.21, seeds) for i in range(models)}})

    with pytest.warns(ReportWarning, match=f"cannot reject.*needs {needed} seeds"):
        assert not apart(needed - 1).pairwise(method="wilcoxon").significant.any()
    assert apart(needed).pairwise(method="wilcoxon").significant.all()


def test_a_bootstrap_of_few_seeds_warns():
    with pytest.warns(ReportWarning, match="covers less than it claims"):
        report({"t": {"a": [0.80, 0.82]}}).summary(method="bootstrap")


def test_means_equal_within_rounding_tie():
    made = report({task: {"a": [0.1, 0.2, 0.3], "b": [0.3, 0.2, 0.1]} for task in "vwxyz"})
    assert (made.rank_table() == 1.5).all(axis=None)
    assert [made.friedman()[key] for key in ("chi2", "p_value", "n_for_observed_gap")] == [0, 1, 0]


def test_a_small_design_gets_the_exact_p():
    test = report(dict.fromkeys("wxyz", TWO)).friedman()
    assert (test["p_value"], test["p_exact"], test["rejected"]) == (0.125, 0.125, False)
    assert test["p_chi2"] == approx(0.0455, abs=1e-4)


def test_chi2_is_given_with_and_without_the_tie_correction():
    test = report({task: {"a": [0.9], "b": [0.5], "c": [0.5]} for task in "xyz"}).friedman()
    assert (test["chi2"], test["chi2_tie_corrected"]) == (4.5, 6.0)


def test_models_tied_everywhere_have_no_order_and_are_all_bold(tmp_path):
    made = report({task: {"a": TWO["a"], "b": TWO["a"][::-1]} for task in "xyz"})
    stability = made.rank_stability()
    assert stability["order"] == [] and math.isnan(stability["order_stability"]) and "tie" in stability["reason"]
    assert made.to_latex(tmp_path / "t.tex").read_text().count("mathbf") == 6


def test_an_unknown_direction_is_declared_not_guessed(tmp_path):
    made = report({"t": TWO}, "test_rmse")
    with pytest.raises(ValueError, match=r"lower_is_better\['test_rmse'\]"):
        made.rank_table()
    with pytest.warns(ReportWarning, match="nothing is in bold"):
        assert "mathbf" not in made.to_latex(tmp_path / "t.tex").read_text()
    made.lower_is_better["test_rmse"] = True
    assert made.mean_ranks().to_dict() == report({"t": TWO}, "test_mae").mean_ranks().to_dict() == {"b": 1, "a": 2}


@pytest.mark.parametrize("tasks", [{}, {"x": TWO}, {task: {"a": TWO["a"]} for task in "xy"}])
def test_too_small_a_report_keeps_its_keys_and_columns_and_says_why(tasks):
    full, small = report({"x": TWO, "y": TWO}), report(tasks)
    for name in "friedman", "rank_stability":
        found = getattr(small, name)()
        assert found.keys() == getattr(full, name)().keys() and "at least 2" in found["reason"]
    assert small.friedman()["n"] == len(tasks) and not small.friedman()["rejected"]
    for name, *args in ("summary",), ("pairwise",), ("power",), ("equivalence", 0.1), ("selected_epochs",):
        assert list(getattr(small, name)(*args)) == list(getattr(full, name)(*args))


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("summary", {"ci": 95}),
        ("summary", {"method": "bca"}),
        ("summary", {"epoch_selection": "best"}),
        ("pairwise", {"alpha": 5}),
        ("power", {"target_power": 80}),
        ("equivalence", {"margin": 0}),
        ("friedman", {"alpha": 0}),
        ("mean_ranks", {"aggregation": "median"}),
        ("final_metrics", {"key": "test_ac"}),
    ],
)
def test_a_bad_option_is_named(name, arguments):
    with pytest.raises(ValueError, match=next(iter(arguments))):
        getattr(report({"t": TWO}), name)(**arguments)


def test_a_report_is_a_mapping_that_pickles_and_follows_its_options():
    made = report({"t": TWO})
    assert dict(made) == {"t": {"a": {"test_acc": [0.8]}, "b": {"test_acc": [0.5]}}}
    assert (made.metric_name(), report({}).metric_name()) == ("test_acc", "metric")
    assert pickle.loads(pickle.dumps(made)) == made
    made.pairwise_method = "wilcoxon"
    with pytest.warns(ReportWarning):
        assert made.pairwise().p_raw.item() == 0.25


def test_json_keeps_everything_from_text_or_file(tmp_path):
    config = {"only": ["cora"], "task": None, "search_selected": {"t/a/seed0": {"selected": {"lr": 0.1}, "trace": []}}}
    made = report({"t": TWO}, config=config, bootstrap_n=7, lower_is_better={"x": True}, ranked_tasks=[])
    path = tmp_path / "new" / "report.json"
    text = made.to_json(path)
    assert BenchmarkReport.from_json(text) == BenchmarkReport.from_json(path) == made
    path.write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert BenchmarkReport.from_json(str(path)) == made
    assert BenchmarkReport.from_json('{"schema": 1, "seeds": [0], "histories": {}}').bootstrap_n == 10_000


@pytest.mark.parametrize(
    ("text", "cause"), [('{"schema": 2}', "schema is 2"), ('{"schema": 1}', "histories"), ("{", "line 1")]
)
def test_foreign_json_is_refused_with_the_cause(text, cause):
    with pytest.raises(ValueError, match=cause):
        BenchmarkReport.from_json(text)


def test_latex_keeps_names_as_text(tmp_path):
    made = report({"t_1": {"C&D": TWO["a"], "5%<x": TWO["b"]}, "u": {"C&D": TWO["a"]}})
    text = made.to_latex(tmp_path / "t.tex", caption=r"95% of $x_1$ \& \ref{a_b}", label="tab:a_b").read_text()
    assert r"Model & t\_1 & u \\" in text
    assert r"5\%\textless{}x & $0.467 \pm 0.625$ & -- \\" in text and r"C\&D & $\mathbf{0.800 \pm 0.248}$" in text
    assert r"\caption{95\% of $x_1$ \& \ref{a_b}}" in text and r"\label{tab:a_b}" in text
    text = made.pairwise_to_latex(tmp_path / "p.tex").read_text()
    assert r"t\_1 & 5\%\textless{}x vs.\ C\&D & $-0.333$ & 0.0634 & 0.0634 &  \\" in text and "{table}" not in text


def test_latex_shows_both_sides_of_a_bootstrap_interval(tmp_path):
    made = report({"t": {"a": [0.5] * 19 + [0.9]}})
    assert (
        "$0.520^{+0.040}_{-0.020}$"
        in made.to_latex(tmp_path / "t.tex", method="bootstrap", bold_best=False).read_text()
    )
