"""Fetches datasets on the manager and fingerprints them."""

from __future__ import annotations

import hashlib
import json
import sys

from .files import file_hash, walk
from .programs import output_of
from .request import Request, operation

BUILDING = ".dl-building"  # graflag_data's mark of a build that has not finished


def is_data(name: str) -> bool:
    return not (name == "metadata.json" or name.endswith(".md") or name.rpartition("/")[2].startswith("."))


@operation
def data_hash(request: Request, path: str, names: list[str] | None) -> str | None:
    """A hash of the named files of a dataset, or of all of them. None while one is missing.

    Naming the files keeps the caches that some methods leave beside the data out of a run's identity.
    """
    folder = request.share.path(path)
    if not folder.is_dir():
        return None
    files = {name: folder / name for name in names or [name for name, _ in walk(folder) if is_data(name)]}
    if not files or not all(file.exists() for file in files.values()) or (folder / BUILDING).exists():
        return None
    cache = request.share.state / "hashes"
    hashes = {name: file_hash(file, cache) for name, file in files.items() if file.is_file()}
    return hashlib.sha256(json.dumps(hashes, sort_keys=True).encode()).hexdigest()[:16]


@operation
def fetch_dataset(request: Request, path: str, libraries: str, mirror: str | None) -> int:
    """Run `graflag-data fetch` from frozen libraries, and emit what it prints."""
    share, folder = request.share, request.share.path(path)
    environment = {"PYTHONPATH": str(share.path(libraries)), "GRAFLAG_DATA_MIRROR": ""}
    if mirror:
        environment["GRAFLAG_DATA_MIRROR"] = str(share.path(mirror))
    command = [sys.executable, "-m", "graflag_data", "--root", str(folder.parent), "fetch", folder.name]
    return output_of(request, command, environment, lambda data: request.emit(None, data))
