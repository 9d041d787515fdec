"""The Sync view: what differs between the workspace and the share."""

from __future__ import annotations

import asyncio
import functools
from collections.abc import Callable
from typing import TYPE_CHECKING

from rich.console import RenderableType
from rich.text import Text
from textual.app import ComposeResult

from ...core import sync, wording
from ...core.errors import RunError
from ...core.sync import Difference, State
from ..feed import TROUBLE
from ..jobs import Job, spawn
from ..keys import key
from ..look import face, failure, listing, muted, offer
from ..widgets.page import Page
from ..widgets.pane import Pane
from ..widgets.rows import Cells, Column, Rows
from .view import FetchingView

if TYPE_CHECKING:
    from ..shell import Shell

LOOKS = {
    State.NEW: ("+", "green"),
    State.CHANGED: ("↑", "cyan"),
    State.REMOVED: ("−", "yellow"),
    State.CHANGED_THERE: ("↓", "magenta"),
    State.ONLY_THERE: ("↓", "blue"),
    State.CONFLICT: ("!", "red"),
}
# What a push or a pull of one named file would destroy, were it not asked about first.
AT_RISK = {
    "push": (State.CONFLICT, State.CHANGED_THERE, State.ONLY_THERE),
    "pull": (State.CONFLICT, State.CHANGED),
}


class SyncView(FetchingView):
    HELP = (
        "Files under methods/, datasets/, images/ and libs/ that differ from the share's. A sweep takes its code from "
        "the workspace by itself; pushing is for sharing it with others."
    )
    BINDINGS = [
        key("escape", "unmark", "unmark", "Clear the marks"),
        key("p", "carry('push')", "push", "Push to the share; this settles a conflict for this end, after asking"),
        key("u", "carry('pull')", "pull", "Pull from the share; this settles a conflict for the share, after asking"),
        key("P", "carry_all('push')", "push all", "Push everything that is no conflict"),
        key("U", "carry_all('pull')", "pull all", "Pull everything that is no conflict"),
        key("space", "mark", "mark", "Mark"),
        key("r", "compare", "refresh", "Compare again"),
    ]

    def __init__(self, shell: Shell) -> None:
        super().__init__(shell)
        columns = [Column("  STATE", 24), Column("FILE", 20)]
        self.home = self.rows = Rows[Difference](columns, self._cells, lambda file: file.path)
        self._page = Page()
        self._frame, self.detail = (
            Pane(self.rows, tabs=["Workspace and share"], id="files"),
            Pane(self._page, tabs=["Diff"]),
        )
        self._marks: set[str] = set()
        self.add_class("-empty")

    def compose(self) -> ComposeResult:
        yield from (self._frame, self.detail)

    def _cells(self, file: Difference) -> Cells:
        symbol, colour = LOOKS[file.state]
        mark = Text("● " if file.path in self._marks else "  ", "cyan")
        return [Text.assemble(mark, (f"{symbol} {file.state}", colour)), file.path]

    def wait(self, face: RenderableType) -> None:
        if not self.rows.items:
            self.rows.show([], face)
        self._page.show(face)

    async def fetch(self) -> None:
        found = await sync.status(self.feed.session)
        self._marks &= {file.path for file in found}
        alike = face(
            "✓ Nothing differs", "This folder's methods, datasets, images and libs are as on the share.", style="green"
        )
        self.rows.show(sorted(found, key=lambda file: file.state is not State.CONFLICT), alike)
        self.set_class(not found, "-empty")
        conflicts = sum(file.state is State.CONFLICT for file in found)
        self._frame.note(
            wording.count(len(found), "file") * bool(found) + f", {conflicts:,} in conflict" * bool(conflicts)
        )
        self.on_rows_moved()

    def on_rows_moved(self) -> None:
        self.refresh_bindings()
        if file := self.rows.current:
            spawn(self, functools.partial(self._diff, file), "diff")

    async def _diff(self, file: Difference) -> None:
        await asyncio.sleep(0.05)
        try:
            text = Text(await sync.text_diff(self.feed.session, file))
        except TROUBLE as error:
            return self._page.show(failure(error))
        for pattern, style in ((r"\+", "green"), ("-", "red"), ("@@", "cyan")):
            text.highlight_regex(f"(?m)^{pattern}.*", style)
        ways = [muted(file.reason), offer("p", "keeps this end's version"), offer("u", "keeps the share's")]
        head = [Text("   ").join(ways), Text()] * (file.state is State.CONFLICT)
        return self._page.show(Text("\n").join([*head, text]), file.path)

    @property
    def _targets(self) -> list[Difference]:
        marked = [file for file in self.rows.items if file.path in self._marks]
        return marked or list(self.rows.items[self.rows.cursor : self.rows.cursor + 1])

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "carry" and parameters == ("pull",) and not any(file.there for file in self._targets):
            return False
        needs = {"unmark": self._marks, "compare": self.feed.loaded}
        return not self.feed.problem and bool(needs.get(action, self.rows.items))

    def action_compare(self) -> None:
        self.reload()

    def action_mark(self) -> None:
        self._marks ^= {self.rows.items[self.rows.cursor].path}
        self.rows.action_move(1)

    def action_unmark(self) -> None:
        self._marks.clear()
        self.rows.refresh()

    def _carry(self, verb: str, paths: list[str] | None, forced: list[str]) -> None:
        async def work(job: Job) -> str:
            carry, session = getattr(sync, verb), self.feed.session
            try:
                first = await carry(session, paths, progress=job)
                second = await carry(session, forced, force=True, progress=job)
            finally:
                self.reload()
            both = sync.Outcome(first.done + second.done, first.held + second.held, moved=first.moved + second.moved)
            if paths is not None and both.held:
                raise RunError(listing([f"{file.path}: {file.reason or file.state}" for file in both.held]))
            return both.summary

        self._marks.clear()
        self.shell.attempt(f"{verb.title()}ing", work, vital=True)

    async def action_carry(self, verb: str) -> None:
        forced = [file.path for file in self._targets if file.state in AT_RISK[verb]]
        removed = [file.path for file in self._targets if verb == "push" and file.state is State.REMOVED]
        start = functools.partial(self._carry, verb, [f.path for f in self._targets if f.path not in forced], forced)
        await self._ask(verb, forced + removed, start)

    async def action_carry_all(self, verb: str) -> None:
        removed = [file.path for file in self.rows.items if verb == "push" and file.state is State.REMOVED]
        await self._ask(verb, removed, functools.partial(self._carry, verb, None, []))

    async def _ask(self, verb: str, lost: list[str], start: Callable[[], None]) -> None:
        if not lost:
            return start()
        place = "on the share" if verb == "push" else "in this workspace"
        question = f"Replace or remove {wording.count(len(lost), 'file')} {place}?"
        return await self.shell.confirm(question, f"{listing(lost)}\n\nWhat is {place} now will be lost.", verb, start)
