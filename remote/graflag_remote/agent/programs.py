"""Runs a program on the manager for a request, and ends it if the request is cancelled."""

from __future__ import annotations

import contextlib
import os
import select
import signal
import subprocess
from typing import Callable, Iterator

from .request import Refused, Request


def output_of(
    request: Request, command: list[str], environment: dict[str, str], on_output: Callable[[bytes], object]
) -> int:
    """Hands the merged output to `on_output` as it comes, and returns the exit status."""
    with _started(command, environment) as process:
        assert process.stdout is not None
        while not request.cancelled.is_set():
            if select.select([process.stdout], [], [], 0.1)[0]:
                data = os.read(process.stdout.fileno(), 1 << 16)
                if not data:
                    return process.wait()
                on_output(data)
    raise Refused("cancelled")


@contextlib.contextmanager
def _started(command: list[str], environment: dict[str, str]) -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen(
        command,
        env={**os.environ, **environment},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    ) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
