"""As much of a Dockerfile as freezing and the contract's rules need."""

from __future__ import annotations

import fnmatch
import json
import posixpath
import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Instruction:
    word: str
    rest: str

    @property
    def arguments(self) -> list[str]:
        """From either the JSON or the shell form, without leading `--flags`."""
        rest = re.sub(r"^(--\S+\s+)+", "", self.rest)
        try:
            listed = json.loads(rest) if rest.startswith("[") else None
        except ValueError:
            listed = None
        return [str(item) for item in listed] if listed else [word.strip("\"'") for word in rest.split()]


class Dockerfile:
    def __init__(self, text: str) -> None:
        lines = [line.rstrip() for line in text.splitlines() if line.strip() and not line.lstrip().startswith("#")]
        joined = "\n".join(lines).replace("\\\n", " ")
        split = ([*line.split(None, 1), ""] for line in joined.splitlines() if line.strip())
        self.instructions = [Instruction(words[0].upper(), words[1]) for words in split]

    def all(self, *words: str) -> list[Instruction]:
        return [instruction for instruction in self.instructions if instruction.word in words]

    @property
    def command(self) -> list[str]:
        return next((instruction.arguments for instruction in reversed(self.all("CMD"))), [])

    @property
    def python(self) -> str:
        """The interpreter that the image starts the runner with."""
        return next((word for word in self.command if re.fullmatch(r"(.*/)?python[\d.]*", word)), "python3")

    @property
    def arguments(self) -> set[str]:
        return {word.partition("=")[0] for instruction in self.all("ARG") for word in instruction.rest.split()}

    @property
    def sources(self) -> list[str]:
        """What COPY and ADD take from the build's context, as globs; a variable may stand for anything."""
        return [
            posixpath.normpath(re.sub(r"\$\{[^}]*\}|\$\w+", "*", source).lstrip("/"))
            for instruction in self.all("COPY", "ADD")
            if "--from=" not in instruction.rest
            for source in instruction.arguments[:-1]
            if "://" not in source
        ]

    @property
    def clones(self) -> bool:
        return any(re.search(r"\bgit\b[^&;|]*\bclone\b", instruction.rest) for instruction in self.all("RUN"))

    def copies(self, path: str) -> bool:
        return any(source == "." or covers(source, path) for source in self.sources)


def covers(source: str, path: str) -> bool:
    """Whether a COPY source takes the file at `path`."""
    return fnmatch.fnmatchcase(path, source) or fnmatch.fnmatchcase(path, f"{source}/*")
