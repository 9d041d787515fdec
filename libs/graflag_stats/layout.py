"""The wording that a sweep's table shares between formats."""

from graflag_stats.markup import decimals, margin
from graflag_stats.metrics import pretty_metric
from graflag_stats.ranks import describe_friedman
from graflag_stats.sweep import ALPHA, Cell, Ranking, SweepTable

TIED = f"not shown to be worse than the best (paired t-tests, Holm's correction, {100 * ALPHA:g} % level)"


def caption(table: SweepTable) -> str:
    way = {True: ", lower is better", False: ", higher is better", None: ""}[table.lower_is_better]
    return f"{pretty_metric(table.metric)}{way}: mean ± half the 95 % t interval (seeds)"


def places(table: SweepTable) -> int:
    return decimals(table.metric, (cell.mean for cell in table.cells.values() if cell.mean is not None))


def spread(cell: Cell, digits: int) -> str:
    if cell.deterministic:
        return "exact"
    return "± n/a" if cell.mean is None or cell.high is None else f"± {margin(cell.high - cell.mean, digits)}"


def remark(cell: Cell) -> str:
    """The seeds that count, and those that do not."""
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
