"""Synced folders: how they stand, and the changes to them that move no bytes."""

from __future__ import annotations

import contextlib
from typing import Any

from .landing import explain, on_share
from .ledger import Ledger, changing
from .request import Refused, Request, Share, operation
from .scan import blob_at, buckets, digest, scan

LISTED_UP_TO = 200  # a longer manifest is sent only where it differs from the client's


def _standing(share: Share, folder: str, source: str, theirs: list[str] | None) -> dict[str, Any]:
    ledger = Ledger(share, folder, source)
    place = on_share(share, folder)
    if place.is_symlink():
        raise Refused(f"{folder} on the share is a link, and sync follows none there; remove it, or use another name")
    files = scan(place, share.state / "hashes")
    base = {**ledger.put, **ledger.found}
    drifted = () if base == files else {name for name, _ in base.items() ^ files.items()}
    answer = {"digest": digest(files), "synced": ledger.synced, "drift": {name: base.get(name) for name in drifted}}
    if theirs:
        pieces = {number: piece for number, piece in enumerate(buckets(files)) if digest(piece) != theirs[number]}
        files = {name: blob for piece in pieces.values() for name, blob in piece.items()}
        answer["buckets"] = list(pieces)
    elif len(files) > LISTED_UP_TO:
        return answer
    return {**answer, "files": files, "found": [name for name in files if name in ledger.found]}


@operation
def standing(
    request: Request, sources: dict[str, str], workspace: str | None = None, theirs: dict[str, list[str]] | None = None
) -> dict[str, Any]:
    """For each folder: the `digest` of its files, and the `drift`, which is what the ledger has where it differs.

    `files` lists all of a small folder, and of a large one the `buckets` whose digests are not `theirs`.
    With the source of a `workspace`, the folders that were once synced from it are added.
    """
    share = request.share
    for path in (share.state / "synced").glob("*/*.json") if workspace else ():
        folder = f"{path.parent.name}/{path.stem}"
        if folder not in sources and Ledger(share, folder, f"{workspace}/{folder}").put:
            sources[folder] = f"{workspace}/{folder}"
    return {folder: _standing(share, folder, source, (theirs or {}).get(folder)) for folder, source in sources.items()}


@operation
def agree(request: Request, folder: str, source: str, files: dict[str, str | None], pushed: bool) -> None:
    """Record files that are alike at both ends, or at neither."""
    with changing(request.share, folder, source, pushed) as ledger:
        assert ledger
        for name, blob in files.items():
            ledger.note(name, blob, put=bool(blob) and ledger.put.get(name) == blob)


@operation
def remove_files(request: Request, folder: str, source: str, files: dict[str, str]) -> dict[str, str]:
    """Remove each file if it is still that blob, and the folders that this empties. Returns the others, with why."""
    share, failed = request.share, {}
    with changing(share, folder, source) as ledger:
        assert ledger
        for name, blob in files.items():
            try:
                path = on_share(share, f"{folder}/{name}")
                if blob_at(path, share.state / "hashes") not in (blob, None):
                    raise Refused("it changed on the share a moment ago; try again")
                path.unlink(missing_ok=True)
            except (Refused, OSError) as error:
                failed[name] = explain(error)
                continue
            ledger.note(name, None, put=True)
            top = on_share(share, folder)
            with contextlib.suppress(OSError):
                while path != top:
                    path = path.parent
                    path.rmdir()
    return failed
