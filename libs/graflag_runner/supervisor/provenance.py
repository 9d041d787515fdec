"""The software and hardware that a run met."""

from __future__ import annotations

import contextlib
import functools
import os
import platform
import sys
from typing import Any

from ..gpu import Gpu

LIBRARIES = ("numpy", "scipy", "torch", "torch_geometric", "pygod", "scikit_learn")


@functools.lru_cache(maxsize=None)
def _versions() -> dict[str, str]:
    """From the names of the installed distributions' folders: importing or parsing them would cost a run's time."""
    found = {"python": platform.python_version()}
    for folder in reversed(sys.path):
        with contextlib.suppress(OSError):
            for entry in os.listdir(folder):
                name, _, version = entry[: -len(".dist-info")].partition("-")
                if entry.endswith(".dist-info") and name.lower() in LIBRARIES:
                    found[name.lower()] = version
    return found


@functools.lru_cache(maxsize=None)
def _processor() -> str:
    with contextlib.suppress(OSError), open("/proc/cpuinfo") as lines:
        for line in lines:
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.machine()


def describe(gpu: Gpu | None) -> dict[str, Any]:
    hardware = {"cpu": _processor(), "threads": os.environ.get("OMP_NUM_THREADS"), "gpu": gpu and gpu.name}
    return {"versions": _versions(), "hardware": {key: value for key, value in hardware.items() if value}}
