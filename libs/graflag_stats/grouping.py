"""Sorting run records into rows, columns and seeds, so that unlike runs never share a cell."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from graflag_stats.inference import Seed
from graflag_stats.metrics import COSTS

Record = Mapping[str, Any]
Key = TypeVar("Key")
PENDING = ("queued", "building", "running")


class Variant(NamedTuple):
    """What makes a row."""

    method: str
    code: str
    params: tuple[tuple[str, str], ...]


class Column(NamedTuple):
    """What makes a column: `samples` numbers the sets of scored samples met on one dataset."""

    dataset: str
    data: str
    samples: int


@dataclass
class Runs:
    """One cell's records by what became of them. A seed appears once, in `counted` if any attempt gave a value."""

    counted: dict[Seed, Record] = field(default_factory=dict)
    values: dict[Seed, float] = field(default_factory=dict)
    pending: list[Record] = field(default_factory=list)
    failed: list[Record] = field(default_factory=list)
    stopped: list[Record] = field(default_factory=list)
    unmeasured: list[Record] = field(default_factory=list)
    repeated: list[Record] = field(default_factory=list)


def value_of(record: Record, metric: str) -> float | None:
    """A completed run's value, if it is a finite number."""
    value = (record.get("resources" if metric in COSTS else "metrics") or {}).get(metric)
    usable = record["status"] == "completed" and isinstance(value, int | float) and math.isfinite(value)
    return float(value) if usable and value is not None else None


def origin(record: Record, key: str) -> Any:
    return (record.get("provenance") or {}).get(key) or ""


def natural(text: str) -> list[Any]:
    """A sort key that puts gen_500 before gen_1000, and 0.5 after 0.25."""
    parts = re.split(r"(\d+(?:\.\d+)?(?:e-\d+)?)", text)
    return [float(part) if i % 2 else part for i, part in enumerate(parts)]


def _settle(records: list[Record], metric: str) -> Runs:
    """Keeps a seed's newest attempt that gave a value (names end in their time); never the one that scored best."""
    attempts: dict[Any, list[Record]] = defaultdict(list)
    for record in sorted(records, key=lambda record: record["experiment"]):
        key = record.get("seed")
        if key is None:  # Equal results betray a seed fixed inside the method: they are one observation.
            result = record.get("scores_hash") or record.get("metrics")
            key = repr(result) if result and record["status"] == "completed" else record["experiment"]
        attempts[key].append(record)
    runs = Runs()
    for key, tried in attempts.items():
        if len(tried) > 1:
            tried.sort(key=lambda record: (value_of(record, metric) is not None, record["status"] in PENDING))
            runs.repeated += tried[:-1]
        record = tried[-1]
        value, status = value_of(record, metric), record["status"]
        if value is not None:
            seed = record["experiment"] if isinstance(key, str) else key
            runs.counted[seed], runs.values[seed] = record, value
        elif status in PENDING:
            runs.pending.append(record)
        elif status == "stopped":
            runs.stopped.append(record)
        elif status == "completed" and metric in COSTS:
            runs.unmeasured.append(record)
        else:
            runs.failed.append(record)
    return runs


def _agree(ours: dict[Seed, str], theirs: dict[Seed, str]) -> bool:
    """Whether two cells' sample hashes, by seed, can come from one way of splitting the data."""
    if shared := ours.keys() & theirs.keys():
        return all(ours[seed] == theirs[seed] for seed in shared)
    if not ours or not theirs or set(ours.values()) & set(theirs.values()):
        return True
    # With no seed and no hash in common, only splits that both follow the seed could still be the same.
    return not any(
        len(set(side.values())) < len(side) or any(isinstance(seed, str) for seed in side) for side in (ours, theirs)
    )


def group(records: Iterable[Record], metric: str) -> dict[tuple[Variant, Column], Runs]:
    """Every cell's runs. A run of unknown data joins its dataset only while that has a single known version."""
    records = list(records)
    versions = defaultdict(set)
    for record in records:
        if data := origin(record, "data"):
            versions[record["dataset"]].add(data)
    only = {dataset: min(hashes) for dataset, hashes in versions.items() if len(hashes) == 1}
    cells = defaultdict(list)
    for record in records:
        params = tuple(sorted((name.lower(), str(value)) for name, value in (record.get("params") or {}).items()))
        data = origin(record, "data") or only.get(record["dataset"], "")
        cells[record["dataset"], data, Variant(record["method"], origin(record, "code"), params)].append(record)

    grouped = {}
    splits: dict[tuple[str, str], list[dict[Seed, str]]] = defaultdict(list)
    settled = [(key, _settle(found, metric)) for key, found in sorted(cells.items())]
    for (dataset, data, variant), runs in sorted(settled, key=lambda item: -len(item[1].counted)):
        hashes = {seed: run["samples_hash"] for seed, run in runs.counted.items() if run.get("samples_hash")}
        known = splits[dataset, data]
        number = next((i for i, split in enumerate(known) if _agree(hashes, split)), len(known))
        if number == len(known):
            known.append({})
        known[number].update(hashes)
        grouped[variant, Column(dataset, data, number)] = runs
    return grouped


def _labels(parts: Mapping[Key, tuple[str, Sequence[str]]]) -> dict[Key, str]:
    """`name (detail, detail)` for each key, in natural order and never the same twice."""
    texts = {key: f"{name} ({', '.join(details)})" if details else name for key, (name, details) in parts.items()}
    labels, used = {}, set()
    for key in sorted(texts, key=lambda key: (natural(texts[key]), key)):
        label = texts[key]
        while label in used:
            label += "'"
        used.add(label)
        labels[key] = label
    return labels


def row_labels(variants: Iterable[Variant], remarks: Mapping[Variant, str]) -> dict[Variant, str]:
    """The method, and only what tells its rows apart."""
    methods = defaultdict(set)
    for variant in variants:
        methods[variant.method].add(variant)
    parts = {}
    for method, rows in methods.items():
        common = set.intersection(*(set(row.params) for row in rows))
        several_sets, several_codes = len({row.params for row in rows}) > 1, len({row.code for row in rows}) > 1
        for row in rows:
            details = [f"{name}={value}" for name, value in row.params if (name, value) not in common]
            details = [remarks[row]] if row in remarks else details or ["defaults"] * several_sets
            parts[row] = method, details + [f"code {row.code[:7] or 'unknown'}"] * several_codes
    return _labels(parts)


def column_labels(columns: Iterable[Column]) -> dict[Column, str]:
    datasets = defaultdict(set)
    for column in columns:
        datasets[column.dataset].add(column)
    parts = {}
    for dataset, found in datasets.items():
        for column in found:
            versions = any(other.data != column.data for other in found)
            splits = any(other.data == column.data and other.samples for other in found)
            details = [f"data {column.data[:7] or 'unknown'}"] * versions + [f"samples {column.samples + 1}"] * splits
            parts[column] = dataset, details
    return _labels(parts)
