"""The content store: each file once under its hash, and read-only trees of links to them."""

from __future__ import annotations

import os
import re
import shutil
from pathlib import Path
from typing import Any

from graflag_runner.experiment import link_over, unique

from .files import file_hash
from .request import Refused, Request, Share, inside, operation

UPLOADS = ".graflag/uploads"


def _blob(share: Share, name: str) -> Path:
    """`name` is a sha256, with an `x` after it for an executable file, since links share their mode."""
    if not re.fullmatch("[0-9a-f]{64}x?", name):
        raise Refused(f"{name!r} is not a content hash")
    return share.state / "objects" / name[:2] / name


def _admit(share: Share, upload: Path, name: str) -> None:
    if file_hash(upload, share.state / "hashes") != name[:64]:
        upload.unlink()
        raise Refused("a file changed while it was being stored; try again")
    target = _blob(share, name)
    target.parent.mkdir(parents=True, exist_ok=True)
    upload.chmod(0o555 if name.endswith("x") else 0o444)
    os.replace(upload, target)


def _upload(share: Share, token: str) -> Path:
    (share.root / UPLOADS).mkdir(parents=True, exist_ok=True)
    return inside(share.root / UPLOADS, token)


@operation
def build_trees(request: Request, trees: dict[str, dict[str, Any]], dry_run: bool = False) -> list[str]:
    """Make each tree whose files are all at hand; returns the blobs that the others lack.

    `trees` maps a folder on the share to its files, each as `[blob, its path on the share or None]`.
    """
    share, missing = request.share, set()
    for path, files in trees.items():
        folder = share.path(path)
        if folder.is_dir():
            continue
        absent = {blob: origin for blob, origin in files.values() if not _blob(share, blob).exists()}
        lacking = {blob for blob, origin in absent.items() if origin is None}
        missing |= lacking
        if lacking or dry_run:
            continue
        for blob, origin in absent.items():
            _admit(share, Path(shutil.copyfile(share.path(origin), _upload(share, unique()))), blob)
        draft = _upload(share, unique())
        draft.mkdir()
        for name, (blob, _) in files.items():
            target = inside(draft, name)
            target.parent.mkdir(parents=True, exist_ok=True)
            link_over(_blob(share, blob), target)
        folder.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.rename(folder)
        except OSError:
            shutil.rmtree(draft)
            if not folder.is_dir():  # else another client made the same tree first
                raise
    return sorted(missing)


@operation
def put_blobs(request: Request, sizes: list[tuple[str, int]]) -> None:
    """Several small files, back to back in the request's bytes."""
    start = 0
    for name, size in sizes:
        upload = _upload(request.share, unique())
        upload.write_bytes(request.blob[start : start + size])
        _admit(request.share, upload, name)
        start += size


@operation
def put_part(request: Request, token: str, offset: int) -> None:
    """A piece of a large file. Pieces may arrive in any order."""
    with open(os.open(_upload(request.share, token), os.O_WRONLY | os.O_CREAT, 0o666), "wb") as file:
        file.seek(offset)
        file.write(request.blob)


@operation
def admit_upload(request: Request, token: str, name: str) -> None:
    _admit(request.share, _upload(request.share, token), name)
