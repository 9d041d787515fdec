"""A method's surroundings: its folders, its authors' code, its device and its seed."""

from __future__ import annotations

import os
import random
import sys
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from . import _HOMES
from .logging_utils import warning
from .parameters import record_handed


def __getattr__(name: str) -> Any:
    """GraFlag's scripts also import the parameter and dataset functions from this module."""
    if _HOMES.get(name) in ("parameters", "readers"):
        return getattr(import_module("graflag_runner"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


@dataclass(frozen=True)
class ExperimentPaths:
    data: Path
    exp: Path

    @property
    def dataset(self) -> str:
        return self.data.name

    @property
    def experiment(self) -> str:
        return self.exp.name


def paths() -> ExperimentPaths:
    """The dataset's folder and the experiment's folder."""
    missing = [key for key in ("DATA", "EXP") if not os.environ.get(key)]
    if missing:
        raise RuntimeError(f"{' and '.join(missing)} not set: start the method with `graflag run`, or export both")
    return ExperimentPaths(Path(os.environ["DATA"]), Path(os.environ["EXP"]))


def upstream(*subdirs: str, root: str | Path | None = None) -> Path:
    """Make the authors' clone importable, and return its first folder."""
    if root is None:
        script = sys._getframe(1).f_globals.get("__file__")
        root = Path(script).resolve().parent if script else Path.cwd()
    folders = [Path(root, subdir).resolve() for subdir in subdirs or ("src",)]
    for folder in folders:
        if not folder.is_dir():
            raise FileNotFoundError(f"{folder} is not a folder: the method's Dockerfile must clone the code there")
    for folder in folders:
        if str(folder) not in sys.path:
            sys.path.insert(0, str(folder))
    return folders[0]


def device(index: int | str | None = None) -> Any:
    """The `torch.device` for `index`, else for `_GPU`. A negative index means the CPU."""
    import torch

    if index is None:
        index = os.environ.get("_GPU", "").strip() or 0
        record_handed(["_GPU"])
    try:
        number = int(index)
    except ValueError:
        warning("[WARN] The GPU index %r is not a whole number; using 0", index)
        number = 0
    return torch.device(f"cuda:{number}" if number >= 0 and torch.cuda.is_available() else "cpu")


def seed_all(seed: int = 42) -> int:
    """Seed `random`, and numpy, torch and CUDA where they are installed."""
    os.environ["PYTHONHASHSEED"] = str(seed)
    # Importing draws from `random`, so the imports come first.
    numpy, torch = (import_module(name) if find_spec(name) else None for name in ("numpy", "torch"))
    random.seed(int(seed))
    if numpy:
        numpy.random.seed(seed)
    if torch:
        torch.manual_seed(seed)  # seeds every CUDA device too
    return seed
