"""Results, Library and Sync, and what works everywhere."""

import asyncio
import re

from graflag_tui.core import library
from graflag_tui.ui.views import runs
from tests.ui.shares import write_run, write_sweep

SCORES = {"alpha": (0.80, 0.82, 0.81), "beta": (0.82, 0.79, 0.80), "gamma": (0.60, 0.61, 0.62)}


def study(share, datasets=("cora", "books")):
    folders = [
        write_run(share, method, dataset, seed, auc=auc, seconds=len(method) ** 2)
        for method, values in SCORES.items()
        for dataset in datasets
        for seed, auc in enumerate(values)
    ]
    write_sweep(share, "study", folders)


async def test_results_mark_the_best_test_pairs_and_export_the_report(lab, open_app):
    study(lab.share)
    async with open_app(lab, (100, 30)) as user:
        await user.press("2")
        await user.sees(r"alpha +1\.00 +\*0\.810 ± 0\.025 +\(3\)", r"beta +2\.00 +~0\.803", r"gamma +3\.00 +0\.610")
        await user.sees(r"alpha by seed +0\.800 +0\.820 +0\.810")
        await user.press("]")
        await user.sees(r"beta +\+0\.007 +3 .* not told apart", r"gamma +\+0\.200 +3 .* better")
        await user.press("G", "right")
        await user.sees("gamma on cora", r"alpha +-0\.200 +3 .* worse")
        await user.press("]")
        await user.sees("CD", r"beta +2\.00 +·+●")
        await user.press("]")
        await user.sees("AUC-ROC by seconds", "B beta +16 s")
        await user.press("m", "j", "enter")
        await user.sees(r"\*0\.405", "AUC-PR")
        await user.press("e", "enter")
        await user.sees("study.tex")
        await user.press("enter")
        await user.sees("Saved study.tex")
        await user.press("enter")
        await user.sees("one cell's runs")
        assert user.lines(r"completed +(\w+) +(\w+) +\d") == [("gamma", "cora")] * 3
    report = await asyncio.to_thread(lab.cli, "report", "study", "--format", "tex", "--metric", "auc_pr")
    assert (lab.folder / "study.tex").read_text() == report.stdout


async def test_results_fill_live_and_reach_every_dataset(lab, open_app):
    async with open_app(lab, (80, 24)) as user:
        await user.press("2")
        await user.sees("No results yet")
        for number in range(9):
            write_run(lab.share, dataset=f"set{number}", auc=number / 10)
        await user.sees("set0", "dataset 1/9")
        await user.press(*["right"] * 8)
        await user.sees(r"0\.800 ± n/a +\(1\)", "dataset 9/9")
        write_run(lab.share, dataset="set8", seed=1, auc=0.9)
        write_run(lab.share, dataset="set8", seed=2, status="failed")
        await user.sees(r"0\.850 ± \S+ +\(2\) ✗1", "dataset 9/9")


async def test_the_library_describes_fetches_and_hands_over_to_a_sweep(lab, open_app):
    lab.write("methods/probe/README.md", "# The probe\nIt *listens*. \x1b[2J[/x]")
    lab.write("methods/broken/.env", "IMAGE=../x")
    async with open_app(lab) as user:
        await user.press("5")
        await user.sees("METHOD")
        await user.enter("/broken")
        await user.sees("broken +workspace +✗", "IMAGE")
        await user.enter("/probe")
        await user.sees("origin +workspace", r"lr +0\.1")
        await user.press("]")
        await user.sees("The probe", r"It listens\. \[/x\]")
        await user.press("[", "tab")
        await user.sees("DATASET")
        await user.enter("/demo_hubs")
        await user.sees("demo_hubs +○ not here", "license +MIT")
        await user.press("d")
        await user.sees(r"demo_hubs +✓ [\d.]+ KB")
        await user.press("enter")
        await user.sees("1 picked: demo_hubs")
    assert list(lab.share.rglob("graph.npz"))


async def test_sync_pushes_shows_diffs_and_settles_conflicts_only_when_told(lab, open_app):
    here, there = lab.write("methods/probe/notes.txt", "first\n"), lab.share / "methods/probe/notes.txt"
    async with open_app(lab) as user:
        await user.press("6")
        await user.sees(r"\+ new here +methods/probe/notes.txt")
        await user.press("P")
        await user.sees("Nothing differs")
        for key, kept in (("u", "theirs u\n"), ("p", "ours p\n")):
            here.write_text(f"ours {key}\n")
            there.write_text(f"theirs {key}\n")
            await user.press("r")
            await user.sees("! conflict +methods/probe/notes.txt", f"-theirs {key}", rf"\+ours {key}")
            await user.press("P")
            await user.sees("1 file not synced")
            await user.press(key)
            await user.sees("Replace or remove 1 file")
            await user.press("enter")
            assert here.read_text() != there.read_text()
            await user.press(key, "y")
            await user.sees("Nothing differs")
            assert here.read_text() == there.read_text() == kept


async def test_help_palette_theme_zoom_and_mouse(lab, open_app):
    study(lab.share)
    async with open_app(lab) as user:
        await user.sees("18/18")
        await user.press("?")
        await user.sees("Help: Runs", "r +Retry", "z +Zoom")
        await user.press("2", "escape")
        await user.sees("18/18")
        dark = user.style_of("18/18").bgcolor
        await user.press("ctrl+p")
        await user.sees("Search for commands")
        await user.press(*"light theme")
        await user.sees("Switch between")
        await user.sees_no("Go to Runs")
        await user.press("enter")
        await user.until(lambda: user.app.theme == "light" and "Switch between" not in user.screen)
        await user.until(lambda: user.style_of("18/18").bgcolor != dark)
        await user.click("gamma   cora")
        await user.click("Params")
        await user.sees(r"▌ +✓ completed +gamma +cora +0", "Provenance")
        await user.press("enter", "z")
        await user.sees_no("STATE|╭")
        await user.press("escape")
        await user.click("Results")
        await user.sees("RANK")
        await user.click("m metric")
        await user.sees("Best F1")
    async with open_app(lab) as user:
        assert user.app.theme == "light"


async def test_one_key_runs_the_demo(lab, open_app, monkeypatch):
    monkeypatch.setattr(runs, "DEMO_PLAN", re.sub(r'"bond_\w+", ', "", runs.DEMO_PLAN).partition("[params]")[0])
    async with open_app(lab, (80, 24)) as user:
        await user.sees("d +Run the demo")
        await user.press("d", "d")
        await user.sees("demo .* 10/10", r"degree +0\.\d+ exact \(5\)")
    assert len(lab.statuses()) == 10


async def test_a_fault_in_background_work_is_shown_and_the_app_lives_on(lab, open_app, monkeypatch):
    monkeypatch.setattr(library, "methods", lambda _: 1 / 0)
    async with open_app(lab) as user:
        await user.press("5")
        await user.sees("A fault in graflag-tui", "ZeroDivisionError")
        await user.press("enter", "1")
        await user.sees("No runs on this machine")
