"""The runner's last step: check that a run left usable results, and add the measurements to them."""

from __future__ import annotations

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from .result_file import RESULTS_FILE, encode_tail, read_index, write_results

_SMALL_KEYS = ("result_type", "scores_file")


class ResultError(ValueError):
    """The run left no usable results."""


def seal_results(exp_dir: Path, measurements: dict[str, Any]) -> None:
    """Merge `measurements` into the results' metadata. One that is None was not taken, and is left out."""
    path = exp_dir / RESULTS_FILE
    if not path.is_file():
        raise ResultError(f"the method wrote no {RESULTS_FILE}: it must call save_scores() and then finalize()")
    index = read_index(exp_dir)
    tail = _read_tail(path, index) if index else None
    if index is None or tail is None:
        results = _parse(path)
        try:
            index, tail = write_results(exp_dir, results), {"metadata": results.get("metadata")}
        except RecursionError:
            raise ResultError(f"{RESULTS_FILE} is nested too deeply: scores are numbers or rows of numbers") from None
    metadata = {} if tail["metadata"] is None else tail["metadata"]
    if not isinstance(metadata, dict):
        raise ResultError(f"{RESULTS_FILE}: 'metadata' must be an object")
    for key, value in measurements.items():
        reported = metadata.pop(key, None)
        if reported is not None and reported != value:
            metadata[f"method_reported_{key}"] = reported
        if value is not None:
            metadata[key] = value
    with open(path, "r+b") as file:
        fields = {}
        for key in set(_SMALL_KEYS) & set(index["spans"]):
            start, end = index["spans"][key]
            file.seek(start)
            fields[key] = json.loads(file.read(end - start))
        _check(fields, index, exp_dir)
        file.seek(index["body_size"])
        file.write(encode_tail(metadata))
        file.truncate()


def _read_tail(path: Path, index: dict[str, Any]) -> dict[str, Any] | None:
    with open(path, "rb") as file, suppress(ValueError, RecursionError):
        file.seek(index["body_size"])
        tail = json.loads(b"{" + file.read())
        if list(tail) == ["metadata"]:
            return tail
    return None


def _parse(path: Path) -> dict[str, Any]:
    try:
        results = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as problem:
        raise ResultError(f"{RESULTS_FILE} is not valid JSON ({problem}): write it with ResultWriter") from None
    if not isinstance(results, dict):
        raise ResultError(f"{RESULTS_FILE} must hold one object with 'result_type' and 'scores'")
    return results


def _check(fields: dict[str, Any], index: dict[str, Any], exp_dir: Path) -> None:
    if not fields.get("result_type"):
        raise ResultError(f"{RESULTS_FILE} has no 'result_type': pass it to save_scores()")
    scores, labels = index["arrays"].get("scores"), index["arrays"].get("ground_truth")
    if scores is None and isinstance(fields.get("scores_file"), str) and (exp_dir / fields["scores_file"]).is_file():
        return
    for key, entry in (("scores", scores), ("ground_truth", labels)):
        if entry and entry["parts"] is None:
            raise ResultError(f"{RESULTS_FILE}: '{key}' must hold numbers only")
    if scores is None or not scores["count"]:
        raise ResultError(f"{RESULTS_FILE} has no scores: pass save_scores() a non-empty array as 'scores'")
    if index["all_null"]:
        raise ResultError(f"{RESULTS_FILE}: every score is NaN or null, as when training diverges")
    if labels is None:
        return
    if scores["count"] != labels["count"]:
        raise ResultError(
            f"{RESULTS_FILE} has {scores['count']} scores but {labels['count']} labels in 'ground_truth': "
            "give one label for each score"
        )
    if _has_rows(scores) and _has_rows(labels) and scores["rows"] != labels["rows"]:
        raise ResultError(f"{RESULTS_FILE}: the rows of 'scores' and 'ground_truth' differ: give both the same shape")


def _has_rows(entry: dict[str, Any]) -> bool:
    """False for a flat array, a single column and a single row, which pair up with any shape in only one way."""
    return sum(count for _, count in entry["rows"]) > 1 and any(size not in (None, 1) for size, _ in entry["rows"])
