"""What a dataset's folder holds, against what its descriptor promises."""

from __future__ import annotations

import hashlib
from pathlib import Path

from .descriptor import DatasetMetadata, load_metadata

CHUNK = 1 << 20
BUILDING = ".dl-building"  # present from the start of a build until it has been checked or undone
_LFS_POINTER = b"version https://git-lfs.github.com/spec/"


def sha256(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while chunk := file.read(CHUNK):
            digest.update(chunk)
    return digest.hexdigest()


def present(path: Path) -> bool:
    """Whether the data is there: a clone made without Git LFS holds only a small pointer in its place."""
    if path.is_file() and path.stat().st_size < 1024:
        return not path.read_bytes().startswith(_LFS_POINTER)
    return path.exists()


def hash_record(path: Path) -> Path:
    """Where the hash of a file extracted from a pinned download is kept."""
    return path.with_name(f".{path.name}.sha256")


def missing_files(dataset_dir: str | Path) -> list[str]:
    """The finished files that the folder lacks. What an interrupted build left behind does not count."""
    folder = Path(dataset_dir)
    meta = load_metadata(folder)
    unfinished = meta.build.produces if meta.build and (folder / BUILDING).exists() else []
    return [name for name in meta.products if name in unfinished or not present(folder / name)]


def is_ready(dataset_dir: str | Path) -> bool:
    return not missing_files(dataset_dir)


def expected_hashes(folder: Path, meta: DatasetMetadata, name: str) -> list[str]:
    """The hashes a file on disk may have: the descriptor's, else the one recorded when it was extracted."""
    record = hash_record(folder / name)
    return meta.accepted(name) or (record.read_text().split() if record.exists() else [])
