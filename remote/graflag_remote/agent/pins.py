"""The trees that each living agent was asked for. A submission may be about to use them, so `clear` spares them."""

from __future__ import annotations

import fcntl
import functools
from pathlib import Path
from typing import IO

from graflag_runner.experiment import unique

from .request import Share, is_locked

STORE_LOCK = "store"


@functools.lru_cache(maxsize=None)
def _own(share: Share) -> IO[str]:
    folder = share.state / "pins"
    folder.mkdir(exist_ok=True)
    pinned(share)
    file = open(folder / unique(), "a")  # noqa: SIM115
    fcntl.flock(file, fcntl.LOCK_EX)
    return file


def pin(share: Share, paths: list[str]) -> None:
    with share.lock(STORE_LOCK):
        print(*paths, file=_own(share), flush=True)


def pinned(share: Share) -> set[str]:
    """Also drops the lists of agents that have ended. The caller holds the store's lock."""
    paths: set[str] = set()
    for file in Path(share.state, "pins").glob("*"):
        if is_locked(file):
            paths.update(file.read_text().split())
        else:
            file.unlink()
    return paths
