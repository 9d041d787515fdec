"""A report as JSON and as LaTeX tables."""

import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from graflag_stats import markup
from graflag_stats.histories import Histories, Scores, unknown_direction, warn
from graflag_stats.inference import best_of
from graflag_stats.metrics import pretty_metric

if TYPE_CHECKING:
    from graflag_stats.report import BenchmarkReport

PathLike = str | Path
SCHEMA = 1
OPTIONS = ("ci_method", "bootstrap_n", "bootstrap_seed", "pairwise_method", "epoch_selection")
EXTRAS = ("lower_is_better", "cell_seeds", "deterministic", "ranked_tasks")


def _write(path: PathLike, text: str) -> Path:
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text + "\n", encoding="utf-8")
    return path


def to_json(report: Histories, path: PathLike | None = None) -> str:
    """The whole report as strict JSON, in which a value that is not finite is null."""
    document = {
        "schema": SCHEMA,
        "seeds": report.seeds,
        "config": report.config,
        "options": {name: getattr(report, name) for name in OPTIONS},
        "histories": report.histories,
        **{name: value for name in EXTRAS if (value := getattr(report, name)) not in ({}, None)},
    }
    text = json.dumps(markup.jsonable(document), indent=1)
    if path is not None:
        _write(path, text)
    return text


def read_json(source: PathLike) -> dict[str, Any]:
    """The constructor's arguments from `to_json`'s text or file."""
    inline = isinstance(source, str) and source.lstrip("\ufeff \t\r\n").startswith("{")
    where = "the text" if inline else str(source)
    try:
        document = json.loads(str(source).encode() if inline else Path(source).read_bytes())
        if document["schema"] != SCHEMA:
            raise ValueError(f"its schema is {document['schema']!r}, and only {SCHEMA} can be read")
        histories = {
            task: {
                model: [{key: np.array(series, float).tolist() for key, series in run.items()} for run in runs]
                for model, runs in cells.items()
            }
            for task, cells in document["histories"].items()
        }
        given = document.get("options", {}) | document
        optional = {name: given[name] for name in ("config", *OPTIONS, *EXTRAS) if name in given}
        return {"seeds": document["seeds"], "histories": histories, **optional}
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        problem = f"it lacks the key {error}" if isinstance(error, KeyError) else error
        raise ValueError(f"{where} is not a report written by to_json: {problem}") from None


def _tex_column(report: Histories, s: Scores, ci: float, method: str | None, bold_best: bool) -> dict[str, str]:
    sign, places = report.sign(s.metric), markup.decimals(s.metric, s.means)
    if bold_best and not sign:
        warn(f"nothing is in bold on {s.task}: {unknown_direction(s.metric)}")
    best = best_of(sign * s.means, s.complete & bool(bold_best and sign))
    symmetric, column = report.option("ci_method", method) == "t", {}
    for i, (model, mean, low, high) in enumerate(zip(s.models, s.means, *report.interval(s, ci, method), strict=True)):
        above, below = markup.margin(high - mean, places), markup.margin(mean - low, places)
        spread = rf" \pm {above}" if symmetric else f"^{{+{above}}}_{{-{below}}}"
        if s.exact[i] or math.isnan(low):
            spread = r"\ \mathrm{(exact)}" if s.exact[i] else r" \pm \mathrm{n/a}"
        failed = sum(not math.isfinite(value) for value in s.values[model])
        parts = [] if math.isnan(mean) else [markup.tex_estimate(mean, spread, places, best[i])]
        column[model] = " ".join(parts + [f"({failed} failed)"] * (failed > 0)) or "--"
    return column


def _tex_table(path: PathLike, table: list[str], caption: str | None, label: str | None) -> Path:
    return _write(path, "\n".join(markup.tex_float(table, caption and markup.tex_source(caption), label)))


def to_latex(
    report: Histories,
    path: PathLike,
    *,
    ci: float = 0.95,
    bold_best: bool = True,
    pretty_tasks: Mapping[str, str] | None = None,
    caption: str | None = None,
    label: str | None = None,
    method: str | None = None,
) -> Path:
    """Writes a booktabs table of models by tasks, with every best in bold."""
    found = sorted(report.checked_scores(), key=lambda s: s.task)
    mixed, pretty = len({s.metric for s in found}) > 1, pretty_tasks or {}
    header = [
        (markup.tex_source(pretty[s.task]) if s.task in pretty else markup.tex(s.task))
        + f" ({markup.tex(pretty_metric(s.metric))})" * mixed
        for s in found
    ]
    columns = [_tex_column(report, s, ci, method, bold_best) for s in found]
    models = sorted({model for s in found for model in s.models})
    rows = [[markup.tex(model), *(column.get(model, "--") for column in columns)] for model in models]
    return _tex_table(path, markup.booktabs("l" + "c" * len(found), ["Model", *header], rows), caption, label)


def pairwise_to_latex(
    report: "BenchmarkReport",
    path: PathLike,
    *,
    alpha: float = 0.05,
    caption: str | None = None,
    label: str | None = None,
    method: str | None = None,
) -> Path:
    """Writes a booktabs table of the paired tests."""
    rows = [
        [
            markup.tex(pair.task),
            rf"{markup.tex(pair.model_a)} vs.\ {markup.tex(pair.model_b)}",
            "n/a" if math.isnan(pair.mean_diff) else f"${pair.mean_diff:+.3f}$",
            *("n/a" if math.isnan(p) else f"{p:.3g}" for p in (pair.p_raw, pair.p_holm)),
            r"\textbf{*}" if pair.significant else "",
        ]
        for pair in report.pairwise(alpha, method).itertuples()
    ]
    header = ["Task", "Comparison", r"$\Delta\mu$", r"$p_{\mathrm{raw}}$", r"$p_{\mathrm{Holm}}$", "Sig."]
    return _tex_table(path, markup.booktabs("llrrrc", header, rows), caption, label)
