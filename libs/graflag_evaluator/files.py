"""An experiment's small files."""

from __future__ import annotations

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from .preprocessing import EvaluationError


def publish(path: Path, data: bytes) -> None:
    """Write by rename, so that no reader meets half a file."""
    draft = path.with_name(f".{path.name}.{os.urandom(6).hex()}.tmp")
    try:
        path.parent.mkdir(exist_ok=True)
        draft.write_bytes(data)
        draft.replace(path)
    except OSError as problem:
        with suppress(OSError):
            draft.unlink()
        raise EvaluationError(f"cannot write {path}: {problem.strerror}") from None


def read_object(path: Path) -> dict[str, Any]:
    """The file's JSON object; an empty one if it is absent or holds anything else."""
    with suppress(OSError, ValueError, RecursionError):
        return as_object(json.loads(path.read_bytes()))
    return {}


def as_object(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def spot_files(exp_dir: Path) -> list[Path]:
    """The CSV files whose first column is `timestamp`."""
    found = []
    for path in sorted(filter(Path.is_file, exp_dir.glob("*.csv"))):
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            if file.read(len("timestamp,")) == "timestamp,":
                found.append(path)
    return found
