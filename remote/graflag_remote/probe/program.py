"""Samples this machine once a second: to standard output, or, given a folder on the share, to a file in it.

It runs on Python 3.8 and later with no packages installed.
"""

from __future__ import annotations

import contextlib
import json
import os
import socket
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from graflag_runner.files import write_json
from graflag_runner.gpu import all_gpus

EMPTY_SHARE, OTHER_SHARE, CANNOT_WRITE = 3, 4, 5  # exit statuses, for a node that cannot answer on the share
LEASE = 20  # seconds without a sign of a client, after which the probe ends
SHOWS_WITHIN = 10  # seconds that a new folder may take to show on a network share


def _load() -> tuple[float, float, float | None, float | None]:
    """Idle and total CPU time, and used and total memory in MB."""
    if os.path.exists("/proc/meminfo"):
        ticks = [int(word) for word in Path("/proc/stat").read_text().split()[1:9]]
        memory = {row[0]: int(row[1]) / 1024 for row in map(str.split, Path("/proc/meminfo").read_text().splitlines())}
        return ticks[3] + ticks[4], sum(ticks), memory["MemTotal:"] - memory["MemAvailable:"], memory["MemTotal:"]
    with contextlib.suppress(ImportError):  # not Linux
        import psutil

        times, held = psutil.cpu_times(), psutil.virtual_memory()
        return times.idle, sum(times), (held.total - held.available) / 2**20, held.total / 2**20
    return 0, 0, None, None


def samples() -> Iterator[dict[str, Any]]:
    gpus, before = all_gpus(), _load()
    time.sleep(0.2)
    while True:
        idle, total, used, size = now = _load()
        yield {
            "node": os.environ.get("GRAFLAG_NODE") or socket.gethostname(),
            "time": time.time(),
            "cpu_percent": 100 - 100 * (idle - before[0]) / (total - before[1]) if total > before[1] else None,
            "memory_mb": used,
            "memory_total_mb": size,
            "gpus": [{"uuid": gpu.uuid, "name": gpu.name, **gpu.read()} for gpu in gpus],
        }
        before = now
        time.sleep(1)


def _lease(folder: Path) -> bytes | None:
    with contextlib.suppress(FileNotFoundError):
        for parent in reversed(list(folder.parents)[:3]):
            os.listdir(parent)  # makes NFS forget that a name was missing
        return (folder / "lease").read_bytes()
    return None


def report(folder: Path) -> int:
    """`folder` is <share>/.graflag/probes/<service>."""
    if not os.listdir(folder.parents[2]):
        return EMPTY_SHARE
    renewed = time.monotonic()
    while (lease := _lease(folder)) is None:
        if time.monotonic() - renewed > SHOWS_WITHIN:
            return OTHER_SHARE
        time.sleep(0.5)
    for sample in samples():
        if (now := _lease(folder)) != lease:
            lease, renewed = now, time.monotonic()
        if lease is None or time.monotonic() - renewed > LEASE:
            break
        write_json(folder / f"{os.environ['GRAFLAG_NODE_ID']}.json", sample)
    return 0


if __name__ == "__main__":
    if len(sys.argv) == 1:
        for reading in samples():
            print(json.dumps(reading), flush=True)
    try:
        sys.exit(report(Path(sys.argv[1])))
    except OSError:
        sys.exit(CANNOT_WRITE)
