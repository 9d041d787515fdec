"""What a folder on the share held when it last agreed with each folder that is synced to it.

Each source, a folder on some client, has a record of its own: what a colleague sent is a change on the share.
"""

from __future__ import annotations

import contextlib
import json
from typing import Any, Iterator

from graflag_runner.experiment import FORMAT, read_object
from graflag_runner.files import write_atomic

from .landing import KINDS
from .request import Refused, Share
from .scan import Manifest


def is_syncable(folder: str) -> bool:
    kind, _, name = folder.partition("/")
    return kind in KINDS and bool(name) and not name.startswith((".", "__")) and not set(name) & set("/\0")


class Ledger:
    """`put` are the files that sync put there; `found` are those that were alike already, or were pulled."""

    def __init__(self, share: Share, folder: str, source: str) -> None:
        if not is_syncable(folder):
            raise Refused(f"{folder!r} is not a folder that sync may touch")
        # A file under synced/ makes the catalogue prefer the folder to a bundled one, which a pull must not.
        self._synced, self._pulled = (share.state / area / f"{folder}.json" for area in ("synced", "pulled"))
        self.synced = self._synced.exists()
        document = read_object(self._synced if self.synced else self._pulled)
        if document.get("format", FORMAT) > FORMAT:
            raise Refused(f"{folder} was synced by a newer graflag-tui (format {document['format']}); upgrade this one")
        self._sources: dict[str, Any] = document.get("sources", {})
        record = self._sources.setdefault(source, {"put": {}, "found": {}})
        self.put: Manifest = record["put"]
        self.found: Manifest = record["found"]

    def note(self, name: str, blob: str | None, put: bool) -> None:
        self.put.pop(name, None)
        self.found.pop(name, None)
        if blob:
            (self.put if put else self.found)[name] = blob

    def save(self, pushed: bool) -> None:
        sources = {source: record for source, record in self._sources.items() if any(record.values())}
        kept = (self._synced if pushed or self.synced else self._pulled) if sources else None
        if kept:
            kept.parent.mkdir(parents=True, exist_ok=True)
            write_atomic(kept, json.dumps({"format": FORMAT, "sources": sources}).encode())
        for path in {self._synced, self._pulled} - {kept}:
            path.unlink(missing_ok=True)


@contextlib.contextmanager
def changing(share: Share, folder: str, source: str | None, pushed: bool = True) -> Iterator[Ledger | None]:
    """One client at a time changes a folder. Without a source, nothing is recorded."""
    with share.lock("sync" if source else "copy"):
        ledger = Ledger(share, folder, source) if source else None
        try:
            yield ledger
        finally:
            if ledger:
                ledger.save(pushed)
