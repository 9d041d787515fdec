"""What a folder in GraFlag's layout offers. The client reads its workspace and the bundled files the same way."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from .request import Request, operation

DESCRIBED_BY = {
    "methods": (".env", "method.toml", "Dockerfile"),
    "images": ("Dockerfile",),
    "datasets": ("metadata.json",),
    "libs": (),
}
SIZE_LIMIT = 1 << 20


def _head(path: Path) -> str:
    """Up to one byte past the limit, as Latin-1: bytes that JSON can carry, for the client to decode and judge."""
    with path.open("rb") as file:
        return file.read(SIZE_LIMIT + 1).decode("latin-1")


def survey(root: Path) -> dict[str, dict[str, dict[str, str]]]:
    """Kind -> name -> the files that describe it."""
    return {
        kind: {
            folder.name: {name: _head(folder / name) for name in files if os.path.isfile(folder / name)}
            for folder in sorted((root / kind).glob("*"))
            if folder.is_dir() and not folder.name.startswith((".", "__"))
        }
        for kind, files in DESCRIBED_BY.items()
    }


@operation
def catalogue(request: Request) -> dict[str, Any]:
    """The share's own entries, and which of them `graflag sync` put there."""
    ledgers = request.share.state / "synced"
    synced = [f"{ledger.parent.name}/{ledger.stem}" for ledger in ledgers.glob("*/*.json")]
    return {"entries": survey(request.share.root), "synced": synced}
