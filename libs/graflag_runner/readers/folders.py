"""Finding a dataset's folder and the files in it."""

from __future__ import annotations

import os
from pathlib import Path


def dataset_path(path: str | Path | None) -> Path:
    """`path`, or the run's dataset."""
    chosen = path or os.environ.get("DATA")
    if not chosen:
        raise RuntimeError("No dataset: pass its folder, or set DATA as a run does.")
    return Path(os.path.abspath(chosen))


def visible_files(folder: Path) -> list[Path]:
    """The folder's files in sorted order, without hidden ones such as unfinished downloads."""
    return sorted(path for path in folder.glob("[!.]*") if path.is_file())


def fetch_hint(folder: Path) -> str:
    return f"If it has not been fetched, run `graflag-data fetch {folder.name}`."
