"""Statistical reports of benchmark sweeps. Names load on first use, as pandas and matplotlib are slow to import."""

from importlib import import_module
from typing import Any

_HOMES = {
    "sweep": ["Cell", "SweepTable", "tabulate"],
    "report": ["BenchmarkReport", "plot_benchmark"],
    "plotting": [
        "BRAND_COLORS",
        "figure",
        "panel_label",
        "plot_grouped_bars",
        "plot_history",
        "save_figure",
        "set_plot_style",
    ],
}
_MODULES = {name: module for module, names in _HOMES.items() for name in names}
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
