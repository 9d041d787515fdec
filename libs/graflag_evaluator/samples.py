"""What was scored: each score's node, edge or graph, and its time."""

from __future__ import annotations

import hashlib
from typing import Any, Iterator, Mapping

import numpy as np

from .preprocessing import RESULT_TYPES, EvaluationError, Rows, aligned, numbers, select_pairs

_BLOCK = 1 << 15


class Samples:
    """A result's kept pairs, with whatever the result says about each of them."""

    def __init__(self, fields: Mapping[str, Any], sentinels: bool | None = None) -> None:
        self.result_type: Any = fields.get("result_type")
        if not isinstance(self.result_type, str) or self.result_type not in RESULT_TYPES:
            raise EvaluationError(f"'result_type' is {self.result_type!r}: use one of {', '.join(RESULT_TYPES)}")
        if sentinels is None:
            sentinels = fields.get("sentinels")
        if sentinels not in (None, True, False):
            raise EvaluationError(f"'sentinels' is {sentinels!r}: use true if -1 and -2 are codes, else false")
        self.element = next(name for name in ("NODE", "EDGE", "GRAPH") if name in self.result_type)
        self.temporal, self.stream = self.result_type.startswith("TEMPORAL"), "STREAM" in self.result_type
        self.scores, self.labels = aligned(fields.get("scores"), fields.get("ground_truth"))
        self.pairs = select_pairs(self.scores.flat, self.labels.flat, sentinels)
        self.notes = list(self.pairs.notes)
        self.size = len(self.scores.flat)
        self.row_sizes = self.scores.sizes if self.temporal and self.scores.sizes is not None else np.array([self.size])
        self.row_starts = np.cumsum(self.row_sizes) - self.row_sizes
        self.timestamps = _optional(fields, "timestamps") if self.temporal or self.stream else None
        self.edges = _edge_list(fields) if self.element == "EDGE" else None
        id_key = "edges" if self.element == "EDGE" else f"{self.element.lower()}_ids"
        ids = self.edges if self.element == "EDGE" else _optional(fields, id_key)
        types = _optional(fields, "anomaly_types")
        # One per score, or else one per column (ids, anomaly types) or per row (times).
        self.ids = self._fitting(id_key, ids, int(self.row_sizes.max()))
        self.times = self._fitting("timestamps", self.timestamps, len(self.row_sizes) if self.temporal else self.size)
        self.types = self._fitting("anomaly_types", types, int(self.row_sizes.max()))

    def _fitting(self, key: str, values: np.ndarray | None, other_length: int) -> np.ndarray | None:
        if values is None or len(values) in (self.size, other_length):
            return values
        self.notes.append(f"'{key}' has {len(values)} entries for {self.size} scores, so it was not matched to them")
        return None

    def _locate(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The row and column of each position."""
        rows = self.row_starts.searchsorted(positions, "right") - 1
        return rows, positions - self.row_starts[rows]

    def kept_types(self) -> np.ndarray | None:
        """The kept samples' `anomaly_types` bit fields."""
        if self.types is None:
            return None
        types = np.nan_to_num(numbers("anomaly_types", self.types).flat).astype(np.uint8)
        if len(types) == self.size:
            return types[self.pairs.keep]
        return types[self._locate(np.flatnonzero(self.pairs.keep))[1]]

    def scores_hash(self) -> str:
        return hashlib.sha256((self.pairs.scores + 0.0).astype("<f8", copy=False).data).hexdigest()[:16]

    def samples_hash(self) -> str:
        """Equal for results that score the same samples with the same labels, in whatever order."""
        total = 0
        for columns in self._identities():
            mixed = np.zeros(len(columns[0]), np.uint64)
            for column in columns:
                mixed = _mix(mixed ^ _bits(column))
            total += int(mixed.sum())
        return hashlib.sha256(f"{self.element} {self.pairs.report.kept} {total % 2**64}".encode()).hexdigest()[:16]

    def _identities(self) -> Iterator[list[np.ndarray]]:
        for start in range(0, self.size, _BLOCK):
            positions = start + np.flatnonzero(self.pairs.keep[start : start + _BLOCK])
            times, ids = self._locate(positions)
            if self.ids is not None:
                ids = self.ids.take(positions if len(self.ids) == self.size else ids, axis=0)
            if self.times is not None:
                times = self.times[positions if len(self.times) == self.size else times]
            yield [self.labels.flat[positions] > 0, times, *np.atleast_2d(ids.T)]


def _optional(fields: Mapping[str, Any], key: str) -> np.ndarray | None:
    flat = Rows.of([] if fields.get(key) is None else fields[key]).flat
    if flat.dtype == object:
        numeric = all(value is None or isinstance(value, float) or _is_small_int(value) for value in flat)
        flat = flat.astype(float if numeric else str)
    return flat if len(flat) else None


def _is_small_int(value: Any) -> bool:
    return isinstance(value, int) and abs(value) < 2**63


def _edge_list(fields: Mapping[str, Any]) -> np.ndarray | None:
    """Edges as an (n, 2) array, from pairs, from pairs grouped by time step, or from a (2, n) edge index."""
    if fields.get("edges") is None:
        return None
    rows = Rows.of(fields["edges"])
    flat = _optional({"edges": rows}, "edges")
    if flat is None or rows.sizes is None:
        return None
    if len(rows.sizes) == 2 and rows.sizes[0] == rows.sizes[1] > 2 and "TEMPORAL" not in fields["result_type"]:
        return flat.reshape(2, -1).T
    return None if (rows.sizes % 2).any() else flat.reshape(-1, 2)


def _bits(values: np.ndarray) -> np.ndarray:
    """64 bits for each value: the same for 3 and 3.0."""
    if values.dtype.kind in "biuf":
        return (values.astype(float) + 0.0).view(np.uint64)
    digests = (
        hashlib.blake2b(str(value).encode(errors="replace"), digest_size=8).digest() for value in values.tolist()
    )
    return np.frombuffer(b"".join(digests), "<u8")


def _mix(bits: np.ndarray) -> np.ndarray:
    """The SplitMix64 step (Steele, Lea and Flood, 2014), in place."""
    bits += np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(factor)
    bits ^= bits >> np.uint64(31)
    return bits
