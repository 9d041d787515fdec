"""The wording that a sweep's table shares between formats."""

from statistics import mode

import numpy as np

from graflag_stats.markup import decimals, margin
from graflag_stats.metrics import pretty_metric
from graflag_stats.notes import count
from graflag_stats.ranks import describe_friedman
from graflag_stats.sweep import ALPHA, Cell, Ranking, SweepTable

TIED = f"not shown to be worse than the best (paired t-tests, Holm's correction, {100 * ALPHA:g} % level)"


def usual_seeds(table: SweepTable) -> int:
    """The commonest number of seeds, which print states once rather than in every cell."""
    return mode([cell.n for cell in table.cells.values() if cell.n] or [0])


def caption(table: SweepTable, usual: int = 0) -> str:
    way = {True: ", lower is better", False: ", higher is better", None: ""}[table.lower_is_better]
    seeds = f"over {count(usual, 'seed')}" if usual else "(seeds)"
    seeds += ", or as in brackets" * any(cell.n and cell.n != usual for cell in table.cells.values() if usual)
    return f"{pretty_metric(table.metric)}{way}: mean ± half the 95 % t interval {seeds}"


def legend(table: SweepTable, tied: str, usual: int = 0) -> str:
    marks = " Bold: best." * any(cell.best for cell in table.cells.values())
    marks += f" {tied}: {TIED}." * any(cell.tied_with_best for cell in table.cells.values())
    return f"{caption(table, usual)}.{marks}"


def blocks(table: SweepTable, most: int) -> list[tuple[list[str], list[str]]]:
    """The datasets in even parts that fit a page, each with the rows that have a cell there."""
    parts = np.array_split(np.array(table.datasets, object), -(-len(table.datasets) // most)) if table.cells else []
    return [
        ([row for row in table.rows if any((row, name) in table.cells for name in part)], list(part)) for part in parts
    ]


def places(table: SweepTable) -> int:
    return decimals(table.metric, (cell.mean for cell in table.cells.values() if cell.mean is not None))


def spread(cell: Cell, digits: int) -> str:
    if cell.deterministic:
        return "exact"
    return "± n/a" if cell.mean is None or cell.high is None else f"± {margin(cell.high - cell.mean, digits)}"


def remark(cell: Cell, usual: int = 0) -> str:
    """The seeds that count and those that do not, unless there are just the usual."""
    if 0 < usual == cell.n and not cell.failed and not cell.pending:
        return ""
    parts = [(cell.n, ""), (len(cell.failed), " failed"), (cell.pending, " pending")]
    text = ", ".join(f"{n}{word}" for n, word in parts if n)
    return f"({text})" if cell.n else text or "no value"


def verdict(ranking: Ranking) -> str:
    test = ranking.friedman
    return (
        f"{describe_friedman(test)} ({test['k']} methods, {test['n']} datasets)."
        f" Nemenyi's critical difference is {test['critical_difference']:.2f}."
    )


def rank(table: SweepTable, row: str, absent: str) -> list[str]:
    """The row's entry in the column of mean ranks, if there is such a column."""
    if not table.ranking:
        return []
    return [f"{table.ranking.mean_ranks[row]:.2f}" if row in table.ranking.mean_ranks else absent]
