"""A report's raw material: every run's history, and the choice of one value from each."""

import math
import sys
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

from graflag_stats.inference import (
    Array,
    Pairs,
    Seed,
    bootstrap_interval,
    check_choice,
    check_share,
    half_width,
    moments,
    seed_matrix,
)
from graflag_stats.metrics import LOWER_IS_BETTER
from graflag_stats.notes import count, listing

History = Mapping[str, Sequence[float]]
PREFERRED = ("test_acc", "test_auc", "test_mae", "val_acc", "val_auc", "val_mae")
CHOICES = {
    "ci_method": ("t", "bootstrap"),
    "pairwise_method": ("t", "wilcoxon"),
    "epoch_selection": ("final", "best_val"),
}
FEW_TO_BOOTSTRAP = 20


class ReportWarning(UserWarning):
    """A figure was computed as asked, but does not mean what it seems to."""


def warn(message: str) -> None:
    """Warns at the caller's own line, however deep the cause lies."""
    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        level, frame = level + 1, frame.f_back
    warnings.warn(message, ReportWarning, stacklevel=level)


def check_seeds(seeds: int | Iterable[Any]) -> tuple[Any, ...]:
    """The seeds as a tuple. A repeated seed is the same run again, and would fake certainty."""
    if not isinstance(seeds, Iterable):
        warn(f"seeds={seeds} is that one seed, not a count; for several, write seeds=range({seeds})")
        seeds = [seeds]
    seeds = tuple(int(seed) if isinstance(seed, Integral) else seed for seed in seeds)
    if repeated := [str(seed) for seed, times in Counter(seeds).items() if times > 1]:
        raise ValueError(f"seeds holds {listing(repeated)} more than once; give each seed once")
    return seeds


@dataclass
class Scores:
    """One task's chosen values: per model, sorted by name, a list in seed order with NaN for a failed run."""

    task: str
    metric: str
    selection: str
    seeds: dict[str, Sequence[Seed]]
    values: dict[str, list[float]]
    exact: Array

    @property
    def models(self) -> list[str]:
        return list(self.values)

    @cached_property
    def matrix(self) -> Array:
        return seed_matrix([dict(zip(self.seeds[m], values, strict=True)) for m, values in self.values.items()])

    @cached_property
    def means(self) -> Array:
        return moments(self.matrix)[1]

    @cached_property
    def complete(self) -> Array:
        """Which models may win or be ranked: a mean over only the seeds that survived would flatter one."""
        return np.array([bool(values) and math.isfinite(sum(values)) for values in self.values.values()])

    @cached_property
    def pairs(self) -> Pairs:
        return Pairs.of(self.matrix, self.exact)

    def failures(self) -> Iterator[tuple[str, str, Seed]]:
        for model, whole in zip(self.models, self.complete, strict=True):
            runs = () if whole else zip(self.seeds[model], self.values[model], strict=True)
            yield from ((self.task, model, seed) for seed, value in runs if not math.isfinite(value))


@dataclass
class Histories(Mapping[str, dict[str, History]]):
    """`histories[task][model]` lists a cell's histories in seed order. As a mapping, it shows each cell's first."""

    seeds: Sequence[int]
    histories: Mapping[str, Mapping[str, Sequence[History]]] = field(repr=False)
    config: dict[str, Any] = field(default_factory=dict)
    ci_method: str = "t"
    bootstrap_n: int = 10_000
    bootstrap_seed: int = 0
    pairwise_method: str = "t"
    epoch_selection: str = "final"
    lower_is_better: dict[str, bool] = field(default_factory=dict)
    """Directions by metric key, for metrics that are not built in."""
    cell_seeds: dict[str, dict[str, list[Seed]]] = field(default_factory=dict, repr=False)
    """Task -> model -> the seeds of a cell whose histories do not follow `seeds` from the start."""
    deterministic: dict[str, list[str]] = field(default_factory=dict)
    """Task -> the models that have no randomness there."""
    ranked_tasks: list[str] | None = None
    """The tasks to rank over, if not all."""

    def __post_init__(self) -> None:
        self.seeds = check_seeds(self.seeds)
        for name in CHOICES:
            self.option(name)

    def __getitem__(self, task: str) -> dict[str, History]:
        return {model: runs[0] for model, runs in self.histories[task].items() if runs}

    def __iter__(self) -> Iterator[str]:
        return iter(self.histories)

    def __len__(self) -> int:
        return len(self.histories)

    def option(self, name: str, override: str | None = None) -> str:
        return check_choice(name, getattr(self, name) if override is None else override, CHOICES[name])

    def metric_of(self, task: str) -> str:
        keys = dict.fromkeys(key for runs in self.histories[task].values() for run in runs for key in run)
        return next((key for key in PREFERRED if key in keys), next(iter(keys), "metric"))

    def metric_name(self) -> str:
        """The first task's metric key."""
        return next(map(self.metric_of, self), "metric")

    def sign(self, metric: str) -> int:
        """The factor that sorts a metric best first, or 0 if its direction is unknown."""
        twins = [metric, metric.replace("val_", "test_", 1), metric.replace("test_", "val_", 1)]
        declared = [self.lower_is_better[key] for key in twins if key in self.lower_is_better]
        lower = declared[0] if declared else LOWER_IS_BETTER.get(metric)
        return 0 if lower is None else 1 if lower else -1

    def why_not_best_val(self, task: str, metric: str) -> str:
        """Why validation cannot pick this task's epoch, or "" if it can."""
        if not metric.startswith("test_"):
            return f"{metric} is not a test series, so the epoch would be picked and scored on the same data"
        twin = metric.replace("test_", "val_", 1)
        runs = [run for runs in self.histories[task].values() for run in runs if metric in run]
        if not runs or any(len(run.get(twin, ())) != len(run[metric]) for run in runs):
            return f"there is no {twin} series to match {metric} epoch by epoch"
        return "" if self.sign(twin) else unknown_direction(metric)

    def epoch_of(self, run: History, metric: str, selection: str) -> int | None:
        """The index of the epoch that is reported, or None if the run has none to offer."""
        if not len(run.get(metric, ())):
            return None
        if selection == "final":
            return len(run[metric]) - 1
        twin = metric.replace("test_", "val_", 1)
        series = self.sign(twin) * np.asarray(run[twin], float)
        epoch = int(np.where(np.isfinite(series), series, np.inf).argmin())
        return epoch if math.isfinite(series[epoch]) else None

    def _seeds_of(self, task: str, model: str) -> Sequence[Seed]:
        seeds, runs = self.cell_seeds.get(task, {}).get(model, self.seeds), len(self.histories[task][model])
        if len(set(seeds[:runs])) < runs:
            raise ValueError(
                f"{model} on {task} has {runs} histories, but seeds does not name a different seed for each"
            )
        return seeds[:runs]

    def scores(self, key: str | None = None, epoch_selection: str | None = None, strict: bool = True) -> list[Scores]:
        """Each task's values, in run order."""
        wanted = self.option("epoch_selection", epoch_selection)
        if key is not None:
            keys = {key for cells in self.histories.values() for runs in cells.values() for run in runs for key in run}
            check_choice("metric key", key, sorted(keys))
        found = []
        for task, cells in self.histories.items():
            metric, selection = key or self.metric_of(task), wanted
            if selection == "best_val" and (reason := self.why_not_best_val(task, metric)):
                if strict:
                    raise ValueError(f"best_val cannot serve {task}: {reason}. strict=False uses its last epoch")
                selection = "final"
            values = {
                model: [
                    math.nan if (epoch := self.epoch_of(run, metric, selection)) is None else float(run[metric][epoch])
                    for run in cells[model]
                ]
                for model in sorted(cells)
            }
            if values:
                exact = np.array([model in self.deterministic.get(task, ()) for model in values])
                found.append(
                    Scores(task, metric, selection, {m: self._seeds_of(task, m) for m in values}, values, exact)
                )
        return found

    def checked_scores(self, epoch_selection: str | None = None, strict: bool = True) -> list[Scores]:
        """`scores`, with a warning that names any failed run."""
        found = self.scores(None, epoch_selection, strict)
        if failed := [f"{task}/{model}/{seed}" for scores in found for task, model, seed in scores.failures()]:
            warn(
                f"{count(len(failed), 'run')} failed (task/model/seed): {listing(failed)}. Their cells show the seeds"
                " that survived, and are neither marked best nor ranked"
            )
        return found

    def interval(self, scores: Scores, ci: float, method: str | None = None) -> tuple[Array, Array]:
        """Each model's lower and upper bound."""
        check_share(ci=ci)
        n, mean, std = moments(scores.matrix)
        if self.option("ci_method", method) == "t":
            half = half_width(n, std, ci)
            return mean - half, mean + half
        if ((n > 1) & (n < FEW_TO_BOOTSTRAP)).any():
            warn(
                f"below {FEW_TO_BOOTSTRAP} seeds a bootstrap interval covers less than it claims; the t interval holds"
            )
        low, high = bootstrap_interval(scores.matrix, ci, self.bootstrap_n, self.bootstrap_seed)
        return low, high

    def p_values(self, scores: Scores, alpha: float, method: str | None = None) -> Array:
        """The uncorrected p of each pair of models."""
        check_share(alpha=alpha)
        if self.option("pairwise_method", method) == "t":
            return scores.pairs.t_test()
        p = scores.pairs.wilcoxon()
        if family := int(np.isfinite(p).sum()):
            needed, seeds = math.floor(math.log2(2 * family / alpha)) + 1, scores.pairs.n.max()
            if seeds < needed:
                warn(
                    f"Wilcoxon's test cannot reject on {scores.task}: with {count(family, 'comparison')} at alpha"
                    f" {alpha:g} it needs {needed} seeds, and there are {seeds}"
                )
        return p


def unknown_direction(metric: str) -> str:
    return f"it is not known which way {metric} is better; set report.lower_is_better[{metric!r}] to True or False"
