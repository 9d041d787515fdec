"""Intervals and paired tests. A seed matrix has a row per model and a column per seed, NaN where there is no value."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import numpy as np
from scipy import special

Array = np.ndarray
Seed = int | str
"""A seed, or the experiment's name for a run that was given none."""

ROUNDING = 2.0**-22
"""Values closer than this share of their size are equal: metrics are often computed in single precision."""
MAX_SEEDS = 10_000


def check_share(**shares: float) -> None:
    for name, value in shares.items():
        if not 0 < value < 1:
            raise ValueError(f"{name} must lie strictly between 0 and 1 (0.95 for 95 %), not {value!r}")


def check_choice(name: str, value: str, choices: Sequence[str]) -> str:
    if value not in choices:
        raise ValueError(f"unknown {name} {value!r}. Choose from: {', '.join(choices)}")
    return value


def seed_matrix(cells: Sequence[Mapping[Any, float]]) -> Array:
    """Lines the cells up by seed. Runs without a seed are independent of all others, so any free column suits them."""
    columns = {seed: i for i, seed in enumerate(sorted({s for cell in cells for s in cell if not isinstance(s, str)}))}
    matrix = np.full((len(cells), max(1, len(columns), *map(len, cells))), np.nan)
    for row, cell in zip(matrix, cells, strict=True):
        taken = [columns.get(seed, -1) for seed in cell]
        if -1 in taken:
            free = (i for i in range(len(row)) if i not in taken)
            taken = [next(free) if column < 0 else column for column in taken]
        row[taken] = list(cell.values())
    matrix[~np.isfinite(matrix)] = np.nan
    return matrix


def magnitude(values: Array) -> Array:
    return np.fmax.reduce(np.abs(values), axis=-1, initial=0.0)


def moments(values: Array, tolerance: Array | None = None) -> tuple[Array, Array, Array]:
    """Each row's count, mean and sample deviation. The deviation is NaN below two values and 0 within rounding."""
    n = np.isfinite(values).sum(axis=-1)
    mean = np.nansum(values, axis=-1) / np.where(n > 0, n, np.nan)
    std = np.sqrt(np.nansum((values - mean[..., None]) ** 2, axis=-1) / np.where(n > 1, n - 1, np.nan))
    return n, mean, np.where(std <= (ROUNDING * magnitude(values) if tolerance is None else tolerance), 0.0, std)


def t_quantile(n: Array, q: float) -> Array:
    """Student's quantile for samples of size n."""
    sizes, where = np.unique(n, return_inverse=True)
    return special.stdtrit(np.where(sizes > 1, sizes - 1, np.nan), q)[where]


def half_width(n: Array, std: Array, ci: float = 0.95) -> Array:
    return t_quantile(n, (1 + ci) / 2) * std / np.sqrt(n)


@lru_cache(maxsize=8)
def resample_counts(n: int, draws: int, seed: int) -> Array:
    """How often each of n items is picked in each bootstrap draw."""
    if draws < 1:
        raise ValueError(f"a bootstrap needs at least one resample, not {draws}")
    picks = np.random.default_rng(seed).integers(0, n, (draws, n)) + n * np.arange(draws)[:, None]
    return np.bincount(picks.ravel(), minlength=draws * n).reshape(draws, n).astype(float)


def bootstrap_interval(values: Array, ci: float, draws: int, seed: int) -> Array:
    """The percentile interval of each row's mean, as two rows: low and high."""
    bounds = np.full((2, len(values)), np.nan)
    valid = np.isfinite(values)
    sizes = valid.sum(axis=1)
    for n in np.unique(sizes[sizes > 1]).tolist():
        rows = sizes == n
        means = values[rows][valid[rows]].reshape(-1, n) @ resample_counts(n, draws, seed).T / n
        means.sort(axis=1)  # several times faster than the selection that quantile would do
        position = np.array([1 - ci, 1 + ci]) / 2 * (draws - 1)
        below, above = means[:, np.floor(position).astype(int)], means[:, np.ceil(position).astype(int)]
        bounds[:, rows] = (below + (above - below) * (position % 1)).T
    return bounds


def average_ranks(values: Array, rounding: float = ROUNDING) -> Array:
    """Ranks along each row from 1, lowest first. Values equal within rounding share their mean rank; NaN stays NaN."""
    order = np.argsort(values, axis=1)
    ordered = np.take_along_axis(values, order, axis=1)
    starts = np.ones(values.shape, bool)
    starts[:, 1:] = ~(np.diff(ordered, axis=1) <= rounding * np.abs(ordered[:, 1:]))
    place = np.arange(values.shape[1])
    first = np.maximum.accumulate(np.where(starts, place, 0), axis=1)
    last = np.minimum.accumulate(np.where(np.roll(starts, -1, axis=1), place, len(place))[:, ::-1], axis=1)[:, ::-1]
    ranks = np.empty(values.shape)
    np.put_along_axis(ranks, order, (first + last) / 2 + 1, axis=1)
    return np.where(np.isnan(values), np.nan, ranks)


def best_of(losses: Array, eligible: Array) -> Array:
    """Which eligible values are the lowest, within rounding."""
    least = np.min(losses, where=eligible, initial=np.inf)
    return eligible & (np.abs(losses - least) <= ROUNDING * abs(least))


def holm(p: Array) -> Array:
    """Holm's step-down adjustment of one family. A NaN is not a member and stays NaN."""
    order = np.argsort(p)[: np.isfinite(p).sum()]
    adjusted = np.full(len(p), np.nan)
    adjusted[order] = np.minimum(1, np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1)))
    return adjusted


@lru_cache(maxsize=4096)
def _signed_rank_cdf(doubled_ranks: tuple[int, ...]) -> Array:
    """The null distribution of the sum of the ranks that carry a plus sign."""
    mass = np.zeros(sum(doubled_ranks) + 1)
    mass[0] = 1
    for rank in doubled_ranks:
        mass = (mass + np.roll(mass, rank)) / 2
    return np.cumsum(mass)


@cache
def _mde_factors(alpha: float, power: float) -> Array:
    """The least detectable difference per unit of spread, for 2 to MAX_SEEDS seeds."""
    n = np.arange(2, MAX_SEEDS + 1)
    return np.minimum.accumulate((t_quantile(n, 1 - alpha / 2) + t_quantile(n, power)) / np.sqrt(n))


@dataclass(frozen=True)
class Pairs:
    """The differences a - b between rows of a seed matrix, each over the seeds that both have."""

    a: Array
    b: Array
    d: Array
    n: Array
    mean: Array
    sigma: Array
    tolerance: Array

    @classmethod
    def of(cls, matrix: Array, exact: Array, pairs: tuple[Array, Array] | None = None) -> "Pairs":
        """All pairs unless given. An `exact` row has no randomness, so its value holds for any seed of the other."""
        a, b = np.triu_indices(len(matrix), 1) if pairs is None else pairs
        filled = np.where(exact[:, None], np.fmax.reduce(matrix, axis=1)[:, None], matrix)
        d = filled[a] - filled[b]
        d[exact[a] & exact[b], 1:] = np.nan  # repeats of two constants are one observation
        size = magnitude(matrix)
        tolerance = ROUNDING * np.maximum(size[a], size[b])
        d[np.abs(d) <= tolerance[:, None]] = 0
        n, mean, sigma = moments(d, tolerance)
        return cls(a, b, d, n, np.where(np.abs(mean) <= tolerance, 0.0, mean), sigma, tolerance)

    @property
    def spread(self) -> Array:
        """`sigma` where a t statistic can be formed from it, else NaN."""
        return np.where(self.sigma > 0, self.sigma, np.nan)

    def t(self, centre: float = 0) -> Array:
        return (self.mean - centre) / self.spread * np.sqrt(self.n)

    def t_test(self) -> Array:
        return 2 * special.stdtr(self.n - 1, -np.abs(self.t()))

    def wilcoxon(self) -> Array:
        """Zeros dropped; exact up to 50 seeds (13 with ties or zeros), else the normal approximation, as in SciPy."""
        ranks = np.nan_to_num(average_ranks(np.where(self.d == 0, np.nan, np.abs(self.d)), rounding=0))
        total, squares = ranks.sum(axis=1), (ranks**2).sum(axis=1)
        plus = (ranks * (self.d > 0)).sum(axis=1)
        smaller = np.minimum(plus, total - plus)
        defined = (self.n > 1) & (total > 0)
        p = 2 * special.ndtr((2 * smaller - total) / np.sqrt(np.where(defined, squares, np.nan)))
        untied = squares == self.n * (self.n + 1) * (2 * self.n + 1) // 6
        doubled = np.sort(2 * ranks, axis=1).astype(int).tolist()
        for i in np.flatnonzero(defined & (self.n <= np.where(untied, 50, 13))):
            p[i] = 2 * _signed_rank_cdf(tuple(doubled[i]))[int(2 * smaller[i])]
        return np.minimum(p, 1)

    def tost(self, margin: float) -> Array:
        """The larger p of the one-sided tests against -margin and +margin."""
        p = special.stdtr(self.n - 1, np.maximum(self.t(margin), -self.t(-margin)))
        return np.where(self.sigma == 0, np.abs(self.mean) >= margin - self.tolerance, p)

    def mde(self, alpha: float, power: float) -> Array:
        return (t_quantile(self.n, 1 - alpha / 2) + t_quantile(self.n, power)) * self.spread / np.sqrt(self.n)

    def power(self, alpha: float) -> Array:
        shift, critical = np.abs(self.t()), t_quantile(self.n, 1 - alpha / 2)
        # nctdtr gives NaN far out in a tail, where that tail's mass is nil.
        inside = [np.nan_to_num(special.nctdtr(self.n - 1, shift, side * critical)) for side in (1, -1)]
        return np.where(np.isnan(shift), np.nan, 1 - inside[0] + inside[1])

    def seeds_for(self, target: float, alpha: float, power: float) -> Array:
        """The fewest seeds whose least detectable difference is at most `target`."""
        with np.errstate(divide="ignore", invalid="ignore"):
            n = 2 + np.searchsorted(-_mde_factors(alpha, power), -target / self.sigma)
        return np.where(np.isnan(self.sigma) | (target <= 0), np.nan, np.minimum(n, MAX_SEEDS))
