from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from . import AddVerb


def add(verb: AddVerb) -> None:
    pass
