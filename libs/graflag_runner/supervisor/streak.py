"""Keeps a method that fails the same way again and again from taking more slots.

A run is given up only if its method has never completed in this submission and the run offers nothing new: its
dataset and each of its parameter values have already been seen in those failures.
"""

from __future__ import annotations

import re
from collections import defaultdict
from pathlib import Path
from typing import Any

from ..experiment import read_object, unique
from ..files import write_json

LIMIT = 3
PER_RUN = re.compile(r"/\S+|0x[0-9a-f]+")  # paths and addresses differ between runs that fail alike


class Streak:
    """One method's record in a submission. Packs on all nodes add to it, a file per entry."""

    def __init__(self, submission: Path, run: dict[str, Any]) -> None:
        self._folder = submission / "streaks" / run["method"]
        self._worked = self._folder / "completed"
        self._traits = run["traits"]

    def note(self, outcome: dict[str, Any]) -> None:
        if self._worked.exists():
            return
        self._folder.mkdir(parents=True, exist_ok=True)
        if outcome["status"] == "completed":
            self._worked.touch()
        elif outcome["status"] == "failed":
            entry = {"error": outcome["error"], "log_tail": outcome["log_tail"], "traits": self._traits}
            write_json(self._folder / f"{unique()}.json", entry)

    def hopeless(self) -> dict[str, Any] | None:
        """The failure that this run would repeat, if there is one."""
        if self._worked.exists():
            return None
        alike = defaultdict(list)
        for entry in filter(None, map(read_object, self._folder.glob("*.json"))):
            alike[PER_RUN.sub("", entry["error"])].append(entry)
        for entries in alike.values():
            seen = {trait for entry in entries for trait in entry["traits"]}
            if len(entries) >= LIMIT and seen.issuperset(self._traits):
                reason = f"not run, after {len(entries)} runs failed alike: {entries[0]['error']}"
                return {"error": reason, "log_tail": entries[0]["log_tail"]}
        return None
