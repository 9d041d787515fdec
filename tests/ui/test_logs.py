"""The log pane, on logs that are long, fast or hostile."""

import re

import pytest

from graflag_remote.agent import traces
from graflag_remote.agent.request import Request, Share
from graflag_tui.core import logwindow
from tests.ui.shares import write_run

HOSTILE = "[/x] [b]a[/] \x1b[2J\x1b]0;title\x07\x1b[?1049l\x9b31m"


async def read(user):
    await user.sees("probe +tiny")
    await user.press("j", "l")


async def test_a_long_log_opens_at_its_end_and_is_searched_and_saved_whole(lab, open_app):
    log = b"".join(b"line %d%s\n" % (n, b" NeeDle" * (n in (7, 150_000))) for n in range(300_000))
    name = write_run(lab.share, log=log).name
    async with open_app(lab) as user:
        await read(user)
        await user.sees("line 299999")
        assert len(user.app.shell.view.panes.pager.window.data) < len(log) / 10
        await user.press("/")
        await user.enter("needle")
        await user.sees("line 150000 NeeDle", "line 149999", "/needle · 4\\d%")
        await user.press("n")
        await user.sees("line 7 NeeDle")
        await user.press("N")
        await user.sees("line 150000 NeeDle")
        await user.press("g")
        await user.sees("│ line 0 ")
        assert "METHOD OUTPUT" not in user.screen
        await user.press("G")
        await user.sees("line 299999")
        await user.press("ctrl+s", "enter")
        await user.sees("Saved")
    assert (lab.folder / f"{name}.log").read_bytes() == log


async def test_paging_passes_every_line_once_across_the_windows_edges(lab, open_app, monkeypatch):
    monkeypatch.setattr(logwindow, "STEP", 2000)
    monkeypatch.setattr(logwindow, "MOST", 5000)
    write_run(lab.share, log=b"".join(b"line %04d of the log\n" % n for n in range(500)))
    async with open_app(lab) as user:
        await read(user)
        await user.sees("line 0499")
        for key, last in (("pageup", 0), ("pagedown", 499)):
            seen = set()
            while last not in seen:
                shown = list(map(int, user.lines(r"line (\d{4}) of the log")))
                assert shown == list(range(shown[0], shown[-1] + 1))
                seen.update(shown)
                await user.press(key)
            assert seen == set(range(500))


async def test_a_log_follows_until_one_scrolls_up_and_then_counts_what_waits(lab, open_app):
    file = write_run(lab.share, status="running", log=b"early\n" * 99 + b"last\n") / "method_output.txt"
    async with open_app(lab) as user:
        await read(user)
        await user.sees("last", "following")
        await user.press("k")
        with file.open("ab") as log:
            log.write(b"late\n" * 12)
        await user.sees("12 new lines")
        assert "late" not in user.screen
        await user.press("f")
        await user.sees("late", "following")
        with file.open("ab") as log:
            log.write(b"flood flood flood\n" * 400_000 + b"the end\n")
        await user.sees("the end")
        assert len(user.app.shell.view.panes.pager.window.data) <= logwindow.MOST


async def test_colours_are_kept_bars_collapsed_and_long_lines_wrapped(lab, open_app):
    write_run(lab.share, log=b"\x1b[31mred\x1b[0m plain\r\n 10%\r 55%\r100% done\n" + b"x" * 100 + b" tail\n")
    async with open_app(lab) as user:
        await read(user)
        await user.sees("red plain", "100% done", "x tail")
        assert user.style_of("red plain").color != user.style_of("plain").color and "55%" not in user.screen
        await user.press("w")
        await user.sees_no("x tail")
        await user.press("right")
        await user.sees("x tail")


async def test_hostile_text_is_only_ever_text(lab, open_app):
    log = b"y" * 10_000_000 + b"\n" + HOSTILE.encode() + b" \xff\xfe\x00 end\n"
    odd = {"method": f"m{HOSTILE}", "dataset": f"d{HOSTILE}\udcff", "sweep": f"s{HOSTILE}"}
    write_run(lab.share, status="failed", reason=HOSTILE, log=log, params={HOSTILE: HOSTILE, "v": "z" * 10**6}, **odd)
    for seed in (1, 2):
        folder = write_run(lab.share, seed=seed, params={HOSTILE: HOSTILE}, **odd)
        (folder / "training.csv").write_text(f"epoch,{HOSTILE},big\n1,1,1e308\n2,nan,-1e308\n3,2,inf\n4\n")
        (folder / "eval/curves.json").write_text('{"roc": {"fpr": [null], "tpr": "x"}}')
    async with open_app(lab) as user:

        async def tour(*keys):
            for key in keys:
                await user.press(key)
                await user.settle()
                assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]", user.screen), key

        await user.sees(r"s\[/x\] \[b\]a\[/\]")
        await tour("]", "j", "]", "]", "]", "[", "[", "[", "G")
        await user.sees(r"\[/x\] \[b\]a\[/\] 31m �� end")
        await tour("l", "pageup", "g", "escape", "ctrl+d", "n", "g", "space", "j", "]", "]", "]", "r", "n")
        await tour("2", "]", "]", "]", "]", "o", "escape", "1", "G", "C", "]")
        await user.sees(r"name must be one line of text in quotes, not 'm\[/x\]")
        await tour("tab", "tab", "j", "enter", "escape")


def test_a_search_finds_matches_that_straddle_its_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr(traces, "BLOCK", 8)
    text = b"..abc....ABC.abcabc.......abc"
    (tmp_path / "log").write_bytes(text)
    request, starts = Request(Share(tmp_path), b"", print), [m.start() for m in re.finditer(b"(?i)abc", text)]
    for offset in range(len(text) + 1):
        after, before = [n for n in starts if n >= offset], [n for n in starts if n < offset]
        assert traces.find_text(request, "log", "Abc", offset, False) == (after[0] if after else None)
        assert traces.find_text(request, "log", "Abc", offset, True) == (before[-1] if before else None)


@pytest.mark.parametrize("rows", [1, 50, 5000, 200_000])
def test_a_table_is_thinned_to_whole_rows_that_keep_its_ends(tmp_path, rows):
    body = "".join(f"{n},{2 * n},,word\r\n" for n in range(rows))
    (tmp_path / "training.csv").write_text(f"epoch,loss,none,text\r\n{body}999,9")
    (columns,) = traces.series(Request(Share(tmp_path), b"", print), "", 100).values()
    assert list(columns) == ["epoch", "loss"] and min(rows, 50) <= len(columns["epoch"]) <= 102
    assert columns["epoch"] == sorted(columns["epoch"]) and columns["loss"] == [2 * n for n in columns["epoch"]]
    assert (columns["epoch"][0], columns["epoch"][-1]) == (0, rows - 1)
