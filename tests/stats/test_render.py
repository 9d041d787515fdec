"""A sweep's report in each format."""

import base64
import csv
import io
import json
import re
import shutil
import subprocess
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from rich.cells import cell_len

from graflag_stats.render import FORMATS, render
from tests.stats.records import cell, run, sweep

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")
ODD = ["a_b & 5% <c> =d", "=1+1", "<script>x</script>", "$x^$ | *y* [z](w) \\ {q} #~"]


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.links, self.texts = set(), [], []
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data)


def odd_runs():
    return [*sweep(ODD, ODD[:2], 3), run(ODD[0], ODD[0], 7, None, status="failed", reason=ODD[2])]


def test_the_table_shows_mean_interval_seeds_and_marks():
    records = cell("a", [0.8, 0.9]) + cell("b", [0.5] * 3, scores_hash="x") + cell("c", [0.7])
    records += [run("d", value=None, status="failed"), run("c", seed=1, value=None, status="queued")]
    assert render(records, "table", title="Demo").splitlines()[:9] == [
        "Demo",
        "AUC-ROC, higher is better: mean ± half the 95 % t interval (seeds)",
        "",
        "method   d",
        "──────  ─────────────────────────────",
        "a       *0.850 ± 0.635 (2)",
        "b       ~0.500 exact   (3)",
        "c       ~0.700 ± n/a   (1, 1 pending)",
        "d        1 failed",
    ]


def test_a_tiny_interval_is_not_shown_as_none():
    assert "0.800 ± 0.001" in render(cell("a", [0.8, 0.8001, 0.8]), "table")


@pytest.mark.parametrize("width", [40, 80, 133])
@pytest.mark.parametrize("methods", [2, 20, 120])
def test_the_table_fits_its_width_and_loses_no_cell(methods, width):
    names = ["長い名前" * 9, *(f"method_{i}" for i in range(methods - 1))]
    text = render(sweep(names, [f"dataset_{'x' * 5 * i}" for i in range(9)], 2), "table", width=width)
    assert max(map(cell_len, text.splitlines())) <= width
    assert len(re.findall(r"\d\.\d{3} ±", text)) == methods * 9
    assert text.count("●") == min(methods, 40)


def test_the_diagram_joins_only_what_the_test_does_not_separate():
    records = [
        run(name, f"d{i}", value=value) for i in range(6) for name, value in zip("abc", (0.9, 0.8, 0.7), strict=True)
    ]
    assert "\n".join(
        [
            "         ├──────── CD ───────┤",
            "         1              2              3",
            "         ├──────────────┴──────────────┤",
            "a  1.00  ●━━━━━━━━━━━━━━┫",
            "b  2.00  ···············●━━━━━━━━━━━━━━┫",
            "c  3.00  ······························●",
        ]
    ) in render(records, "table", width=40)


@pytest.mark.parametrize("format", FORMATS)
def test_control_characters_never_reach_the_output(format):
    name = "a\x1b[2J\x07\r\x9b\u202e\udc80b"
    records = [run(name, name, None, None, status="failed", reason=name), run(name, "d", resources={})]
    assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]", render(records, format, title=name).encode().decode())


@pytest.mark.parametrize("format", FORMATS)
def test_nothing_finished_is_still_a_report(format):
    assert render([], format).endswith("\n")
    assert "pending" in render([run(value=None, status="queued")], format)


def test_an_unknown_format_lists_the_choices():
    with pytest.raises(ValueError, match="table, csv, json, md, tex, html"):
        render([], "pdf")


def test_csv_keeps_names_as_text_and_numbers_as_numbers():
    rows = list(csv.DictReader(io.StringIO(render(odd_runs(), "csv"))))
    assert {row["method"] for row in rows} == {ODD[0], "'=1+1", *ODD[2:]}
    [row] = csv.DictReader(io.StringIO(render(cell("a", [0.0, 0.1]), "csv")))
    assert float(row["ci_low"]) == pytest.approx(-0.5853, abs=1e-4)


def test_json_is_strict_and_holds_the_values_and_notes():
    document = json.loads(render([*sweep("abcdefg", "xy"), run("z", value=0.25)], "json"), parse_constant=pytest.fail)
    assert document["cells"][-1].items() >= {"method": "z", "values": {"0": 0.25}, "ci_low": None}.items()
    assert document["ranking"]["datasets"] == ["x", "y"] and any("Not ranked" in note for note in document["notes"])


def test_markdown_keeps_names_as_text():
    page = Page(MarkdownIt().enable(["table", "strikethrough"]).render(render(odd_runs(), "md", title=ODD[3])))
    assert set(ODD) <= set(page.texts) and not page.links and "script" not in page.tags


def test_latex_keeps_names_as_text():
    text = render(odd_runs(), "tex", title=ODD[0])
    assert r"a\_b \& 5\% \textless{}c\textgreater{} =d & " in text and "1 run failed" in text
    assert r"\$x\textasciicircum{}\$ \textbar{} {*}y{*} {[}z{]}(w) \textbackslash{} \{q\} \#\textasciitilde{}" in text


def test_a_large_latex_table_is_cut_into_pages_with_every_cell():
    text = render(sweep([f"m{i}" for i in range(41)], "wxyz", 2), "tex")
    assert "Part 4 of 4" in text and len(re.findall(r"\d \\pm \d", text)) == 41 * 4


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex with booktabs")
def test_latex_compiles(tmp_path):
    body = render([*odd_runs(), *cell("e", [0.5] * 2, scores_hash="x"), run("f")], "tex", title=ODD[3])
    (tmp_path / "a.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{body}\end{{document}}"
    )
    subprocess.run(["pdflatex", "-halt-on-error", "-interaction=batchmode", "a"], cwd=tmp_path, check=True)


def test_html_is_self_contained_and_keeps_names_as_text():
    page = Page(render(odd_runs(), "html", title=ODD[2]))
    assert set(ODD) <= set(page.texts) and not {"script", "link", "c"} & page.tags
    assert {"Results", "Ranks", "Comparisons", "Cost", "Provenance"} <= set(page.texts)
    assert {"c0de", "da7a", "bond:1f", "torch=2.6", "cpu=Xeon", "0–2", "defaults"} <= set(page.texts)
    images = [link.removeprefix("data:image/svg+xml;base64,") for link in page.links if not link.startswith("#")]
    assert [ElementTree.fromstring(base64.b64decode(image)).tag[-3:] for image in images] == ["svg"] * 5


def test_html_of_a_cost_over_a_wide_search_says_what_it_left_undrawn():
    records = [run(seed=0, value=i / 200, params={"lr": i}, resources={"exec_time_ms": i + 1}) for i in range(101)]
    text = render(records, "html", metric="exec_time_ms")
    assert "Only the 30 best-placed methods are drawn" in text and "a (lr=100)" in text
    assert "AUC-ROC against cost" in text
