"""What the plots show."""

import itertools
import math

import matplotlib
import numpy as np
import pytest
from matplotlib.text import Text
from pytest import approx
from scipy import stats

from graflag_stats import (
    BenchmarkReport,
    figure,
    panel_label,
    plot_benchmark,
    plot_grouped_bars,
    plot_history,
    save_figure,
)
from graflag_stats.plots import plot_cost
from graflag_stats.sweep import remeasure, tabulate
from tests.stats.records import report, run, sweep

pytestmark = [
    pytest.mark.usefixtures("figures"),
    pytest.mark.filterwarnings(
        "error::RuntimeWarning", "error::UserWarning", "ignore::graflag_stats.histories.ReportWarning"
    ),
]
PLOTS = ["plot", "plot_forest", "plot_intervals", "plot_pairwise", "plot_learning_curves", "plot_critical_difference"]
TWO = {"a": [0.8, 0.9, 0.7], "b": [0.5, 0.7, 0.2]}


def words(fig):
    fig.canvas.draw()
    return " ".join(text.get_text() for text in fig.findobj(Text) if text.get_visible())


@pytest.mark.parametrize("name", PLOTS)
def test_each_plot_draws_odd_names_gaps_and_failures_and_leaves_the_style_alone(name):
    cells = {"_a$^$": [0.8, 0.9], "b": [0.5, 0.7]}
    made = report({"x$^$": {**cells, "lone": [0.4], "lost": [math.nan] * 2}, "y": cells})
    before = dict(matplotlib.rcParams)
    assert r"_a\$^\$" in words(getattr(made, name)()[0])
    assert dict(matplotlib.rcParams) == before


@pytest.mark.parametrize("name", PLOTS)
def test_an_empty_report_gives_an_empty_figure(name):
    fig, _ = getattr(report({}), name)()
    assert not any(ax.patches or ax.lines for ax in fig.axes)


@pytest.mark.parametrize("name", PLOTS[:-1])
def test_each_task_shows_its_own_metric(name):
    made = report({"zinc": TWO}, "test_mae")
    made.histories |= report({"cora": TWO}, "test_auc").histories
    fig, _ = getattr(made, name)()
    assert "Test MAE" in words(fig) and "Test AUC" in words(fig)
    if len(fig.axes) == 1:
        assert "MAE" not in fig.axes[0].get_xlabel() + fig.axes[0].get_ylabel()


def test_bars_and_points_sit_at_the_means_with_their_intervals():
    made, bounds = report({"t": TWO}), stats.t.interval(0.95, 2, 0.8, stats.sem(TWO["a"]))
    for _, ax in made.plot(), plot_benchmark(made):
        assert [bar.get_height() for bar in ax.patches] == approx([0.8, 1.4 / 3])
        assert ax.collections[0].get_segments()[0][:, 1] == approx(bounds)
    assert made.plot_forest()[1].lines[0].get_xdata() == approx(bounds)
    assert made.plot_intervals()[1][0, 0].collections[0].get_segments()[0][:, 0] == approx(bounds)
    _, ax = plot_benchmark(dict(made), {"t": {"a": (0.1, 0.2)}})
    assert ax.collections[0].get_segments()[0][:, 1] == approx([0.7, 1.0])


def test_the_pairwise_matrix_has_p_below_and_row_minus_column_above():
    made = report({"t": {"b": TWO["b"], "a": TWO["a"]}})
    [[ax]] = made.plot_pairwise()[1]
    assert [label.get_text() for label in ax.get_yticklabels()] == ["b", "a"]
    assert {text.get_position(): text.get_text() for text in ax.texts} == {(0, 1): ".063", (1, 0): "-0.333"}
    assert made.plot_pairwise(layout="list")[1].lines[1].get_xdata() == approx([1 / 3])


def test_plots_draw_into_given_axes():
    fig, axes = figure("double", 2, 2, 2)
    made = report({"t": TWO})
    drawn = made.plot(axes[0, 0]), made.plot_forest(axes[0, 1]), made.plot_pairwise(axes[1, 0])
    panel_label(axes[0, 0], "(a)")
    assert all(found is fig for found, _ in drawn) and "(a)" in words(fig) and tuple(fig.get_size_inches()) == (10, 5)
    with pytest.raises(ValueError, match="layout='list'"):
        report({"t": TWO, "u": TWO}).plot_pairwise(axes[1, 1])


@pytest.mark.parametrize("methods", [3, 20])
def test_no_label_of_the_rank_diagram_overlaps_another_or_leaves_the_figure(methods):
    fig, ax = BenchmarkReport.from_runs(
        sweep([f"bond_method_{i}" for i in range(methods)], "wxyz", 2)
    ).plot_critical_difference()
    assert "CD = " in words(fig) and "Friedman" in words(fig)
    boxes = [text.get_window_extent() for text in ax.texts]
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))
    assert all(fig.bbox.contains(*corner) for box in boxes for corner in box.corners())


def test_the_rank_diagram_claims_no_test_it_cannot_make():
    assert "at least 2 tasks" in words(report({"t": TWO}).plot_critical_difference()[0])
    weighted = words(report({"t": TWO, "u": TWO}).plot_critical_difference(aggregation="reliability")[0])
    assert "diagnostic" in weighted and "a (1.00)" in weighted and "CD" not in weighted


def test_curves_average_over_seeds_and_a_history_has_two_axes():
    runs = [{"train_loss": [2, 1], "test_acc": [0.1 + gain, 0.5 + gain]} for gain in (0, 0.2)]
    assert BenchmarkReport([0, 1], {"t": {"a": runs}}).plot_learning_curves()[1][0, 0].lines[0].get_ydata() == approx(
        [0.2, 0.6]
    )
    fig, _ = plot_history(runs[0], std={"test_acc": [0.1, 0.1]})
    assert [(ax.lines[0].get_linestyle(), len(ax.collections)) for ax in fig.axes] == [("-", 0), ("--", 1)]


def test_the_cost_staircase_skips_methods_beaten_on_both_counts():
    points = {"quick": (1, 0.6), "wasteful": (50, 0.5), "strong": (100, 0.9)}
    table = tabulate([run(name, value=score, resources={"exec_time_ms": ms}) for name, (ms, score) in points.items()])
    [[ax]] = plot_cost(table, remeasure(table, "exec_time_ms"))[1]
    assert np.array_equal(ax.lines[-1].get_xydata(), [[1, 0.6], [100, 0.9]]) and ax.get_xscale() == "log"


@pytest.mark.parametrize("name", ["lr0.01", "lr0.01.png"])
def test_saving_keeps_a_dot_in_the_name(name, tmp_path):
    paths = save_figure(plot_grouped_bars({"g": {"s": 1}})[0], tmp_path / "new" / name, dpi=30)
    assert [path.name for path in paths] == ["lr0.01.pdf", "lr0.01.png"]
    assert [path.read_bytes()[1:4] for path in paths] == [b"PDF", b"PNG"]
