"""The plots' common look, and the two plots that need no report. Matplotlib loads with the first figure."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from graflag_stats.inference import Array, check_choice
from graflag_stats.markup import plain
from graflag_stats.metrics import pretty_metric

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

BRAND_COLORS = {"ink": "#1f2933", "accent": "#0072b2", "warning": "#d55e00", "muted": "#8a949e", "mist": "#f1f3f5"}
# Okabe and Ito's colours, then Paul Tol's, both made for readers who are colour-blind.
NATURE_COLORS = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#332288", "#999933", "#882255", "#666666"),
    *("#88ccee", "#ddcc77", "#117733", "#aa4499", "#44aa99", "#cc6677", "#000000", "#bbcc33", "#ffaabb", "#bbbbbb"),
)
MARKERS = "osD^vPX"
COLUMN_INCHES = {"single": 5.0, "double": 10.0}
NATURE_RC: dict[Any, Any] = {
    "font.size": 8,
    "axes.titlesize": 9,
    "axes.titleweight": "bold",
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#dde1e5",
    "grid.linewidth": 0.5,
    "lines.linewidth": 1.2,
    "legend.frameon": False,
    "figure.constrained_layout.h_pad": 0.07,
    "figure.constrained_layout.w_pad": 0.07,
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "ps.fonttype": 42,
}
CHARACTER = 0.066
"""The usual width of a character of a label, in inches."""
WINDOWLESS = ContextVar("windowless", default=False)
"""While set, figures bypass pyplot, so that a report can be written from any thread and opens no window."""


def set_plot_style() -> None:
    """Gives all later matplotlib figures this look. The plots here have it anyway."""
    import matplotlib

    matplotlib.rcParams.update(NATURE_RC)


@contextmanager
def styled() -> Iterator[None]:
    import matplotlib

    with matplotlib.rc_context(NATURE_RC):
        yield


def literal(name: object) -> str:
    """A name that matplotlib will not read as mathematics."""
    return "\n".join(map(plain, str(name).split("\n"))).replace("$", r"\$")


def inches(names: Iterable[str]) -> float:
    """About how wide the widest of these labels is."""
    return CHARACTER * max((len(line) for name in names for line in str(name).split("\n")), default=0)


def looks(names: Iterable[str]) -> dict[str, dict[str, Any]]:
    """A colour and a marker for each distinct name."""
    return {
        name: {"color": NATURE_COLORS[i % len(NATURE_COLORS)], "marker": MARKERS[i % len(MARKERS)]}
        for i, name in enumerate(dict.fromkeys(names))
    }


@styled()
def figure(
    width: str | float = "single", aspect: float = 1.45, nrows: int = 1, ncols: int = 1, **kw: Any
) -> tuple[Figure, Any]:
    """A figure `width` wide ("single", "double" or inches) and `width / aspect` tall, with its axes."""
    wide = COLUMN_INCHES[check_choice("width", width, list(COLUMN_INCHES))] if isinstance(width, str) else width
    settings: dict[str, Any] = {"figsize": (wide, wide / aspect), "layout": "constrained"}
    if WINDOWLESS.get():
        from matplotlib.figure import Figure

        fig = Figure(**settings)
        return fig, fig.subplots(nrows, ncols, **kw)
    from matplotlib import pyplot

    return pyplot.subplots(nrows, ncols, **(settings | kw))


def canvas(ax: Axes | None, width: float, height: float) -> tuple[Figure, Axes]:
    """The caller's axes, or new ones."""
    return figure(width, width / height) if ax is None else (ax.figure, ax)  # type: ignore[return-value]


def panels(
    count: int, max_cols: int, size: tuple[float, float], margin: tuple[float, float], **kw: Any
) -> tuple[Figure, Array]:
    """A grid for `count` panels of `size` inches, in rows as even as can be. Spare axes are hidden."""
    nrows = max(1, math.ceil(count / max(1, max_cols)))
    ncols = max(1, math.ceil(count / nrows))
    width, height = ncols * size[0] + margin[0], nrows * size[1] + margin[1]
    fig, axes = figure(width, width / height, nrows, ncols, squeeze=False, **kw)
    for ax in axes.flat[max(1, count) :]:
        ax.set_visible(False)
    return fig, axes


def say(ax: Axes, message: str) -> None:
    """Fills axes that have nothing to show."""
    ax.set_axis_off()
    ax.text(0.5, 0.5, message, ha="center", va="center", transform=ax.transAxes, color=BRAND_COLORS["ink"], wrap=True)


def legend_shape(names: Iterable[str], width: float) -> tuple[int, float]:
    """The columns of a legend that fits the width, and its height in inches."""
    names = list(names)
    rows = max(1, math.ceil(len(names) / max(1, int(width / (inches(names) + 0.5)))))
    return max(1, math.ceil(len(names) / rows)), 0.17 * rows + 0.1


def legend(
    fig: Figure, handles: Mapping[str, Any], ax: Axes | None = None, loc: str = "best", ncols: int | None = None
) -> None:
    """A legend below the figure, or one inside `ax`."""
    labels = [literal(name) for name in handles]
    if handles and ax is not None:
        ax.legend(list(handles.values()), labels, loc=loc, ncols=ncols or 1 + len(labels) // 9)  # type: ignore[call-overload]
    elif handles:
        ncols = ncols or legend_shape(handles, fig.get_figwidth())[0]
        fig.legend(
            list(handles.values()), labels, loc="outside lower center", ncols=ncols, columnspacing=1.2, handlelength=1.4
        )


@styled()
def save_figure(fig: Figure, path: str | Path, formats: Sequence[str] = ("pdf", "png"), dpi: int = 600) -> list[Path]:
    """Writes one file per format. A dot in the name stays, unless it starts the suffix of an image format."""
    path = Path(path)
    if path.suffix[1:].lower() in fig.canvas.get_supported_filetypes():
        path = path.with_suffix("")
    path.parent.mkdir(parents=True, exist_ok=True)
    paths = [path.with_name(f"{path.name}.{suffix}") for suffix in ([formats] if isinstance(formats, str) else formats)]
    for target in paths:
        fig.savefig(target, dpi=dpi, bbox_inches="tight")
    return paths


def panel_label(ax: Axes, text: str, x: float = -0.18, y: float = 1.05) -> None:
    """A bold letter at a panel's corner."""
    ax.text(x, y, text, transform=ax.transAxes, fontweight="bold", fontsize=10, va="bottom")


@styled()
def plot_history(
    history: Mapping[str, Sequence[float]],
    ax: Axes | None = None,
    title: str | None = None,
    std: Mapping[str, Sequence[float]] | None = None,
    legend_loc: str = "best",
) -> tuple[Figure, Axes]:
    """One run by epoch: losses on the left axis, metrics dashed on the right, with bands of ± `std`."""
    below = ax is None and legend_loc == "best"  # matplotlib's best place heeds only one of two twin axes
    fig, ax = canvas(ax, 5, 3.2)
    losses = [key for key in history if "loss" in key]
    right = ax.twinx() if 0 < len(losses) < len(history) else ax
    handles = {}
    for key, look in looks(history).items():
        side, series = ax if key in losses else right, np.asarray(history[key], float)
        epochs = np.arange(1, len(series) + 1)
        [handles[pretty_metric(key)]] = side.plot(epochs, series, "-" if key in losses else "--", color=look["color"])
        if std and key in std:
            side.fill_between(epochs, series - std[key], series + std[key], color=look["color"], alpha=0.2, lw=0)
        side.set_ylabel("Loss" if key in losses else "Metric")
    right.spines.right.set_visible(right is not ax)
    ax.set(xlabel="Epoch", title=title or "")
    ax.locator_params(axis="x", integer=True)
    legend(fig, handles, None if below else right, legend_loc)
    return fig, ax


@styled()
def plot_grouped_bars(
    values: Mapping[str, Mapping[str, float]],
    errors: Mapping[str, Mapping[str, Any]] | None = None,
    ax: Axes | None = None,
    title: str | None = None,
    ylabel: str = "metric",
    annotate: bool = True,
    legend_loc: str = "outside bottom",
    legend_ncol: int | None = None,
) -> tuple[Figure, Axes]:
    """Bars from group -> series -> value. An error is a half-width or (minus, plus). Values are written if they fit."""
    series = looks(name for group in values.values() for name in group)
    slots = max(1, len(values) * (len(series) + 1))
    width = min(10, max(5, 0.16 * slots, len(values) * inches(values)))
    below = ax is None and legend_loc == "outside bottom"
    fig, ax = canvas(ax, width, 3 + legend_shape(series, width)[1])
    room = ax.get_position().width * fig.get_figwidth() / slots
    step, handles = 1 / (len(series) + 1), {}
    for i, (name, look) in enumerate(series.items()):
        groups = {j: group for j, group in enumerate(values) if math.isfinite(values[group].get(name, math.nan))}
        x = np.array(list(groups)) + (i - (len(series) - 1) / 2) * step
        heights = np.array([values[group][name] for group in groups.values()])
        given = [(errors or {}).get(group, {}).get(name, math.nan) for group in groups.values()]
        spans = np.reshape([np.broadcast_to(span, 2) for span in given], (-1, 2)).T.clip(0)
        if groups:
            handles[name] = ax.bar(x, heights, step * 0.92, color=look["color"])
            ax.errorbar(x, heights, spans, fmt="none", ecolor=BRAND_COLORS["ink"], lw=0.6, capsize=min(2, 12 * room))
        for at, height, above in zip(x, heights, np.nan_to_num(spans[1]), strict=True):
            if annotate and room > 0.085:
                text = f"{height:.3f}" if abs(height) < 10 else f"{height:,.0f}"
                place: dict[str, Any] = {"textcoords": "offset points", "ha": "center", "va": "bottom"}
                ax.annotate(text, (at, max(0, height + above)), (0, 2), size=6, rotation=90 * (room < 0.3), **place)
    crowded = len(values) * inches(values) > room * slots * 1.15
    slant: dict[str, Any] = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    ax.set_xticks(range(len(values)), map(literal, values), **slant)
    ax.set(ylabel=ylabel, title=title or "", ymargin=0.13, xmargin=0.015)
    ax.tick_params(axis="x", length=0)
    ax.grid(axis="y")
    legend(fig, handles, None if below else ax, "best" if legend_loc == "outside bottom" else legend_loc, legend_ncol)
    return fig, ax
