"""PNG plots, drawn from the thinned curves and the spot files."""

from __future__ import annotations

import csv
import io
import math
from functools import partial
from pathlib import Path
from typing import Any, Callable

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from .files import publish

_BLUE, _ORANGE, _GREY = "#0072b2", "#d55e00", "#777777"
_STYLE: Any = {"axes.spines.top": False, "axes.spines.right": False, "axes.grid": True, "grid.alpha": 0.25}
_MAX_PANELS = 12


def draw_all(folder: Path, metrics: dict[str, Any], curves: dict[str, Any], spots: list[Path]) -> list[str]:
    """Draw each plot that there is data for, and return what went wrong."""
    from_curves = {
        "roc_curve": (_roc, "roc"),
        "pr_curve": (_pr, "pr"),
        "score_distribution": (_distribution, "histogram"),
        "step_metrics": (_steps, "steps"),
    }
    drawings: dict[str, Callable[[], Figure | None]] = {
        stem: partial(draw, curves[key], metrics) for stem, (draw, key) in from_curves.items() if curves[key]
    }
    drawings.update({f"{path.stem}_curves": partial(_spot, path) for path in spots})
    errors = []
    for stem, drawing in drawings.items():
        try:
            with matplotlib.rc_context(_STYLE):
                figure, image = drawing(), io.BytesIO()
                if figure:
                    figure.savefig(image, format="png", dpi=150, pil_kwargs={"compress_level": 3})
                    publish(folder / f"{stem}.png", image.getvalue())
        except Exception as problem:
            errors.append(f"{stem}.png was not drawn: {type(problem).__name__}: {problem}")
    return errors


def _axes(title: str, xlabel: str, ylabel: str, **limits: Any) -> Any:
    figure = Figure(figsize=(8, 6))
    figure.subplots_adjust(left=0.1, right=0.96, bottom=0.1, top=0.93)
    return figure.add_subplot(title=title, xlabel=xlabel, ylabel=ylabel, **limits)


def _roc(curve: dict[str, Any], metrics: dict[str, Any]) -> Figure:
    axes = _axes("ROC curve", "False positive rate", "True positive rate", xlim=(-0.01, 1.01), ylim=(-0.01, 1.01))
    axes.plot(curve["fpr"], curve["tpr"], color=_BLUE, linewidth=2, label=f"AUC {metrics['auc_roc']:.4f}")
    axes.plot([0, 1], [0, 1], "--", color=_GREY, label="Chance")
    axes.legend(loc="lower right")
    return axes.figure


def _pr(curve: dict[str, Any], metrics: dict[str, Any]) -> Figure:
    axes = _axes("Precision-recall curve", "Recall", "Precision", xlim=(-0.01, 1.01), ylim=(-0.01, 1.01))
    label = f"Average precision {metrics['auc_pr']:.4f}"
    axes.step(curve["recall"], curve["precision"], where="pre", color=_BLUE, linewidth=2, label=label)
    axes.axhline(metrics["anomaly_ratio"], linestyle="--", color=_GREY, label="Chance")
    axes.legend(loc="best")
    return axes.figure


def _distribution(histogram: dict[str, Any], metrics: dict[str, Any]) -> Figure:
    axes = _axes("Scores by class", "Score", "Share of the class")
    for name, colour in (("normal", _BLUE), ("anomalous", _ORANGE)):
        counts = np.array(histogram[name])
        if counts.any():
            shares, label = np.append(counts / counts.sum(), 0), f"{name.capitalize()} ({counts.sum():,})"
            axes.fill_between(histogram["edges"], shares, step="post", color=colour, alpha=0.5, label=label)
    axes.set_ylim(bottom=0)
    axes.legend(loc="upper right")
    return axes.figure


def _steps(steps: dict[str, Any], metrics: dict[str, Any]) -> Figure:
    axes = _axes("Metrics by time step", "Time step", "", ylim=(-0.02, 1.02))
    for key, name, colour in (("auc_roc", "ROC-AUC", _BLUE), ("auc_pr", "Average precision", _ORANGE)):
        axes.plot(np.array(steps[key], float), ".-", color=colour, label=name)
        if metrics[key] is not None:
            axes.axhline(metrics[key], linestyle="--", linewidth=1, color=colour, label=f"{name}, pooled")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend(loc="best")
    return axes.figure


def _spot(path: Path) -> Figure | None:
    """A panel for each numeric column, since their scales have nothing in common."""
    with open(path, newline="", encoding="utf-8-sig", errors="replace") as file:
        reader = csv.DictReader(file)
        rows = list(reader)
        names = [name for name in reader.fieldnames or () if name not in ("timestamp", "epoch")]
    columns = {name: np.array([_number(row[name]) for row in rows]) for name in names}
    columns = {name: values for name, values in columns.items() if np.isfinite(values).any()}
    if not columns:
        return None
    figure, count = Figure(figsize=(10, 6)), min(len(columns), _MAX_PANELS)
    across = math.ceil(count / 3)
    panels = [figure.add_subplot(math.ceil(count / across), across, number + 1) for number in range(count)]
    for number, (name, values) in enumerate(columns.items()):
        axes, known = panels[number % count], np.flatnonzero(np.isfinite(values))
        axes.plot(known + 1, values[known], marker="." if len(known) < 60 else None)
        axes.set_title(", ".join(filter(None, [axes.get_title("left"), _literal(name)])), loc="left", fontsize=10)
        axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
    for axes in panels[-across:]:
        axes.set_xlabel("Row")
    figure.suptitle(_literal(path.stem))
    figure.subplots_adjust(left=0.08, right=0.97, bottom=0.09, top=0.9, hspace=0.45, wspace=0.3)
    return figure


def _number(cell: str | None) -> float:
    try:
        return float(cell or "nan")
    except ValueError:
        return math.nan


def _literal(text: str) -> str:
    return text.replace("$", r"\$")  # a pair of dollar signs would be read as a formula
