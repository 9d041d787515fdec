"""The process engine's supervisor: starts a machine's queued packs as slots come free, and exits when idle.

The queue is a folder. The agent adds and removes `<pack>.ticket` files; only the supervisor writes `<pack>.state`.
"""

from __future__ import annotations

import fcntl
import os
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..experiment import FORMAT, read_object
from ..files import write_json
from .launch import die_with_parent

ATTEMPTS = 3
TICK = 0.02


@dataclass
class Started:
    ticket: dict[str, Any]
    process: subprocess.Popen[bytes]
    gpu: str | None
    attempt: int


def main(folder: str) -> int:
    queue = Queue(Path(folder))
    with open(queue.folder / "lock", "w") as lock:
        # Look again after letting go: an agent that found the lock taken counts on this process for its ticket.
        while queue.waiting():
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                break
            queue.drain()
            fcntl.flock(lock, fcntl.LOCK_UN)
    return 0


class Queue:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._running: dict[str, Started] = {}
        self._ended: set[str] = set()

    def waiting(self) -> list[str]:
        """Oldest first. A pack that reads as running but is not ours died with an earlier supervisor."""
        names = {path.stem for path in self.folder.glob("*.ticket")} - self._running.keys() - self._ended
        for name in names:
            if read_object(self.folder / f"{name}.state").get("state") in ("complete", "failed"):
                self._ended.add(name)
        return sorted(names - self._ended)

    def drain(self) -> None:
        looked = 0.0
        while True:
            freed = [name for name, started in self._running.items() if started.process.poll() is not None]
            for name in freed:
                self._collect(name, self._running.pop(name))
            if freed or time.monotonic() - looked > 0.25 or not self._running:
                looked = time.monotonic()
                if not self._fill() and not self._running:
                    return
            time.sleep(TICK)

    def _fill(self) -> bool:
        """Start what fits. A pack that waits for CPUs or memory holds back later ones, so that it gets its turn."""
        waiting = self.waiting()
        for name in waiting:
            ticket = read_object(self.folder / f"{name}.ticket")
            if not ticket:
                continue
            busy = self._running.values()
            taken = {started.gpu for started in busy}
            gpu = next((gpu for gpu in ticket["machine"]["gpus"] if gpu not in taken), None)
            if ticket["gpu"] and gpu is None:
                continue
            for need in ("cpus", "memory_mb"):
                if busy and ticket[need] + sum(started.ticket[need] for started in busy) > ticket["machine"][need]:
                    return True
            self._start(name, ticket, gpu if ticket["gpu"] else None, 1)
        return bool(waiting)

    def _start(self, name: str, ticket: dict[str, Any], gpu: str | None, attempt: int) -> None:
        environment = {**os.environ, **ticket["environment"], "CUDA_VISIBLE_DEVICES": gpu or ""}
        python = os.path.expanduser(ticket["command"][0])
        # First in PATH, so that `python3` in a shell command is the same interpreter.
        environment["PATH"] = os.pathsep.join(filter(None, [os.path.dirname(python), os.environ.get("PATH")]))
        try:
            process = subprocess.Popen([python, *ticket["command"][1:]], env=environment, preexec_fn=die_with_parent)
        except OSError as error:
            self._record(name, "failed", f"{python} did not start: {error}")
            return
        self._running[name] = Started(ticket, process, gpu, attempt)
        self._record(name, "running")

    def _collect(self, name: str, started: Started) -> None:
        code = started.process.returncode
        if not (self.folder / f"{name}.ticket").exists():
            (self.folder / f"{name}.state").unlink(missing_ok=True)
        elif code == 0:
            self._record(name, "complete")
        elif started.attempt < ATTEMPTS:
            self._start(name, started.ticket, started.gpu, started.attempt + 1)
        else:
            self._record(name, "failed", f"its pack exited with {code}, {ATTEMPTS} times")

    def _record(self, name: str, state: str, reason: str = "") -> None:
        if state != "running":
            self._ended.add(name)
        write_json(self.folder / f"{name}.state", {"format": FORMAT, "state": state, "reason": reason})
