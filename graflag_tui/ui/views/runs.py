"""The Runs view: the list, its detail, and what can be done to runs."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

from rich.align import Align
from rich.console import Group as Stack
from rich.console import RenderableType
from rich.text import Text
from textual.app import ComposeResult

from graflag_runner.experiment import FINAL

from ...core import compose, runs, sweeps, wording
from ...core.errors import UsageError
from ...core.groups import Group, Key
from ...core.plan import Plan, parse_plan
from ...core.retry import retry
from ...core.steward import Record
from ...core.workspace import DEMO_PLAN
from ..dialogs import Notice
from ..files import edit_method, save_as
from ..jobs import Job
from ..keys import TABS, key
from ..look import KEY, face, facts, listing, offer
from ..widgets.pane import Pane
from ..widgets.prompt import Question
from .run_detail import RunDetail
from .run_list import SORTS, RunList
from .view import View

if TYPE_CHECKING:
    from ..shell import Shell

EMBLEM = """\
  ●───●───●
 ╱ ╲ ╱ ╲   ╲
●───●───◆───●
 ╲ ╱     ╲ ╱
  ●───────●"""


def _welcome(label: str) -> RenderableType:
    emblem = Text(EMBLEM, "dim blue")
    emblem.highlight_regex("●", "not dim blue")
    emblem.highlight_regex("◆", "not dim bold red")
    keys = facts(
        ("d", "Run the demo: 3 methods on 2 small graphs, offline"),
        ("3", "Compose a sweep of your own"),
        ("5", "Browse the methods and datasets"),
        ("@", "Connect to a cluster"),
        style=KEY,
    )
    title = face(
        "graflag", "Benchmarks of graph anomaly detection", f"No runs on {label} yet.", "", style="bold magenta"
    )
    return Stack(Text(), Align.center(emblem), title, Align.center(keys))


class RunsView(View):
    HELP = "Runs under their sweeps. Actions apply to the marked runs, else to the run or sweep under the cursor."
    BINDINGS = [
        key("d", "demo", "demo", "Run the demo sweep"),
        key("escape", "back", "back", "Go back, or clear the search, the filter or the marks"),
        key("r", "retry", "retry", "Retry with today's code"),
        key("x", "stop", "stop", "Stop"),
        key("enter", "open", "open", "Open the run's detail, or fold or unfold the sweep"),
        *TABS,
        key("/", "filter", "filter", "Filter by words: method, dataset, state, node, lr=0.01, seed=3"),
        key("/", "search", "search", "Search the whole log"),
        key("f", "follow", "follow", "Follow the log, or hold it still"),
        key("w", "wrap", "wrap", "Wrap long lines of the log, or cut them"),
        key("ctrl+s", "save", "save", "Save the whole log to a file"),
        key("space", "mark", "mark", "Mark; marked runs are overlaid in Curves and Plots, and compared in Params"),
        key("e", "edit", "edit", "Edit the method in $EDITOR"),
        key("l", "logs", "log", "Read the log"),
        key("s", "sort", "sort", f"Sort by the next of: {', '.join(SORTS)}"),
        key("C", "clone", "clone", "Clone the run or sweep into New sweep, to change it"),
        key("ctrl+d", "delete", "delete", "Delete, with the results"),
        key("c", "copy", "copy", "Copy the name, or the text in the detail pane"),
        key("left", "fold(True)", "", "Fold the sweep"),
        key("right", "fold(False)", "", "Unfold the sweep"),
    ]

    def __init__(self, shell: Shell) -> None:
        super().__init__(shell)
        self.home = self.list = RunList(self.feed)
        self.panes = RunDetail(self.feed)
        self.detail, self._frame = self.panes.pane, Pane(self.list, tabs=["Runs"], id="list")
        self._awaited: tuple[Key, str | None] | None = None  # where the cursor goes once that line exists
        self.add_class("-empty")

    def compose(self) -> ComposeResult:
        yield from (self._frame, self.panes)

    def closed(self) -> None:
        self.panes.rest()

    def changed(self) -> None:
        rows, empty = self.list, not self.feed.runs
        self.set_class(empty, "-empty")
        unmatched = face("No run matches", offer("esc", "clears the filter"))
        rows.update(self.unready() or (_welcome(self.feed.label) if empty else unmatched))
        if self._awaited and rows.select(self._awaited):
            self._awaited = None
        if empty and self.panes.has_focus_within:
            self.shell.set_focus(rows)
        notes = {f"/{rows.filter}": rows.filter, "one cell's runs": rows.only is not None}
        notes |= {f"by {rows.sort}": rows.sort != SORTS[0], f"{len(rows.marks):,} marked": bool(rows.marks)}
        self._frame.note(" · ".join(note for note, holds in notes.items() if holds))
        self.on_rows_moved()

    def on_rows_moved(self) -> None:
        if self.display:
            marked = [(self.feed.runs.get(name), colour) for name, colour in list(self.list.marks.items())[:8]]
            self.panes.show(self.group, self.run, [(run, colour) for run, colour in marked if run])
            self.refresh_bindings()

    def on_pane_turned(self) -> None:
        self.refresh_bindings()

    @property
    def run(self) -> Record | None:
        return self.list.run_at(self.list.current) if self.list.current else None

    @property
    def group(self) -> Group | None:
        return self.list.blocks[self.list.current.group].group if self.list.current else None

    @property
    def targets(self) -> list[Record]:
        marked = [self.feed.runs[name] for name in self.list.marks if name in self.feed.runs]
        return marked or (self.list.runs_at(self.list.current) if self.list.current else [])

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        listing, rows = self.shell.focused is self.list, self.list
        reading = self.shell.focused is self.panes.pager
        if action == "demo":
            return self.feed.loaded and not self.feed.runs and not self.shell.jobs
        if action == "back":
            return not listing or rows.narrowed or bool(rows.marks)
        if action == "filter":
            return listing and bool(self.feed.runs)
        if action in ("retry", "stop"):
            ended = action == "retry"
            return not self.feed.problem and any((run["status"] in FINAL) == ended for run in self.targets)
        needs = dict.fromkeys(("open", "mark", "sort", "fold"), listing)
        needs["clone"] = bool(self.run or (self.group and self.group.sweep.get("plan")))
        needs |= dict.fromkeys(("follow", "wrap", "save"), reading)
        needs |= {"search": reading, "edit": bool(self.run), "logs": bool(self.run) and not reading}
        return rows.current is not None and needs.get(action, True)

    def show_only(self, names: set[str]) -> None:
        self.list.only, self.list.filter = names, ""
        self.changed()
        self.list.go(1)

    def launch(self, plan: Plan) -> None:
        async def apply(job: Job) -> str:
            self._awaited, self.list.folded[plan.name, False] = ((plan.name, False), None), False
            submission = await sweeps.apply(self.feed.session, plan, job)
            await self.feed.submitted()
            fresh, reused = len(submission.experiments) - len(submission.reused), len(submission.reused)
            return f"Submitted {wording.count(fresh, 'run')}" + f"; {reused:,} done or under way already" * bool(reused)

        self.list.filter, self.list.only = "", None
        self.shell.attempt(f"Submitting {plan.name}", apply, vital=True)

    def action_demo(self) -> None:
        self.launch(parse_plan(DEMO_PLAN))

    def action_back(self) -> None:
        rows = self.list
        if self.shell.focused is self.panes.pager and self.panes.pager.sought:
            self.panes.pager.search("")
        elif self.shell.focused is not rows:
            self.shell.set_focus(rows)
        elif rows.narrowed:
            rows.filter, rows.only = "", None
        else:
            rows.marks.clear()
        self.changed()

    def action_open(self) -> None:
        if self.run:
            self.on_rows_moved()
            self.shell.set_focus(self.panes.body)
        elif self.group:
            self.action_fold(not self.list.folded[self.group.key])

    def action_fold(self, folded: bool) -> None:
        if group := self.group:
            if folded:
                self.list.select((group.key, None))
            self.list.folded[group.key] = folded
            self.changed()

    def action_logs(self) -> None:
        self.on_rows_moved()
        self.shell.minimize()
        self.detail.open("Log")
        self.action_open()

    def action_filter(self) -> None:
        def typed(text: str) -> None:
            self.list.filter = text.strip()
            self.changed()
            if self.list.filter and not self.run:
                self.list.action_move(1)

        self.shell.prompt.ask(Question("filter", self.list.filter, "method, dataset, state, lr=0.01, seed=3", typed))

    def action_search(self) -> None:
        self.shell.prompt.ask(Question("search the log", self.panes.pager.sought, done=self.panes.pager.search))

    def action_follow(self) -> None:
        self.panes.pager.toggle_follow()

    def action_wrap(self) -> None:
        self.panes.pager.toggle_wrap()

    def action_save(self) -> None:
        if run := self.run:
            whole = functools.partial(runs.read_log, self.feed.session, run)
            save_as(self.shell, "log", f"{run['experiment']}.log", whole)

    def action_mark(self) -> None:
        if line := self.list.current:
            self.list.mark(self.list.runs_at(line))
            self.list.action_move(int(line.name is not None))
            self.changed()

    def action_sort(self) -> None:
        self.list.sort = SORTS[(SORTS.index(self.list.sort) + 1) % len(SORTS)]
        self.changed()

    def action_copy(self) -> None:
        if self.shell.focused is not self.list:
            self.shell.copy(self.panes.body.text, "the text")
        elif self.list.marks or self.run:
            self.shell.copy(
                "\n".join(run["experiment"] for run in self.targets), wording.count(len(self.targets), "name")
            )
        elif self.group:
            self.shell.copy(self.group.title, "the sweep's name")

    def action_edit(self) -> None:
        if self.run:
            edit_method(self.shell, self.run["method"], "Press r to retry with the new code")

    async def action_clone(self) -> None:
        from .compose import ComposeView

        sweep = self.group.sweep if self.group else {}
        try:
            plan = None if self.run else parse_plan(sweep["plan"], f"the plan of {sweep['name']}", sweep["name"])
        except UsageError as error:
            await self.app.push_screen(Notice("Cloning failed", str(error)))
        else:
            draft = compose.draft_of_plan(plan) if plan else compose.draft_of_run(self.run or {})
            (await self.shell.open(ComposeView)).load(draft)

    @staticmethod
    def _named(records: list[Record]) -> str:
        return listing(list(map(wording.title, records)))

    async def action_retry(self) -> None:
        ended = [run for run in self.targets if run["status"] in FINAL]
        chosen = ended if self.list.marks else [run for run in ended if run["status"] != "completed"] or ended
        home = self.group and self.group.key

        async def work(job: Job) -> str:
            started = await retry(self.feed.session, chosen, job, home[0] if home else None)
            if started and home:
                self._awaited = ((home[0], False), started[0] if len(started) == 1 else None)
                self.list.filter, self.list.only, self.list.marks = "", None, {}
            await self.feed.submitted()
            unchanged = "Nothing to run: these results are of today's code and data"
            return f"Retrying {wording.count(len(started), 'run')}" if started else unchanged

        start = functools.partial(self.shell.attempt, "Retrying", work, vital=True)
        if len(chosen) == 1:
            start()
        else:
            await self.shell.confirm(f"Retry {len(chosen):,} runs?", self._named(chosen), "retry", start)

    async def action_stop(self) -> None:
        live = [run for run in self.targets if run["status"] not in FINAL]
        counted = wording.count(len(live), "run")

        async def work(_: Job) -> str:
            await runs.stop(self.feed.session, live)
            return f"Stopped {counted}"

        stop = functools.partial(self.shell.attempt, f"Stopping {counted}", work)
        await self.shell.confirm(f"Stop {counted}?", self._named(live), "stop", stop)

    async def action_delete(self) -> None:
        doomed = self.targets
        counted = wording.count(len(doomed), "run")

        async def work(_: Job) -> str:
            await runs.delete(self.feed.session, doomed)
            return f"Deleted {counted}"

        delete = functools.partial(self.shell.attempt, f"Deleting {counted}", work, vital=True)
        consequence = f"{self._named(doomed)}\n\nLogs and results go too. This cannot be undone."
        await self.shell.confirm(f"Delete {counted}?", consequence, "delete", delete)
