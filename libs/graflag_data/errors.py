"""What can go wrong with a dataset. Every message is meant for the user as it stands."""

from __future__ import annotations

import difflib
from typing import Iterable


class DatasetError(Exception):
    """A descriptor, download, archive or build that cannot be used."""


class DatasetNotReadyError(DatasetError):
    """A file is absent and nothing says how to get it."""


def nearest(word: str, known: Iterable[str]) -> str:
    """A sentence that suggests the known word most like `word`, or nothing."""
    return "".join(f" Did you mean {match}?" for match in difflib.get_close_matches(word.lower(), list(known), n=1))
