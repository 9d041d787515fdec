"""The Docker SDK, whose calls block, used from asyncio: a few threads with a client each."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from .errors import LinkError, RemoteError
from .links.link import Link

Result = TypeVar("Result")


class Docker:
    def __init__(self, link: Link) -> None:
        self._link = link
        self._threads = ThreadPoolExecutor(8, thread_name_prefix="docker")
        self._own = threading.local()
        self._version = "auto"

    async def __call__(self, work: Callable[[Any], Result]) -> Result:
        """Call `work` with a `docker.APIClient`."""
        url = await self._link.docker_url()
        return await asyncio.get_running_loop().run_in_executor(self._threads, self._call, url, work)

    def _call(self, url: str, work: Callable[[Any], Result]) -> Result:
        import docker

        try:
            if getattr(self._own, "url", None) != url:
                self._own.client = docker.APIClient(url, version=self._version, timeout=30)
                self._own.url, self._version = url, self._own.client.api_version
            return work(self._own.client)
        except docker.errors.APIError as error:
            if error.status_code == 503:  # no swarm here, or one that is starting or has lost its quorum
                raise LinkError(f"Swarm on {self._link.label}: {error.explanation} (see `graflag doctor`)") from None
            raise RemoteError(f"Docker on {self._link.label}: {error.explanation}") from None
        except (docker.errors.DockerException, OSError) as error:
            self._own.url = None
            remedy = "is it running, and may this user use it? (see `graflag doctor`)"
            raise LinkError(f"Docker on {self._link.label} does not answer: {remedy}") from error

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
