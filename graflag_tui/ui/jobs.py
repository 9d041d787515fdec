"""Slow work that the user asked for, as the banner shows it."""

from __future__ import annotations

from collections.abc import Callable

from ..core.progress import Progress
from ..core.text import printable


class Job(Progress):
    """A `vital` one leaves something half done if the app is left."""

    def __init__(self, label: str, vital: bool, changed: Callable[[], object]) -> None:
        self.label, self.vital, self._changed = label, vital, changed
        self.doing = ""
        self.bytes: tuple[int, int | None] | None = None

    def step(self, text: str) -> None:
        self.doing, self.bytes = text, None
        self._changed()

    def output(self, data: bytes) -> None:
        if lines := printable(data.decode(errors="replace")).strip().splitlines():
            self.step(lines[-1])

    def advance(self, file: str, done: int, total: int | None) -> None:
        self.doing, self.bytes = file, (done, total)
        self._changed()
