"""Plots of which models differ: pair by pair on each task, and by rank across tasks."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from graflag_stats import ranking
from graflag_stats.histories import Histories, Scores
from graflag_stats.inference import Array, check_choice, check_share, half_width, holm
from graflag_stats.metrics import pretty_metric
from graflag_stats.plots import Pretty, heading, task_labels
from graflag_stats.plotting import BRAND_COLORS, canvas, inches, legend, literal, panels, say, styled
from graflag_stats.ranks import cliques, describe_friedman

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

INK, ACCENT, WARNING, MUTED = (BRAND_COLORS[name] for name in ("ink", "accent", "warning", "muted"))
WRITTEN_UP_TO = 7
"""Models. A larger matrix has no room for its numbers."""
LEAST_P = 1e-6


def _pair_list(
    ax: Axes | None, found: list[Scores], ps: list[Array], ci: float, alpha: float, pretty: Pretty
) -> tuple[Figure, Axes]:
    labels, metric = task_labels(found, pretty)
    names = [
        f"{' '.join(labels[s.task].splitlines())}: {s.models[a]} − {s.models[b]}"
        for s in found
        for a, b in zip(s.pairs.a, s.pairs.b, strict=True)
    ]
    own = ax is None
    fig, ax = canvas(ax, 3.6 + inches(names), 0.9 + 0.15 * len(names))
    means, significant = np.concatenate([s.pairs.mean for s in found]), np.concatenate(ps) < alpha
    halves = np.concatenate([half_width(s.pairs.n, s.pairs.sigma, ci) for s in found])
    handles = {}
    for name, chosen, color, face in (
        (f"Holm p < {alpha:g}", significant, WARNING, WARNING),
        ("Not significant", ~significant, MUTED, "white"),
    ):
        y = np.flatnonzero(chosen)
        ax.hlines(y, (means - halves)[y], (means + halves)[y], color, lw=1.1)
        [handles[name]] = ax.plot(means[y], y, "o", ms=3.5, color=color, mfc=face)
    for edge in np.cumsum([len(p) for p in ps])[:-1]:
        ax.axhline(edge - 0.5, color=MUTED, lw=0.4)
    ax.axvline(0, color=INK, lw=0.6)
    ax.set_yticks(range(len(names)), map(literal, names))
    ax.set(ylim=(len(names) - 0.4, -0.6), xlabel=f"{metric}: difference, with {100 * ci:g} % interval")
    ax.tick_params(axis="y", length=0)
    legend(fig, handles, None if own else ax)
    return fig, ax


def _pair_matrix(ax: Axes, s: Scores, p: Array, alpha: float, reach: float, models: list[str]) -> tuple[Any, Any]:
    """Draws one task, and returns the images of its p-values and of its differences."""
    k, place = len(models), np.array([models.index(model) for model in s.models])
    a, b = place[s.pairs.a], place[s.pairs.b]
    first, second, signed = np.minimum(a, b), np.maximum(a, b), np.where(a < b, 1, -1) * s.pairs.mean + 0.0
    evidence, difference = np.full((2, k, k), np.nan)
    evidence[second, first], difference[first, second] = -np.log10(p.clip(LEAST_P)), signed
    edges = np.arange(k + 1) - 0.5
    lower = ax.pcolormesh(edges, edges, evidence, cmap="Purples", vmin=0, vmax=-math.log10(LEAST_P), ec="white", lw=0.3)
    upper = ax.pcolormesh(edges, edges, difference, cmap="RdBu", vmin=-reach, vmax=reach, ec="white", lw=0.3)
    if k <= WRITTEN_UP_TO:
        for i, j, value, gap in zip(first, second, p, signed, strict=True):
            shown = "n/a" if np.isnan(value) else "<.001" if value < 0.001 else f"{value:.3f}".lstrip("0")
            written = "n/a" if np.isnan(gap) else f"{gap:+.3f}" if reach < 10 else f"{gap:+,.0f}"
            for x, y, text, dark in (
                (i, j, shown + "*" * int(value < alpha), value < 2e-4),
                (j, i, written, abs(gap) > 0.6 * reach),
            ):
                ax.text(x, y, text, ha="center", va="center", size=6.5, color="white" if dark else INK)
    else:
        ax.scatter(first[p < alpha], second[p < alpha], 3, np.where(p[p < alpha] < 2e-4, "white", INK).tolist(), lw=0)
    names = list(map(literal, models))
    size = 8 if k <= WRITTEN_UP_TO else 6.5
    ax.set_xticks(
        range(k),
        names,
        size=size,
        rotation=40 if k <= WRITTEN_UP_TO else 90,
        ha="right",
        va="center",
        rotation_mode="anchor",
    )
    ax.set_yticks(range(k), names, size=size)
    ax.set(ylim=(k - 0.5, -0.5))
    ax.tick_params(length=0, pad=4)
    ax.spines[:].set_visible(False)
    return lower, upper


@styled()
def plot_pairwise(
    report: Histories,
    ax: Axes | None = None,
    *,
    ci: float = 0.95,
    alpha: float = 0.05,
    pretty_tasks: Pretty = None,
    layout: str = "matrix",
    max_cols: int = 3,
    method: str | None = None,
) -> tuple[Figure, Any]:
    """A matrix per task: Holm's p below the diagonal, row minus column above. Or a "list" of the pairs' intervals."""
    check_choice("layout", layout, ("matrix", "list"))
    check_share(ci=ci)
    found = [s for s in report.scores() if len(s.models) > 1]
    ps = [holm(report.p_values(s, alpha, method)) for s in found]
    if not found:
        fig, ax = canvas(ax, 5, 1)
        say(ax, "No task has two models to compare.")
        return fig, ax
    if layout == "list":
        return _pair_list(ax, found, ps, ci, alpha, pretty_tasks)
    models = list(dict.fromkeys(model for s in found for model in report.histories[s.task]))
    side = max(1.9, 0.5 + len(models) * (0.44 if len(models) <= WRITTEN_UP_TO else 0.115))
    if ax is None:
        margin = (inches(models) + 0.2 + 0.9 * len({s.metric for s in found}), inches(models) * 0.75 + 0.7)
        fig, axes = panels(len(found), max_cols, (side, side + 0.1), margin)
    elif len(found) == 1:
        fig, axes = canvas(ax, side, side)[0], np.array([[ax]])
    else:
        raise ValueError(f"the matrices of {len(found)} tasks do not fit one ax: leave it out, or pass layout='list'")
    used = list(axes.flat[: len(found)])
    metrics: dict[str, Any] = dict.fromkeys(s.metric for s in found)
    reach = {
        metric: max(np.fmax.reduce(abs(s.pairs.mean), initial=1e-9) for s in found if s.metric == metric)
        for metric in metrics
    }
    for i, (panel, s, p) in enumerate(zip(used, found, ps, strict=True)):
        evidence, metrics[s.metric] = _pair_matrix(panel, s, p, alpha, reach[s.metric], models)
        panel.set_title(heading(s.task, pretty_tasks) + f"\n({literal(pretty_metric(s.metric))})" * (len(metrics) > 1))
        panel.tick_params(labelleft=i % axes.shape[1] == 0, labelbottom=i + axes.shape[1] >= len(found))
    mark = "*" if len(models) <= WRITTEN_UP_TO else "•"
    bar = fig.colorbar(evidence, ax=used, location="bottom", shrink=0.5, aspect=45, pad=0.02)
    bar.set_label(f"Below the diagonal: −log₁₀ Holm p ({mark} p < {alpha:g})")
    bar.outline.set_visible(False)
    for metric, image in metrics.items():
        bar = fig.colorbar(image, ax=used, shrink=min(1, 1.5 / len(axes)), aspect=25, pad=0.02)
        bar.set_label(f"Above: {literal(pretty_metric(metric))},\nrow − column")
        bar.outline.set_visible(False)
    return fig, axes


@styled()
def draw_ranks(
    mean_ranks: Mapping[str, float], test: dict[str, Any] | None, title: str | None, footer: str
) -> tuple[Figure, Axes]:
    """The diagram of mean ranks, best first. With a `test`, it gains the critical difference and its groups."""
    ranks = np.array(list(mean_ranks.values()))
    labels = [literal(f"{name} ({rank:.2f})") for name, rank in mean_ranks.items()]
    end = test["k"] if test else len(ranks)
    groups, left = cliques(ranks, test) if test else [], math.ceil(len(ranks) / 2)
    # The y axis is in inches below the rank axis; x is in ranks.
    span, side = min(5.0, 2.6 + 0.12 * end), inches(labels) + 0.3
    per_inch, top = (end - 1) / span, 0.14 + 0.065 * len(groups)
    bottom, above = top + 0.17 * left + 0.25 * bool(footer), 0.62 if test else 0.3
    fig, ax = canvas(None, span + 2 * side, bottom + above + 0.1 + 0.25 * bool(title))
    ax.set(xlim=(1 - side * per_inch, end + side * per_inch), ylim=(bottom, -above), title=title or "")
    ax.set_axis_off()
    ax.plot([1, end], [0, 0], color=INK, lw=0.8)
    for tick in sorted({1, *range(end, 1 + end // 40, -math.ceil(end / 20))}):
        ax.plot([tick, tick], [0, -0.05], color=INK, lw=0.8)
        ax.text(tick, -0.08, str(tick), ha="center", va="bottom")
    for i, (rank, label) in enumerate(zip(ranks, labels, strict=True)):
        y = top + 0.17 * (i if i < left else len(ranks) - 1 - i) + 0.05
        edge, way = (1, -1) if i < left else (end, 1)
        ax.plot([rank, rank, edge + way * 0.1 * per_inch], [0, y, y], color=MUTED, lw=0.7)
        ax.text(edge + way * 0.15 * per_inch, y, label, ha="left" if way > 0 else "right", va="center")
    ax.plot(ranks, np.zeros(len(ranks)), "o", ms=3, color=ACCENT)
    for i, group in enumerate(groups):
        ax.plot(ranks[list(group)], [0.11 + 0.065 * i] * 2, color=INK, lw=2.4, solid_capstyle="round", marker=".", ms=3)
    if test:
        cd = test["critical_difference"]
        reach = min(1 + cd, end + 0.9 * side * per_inch)
        ax.plot(
            [1, reach], [-0.36, -0.36], color=WARNING, marker="|", ms=5, markevery=[0, 1] if reach == 1 + cd else [0]
        )
        ax.text((1 + reach) / 2, -0.42, f"CD = {cd:.2f}", ha="center", va="bottom", color=WARNING)
    ax.text((1 + end) / 2, bottom, footer, ha="center", va="bottom", size=7, color=INK)
    return fig, ax


@styled()
def plot_critical_difference(
    report: Histories,
    *,
    alpha: float = 0.05,
    title: str | None = None,
    aggregation: str = "uniform",
    weights: Mapping[str, float] | None = None,
    groups: Mapping[str, str] | None = None,
    epoch_selection: str | None = None,
    strict: bool = True,
) -> tuple[Figure, Axes]:
    """Demšar's diagram: a bar joins the models that Friedman's and Nemenyi's tests do not tell apart."""
    chosen: dict[str, Any] = {"epoch_selection": epoch_selection, "strict": strict}
    test = ranking.friedman(report, alpha, **chosen)
    ranks = ranking.mean_ranks(report, aggregation=aggregation, weights=weights, groups=groups, **chosen).to_dict()
    if test["reason"]:
        fig, ax = canvas(None, 5, 1)
        say(ax, f"No diagram: {test['reason']}.")
        return fig, ax
    if aggregation != "uniform":
        return draw_ranks(ranks, None, title, f"Weighted ranks ({aggregation}): a diagnostic, with no test")
    return draw_ranks(ranks, test, title, f"{describe_friedman(test)} ({test['n']} tasks, α = {alpha:g})")
