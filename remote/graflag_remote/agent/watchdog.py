"""Ends an agent whose client has vanished without closing the connection, so that its locks are freed."""

from __future__ import annotations

import os
import threading
import time
from typing import IO, Callable

from .request import holds_a_lock

PIECE = 1 << 18
WITHOUT_LOCKS = 30  # times as long: a client may be busy or suspended, and nobody is waiting for this agent


class Watched:
    """The agent's input. A client sends something every few seconds."""

    def __init__(self, source: IO[bytes]) -> None:
        self._source, self._heard = source, time.monotonic()

    def read(self, size: int) -> bytes:
        """In pieces, so that a large frame on a slow link is no silence."""
        pieces = []
        while size and (piece := self._source.read(min(size, PIECE))):
            pieces.append(piece)
            size -= len(piece)
            self._heard = time.monotonic()
        return b"".join(pieces)

    def watch(self, patience: float, close: Callable[[], None]) -> None:
        def wait() -> None:
            while time.monotonic() - self._heard < patience * (1 if holds_a_lock() else WITHOUT_LOCKS):
                time.sleep(patience / 10)
            close()
            os._exit(1)

        threading.Thread(target=wait, daemon=True).start()
