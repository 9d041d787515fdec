"""A report's ranks across tasks."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from graflag_stats import ranks
from graflag_stats.histories import Histories, Scores, unknown_direction, warn
from graflag_stats.inference import Array, average_ranks, check_choice, check_share, resample_counts
from graflag_stats.notes import listing

QUANTILES = (0.025, 0.25, 0.5, 0.75, 0.975)


def _ranked(report: Histories, epoch_selection: str | None, strict: bool) -> tuple[list[Scores], list[str], Array]:
    """The tasks, the models that are complete on all of them, and their ranks."""
    found = sorted(report.checked_scores(epoch_selection, strict), key=lambda s: s.task)
    found = [s for s in found if report.ranked_tasks is None or s.task in report.ranked_tasks]
    means = [{m: mean for m, mean, whole in zip(s.models, s.means, s.complete, strict=True) if whole} for s in found]
    everyone = sorted({model for s in found for model in s.models})
    models = [model for model in everyone if all(model in task for task in means)]
    if left_out := [model for model in everyone if model not in models]:
        warn(f"not ranked, for want of a complete cell on every task: {listing(left_out)}")
    signs = [report.sign(s.metric) for s in found]
    if 0 in signs:
        raise ValueError(unknown_direction(found[signs.index(0)].metric))
    signed = [[sign * task[model] for model in models] for sign, task in zip(signs, means, strict=True)]
    return found, models, average_ranks(np.reshape(signed, (len(found), len(models))))


def rank_table(report: Histories, *, epoch_selection: str | None = None, strict: bool = True) -> pd.DataFrame:
    """Each task's ranks of the models that are complete on every task: 1 is best, and ties share their mean rank."""
    found, models, table = _ranked(report, epoch_selection, strict)
    if len(models) < 2:
        return pd.DataFrame(index=pd.Index([], name="task"))
    return pd.DataFrame(table, pd.Index([s.task for s in found], name="task"), models)


def _reliability(report: Histories, scores: Scores, models: list[str]) -> float:
    low, high = report.interval(scores, 0.95, "t")
    half = float(np.mean((high - low)[np.isin(scores.models, models)])) / 2
    if np.isnan(half):
        raise ValueError(f"reliability weights need at least 2 seeds in each cell, which {scores.task} lacks")
    return 1 / max(half, 1e-12)


def mean_ranks(
    report: Histories,
    *,
    aggregation: str = "uniform",
    weights: Mapping[str, float] | None = None,
    groups: Mapping[str, str] | None = None,
    epoch_selection: str | None = None,
    strict: bool = True,
) -> pd.Series:
    """Mean ranks, best first. Tasks weigh the same, by `reliability`, by their share of `groups`, or by `weights`."""
    check_choice("aggregation", aggregation, ("uniform", "reliability", "hierarchical", "custom"))
    found, models, table = _ranked(report, epoch_selection, strict)
    if len(models) < 2:
        return pd.Series(dtype=float, name="mean_rank")
    shares = [1.0] * len(found)
    if aggregation == "reliability":
        shares = [_reliability(report, s, models) for s in found]
    elif aggregation == "hierarchical":
        if groups is None:
            raise ValueError("aggregation='hierarchical' needs groups={task: group}")
        homes = [groups.get(s.task, (s.task,)) for s in found]
        sizes = Counter(homes)
        if len(sizes) == len(homes):
            warn("every task is alone in its group, so the weights are uniform")
        shares = [1 / sizes[home] for home in homes]
    elif aggregation == "custom":
        if weights is None:
            raise ValueError("aggregation='custom' needs weights={task: weight}")
        shares = [weights.get(s.task, 0) for s in found]
        if not (min(weights.values(), default=0) >= 0 and 0 < sum(shares) < np.inf):
            raise ValueError(
                f"weights must not be negative, and some of {listing(s.task for s in found)} must be above 0"
            )
    return pd.Series(np.average(table, axis=0, weights=shares), models, name="mean_rank").sort_values(kind="stable")


def friedman(
    report: Histories, alpha: float = 0.05, *, epoch_selection: str | None = None, strict: bool = True
) -> dict[str, Any]:
    """Friedman's test and Nemenyi's critical difference. If the figures are NaN, `reason` says why."""
    check_share(alpha=alpha)
    return ranks.friedman(_ranked(report, epoch_selection, strict)[2], alpha)


def rank_stability(
    report: Histories,
    *,
    n_boot: int = 10_000,
    alpha: float = 0.05,
    seed: int = 0,
    epoch_selection: str | None = None,
    strict: bool = True,
) -> dict[str, Any]:
    """How far the ranking depends on the choice of tasks, by resampling them and by dropping each in turn."""
    check_share(alpha=alpha)
    found, models, table = _ranked(report, epoch_selection, strict)
    n, k = table.shape
    columns = {
        "separation": ["model_a", "model_b", "observed_gap", "separates_frac"],
        "jackknife": ["dropped_task", "model", "mean_rank", "shift"],
    }
    result: dict[str, Any] = {
        "mean_ranks": pd.Series(dtype=float, name="mean_rank"),
        "order": [],
        **dict.fromkeys(["gap_observed", "critical_difference", "gap_exceeds_cd_frac", "order_stability"], np.nan),
        "gap_quantiles": dict.fromkeys(QUANTILES, np.nan),
        **{name: pd.DataFrame(columns=names) for name, names in columns.items()},
        "n_boot": n_boot,
        "reason": ranks.too_small(n, k),
    }
    if result["reason"]:
        return result
    # Rank sums are exact in floating point, so equal ranks compare equal.
    sums, drawn = table.sum(axis=0), table.T @ resample_counts(n, n_boot, seed).T
    cd, gaps, order = ranks.critical_difference(k, n, alpha), np.ptp(drawn, axis=0) / n, np.argsort(sums, kind="stable")
    steps = np.sign(np.diff(sums[order]))
    if steps.any():
        result["order"] = [models[i] for i in order]
        result["order_stability"] = float((steps == np.sign(np.diff(drawn[order], axis=0)).T).all(axis=1).mean())
    else:
        result["reason"] = "the models tie, so there is no order"
    rows = {
        "separation": [
            (models[a], models[b], abs(sums[a] - sums[b]) / n, (abs(drawn[a] - drawn[b]) > cd * n).mean())
            for a, b in zip(*np.triu_indices(k, 1), strict=True)
        ],
        "jackknife": [
            (s.task, model, rank, rank - total / n)
            for s, without in zip(found, (sums - table) / (n - 1), strict=True)
            for model, rank, total in zip(models, without, sums, strict=True)
        ],
    }
    return result | {
        "mean_ranks": pd.Series(sums / n, models, name="mean_rank").iloc[order],
        "gap_observed": float(np.ptp(sums)) / n,
        "critical_difference": cd,
        "gap_quantiles": dict(zip(QUANTILES, np.quantile(gaps, QUANTILES).tolist(), strict=True)),
        "gap_exceeds_cd_frac": float((gaps > cd).mean()),
        **{name: pd.DataFrame(rows[name], columns=names) for name, names in columns.items()},
    }
