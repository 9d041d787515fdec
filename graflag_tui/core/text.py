"""Small text files that people write, and text that is about to be shown."""

from __future__ import annotations

import re
import tomllib
from pathlib import Path
from typing import Any

from graflag_remote.agent.catalogue import SIZE_LIMIT

from .errors import UsageError

ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)?|[ -/]*[0-~])")
HARMLESS = re.compile(r"(\x1b\[[\d;]*m|\r)")
CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def printable(text: str) -> str:
    """The text without anything that a terminal would act on."""
    return CONTROL.sub("", ESCAPE.sub("", text))


def printable_in_colour(text: str) -> str:
    """The same, but colours and carriage returns stay."""
    return "".join(part if index % 2 else printable(part) for index, part in enumerate(HARMLESS.split(text)))


def decode(data: bytes, where: str) -> str:
    if len(data) > SIZE_LIMIT:
        raise UsageError(f"{where} is larger than {SIZE_LIMIT >> 20} MB, the limit for such a file")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{where}, line {line}: this is not UTF-8 text; save the file as UTF-8") from None


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return decode(file.read(SIZE_LIMIT + 1), str(path))
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None


def parse_toml(text: str, where: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except ValueError as error:
        raise UsageError(f"{where} is not valid TOML: {error}") from None
    except RecursionError:
        raise UsageError(f"{where} is nested too deeply; no value needs more than two levels") from None
