"""What a folder holds, by content. Both ends use it, and hash only the files that were touched since the last time.

A file is known by its blob: its sha256, with an `x` after it if it is executable.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import stat
import zlib
from pathlib import Path
from typing import Any, Dict, Sequence

from graflag_runner.experiment import FORMAT, read_object
from graflag_runner.files import write_atomic

from .files import LITTER, entries, identify, is_settled, stamp_of

Manifest = Dict[str, str]  # relative path -> blob
LINK = "link"  # in place of a blob: a link that is not followed, or anything else that is no regular file
FOLDER = "folder"
BUCKETS = 256

_known: dict[Path, dict[str, Any]] = {}  # a cache file -> its content: relative path -> [stamp, blob]


def blob_at(path: Path, cache: Path, follow: bool = False) -> str | None:
    try:
        mode = os.stat(path, follow_symlinks=follow and path.exists()).st_mode
        if not stat.S_ISREG(mode):
            return FOLDER if stat.S_ISDIR(mode) else LINK
        sha256, executable = identify(path, cache)
    except (FileNotFoundError, NotADirectoryError):
        return None
    return sha256 + "x" * executable


def scan(folder: Path, cache: Path, follow: bool = False, skip: Sequence[str] = LITTER) -> Manifest:
    """Empty if there is no such folder."""
    note = cache / f"folder-{digest({str(folder): repr((follow, skip))})}"
    known = _known.get(note) or read_object(note).get("files", {})
    manifest, settled = {}, {}
    for name, entry in entries(folder, skip, follow) if folder.is_dir() else ():
        try:
            info = entry.stat(follow_symlinks=follow)
        except OSError:  # it has just gone, or is a link to nowhere
            if entry.is_symlink():
                manifest[name] = LINK
            continue
        stamp = stamp_of(info)
        if (record := known.get(name)) and record[0] == stamp:
            manifest[name], settled[name] = record[1], record
            continue
        lasting = is_settled(info)
        if blob := blob_at(folder / name, cache, follow):
            manifest[name] = blob
            if lasting:
                settled[name] = [stamp, blob]
    if settled != known:
        with contextlib.suppress(OSError):
            cache.mkdir(parents=True, exist_ok=True)
            write_atomic(note, json.dumps({"format": FORMAT, "files": settled}).encode())
    _known[note] = settled
    return manifest


def digest(manifest: Manifest) -> str:
    """Equal for equal scans, which list their files in one order."""
    return hashlib.sha256(os.fsencode("\0".join([*manifest, *manifest.values()]))).hexdigest()[:24]


def buckets(manifest: Manifest) -> list[Manifest]:
    """The manifest cut up by name, so that two ends need exchange only the pieces in which they differ."""
    pieces: list[Manifest] = [{} for _ in range(BUCKETS)]
    for name, blob in manifest.items():
        pieces[zlib.crc32(os.fsencode(name)) % BUCKETS][name] = blob
    return pieces
