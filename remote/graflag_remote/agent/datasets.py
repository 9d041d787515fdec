"""Fetches datasets on the manager and fingerprints them."""

from __future__ import annotations

import hashlib
import json
import re
import sys
from pathlib import Path

from .files import file_hash, walk
from .programs import output_of
from .request import Request, operation

BUILDING = ".dl-building"  # graflag_data's mark of a build that has not finished
REPORT = re.compile(rb"\0(.*)\n")
FETCH = """
import json, sys
from graflag_data import DatasetError, fetch
try:
    fetch(sys.argv[1], verbose=False, progress=lambda *report: print("\\0" + json.dumps(report), flush=True))
except DatasetError as error:
    sys.exit(str(error))
"""


def is_data(name: str) -> bool:
    return not (name == "metadata.json" or name.endswith(".md") or name.rpartition("/")[2].startswith("."))


def _present(file: Path) -> bool:
    """A clone made without Git LFS holds a small pointer in place of the data."""
    if file.is_file() and file.stat().st_size < 1024:
        return not file.read_bytes().startswith(b"version https://git-lfs")
    return file.exists()


@operation
def data_hash(request: Request, path: str, names: list[str] | None) -> str | None:
    """A hash of the named files of a dataset, or of all of them. None while one is missing.

    Naming the files keeps the caches that some methods leave beside the data out of a run's identity.
    """
    folder = request.share.path(path)
    if not folder.is_dir():
        return None
    files = {name: folder / name for name in names or [name for name, _ in walk(folder) if is_data(name)]}
    if not files or not all(map(_present, files.values())) or (folder / BUILDING).exists():
        return None
    cache = request.share.state / "hashes"
    hashes = {name: file_hash(file, cache) for name, file in files.items() if file.is_file()}
    return hashlib.sha256(json.dumps(hashes, sort_keys=True).encode()).hexdigest()[:16]


@operation
def fetch_dataset(request: Request, path: str, libraries: str, mirror: str) -> str | None:
    """Fetch with the frozen `graflag_data`. Emits `[file, done, total]`, and returns what went wrong, if anything."""
    share, said = request.share, bytearray()

    def heard(data: bytes) -> None:
        said.extend(data)
        if reports := list(REPORT.finditer(said)):
            request.emit(json.loads(reports[-1][1]))
            del said[: reports[-1].end()]

    environment = {"PYTHONPATH": str(share.path(libraries)), "GRAFLAG_DATA_MIRROR": str(share.path(mirror))}
    failed = output_of(request, [sys.executable, "-c", FETCH, str(share.path(path))], environment, heard)
    return said.decode(errors="replace").strip() or "the download was killed" if failed else None
