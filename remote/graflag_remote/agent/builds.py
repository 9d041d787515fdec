"""Builds and pushes images with the manager's `docker` command."""

from __future__ import annotations

import http.client
from typing import Any

from .programs import output_of
from .request import Refused, Request, operation

MANIFEST_TYPES = ", ".join(
    f"application/vnd.{kind}+json"
    for kind in (
        "docker.distribution.manifest.v2",
        "docker.distribution.manifest.list.v2",
        "oci.image.manifest.v1",
        "oci.image.index.v1",
    )
)


@operation
def image_digest(request: Request, reference: str) -> str | None:
    """What the registry holds under `registry/name:tag`. It alone knows whether a node can pull the image."""
    registry, _, rest = reference.partition("/")
    name, _, tag = rest.rpartition(":")
    connection = http.client.HTTPConnection(registry, timeout=10)
    try:
        connection.request("HEAD", f"/v2/{name}/manifests/{tag}", headers={"Accept": MANIFEST_TYPES})
        return connection.getresponse().getheader("Docker-Content-Digest")
    except (OSError, http.client.HTTPException) as error:
        raise Refused(f"the registry at {registry} does not answer ({error}); `graflag setup` starts it") from None
    finally:
        connection.close()


@operation
def build_image(
    request: Request, reference: str, context: str, dockerfile: str, options: list[str], log: str, force: bool
) -> dict[str, Any]:
    """Emit the build's output, keep all of it in `log`, and return `{digest}` or `{error}`."""
    share, folder = request.share, request.share.path(context)
    build = [
        "docker",
        "build",
        "--network=host",
        *options,
        "-f",
        str(folder / dockerfile),
        "-t",
        reference,
        str(folder),
    ]
    with share.lock("build-" + reference.rpartition("/")[2]):
        if not force and (digest := image_digest(request, reference)):
            return {"digest": digest}  # another client built it while this one waited
        share.path(log).parent.mkdir(parents=True, exist_ok=True)
        with share.path(log).open("wb", buffering=0) as file:

            def note(data: bytes) -> None:
                file.write(data)
                request.emit(None, data)

            for step, command in (("build", build), ("push", ["docker", "push", reference])):
                note(f"=== {step.upper()}: {reference} ===\n".encode())
                if output_of(request, command, {}, note):
                    return {"error": f"the image's {step} failed"}
    digest = image_digest(request, reference)
    return {"digest": digest} if digest else {"error": "the image was pushed, but the registry does not have it"}
