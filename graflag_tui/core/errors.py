"""The core's errors. Their text is for the user, as it stands."""

from __future__ import annotations

import difflib
from collections.abc import Iterable


class UsageError(Exception):
    """A command, plan or configuration that cannot be used. Nothing was run."""


class RunError(Exception):
    """Work that was asked for properly, and failed."""


def nearest(word: str, known: Iterable[str]) -> str:
    """The end of an error about an unknown name: the likeliest one that was meant, else the choices."""
    choices = sorted(known)
    if close := difflib.get_close_matches(word.lower(), choices, n=1):
        return f"; did you mean {close[0]!r}?"
    if not choices:
        return "; there are none"
    return f"; choose from {', '.join(choices[:12])}{', ...' if len(choices) > 12 else ''}"
