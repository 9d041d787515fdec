"""What an operation is given, and the table of operations."""

from __future__ import annotations

import contextlib
import fcntl
import threading
import weakref
from pathlib import Path, PurePosixPath
from typing import IO, Any, Callable, Iterator, TypeVar

Operation = TypeVar("Operation", bound=Callable[..., Any])
OPERATIONS: dict[str, Callable[..., Any]] = {}
_locks: list[weakref.ref[IO[str]]] = []
TRIAL = ".trial-"  # starts the name of a run that is no result; no list holds a hidden folder


class Refused(Exception):
    """A failure whose text is fit for the user."""


def operation(function: Operation) -> Operation:
    """Offer a function to the client under its name. It returns JSON data, or `bytes` to send raw."""
    OPERATIONS[function.__name__] = function
    return function


def inside(root: Path, relative: str) -> Path:
    path = PurePosixPath(relative)
    if path.is_absolute() or ".." in path.parts or "\0" in relative:
        raise Refused(f"{relative!r} is not a path inside {root}")
    return root / path


def is_locked(path: Path) -> bool:
    try:
        with open(path) as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False


def take_lock(path: Path) -> IO[str]:
    """Held until the file is closed or the agent dies. All agents run on one machine, so it never crosses nodes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    file = open(path, "a")  # noqa: SIM115
    fcntl.flock(file, fcntl.LOCK_EX)
    _locks.append(weakref.ref(file, _locks.remove))
    return file


def holds_a_lock() -> bool:
    return any(file and not file.closed for file in [lock() for lock in list(_locks)])


class Share:
    """GraFlag's layout, with our own state under `.graflag/`."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.experiments = root / "experiments"
        self.state = root / ".graflag"
        self.sweeps = self.state / "sweeps"

    def path(self, relative: str) -> Path:
        return inside(self.root, relative)

    def experiment(self, name: str) -> Path:
        folder = self.experiments / name
        hidden = name.startswith(".") and not name.startswith(TRIAL)
        if not name or hidden or "/" in name or "\0" in name or not folder.is_dir():
            raise Refused(f"there is no experiment named {name!r}; `graflag list experiments` shows them")
        return folder

    @contextlib.contextmanager
    def lock(self, name: str) -> Iterator[None]:
        with take_lock(self.state / "locks" / name):
            yield


class Request:
    def __init__(self, share: Share, blob: bytes, emit: Callable[[Any, bytes], None]) -> None:
        self.share, self.blob, self._emit = share, blob, emit
        self.cancelled = threading.Event()

    def emit(self, event: Any, blob: bytes = b"") -> None:
        self._emit(event, blob)
