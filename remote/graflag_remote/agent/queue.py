"""The agent's side of the process engine: tickets in this machine's queue, and its supervisor."""

from __future__ import annotations

import contextlib
import os
import socket
import subprocess
import threading
from pathlib import Path
from typing import Any

from graflag_runner.experiment import FORMAT, read_object
from graflag_runner.files import write_json

from .request import Request, inside, is_locked, operation


def _queue(request: Request) -> Path:
    return request.share.state / "queue" / socket.gethostname()


@operation
def machine(request: Request) -> dict[str, Any]:
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**20
    return {"cpus": cpus, "memory_mb": memory, "gpus": _gpus()}


def _gpus() -> list[str]:
    """UUIDs, or the user's own choice in CUDA_VISIBLE_DEVICES."""
    with contextlib.suppress(OSError, subprocess.SubprocessError):
        query = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
        found = subprocess.run(query, capture_output=True, text=True, check=True, timeout=20).stdout.split()
        chosen = os.environ.get("CUDA_VISIBLE_DEVICES")
        return found if chosen is None else [name for name in chosen.split(",") if name and name != "-1"]
    return []


@operation
def enqueue(request: Request, tickets: dict[str, dict[str, Any]]) -> None:
    folder = _queue(request)
    folder.mkdir(parents=True, exist_ok=True)
    for name, ticket in tickets.items():
        write_json(inside(folder, f"{name}.ticket"), {"format": FORMAT, **ticket})
    queued_packs(request)


@operation
def queued_packs(request: Request) -> dict[str, dict[str, Any]]:
    """Pack -> its state. Starts the supervisor if there is work and none, as after a restart of the machine."""
    folder = _queue(request)
    states = {path.stem: read_object(path.with_suffix(".state")) for path in folder.glob("*.ticket")}
    work = [name for name, state in states.items() if state.get("state") in (None, "running")]
    if work and not is_locked(folder / "lock") and (ticket := read_object(folder / f"{max(work)}.ticket")):
        with open(folder / "supervisor.log", "ab") as log:
            supervisor = subprocess.Popen(
                [*ticket["supervisor"], str(folder)],
                cwd="/",
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        threading.Thread(target=supervisor.wait, daemon=True).start()
    return states


@operation
def dequeue(request: Request, names: list[str]) -> None:
    for name in names:
        for suffix in ("ticket", "state"):
            inside(_queue(request), f"{name}.{suffix}").unlink(missing_ok=True)
