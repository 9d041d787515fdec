"""Progress curves: CSV files that grow by a row at a time."""

from __future__ import annotations

import csv
import io
import re
import time
from pathlib import Path
from typing import Any, Iterable, Mapping

from .files import write_atomic
from .serialization import unwrap


def append_row(folder: Path, name: str, metrics: Mapping[str, Any]) -> None:
    """Add a row to `<name>.csv`. A new key widens the file, and a key left out leaves its cell empty."""
    if not re.fullmatch(r"[^./\\\0][^/\\\0]*", name):
        raise ValueError(f"spot({name!r}): the name must be a plain file name such as 'training'")
    if not metrics:
        raise ValueError(f"spot({name!r}) needs at least one metric, such as loss=0.3")
    row = {key: unwrap(value) for key, value in metrics.items()}
    if "timestamp" in row:  # that column is the clock's
        column = "method_timestamp"
        while column in row:
            column += "_"
        row[column] = row["timestamp"]
    row["timestamp"] = time.time()
    path = folder / f"{name}.csv"
    with open(path, "a+", newline="", encoding="utf-8") as file:
        file.seek(0)
        reader = csv.DictReader(file)
        columns = list(reader.fieldnames or ())
        if row.keys() <= set(columns):
            file.seek(0, io.SEEK_END)
            csv.DictWriter(file, columns).writerow(row)
            return
        earlier = list(reader)
    write_atomic(path, _table(["timestamp", *sorted({*columns, *row} - {"timestamp"})], [*earlier, row]))


def _table(columns: list[str], rows: Iterable[Mapping[str, Any]]) -> bytes:
    text = io.StringIO()
    writer = csv.DictWriter(text, columns, extrasaction="ignore")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode()
