"""Benchmark graph anomaly detection from the terminal, or from Python with `apply` and `load`."""

from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"
__all__ = ["Sweep", "apply", "load"]

if TYPE_CHECKING:
    from .api import Sweep, apply, load


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from . import api

    return getattr(api, name)
