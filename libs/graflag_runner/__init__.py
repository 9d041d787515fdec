"""The methods' SDK. Each name is imported on first use, so importing the package costs next to nothing."""

from importlib import import_module

__version__ = "0.1.0"

_EXPORTS = {
    "logging_utils": ("debug", "info", "warning", "error", "critical", "exception"),
    "method": ("ExperimentPaths", "device", "paths", "seed_all", "upstream"),
    "parameters": ("apply_params", "injected_params", "params"),
    "readers": (
        "load_attributed_graph",
        "load_dataset",
        "load_snapshots",
        "read_graph",
        "read_mat",
        "snapshot_files",
        "split_test_edges",
        "write_mat",
    ),
    "results": ("ResultWriter",),
    "runner": ("MethodRunner",),
    "streaming": ("StreamableArray", "stream_write_json"),
    "subprocess_utils": ("run_command_list", "run_with_realtime_output", "save_output_to_file"),
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = sorted(_HOMES)

TYPE_CHECKING = False  # importing typing would cost more than the rest of this file
if TYPE_CHECKING:
    from typing import Any


def __getattr__(name: str) -> "Any":
    if name in _HOMES:
        return getattr(import_module(f".{_HOMES[name]}", __name__), name)
    if name in _EXPORTS or name in ("monitor", "serialization"):
        return import_module(f".{name}", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> "list[str]":
    return sorted({*globals(), *__all__})
