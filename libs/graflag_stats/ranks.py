"""Comparing models across tasks (Demšar, 2006). A rank matrix has a row per task and a column per model."""

import math
from functools import cache
from itertools import permutations
from typing import Any

import numpy as np
from scipy import special

from graflag_stats.inference import Array

EXACT_UP_TO = {2: 1000, 3: 30, 4: 8, 5: 4, 6: 3}
"""Models -> the most tasks for which Friedman's p is counted exactly, as χ² is a poor guide to small designs."""


@cache
def _range_quantile(k: int, alpha: float) -> float:
    """The studentised range's quantile at infinite degrees of freedom; scipy.stats takes a second to import."""
    z, step = np.linspace(-9, 9, 901, retstep=True)
    weight, cdf = k * step * np.exp(-(z**2) / 2) / math.sqrt(2 * math.pi), special.ndtr(z)
    low, high = 0.0, 20.0
    while high - low > 1e-11:
        middle = (low + high) / 2
        covered = weight @ (cdf - special.ndtr(z - middle)) ** (k - 1)
        low, high = (middle, high) if covered < 1 - alpha else (low, middle)
    return low


def critical_difference(k: int, n: int, alpha: float) -> float:
    """Nemenyi's least significant gap between the mean ranks of k models over n tasks."""
    return _range_quantile(k, alpha) * math.sqrt(k * (k + 1) / (12 * n))


def _exact_p(ranks: Array) -> float:
    """The share of all within-task permutations whose rank sums are at least as uneven as those observed."""
    doubled = np.rint(2 * ranks).astype(np.int64)
    k = ranks.shape[1]
    digits = (2 * ranks.size + 1) ** np.arange(k)
    sums = np.zeros((1, k), np.int64)
    mass: Array = np.ones(1)
    for task in doubled.tolist():
        orders = np.array(sorted(set(permutations(task))))
        grown = np.sort((sums[:, None] + orders).reshape(-1, k), axis=1)  # which model has which sum is immaterial
        _, first, state = np.unique(grown @ digits, return_index=True, return_inverse=True)
        sums, mass = grown[first], np.bincount(state, np.repeat(mass / len(orders), len(orders)))
    return min(1.0, float(mass[(sums**2).sum(axis=1) >= (doubled.sum(axis=0) ** 2).sum()].sum()))


def too_small(n: int, k: int) -> str:
    """Why n tasks and k models cannot be compared, or "" if they can."""
    if n < 2:
        return f"ranks need at least 2 tasks, and there {'is' if n == 1 else 'are'} {n}"
    return (
        f"ranks need at least 2 models complete on every task, and there {'is' if k == 1 else 'are'} {k}"
        if k < 2
        else ""
    )


def friedman(ranks: Array, alpha: float = 0.05) -> dict[str, Any]:
    """Friedman's test with Nemenyi's critical difference. `p_value` is `p_exact` where there is one, else `p_chi2`."""
    n, k = ranks.shape
    chi2 = corrected = p_chi2 = p_exact = cd = gap = math.nan
    reason = too_small(n, k)
    if not reason:
        centred = ranks - (k + 1) / 2
        between, within = float((centred.sum(axis=0) ** 2).sum()), float((centred**2).sum())
        chi2 = 12 * between / (n * k * (k + 1))
        corrected = (k - 1) * between / within if within else 0.0
        p_chi2 = float(special.chdtrc(k - 1, chi2))
        p_exact = _exact_p(ranks) if n <= EXACT_UP_TO.get(k, 0) else math.nan
        cd, gap = critical_difference(k, n, alpha), float(np.ptp(ranks.sum(axis=0))) / n
    p = p_chi2 if math.isnan(p_exact) else p_exact
    return {
        "chi2": chi2,
        "p_value": p,
        "k": k,
        "n": n,
        "rejected": p < alpha,
        "critical_difference": cd,
        "max_rank_gap": gap,
        "n_for_observed_gap": math.ceil(n * cd**2 / gap**2) if gap > 0 else 0,
        "chi2_tie_corrected": corrected,
        "p_chi2": p_chi2,
        "p_exact": p_exact,
        "reason": reason,
    }


def cliques(mean_ranks: Array, test: dict[str, Any]) -> list[tuple[int, int]]:
    """First and last index of each maximal group of the sorted mean ranks that the test does not tell apart."""
    reach = test["critical_difference"] if test["rejected"] else math.inf  # Nemenyi only follows a rejection
    ends = (np.searchsorted(mean_ranks, mean_ranks + reach) - 1).tolist()
    return [(i, end) for i, end in enumerate(ends) if end > i and (i == 0 or end > ends[i - 1])]


def describe_friedman(test: dict[str, Any]) -> str:
    p = "p < 0.001" if test["p_value"] < 0.001 else f"p = {test['p_value']:.3f}"
    exact = "" if math.isnan(test["p_exact"]) else "exact "
    verdict = "the ranks differ" if test["rejected"] else "no difference in rank is shown"
    return f"Friedman χ² = {test['chi2']:.2f}, {exact}{p}: {verdict}"
