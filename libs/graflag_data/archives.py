"""Unpacking. Members are streamed to names the descriptor chose, so an archive's own paths never reach the disk."""

from __future__ import annotations

import gzip
import os
import posixpath
import tarfile
import zipfile
import zlib
from pathlib import Path
from typing import IO, Any, Callable

from .descriptor import DatasetFile
from .errors import DatasetError
from .state import CHUNK

LIMIT_VARIABLE = "GRAFLAG_DATA_MAX_GB"
DEFAULT_LIMIT_GB = 16


def _check_size(size: int, name: str) -> None:
    setting = os.environ.get(LIMIT_VARIABLE) or str(DEFAULT_LIMIT_GB)
    try:
        limit = float(setting) * 2**30
    except ValueError:
        raise DatasetError(f"{LIMIT_VARIABLE} is {setting!r}; it must be a number of gigabytes.") from None
    if size > limit:
        raise DatasetError(f"{name} unpacks to over {setting} GB. If that is right, raise {LIMIT_VARIABLE}.")


def _choose(entry: DatasetFile, names: list[str]) -> list[str]:
    """The members to save, in the order of `entry.products`."""
    wanted = [posixpath.normpath(member) for member in entry.members]
    if not wanted:
        wanted = [name for name in names if posixpath.basename(name) == entry.name][:1]
    if not wanted and len(names) == 1:
        return names
    absent = [name for name in wanted or [entry.name] if name not in names]
    if absent:
        held = ", ".join(names[:8]) + (", ..." if len(names) > 8 else "") or "no files"
        raise DatasetError(f"the archive has no file {absent[0]}; it holds {held}. Name one in the entry's members.")
    return wanted


def _save(source: IO[bytes] | gzip.GzipFile, target: Path, name: str) -> None:
    with source, target.open("wb") as out:
        while chunk := source.read(CHUNK):
            _check_size(out.tell() + len(chunk), name)
            out.write(chunk)


def _save_members(entry: DatasetFile, members: dict[str, Any], read: Callable, targets: list[Path]) -> None:
    members = {posixpath.normpath(name): member for name, member in members.items()}
    for name, target in zip(_choose(entry, list(members)), targets):
        _save(read(members[name]), target, name)


def unpack(archive: Path, entry: DatasetFile, targets: list[Path]) -> None:
    """Write the entry's products to `targets`, one path for each."""
    try:
        if entry.extract == "gunzip":
            _save(gzip.GzipFile(archive), targets[0], entry.name)
        elif entry.extract == "zip":
            with zipfile.ZipFile(archive) as zipped:
                files = {item.filename: item for item in zipped.infolist() if not item.is_dir()}
                _save_members(entry, files, zipped.open, targets)
        else:
            with tarfile.open(archive) as tar:
                regular = {}
                for item in tar:
                    _check_size(item.offset_data + item.size, item.name)  # even passing over a member unpacks it
                    if item.isfile():
                        regular[item.name] = item
                _save_members(entry, regular, tar.extractfile, targets)
    except (EOFError, RuntimeError, gzip.BadGzipFile, tarfile.TarError, zipfile.BadZipFile, zlib.error) as error:
        reason = str(error).splitlines()[0].rstrip(":")
        raise DatasetError(f"the {entry.extract} archive is cut short or damaged ({reason}).") from None
