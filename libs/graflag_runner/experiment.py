"""Where a run's files live, and the one way in which a run gets its final status.

Several attempts at one run can be alive at once: Swarm starts a second when a node is cut off, and the first goes
on. So each attempt works in a folder of its own, and whoever first links `.outcome` publishes.
"""

from __future__ import annotations

import contextlib
import json
import os
import shutil
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from .files import write_json

FORMAT = 1
FINAL = ("completed", "failed", "stopped")
RESERVE = 8192
LOG = "method_output.txt"
READINGS = "resources.csv"
LOG_HEADER = b"=== METHOD OUTPUT ===\n"


def now() -> str:
    return datetime.now(timezone.utc).isoformat()


def unique() -> str:
    return os.urandom(6).hex()


def read_object(path: Path) -> dict[str, Any]:
    """The JSON object in a file; empty if the file is absent or holds anything else."""
    try:
        value = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def link_over(source: Path, target: Path) -> None:
    """Make `target` another name of `source`; a copy where the file system has no hard links."""
    temporary = target.with_name(f".{unique()}")
    try:
        os.link(source, temporary)
    except OSError:
        shutil.copyfile(source, temporary)
    os.replace(temporary, target)
    temporary.unlink(missing_ok=True)  # a rename between two names of one file leaves both


def status_document(status: str, **fields: Any) -> dict[str, Any]:
    return {"format": FORMAT, "status": status, "timestamp": now(), **fields}


class Experiment:
    """The folder of one run."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.config = folder / "service_config.json"
        self.status = folder / "status.json"
        self.results = folder / "results.json"
        self.evaluation = folder / "eval" / "evaluation.json"
        self.build_log = folder / "build.log"
        self.stop_request = folder / ".stop"
        self.outcome = folder / ".outcome"
        self.reserve = folder / ".reserve"  # space set aside, so that the run can be ended on a full disk
        self.attempts = folder / ".attempts"

    def attempt_folder(self, attempt: str) -> Path:
        # Methods take the experiment's name from the last part of EXP.
        return self.attempts / attempt / self.folder.name

    def announce(self, status: str, **fields: Any) -> None:
        """Write a status that is not final, unless the run has ended."""
        if not self.outcome.exists():
            write_json(self.status, status_document(status, **fields))
        self.publish()  # the outcome may have been linked in the meantime

    def conclude(self, document: dict[str, Any]) -> bool:
        """End the run with this status. False if someone else ended it first."""
        self.reserve.unlink(missing_ok=True)
        proposal = self.folder / f".outcome-{unique()}"
        write_json(proposal, document)
        with contextlib.suppress(FileExistsError):
            os.link(proposal, self.outcome)
        won = proposal.stat().st_nlink == 2  # on NFS a link can succeed and still report an error
        proposal.unlink()
        self.publish()
        return won

    def publish(self) -> bool:
        """Bring the winning attempt's files and status into the folder. Safe to repeat; False with no outcome."""
        outcome = read_object(self.outcome)
        if not outcome:
            return False
        if "attempt" in outcome:
            source = self.attempt_folder(outcome["attempt"])
            for entry in list(source.glob("*")):
                with contextlib.suppress(FileNotFoundError):  # another publisher moved it
                    os.replace(entry, self.folder / entry.name)
            shutil.rmtree(source.parent, ignore_errors=True)
            with contextlib.suppress(OSError):  # lost attempts stay, with their logs
                self.attempts.rmdir()
        link_over(self.outcome, self.status)
        return True
