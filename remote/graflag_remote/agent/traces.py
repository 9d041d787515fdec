"""Reads a run's tables and searches its log where they lie, so that only what is shown travels."""

from __future__ import annotations

import contextlib
import csv
import math
from pathlib import Path

from .request import Request, operation

WHOLE = 1 << 18  # a larger table is sampled at even distances
LINE = 1 << 14
BLOCK = 1 << 20
MOST_TABLES = 12


def _number(text: str) -> float | None:
    with contextlib.suppress(ValueError):
        if math.isfinite(value := float(text)):
            return value
    return None


def _lines(path: Path, points: int) -> list[bytes]:
    """The header, and about `points` finished rows, the first and the last among them."""
    with path.open("rb") as file:
        header, size = file.readline(LINE), path.stat().st_size
        if size <= WHOLE:
            rows = file.read(WHOLE).split(b"\n")[:-1]
            return [header, *rows[: -1 : len(rows) // points + 1], *rows[-1:]]
        rows = [file.readline(LINE)]
        for point in range(1, points):
            file.seek((size - 2 * LINE) * point // points)
            file.readline(LINE)
            rows.append(file.readline(LINE))
        file.seek(size - LINE)
        return [header, *rows, *file.read(LINE).split(b"\n")[1:-1][-1:]]


@operation
def series(request: Request, path: str, points: int) -> dict[str, dict[str, list[float | None]]]:
    """For each CSV file in a folder, its columns that hold numbers. A cell that holds none is None."""
    tables = {}
    for file in sorted(request.share.path(path).glob("*.csv"))[:MOST_TABLES]:
        with contextlib.suppress(OSError, csv.Error):  # moved as its run ended, or no table at all
            rows = list(csv.DictReader(line.decode("utf-8-sig", "replace") for line in _lines(file, points)))
            columns = {name: [_number(row[name] or "") for row in rows] for name in (rows[0] if rows else ()) if name}
            tables[file.stem] = {name: values for name, values in columns.items() if values.count(None) < len(values)}
    return tables


@operation
def find_text(request: Request, path: str, text: str, offset: int, backwards: bool) -> int | None:
    """Where the first match at or after `offset` begins, or the last one before it. ASCII letters match either case."""
    wanted = text.encode().lower()
    with request.share.path(path).open("rb") as file:
        while not request.cancelled.is_set():
            start = max(0, offset - BLOCK) if backwards else offset
            file.seek(start)
            block = file.read((offset - start if backwards else BLOCK) + len(wanted) - 1).lower()
            found = block.rfind(wanted) if backwards else block.find(wanted)
            if found >= 0:
                return start + found
            if start == 0 if backwards else len(block) < BLOCK:
                break
            offset = start if backwards else start + BLOCK
    return None
