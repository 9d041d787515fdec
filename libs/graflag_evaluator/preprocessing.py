"""From a result's scores and labels to the pairs that count."""

from __future__ import annotations

import sys
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np

LARGEST = sys.float_info.max
_MAX_DEPTH = 8
RESULT_TYPES = tuple(
    f"{form.format(element)}_ANOMALY_SCORES"
    for form in ("{}", "TEMPORAL_{}", "{}_STREAM")
    for element in ("NODE", "EDGE", "GRAPH")
)


class EvaluationError(ValueError):
    """The results cannot be evaluated as they are."""


class Rows(NamedTuple):
    """An array of any shape, ragged included: its values row after row, and the rows' sizes (None if it is flat)."""

    flat: np.ndarray
    sizes: np.ndarray | None = None

    @classmethod
    def of(cls, values: Any, depth: int = 0) -> Rows:
        if isinstance(values, Rows):
            return values
        if depth > _MAX_DEPTH:
            raise EvaluationError(f"an array is nested more than {_MAX_DEPTH} deep: pass numbers or rows of numbers")
        try:
            # Early numpy warns of ragged lists where later numpy raises, so they are told apart beforehand.
            ragged = isinstance(values, list) and len({_length(item) for item in values}) > 1
            array = None if ragged else np.asarray(values)
        except ValueError:
            array = None
        if array is None or (array.dtype == object and array.ndim == 1 and any(_length(v) >= 0 for v in array)):
            rows = [cls.of(row, depth + 1).flat for row in values]
            return cls(np.concatenate([row for row in rows if len(row)] or rows), np.array(list(map(len, rows))))
        sizes = np.broadcast_to(array.size // max(1, len(array)), len(array)) if array.ndim > 1 else None
        return cls(array.reshape(-1), sizes)

    def pairs_with(self, other: Rows) -> bool:
        """Of equally many values: a flat array, a single column or a single row pairs up with any shape."""
        tables = [
            sizes for sizes in (self.sizes, other.sizes) if sizes is not None and len(sizes) > 1 and (sizes != 1).any()
        ]
        return len(tables) < 2 or np.array_equal(tables[0], tables[1])

    def nested(self) -> np.ndarray:
        """The array in its own shape; an object array of rows if it is ragged."""
        if self.sizes is None:
            return self.flat
        if (self.sizes == self.sizes[:1]).all():
            return self.flat.reshape(len(self.sizes), self.sizes.max(initial=0))
        rows = np.empty(len(self.sizes), object)
        for number, row in enumerate(np.split(self.flat, np.cumsum(self.sizes)[:-1])):
            rows[number] = row
        return rows


def _length(item: Any) -> int:
    return len(item) if isinstance(item, (list, tuple)) or (isinstance(item, np.ndarray) and item.ndim) else -1


@dataclass(frozen=True)
class FilterReport:
    total: int
    kept: int
    dropped_unknown: int
    dropped_inactive: int
    dropped_non_finite: int

    @property
    def dropped(self) -> int:
        return self.total - self.kept

    def to_dict(self) -> dict[str, int]:
        return asdict(self)


@dataclass(frozen=True)
class Pairs:
    scores: np.ndarray  # the kept ones
    labels: np.ndarray  # of those, True for an anomaly
    keep: np.ndarray  # which of all the scores were kept
    report: FilterReport
    sentinels: bool
    notes: list[str]


def numbers(key: str, values: Any) -> Rows:
    """`values` as numeric rows, with NaN for null."""
    rows = Rows.of([] if values is None else values)
    if not len(rows.flat):
        raise EvaluationError(f"'{key}' is missing or empty: pass it to save_scores()")
    if rows.flat.dtype == object and all(v is None or isinstance(v, (int, float, np.number)) for v in rows.flat):
        try:
            rows = rows._replace(flat=rows.flat.astype(float))
        except OverflowError:
            raise EvaluationError(f"'{key}' holds a number too large for a float") from None
    if rows.flat.dtype.kind not in "biuf":
        raise EvaluationError(f"'{key}' must hold numbers only")
    return rows


def aligned(scores: Any, ground_truth: Any) -> tuple[Rows, Rows]:
    """Scores (as floats) and labels, once it is certain that they pair up."""
    scores, labels = numbers("scores", scores), numbers("ground_truth", ground_truth)
    if len(scores.flat) != len(labels.flat):
        raise EvaluationError(
            f"there are {len(scores.flat)} scores but {len(labels.flat)} labels in 'ground_truth': "
            "give one label for each score"
        )
    if not scores.pairs_with(labels):
        raise EvaluationError("the rows of 'scores' and 'ground_truth' differ: give both the same shape")
    flat = scores.flat.astype(float, copy=False)
    if np.isinf(flat).any():
        flat = flat.clip(-LARGEST, LARGEST)
    return Rows(flat, labels.sizes if scores.sizes is None else scores.sizes), labels


def select_pairs(scores: np.ndarray, labels: np.ndarray, sentinels: bool | None) -> Pairs:
    """Drop null scores and, where they are codes, -1 and -2; then read the remaining labels."""
    unknown, inactive, missing = scores == -1, scores == -2, np.isnan(scores)
    counts = [int(np.count_nonzero(mask)) for mask in (unknown, inactive, missing)]
    hits = counts[0] + counts[1]
    if sentinels is None:
        sentinels = hits > 0
        if hits and np.count_nonzero(scores < 0) > hits:
            raise EvaluationError(
                f"{hits} scores are exactly -1 or -2 and others are negative too, so they may be genuine scores or "
                "the codes for unknown and inactive: say which with `graflag evaluate --no-sentinels` (scores) or "
                "`--sentinels` (codes), or with sentinels= in save_scores()"
            )
    keep = ~(missing | unknown | inactive) if sentinels else ~missing
    if not keep.all():
        scores, labels = scores[keep], labels[keep]
    wrong = labels < 0
    if labels.dtype.kind == "f":
        wrong |= ~np.isfinite(labels) | (labels != np.floor(labels))
    if wrong.any():
        raise EvaluationError(
            f"'ground_truth' holds the label {labels[wrong.argmax()]:g}: use 0 for normal and 1 for an anomaly"
        )
    notes = ["labels above 1 were counted as anomalies"] if labels.max(initial=0) > 1 else []
    report = FilterReport(len(keep), len(scores), *(counts if sentinels else (0, 0, counts[2])))
    return Pairs(scores, labels > 0, keep, report, sentinels, notes)


def prepare_pairs(
    scores: Any, ground_truth: Any, sentinels: bool | None = None
) -> tuple[np.ndarray, np.ndarray, FilterReport]:
    """The kept scores, their 0/1 labels, and what was dropped."""
    scores, labels = aligned(scores, ground_truth)
    pairs = select_pairs(scores.flat, labels.flat, sentinels)
    return pairs.scores, pairs.labels.astype(int), pairs.report
