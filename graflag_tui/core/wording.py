"""The words and symbols that both front ends use for runs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from typing import TYPE_CHECKING

from .method import as_text

if TYPE_CHECKING:
    from .steward import Record

SYMBOLS = {
    "queued": "○",
    "building": "◐",
    "running": "▶",
    "completed": "✓",
    "failed": "✗",
    "stopped": "■",
    "unknown": "?",
}
COLOURS = {"building": "magenta", "running": "cyan", "completed": "green", "failed": "red", "stopped": "yellow"}


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def settings(params: dict[str, object]) -> str:
    return " ".join(f"{name}={as_text(value)}" for name, value in params.items())  # type: ignore[arg-type]


def title(run: Record) -> str:
    seed = "" if run["seed"] is None else f"seed {run['seed']}"
    return " ".join(filter(None, [run["method"], "on", run["dataset"], settings(run["params"]), seed]))


def tally(statuses: Iterable[str]) -> str:
    counts = Counter(statuses)
    return ", ".join(f"{counts[status]:,} {status}" for status in SYMBOLS if counts[status])


def duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} m {rest:02d} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60:02d} m"


def size(number: float) -> str:
    for unit in ("B", "KB", "MB", "GB"):
        if number < 1024 or unit == "GB":
            break
        number /= 1024
    return f"{number:.0f} B" if unit == "B" else f"{number:.1f} {unit}"
