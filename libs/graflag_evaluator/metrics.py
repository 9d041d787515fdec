"""Metric plug-ins, beside the built-in metrics."""

from __future__ import annotations

import math
import runpy
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, Callable, Iterator, Mapping

import numpy as np

from .measures import measure
from .preprocessing import RESULT_TYPES, Rows
from .samples import Samples

Metric = Callable[..., Mapping[str, Any]]

# Outside `isolated_plugins` this is the process's own registry.
_registry: ContextVar[dict[str, list[Metric]]] = ContextVar("metric_plugins", default={})  # noqa: B039


class MetricCalculator:
    @staticmethod
    def register_metric(result_type: str, fn: Metric) -> None:
        """Have `fn(scores, ground_truth, **arrays)` add its dict to the metrics of results of this type."""
        if result_type not in RESULT_TYPES:
            raise ValueError(f"unknown result_type {result_type!r}: use one of {', '.join(RESULT_TYPES)}")
        _registry.get().setdefault(result_type, []).append(fn)

    @staticmethod
    def load_plugins(*dirs: str | Path) -> list[str]:
        """Run the plug-in files of these folders, and return what went wrong."""
        errors = []
        for folder in dict.fromkeys(Path(folder).resolve() for folder in dirs):
            for path in sorted(folder.glob("[!_.]*.py")):
                try:
                    runpy.run_path(str(path), run_name=f"graflag_plugin_{path.stem}")
                except (Exception, SystemExit) as problem:
                    errors.append(f"plug-in {path.name} failed to load: {type(problem).__name__}: {problem}")
        return errors

    @staticmethod
    def calculate_metrics(result_type: str, scores: Any, ground_truth: Any, **kw: Any) -> dict[str, Any]:
        """The built-in and registered metrics. Plug-ins' failures are listed under `errors`."""
        fields = {"result_type": result_type, "scores": scores, "ground_truth": ground_truth, **kw}
        samples = Samples(fields)
        metrics = measure(samples).metrics
        errors = add_plugin_metrics(metrics, samples, fields)
        return {**metrics, "errors": errors} if errors else metrics


def get_metrics_for_type(result_type: str) -> list[str]:
    """The names of the functions that measure results of this type."""
    if result_type not in RESULT_TYPES:
        return []
    return [_name(fn) for fn in (measure, *_registry.get().get(result_type, ()))]


@contextmanager
def isolated_plugins() -> Iterator[None]:
    """Forget, at the end of the block, whatever was registered within it."""
    token = _registry.set({result_type: list(functions) for result_type, functions in _registry.get().items()})
    try:
        yield
    finally:
        _registry.reset(token)


def add_plugin_metrics(metrics: dict[str, Any], samples: Samples, fields: Mapping[str, Any]) -> list[str]:
    """Add the registered plug-ins' metrics, never over an existing one, and return what went wrong."""
    errors = []
    for fn in _registry.get().get(samples.result_type, ()):
        try:
            # Each plug-in gets arrays of its own, so that one which sorts in place misleads no other.
            extras = {key: _own_copy(fields.get(key)) for key in ("timestamps", "edges", "node_ids", "graph_ids")}
            added = fn(_own_copy(samples.scores), _own_copy(samples.labels), **extras)
            if not isinstance(added, Mapping):
                raise TypeError(f"it must return a dict, not {type(added).__name__}")
            for key, value in json_ready(added).items():
                if key not in metrics:
                    metrics[key] = value
                elif metrics[key] != value:
                    errors.append(f"plug-in {_name(fn)} may not replace the metric {key!r}: give it another name")
        except (Exception, SystemExit) as problem:
            errors.append(f"plug-in {_name(fn)} failed: {type(problem).__name__}: {problem}")
    return errors


def _own_copy(values: Any) -> np.ndarray | None:
    if values is None:
        return None
    rows = Rows.of(values)
    return Rows(rows.flat.copy(), rows.sizes).nested()


def _name(fn: object) -> str:
    return getattr(fn, "__name__", type(fn).__name__)


def json_ready(value: Any) -> Any:
    """`value` in JSON's own types, with None for a number that is not finite."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): json_ready(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [json_ready(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    if value is None or isinstance(value, (str, int, float)):
        return value
    raise TypeError(f"a value of type {type(value).__name__} cannot be written as JSON")
