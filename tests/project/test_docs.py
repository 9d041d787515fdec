"""The manual's links lead somewhere, and its plans are plans."""

import re
import subprocess
import sys

import pytest

from graflag_tui.core.catalogue import Catalogue
from graflag_tui.core.expand import expand
from graflag_tui.core.plan import parse_plan
from tests.conftest import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("methods/*/README.md")])
FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.S | re.M)


def blocks(page, language):
    return [code for found, code in FENCED.findall((ROOT / page).read_text()) if found == language]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", FENCED.sub("", page.read_text()), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", FENCED.sub("", page.read_text())):
            path = page.parent / target if target else page
            assert path.exists() and (not anchor or anchor in anchors(path)), (page, target, anchor)


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in readme] == []


@pytest.mark.parametrize(
    "text",
    [
        *blocks("README.md", "toml"),
        *blocks("docs/plans.md", "toml"),
        *(p.read_text() for p in ROOT.glob("examples/*.toml")),
    ],
    ids=lambda _: "",
)
def test_the_plans_shown_have_runs(text, tmp_path):
    assert expand(parse_plan(text), Catalogue(tmp_path)).runs


def test_the_python_example_runs(lab):
    lab.plan()
    (example,) = blocks("docs/plans.md", "python")
    printed = subprocess.check_output([sys.executable, "-c", example], cwd=lab.folder, env=lab.env, text=True)
    assert "| probe |" in printed and "n_seeds" in printed
