"""Frozen trees: sets of files that live on the share under the hash of their content. Only new files are sent."""

from __future__ import annotations

import asyncio
import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import platformdirs

from graflag_runner.experiment import unique

from .agent.files import identify, walk
from .errors import RemoteError
from .links.link import Link

HASHES = platformdirs.user_cache_path("graflag") / "hashes"
PART = 1 << 20
PARTS_AT_ONCE = 8


def fingerprint(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class File:
    """`source` is a Path on this machine, or a path on the share as text."""

    sha256: str
    executable: bool
    source: Path | str

    @property
    def blob(self) -> str:
        return self.sha256 + ("x" if self.executable else "")


Files = dict[str, File]


def local_file(path: Path) -> File:
    return File(*identify(path, HASHES), path)


def local_files(folder: Path) -> Files:
    return {name: local_file(path) for name, path in walk(folder)}


async def share_files(link: Link, folder: str) -> Files:
    found = await link.call("manifest", path=folder)
    return {name: File(sha256, executable, f"{folder}/{name}") for name, (sha256, executable) in found.items()}


def under(prefix: str, files: Files) -> Files:
    return {f"{prefix}/{name}": file for name, file in files.items()}


def content_hash(files: Files) -> str:
    return fingerprint({name: file.blob for name, file in files.items()})


@dataclass
class Tree:
    files: Files
    area: str = "code"

    @cached_property
    def path(self) -> str:
        """Relative to the share."""
        return f".graflag/{self.area}/{content_hash(self.files)}"


async def store(link: Link, trees: Iterable[Tree], dry_run: bool = False) -> list[Path]:
    """Put the trees on the share. Returns the local files that were, or would be, sent."""
    distinct = {tree.path: tree.files for tree in trees}
    described = {
        path: {name: [file.blob, file.source if isinstance(file.source, str) else None] for name, file in files.items()}
        for path, files in distinct.items()
    }
    local = {
        file.blob: file.source
        for files in distinct.values()
        for file in files.values()
        if isinstance(file.source, Path)
    }
    missing = {blob: local[blob] for blob in await link.call("build_trees", trees=described, dry_run=dry_run)}
    if missing and not dry_run:
        await _send(link, missing)
        if await link.call("build_trees", trees=described):
            raise RemoteError(f"files vanished from {link.host.share}/.graflag/objects as they were sent; try again")
    return list(missing.values())


async def _send(link: Link, files: dict[str, Path]) -> None:
    batch: dict[str, bytes] = {}

    async def flush() -> None:
        await link.call(
            "put_blobs", b"".join(batch.values()), sizes=[(blob, len(data)) for blob, data in batch.items()]
        )
        batch.clear()

    for blob, path in files.items():
        if path.stat().st_size > PART:
            await _send_large(link, blob, path)
            continue
        batch[blob] = path.read_bytes()
        if len(batch) >= 1000 or sum(map(len, batch.values())) > 4 * PART:
            await flush()
    if batch:
        await flush()


async def _send_large(link: Link, blob: str, path: Path) -> None:
    token = unique()
    with path.open("rb") as file:

        async def send_parts() -> None:
            while data := file.read(PART):
                await link.call("put_part", data, token=token, offset=file.tell() - len(data))

        await asyncio.gather(*(send_parts() for _ in range(PARTS_AT_ONCE)))
    await link.call("admit_upload", token=token, name=blob)
