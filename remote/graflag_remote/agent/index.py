"""The run index: the records of a share's experiments, read again only when their files change."""

from __future__ import annotations

import contextlib
import functools
import json
import os
import threading
import time
from typing import Any, Iterable

from graflag_runner.experiment import FINAL, read_object
from graflag_runner.files import write_atomic

from .records import read_record
from .request import Request, Share, operation

CACHE_FORMAT = 1
WATCHED = ("status.json", "eval/evaluation.json")
TICK = 0.05


class Index:
    def __init__(self, share: Share) -> None:
        self._share, self._file = share, share.state / "index.json"
        self._entries: dict[str, Any] = {}  # name -> [stamp, record]
        self._loaded = False
        self._unsaved = 0
        self._lock = threading.Lock()

    def names(self) -> list[str]:
        try:
            return [
                entry.name for entry in os.scandir(self._share.experiments) if entry.name[0] != "." and entry.is_dir()
            ]
        except FileNotFoundError:
            return []

    def records(self, names: Iterable[str] | None = None) -> dict[str, dict[str, Any]]:
        """The records of those of the named experiments that exist. An unchanged one is the same object as before."""
        with self._lock:
            wanted = self.names() if names is None else list(names)
            if len(wanted) > 200 and not self._loaded:
                cache = read_object(self._file)
                saved = cache.get("entries", {}) if cache.get("format") == CACHE_FORMAT else {}
                self._entries, self._loaded = {**saved, **self._entries}, True
            found = {name: record for name in wanted if (record := self._record(name))}
            if names is None:
                self._entries = {name: self._entries[name] for name in found}
            if self._loaded and self._unsaved > max(50, len(self._entries) // 20):
                self._save()
            return found

    def _record(self, name: str) -> dict[str, Any] | None:
        folder = f"{self._share.experiments}/{name}"
        known = self._entries.get(name)
        settled = known is not None and known[1]["status"] in FINAL
        stamp = [_stamp(f"{folder}/{file}", settled) for file in WATCHED]
        if known is None or known[0] != stamp or not stamp[0]:
            if not os.path.isdir(folder):
                return None
            record = read_record(self._share.experiments / name)
            if known is None or known != [stamp, record]:
                known = self._entries[name] = [stamp, record]
                self._unsaved += 1
        return known[1]

    def _save(self) -> None:
        self._unsaved = 0
        with contextlib.suppress(OSError):  # only a cache, and the share may be read-only to this user
            self._share.state.mkdir(exist_ok=True)
            write_atomic(self._file, json.dumps({"format": CACHE_FORMAT, "entries": self._entries}).encode())


def _stamp(path: str, settled: bool) -> str:
    try:
        if not settled:
            os.close(os.open(path, os.O_RDONLY))  # NFS asks the server on open, but may answer stat from its cache
        info = os.stat(path)
    except OSError:
        return ""
    return f"{info.st_ino}-{info.st_mtime_ns}-{info.st_size}"


index_of = functools.lru_cache(maxsize=None)(Index)


@operation
def experiment_names(request: Request) -> list[str]:
    return index_of(request.share).names()


@operation
def runs(
    request: Request, names: list[str] | None = None, unfinished: bool = False, strict: bool = False
) -> list[dict[str, Any]]:
    """With `strict`, a name that is no experiment's is refused rather than passed over."""
    for name in names if names and strict else []:
        request.share.experiment(name)
    records = index_of(request.share).records(names).values()
    return [record for record in records if not unfinished or record["status"] not in FINAL]


@operation
def watch(request: Request, names: list[str] | None = None) -> None:
    """Emit every record once, then those that change. Each kind of look takes a small share of the time."""
    index = index_of(request.share)
    sent: dict[str, dict[str, Any]] = {}
    unfinished: dict[str, str] = {}
    due = {"all": 0.0, "unfinished": 0.0}
    folder_stamp: str | None = None
    while True:
        began = time.monotonic()
        stamp = _stamp(str(request.share.experiments), True) if names is None else ""
        scope = "all" if began >= due["all"] else "unfinished" if began >= due["unfinished"] else "running"
        if scope == "all":
            found, looked = index.records(names), list(sent)
        else:
            looked = [name for name, status in unfinished.items() if scope == "unfinished" or status == "running"]
            if stamp != folder_stamp:
                looked += list(sent.keys() ^ set(index.names()))
            found = index.records(looked)
        changed = [record for name, record in found.items() if sent.get(name) is not record]
        removed = [name for name in set(looked) if name in sent and name not in found]
        for name in removed:
            del sent[name]
            unfinished.pop(name, None)
        for record in changed:
            sent[record["experiment"]] = record
            unfinished[record["experiment"]] = record["status"]
            if record["status"] in FINAL:
                del unfinished[record["experiment"]]
        if changed or removed or folder_stamp is None:
            request.emit({"changed": changed, "removed": removed})
        ended = time.monotonic()
        if scope == "all":
            due["all"] = ended + max(2.0, min(60.0, 200 * (ended - began)))
        elif scope == "unfinished":
            due["unfinished"] = ended + 20 * (ended - began)
        folder_stamp = stamp
        if request.cancelled.wait(TICK if unfinished else 5 * TICK):
            return
