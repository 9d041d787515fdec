"""How a method hands in its scores."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any, Iterator

from .logging_utils import warning
from .result_file import RESULTS_FILE, write_results
from .spot import append_row
from .streaming import StreamableArray


class ResultWriter:
    """Collects a run's scores and metadata, and writes them to `output_dir` (by default `EXP`)."""

    VALID_RESULT_TYPES = {
        f"{form.format(element)}_ANOMALY_SCORES"
        for form in ("{}", "TEMPORAL_{}", "{}_STREAM")
        for element in ("NODE", "EDGE", "GRAPH")
    }

    def __init__(self, output_dir: str | Path | None = None) -> None:
        folder = output_dir or os.environ.get("EXP")
        if not folder:
            raise ValueError("EXP is not set: start the method with `graflag run`, or pass ResultWriter an output_dir")
        self.output_dir = Path(folder).absolute()  # the method may change directory before it finishes
        self.output_dir.mkdir(parents=True, exist_ok=True)
        self.results: dict[str, Any] = {"result_type": None, "scores": None, "metadata": {}}

    def save_scores(self, result_type: str, scores: Any, *, sentinels: bool | None = None, **extra: Any) -> None:
        """Hold the scores, and `extra` arrays such as `ground_truth`, until `finalize`.

        `sentinels` says whether -1 and -2 mean "unknown" and "inactive". Left out, it is read from the scores.
        """
        if result_type not in self.VALID_RESULT_TYPES:
            known = ", ".join(sorted(self.VALID_RESULT_TYPES))
            raise ValueError(f"unknown result_type {result_type!r}: use one of {known}")
        if sentinels not in (None, True, False):
            raise ValueError(f"sentinels={sentinels!r}: use True if -1 and -2 are codes, False if they are scores")
        self.add_metadata(**extra.pop("metadata", {}))
        self.results.pop("sentinels", None)
        if sentinels is not None:
            extra["sentinels"] = bool(sentinels)
        for key, value in {"result_type": result_type, "scores": scores, **extra}.items():
            self.results[key] = StreamableArray(value) if isinstance(value, Iterator) else value

    def add_metadata(self, /, **metadata: Any) -> None:
        self.results["metadata"].update(metadata)

    def add_resource_metrics(
        self, exec_time_ms: float, peak_memory_mb: float, peak_gpu_mb: float | None = None
    ) -> None:
        """The method's own figures. The runner's measurements take their place, and keep them under another name."""
        figures = {"exec_time_ms": exec_time_ms, "peak_memory_mb": peak_memory_mb, "peak_gpu_mb": peak_gpu_mb}
        self.add_metadata(**{key: round(float(value), 2) for key, value in figures.items() if value is not None})

    def spot(self, metric_key: str, **metrics: Any) -> None:
        """Append a row of progress figures to `<metric_key>.csv`."""
        append_row(self.output_dir, metric_key, metrics)

    def finalize(self) -> Path:
        """Write `results.json` and its binary copy."""
        if self.results.get("result_type") is None:
            raise ValueError("there is nothing to write: call save_scores() before finalize()")
        index = write_results(self.output_dir, self.results, infer_sentinels="sentinels" not in self.results)
        if index.get("sentinels", False) is None:
            warning(
                "[WARN] The scores -1 and -2 could be genuine or the codes for unknown and inactive, so evaluation "
                "will stop and ask: pass sentinels=False or sentinels=True to save_scores()"
            )
        return self.output_dir / RESULTS_FILE

    @staticmethod
    def load_results(results_file: str | Path) -> Any:
        return json.loads(Path(results_file).read_bytes())
