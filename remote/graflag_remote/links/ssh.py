"""The link to a manager: one SSH connection for the agent and for Docker's socket."""

from __future__ import annotations

import asyncio
import contextlib
import shlex
import shutil
import tempfile
from dataclasses import dataclass
from typing import Any

import asyncssh

from ..errors import LinkError
from .bundle import BOOTSTRAP, bundle
from .link import Link, Reader, Writer

DOCKER_SOCKET = "/var/run/docker.sock"


@dataclass(frozen=True)
class Login:
    """What the user set. The rest comes from ~/.ssh/config."""

    host: str
    user: str | None = None
    port: int | None = None
    key: str | None = None


class SshLink(Link):
    is_local = False

    def __init__(self, login: Login, share: str) -> None:
        super().__init__()
        self.label = login.host
        self._login, self._share = login, share
        self._connection: asyncssh.SSHClientConnection | None = None
        self._process: asyncssh.SSHClientProcess[bytes] | None = None
        self._sockets: str | None = None

    async def _start_agent(self) -> tuple[Reader, Writer]:
        sources = bundle()
        command = shlex.join(["python3", "-c", BOOTSTRAP, str(len(sources)), self._share])
        try:
            self._connection = await self._connect()
            # Bytes, not text: one byte of invalid UTF-8 would close the whole connection.
            self._process = await self._connection.create_process(command, encoding=None, window=1 << 24)
            self._sockets = tempfile.mkdtemp(prefix="graflag-")
            await self._connection.forward_local_path(f"{self._sockets}/docker.sock", DOCKER_SOCKET)
        except (OSError, asyncssh.Error, asyncssh.KeyImportError) as error:
            raise LinkError(f"cannot reach {self.label}: {str(error) or 'no answer'}") from None
        self._process.stdin.write(sources)
        return self._process.stdout, self._process.stdin

    async def _connect(self) -> asyncssh.SSHClientConnection:
        login = self._login
        given: dict[str, Any] = {"username": login.user or "root", "port": login.port, "client_keys": login.key}
        return await asyncssh.connect(
            login.host,
            connect_timeout=10,
            keepalive_interval=5,
            keepalive_count_max=3,
            **{name: value for name, value in given.items() if value},
        )

    async def _stop_agent(self) -> str:
        connection, process, complaint = self._connection, self._process, b""
        self._connection = self._process = None
        if self._sockets:
            shutil.rmtree(self._sockets, ignore_errors=True)
        if process and process.exit_status is not None:
            with contextlib.suppress(TimeoutError, asyncssh.Error):
                complaint = await asyncio.wait_for(process.stderr.read(), 1)
        if connection:
            connection.close()
        return complaint.decode(errors="replace")

    async def docker_url(self) -> str:
        await self.open()
        return f"unix://{self._sockets}/docker.sock"
