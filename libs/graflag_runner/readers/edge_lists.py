"""Which columns of a table are an edge's ends, time and label."""

from __future__ import annotations

import re
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from .tables import SPREADSHEET_ERROR, Table

_END = "(node|vertex|user|ip|addr|address|account)?(id|name)?"
_NAMES = {
    "source": f"(src|source|from|sender|origin){_END}|u|(node|vertex|id|user)[1a]|userid",
    "target": f"(dst|dest(ination)?|target|tgt|to|receiver|recipient){_END}|[vi]|(node|vertex|id|user)[2b]|itemid",
    "time": ".*(time|date).*|ts?|tick|step|snapshot|day|year|when",
    "label": "(is|state|edge)?(labels?|anomaly|anomalous|outlier|fraud|attack)|y|groundtruth",
    "other": "|id|idx|index|edgeid|w|weights?|rating|amount|value|count|score|sign|type",
}


@dataclass(frozen=True, eq=False)
class EdgeList:
    """Edges in file order. Numeric node ids are kept; names are numbered by their place in `names`."""

    src: np.ndarray
    dst: np.ndarray
    time: np.ndarray  # the row's number if the file has no times
    label: np.ndarray | None
    names: list[str] | None
    columns: dict[str, int]  # where source, target, time and label were found

    def frame(self) -> pd.DataFrame:
        return pd.DataFrame({"src": self.src, "dst": self.dst, "timestamp": self.time})


def _roles(names: list[str]) -> list[str | None]:
    return [next((role for role, words in _NAMES.items() if re.fullmatch(words, name)), None) for name in names]


def _is_header(names: list[str]) -> bool:
    return {"source", "target"} <= set(_roles(names))


def _columns(table: Table) -> dict[str, int]:
    """By name where the header has known names; else `source target time`, or `source target weight time`."""
    roles = _roles(table.header) or [None] * table.width
    columns: dict[str, int] = {
        role: roles.index(role) for role in ("source", "target", "time", "label") if role in roles
    }
    if not _is_header(table.header):
        ends = [i for i, role in enumerate(roles) if role in (None, "source", "target")][:2]
        if len(ends) < 2:
            raise ValueError(
                f"{table.path} is not an edge list: it needs two columns of nodes, best named source and target."
            )
        columns.update(source=ends[0], target=ends[1])
        last = min(table.width - 1, ends[1] + 2)
        if last > ends[1] and roles[last] is None:
            columns.setdefault("time", last)
    return columns


def _natural(name: str) -> tuple[list[tuple[int, str]], str]:
    """Sorts n2 before n10."""
    parts = re.split("([0-9]+)", name)
    return [(len(part.lstrip("0")), part.lstrip("0")) if i % 2 else (0, part) for i, part in enumerate(parts)], name


def _nodes(table: Table, ends: tuple[int, int]) -> tuple[np.ndarray, np.ndarray, list[str] | None]:
    values = [table.values(column) for column in ends]
    # A float holds whole numbers exactly only up to 2**53, so a longer id is taken as a name.
    is_id = [
        np.full(len(ids), True) if ids.dtype.kind == "i" else (ids % 1 == 0) & (abs(ids) < 2**53) for ids in values
    ]
    if all(column.all() for column in is_id):
        return values[0].astype(np.int64, copy=False), values[1].astype(np.int64, copy=False), None
    cells = [table.text(column) for column in ends]
    codes, names = pd.factorize(np.concatenate(cells))
    words = {name for name in names if not name.isdigit()}
    marked = [name for name in words if name[0] in "#%"]
    for column, texts, good in zip(ends, map(pd.Series, cells), is_id):
        if len(words) <= 3 and len(names) > 2 * len(words):
            table.refuse(column, ~good & texts.isin(words).to_numpy(), "is not a whole number like the other node ids.")
        if marked:
            table.refuse(
                column, texts.str.fullmatch(SPREADSHEET_ERROR).to_numpy(), "is a spreadsheet error, not a node."
            )
            problem = "starts like a comment, so rows would be lost. Quote the names and remove any comments."
            table.refuse(column, texts.isin(marked).to_numpy() & table.has_comments, problem)
    if not table.has_header and len(cells[0]) > 2 and (np.bincount(codes)[codes[[0, len(cells[0])]]] == 1).all():
        unclear = np.full(1, np.isnan(table.values(table.width - 1)[0]))
        table.refuse(
            ends[0], unclear, "may be a column's name or a node. Start the file with the header source,target."
        )
    folded = pd.Series(names).str.casefold()
    if folded.duplicated().any():
        alike = " and ".join(names[folded == folded[folded.duplicated()].iloc[0]])
        warnings.warn(f"{table.path}: {alike} differ only in letter case, and count as different nodes.", stacklevel=2)
    order = sorted(range(len(names)), key=lambda i: _natural(names[i]))
    src, dst = np.argsort(order)[codes].reshape(2, -1)
    return src, dst, list(names[order])


def _times(table: Table, column: int) -> np.ndarray:
    """Numbers as they are; ISO dates as Unix seconds, in UTC unless they name a zone."""
    values = table.values(column)
    problem = "is not a time. Use numbers or dates like 2024-01-31 12:00:00, or name the columns in a header."
    if np.isnan(values[0]):
        cells = pd.Series(table.text(column))
        dates = pd.to_datetime(cells.where(cells.str.match(r"\d{4}-\d\d-\d\d")), errors="coerce", utc=True)
        values = (dates.dt.tz_localize(None).to_numpy() - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    table.refuse(column, ~(abs(values) < 2.0**63), problem)
    return values if values.dtype.kind == "i" or (values % 1).any() else values.astype(np.int64)


def read_edges(path: Path) -> EdgeList:
    """Parse an edge list; a `ValueError` names the line of anything unclear."""
    table = Table(path, _is_header)
    columns = _columns(table)
    table.skip_lone_values()
    src, dst, names = _nodes(table, (columns["source"], columns["target"]))
    time = _times(table, columns["time"]) if "time" in columns else np.arange(len(src))
    label = table.numbers(columns["label"]) if "label" in columns else None
    return EdgeList(src, dst, time, label, names, columns)
