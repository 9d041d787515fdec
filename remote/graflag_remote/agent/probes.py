"""The manager's side of a probe: it keeps the probe alive while its client listens, and removes it afterwards."""

from __future__ import annotations

import contextlib
import itertools
import json
import shutil
import subprocess
import sys
from typing import Any

from graflag_runner.experiment import read_object
from graflag_runner.files import write_json

from .programs import output_of
from .request import Refused, Request, inside, is_locked, operation, take_lock

PROBES = ".graflag/probes"
TICK = 0.25


@operation
def hold_probe(request: Request, service: str) -> None:
    """Emit the nodes' new samples four times a second. The first event says that the service may be created."""
    folder = inside(request.share.path(PROBES), service)
    seen: dict[str, Any] = {}
    with take_lock(folder / "lock"):
        try:
            for beat in itertools.count():
                if beat % 8 == 0:
                    write_json(folder / "lease", {"beat": beat})  # a count, since the nodes' clocks may differ
                found = {file.name: read_object(file) for file in folder.glob("*.json")}
                request.emit([sample for name, sample in found.items() if sample and sample != seen.get(name)])
                seen = found
                if request.cancelled.wait(TICK):
                    return
        finally:
            with contextlib.suppress(OSError):
                quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
                subprocess.call(["docker", "service", "rm", service], start_new_session=True, **quiet)  # type: ignore[arg-type]
            shutil.rmtree(folder, ignore_errors=True)


@operation
def abandoned_probes(request: Request, services: list[str]) -> list[str]:
    """Those whose agent was killed."""
    return [name for name in services if not is_locked(inside(request.share.path(PROBES), name) / "lock")]


@operation
def probe_here(request: Request, tree: str) -> None:
    """Emit this machine's samples."""
    pending = bytearray()

    def heard(data: bytes) -> None:
        *lines, pending[:] = (pending + data).split(b"\n")
        request.emit([json.loads(line) for line in lines if line.startswith(b"{")])

    status = output_of(request, [sys.executable, "-B", str(request.share.path(tree) / "program.py")], {}, heard)
    raise Refused(f"the probe ended with status {status}")
