"""The built-in metrics of one result."""

from __future__ import annotations

from typing import Any, Iterator, NamedTuple

import numpy as np

from .ranking import Ranking, run_starts
from .samples import Samples

MAX_STEPS = 2000
_ANOMALY_BITS = {"contextual": 1, "structural": 2}


class Measured(NamedTuple):
    metrics: dict[str, Any]
    curves: dict[str, Any]


def measure(samples: Samples) -> Measured:
    pooled, curves = _pooled(samples)
    steps = _steps(samples)
    metrics = {
        **pooled,
        **_by_anomaly_type(samples),
        **_step_means(steps),
        **_time_facts(samples),
        **_edge_facts(samples),
    }
    return Measured(metrics, {**curves, "steps": steps})


def _pooled(samples: Samples) -> Measured:
    pairs = samples.pairs
    ranking, kept = Ranking(pairs.scores, pairs.labels), pairs.report.kept
    counts = {
        "num_samples": kept,
        "num_anomalies": len(ranking.anomalous) if kept else None,
        "anomaly_ratio": round(len(ranking.anomalous) / kept, 4) if kept else None,
        "filtering": pairs.report.to_dict(),
    }
    return Measured({**ranking.metrics(), **counts}, ranking.curves())


def _by_anomaly_type(samples: Samples) -> dict[str, Any]:
    """Each kind of anomaly against all other samples, as the BOND benchmark reports it."""
    types = samples.kept_types()
    if types is None:
        return {}
    masks = {name: types & bit > 0 for name, bit in _ANOMALY_BITS.items()}
    if not all(mask.any() for mask in masks.values()):
        return {}  # plain 0/1 labels say nothing of the kind
    return {f"auc_roc_{name}": Ranking(samples.pairs.scores, mask).metrics()["auc_roc"] for name, mask in masks.items()}


def _step_selections(samples: Samples) -> Iterator[tuple[Any, Any]]:
    """Each time step's time, and where its samples lie among the kept ones. Nothing past MAX_STEPS steps."""
    keep, times = samples.pairs.keep, samples.times
    if len(samples.row_sizes) > 1:
        if len(samples.row_sizes) > MAX_STEPS:
            return
        names = times.tolist() if times is not None and len(times) == len(samples.row_sizes) else range(MAX_STEPS)
        done = 0
        for name, start, size in zip(names, samples.row_starts, samples.row_sizes):
            count = int(np.count_nonzero(keep[start : start + size]))
            yield name, slice(done, done + count)
            done += count
    elif times is not None and len(times) == samples.size:
        times = times[keep]
        distinct = _distinct(times)
        if 1 < len(distinct) <= MAX_STEPS:
            step = distinct.searchsorted(times).astype(np.int16)
            order = step.argsort(kind="stable")  # a radix sort, for 16 bits
            yield from zip(distinct.tolist(), np.split(order, np.cumsum(np.bincount(step))[:-1]))


def _steps(samples: Samples) -> dict[str, list[Any]] | None:
    rows = []
    for time, selection in _step_selections(samples):
        labels = samples.pairs.labels[selection]
        figures = Ranking(samples.pairs.scores[selection], labels).metrics()
        rows.append((time, len(labels), int(np.count_nonzero(labels)), figures["auc_roc"], figures["auc_pr"]))
    columns = ("time", "num_samples", "num_anomalies", "auc_roc", "auc_pr")
    return dict(zip(columns, map(list, zip(*rows)))) or None


def _step_means(steps: dict[str, list[Any]] | None) -> dict[str, Any]:
    if not steps:
        return {}
    means: dict[str, Any] = {}
    for key in ("auc_roc", "auc_pr"):
        values = [value for value in steps[key] if value is not None]
        means[f"{key}_step_mean"] = round(sum(values) / len(values), 4) if values else None
    return {**means, "num_scored_steps": len(values)}


def _distinct(values: np.ndarray) -> np.ndarray:
    values = np.sort(values, axis=None)
    return values[run_starts(values)]


def _time_facts(samples: Samples) -> dict[str, Any]:
    times = samples.timestamps
    if times is None:
        return {}
    distinct = _distinct(times[np.isfinite(times)] if times.dtype.kind == "f" else times)
    has_span = len(distinct) and distinct.dtype.kind in "iuf"
    span = distinct[-1].item() - distinct[0].item() if has_span else None
    return {"temporal_span": None if span is None or span == np.inf else int(span), "num_timestamps": len(distinct)}


def _edge_facts(samples: Samples) -> dict[str, Any]:
    edges = samples.edges
    if edges is None:
        return {}
    nodes = _distinct(edges)
    if edges.dtype.kind not in "iu" or nodes[0] < 0 or nodes[-1] >= 2**31:
        edges = nodes.searchsorted(edges)
    keys = edges[:, 0].astype(np.int64)
    keys <<= 32
    keys |= edges[:, 1].astype(np.int64, copy=False)
    keys.sort()
    unique_edges = int(np.count_nonzero(run_starts(keys)))
    return {"num_unique_edges": unique_edges, "num_unique_nodes": len(nodes), "total_edge_occurrences": len(edges)}
