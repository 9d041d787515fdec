"""Follows a growing file."""

from __future__ import annotations

import contextlib
import os

from .request import Request, operation

TICK = 0.05


@operation
def tail(request: Request, path: str, offset: int, inode: int | None, window: int, wait: bool) -> None:
    """Emit up to `window` bytes from `offset` on; with `wait`, as soon as there are any.

    The client asks again when it has dealt with them, so a flood of output cannot pile up in its memory. A file with
    another inode is a new attempt's, and is sent from its start.
    """
    file_path = request.share.path(path)
    while not request.cancelled.is_set():
        # Opened anew each time: that is what makes NFS look at the server.
        with contextlib.suppress(FileNotFoundError), file_path.open("rb") as file:
            info = os.fstat(file.fileno())
            replaced = inode not in (None, info.st_ino) or offset > info.st_size
            start = 0 if replaced else max(0, info.st_size + offset) if offset < 0 else offset
            file.seek(start)
            if data := file.read(window):
                request.emit({"offset": start, "inode": info.st_ino, "size": info.st_size}, data)
                return
        if not wait:
            return
        request.cancelled.wait(TICK)
