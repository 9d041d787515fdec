"""Download progress on stderr: a bar on a terminal, a plain line now and then elsewhere."""

from __future__ import annotations

import shutil
import sys
import time

BAR = 24
TERMINAL_INTERVAL_S, PLAIN_INTERVAL_S = 0.1, 2.0


def _size(count: int) -> str:
    return f"{count / 2**20:.1f} MB" if count >= 2**20 else f"{count / 2**10:.0f} kB"


class ProgressBar:
    """A `progress` callback for `fetch`."""

    def __init__(self) -> None:
        self.terminal = sys.stderr.isatty()
        self.shown = time.monotonic()

    def __call__(self, file: str, done: int, total: int | None) -> None:
        finished = done == total
        if not finished and time.monotonic() - self.shown < (
            TERMINAL_INTERVAL_S if self.terminal else PLAIN_INTERVAL_S
        ):
            return
        self.shown = time.monotonic()
        amount = _size(done)
        if total:
            filled = BAR * done // total
            bar = f"[{'#' * filled:-<{BAR}}] " if self.terminal else ""
            amount = f"{bar}{100 * done // total}% of {_size(total)}"
        line = f"  {file} {amount}"
        if self.terminal:
            line = line[-(shutil.get_terminal_size().columns - 1) :] + "\x1b[K"
        print(line, end="\r" if self.terminal and not finished else "\n", file=sys.stderr, flush=True)

    def clear(self) -> None:
        if self.terminal:
            print("\x1b[K", end="", file=sys.stderr, flush=True)
