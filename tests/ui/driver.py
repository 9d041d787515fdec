"""Someone at the keyboard, who knows the app only by what is on the screen."""

import asyncio
import re
import time

from textual import events
from textual.keys import _character_to_key

from graflag_tui.ui.widgets.page import Page

PATIENCE = 90


class User:
    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app

    @property
    def screen(self):
        return "\n".join(strip.text.rstrip() for strip in self.app.screen._compositor.render_strips())

    async def press(self, *keys):
        """In one burst, as from a fast typist: the app gets no time between them."""
        for key in keys:
            name, character = (_character_to_key(key), key) if len(key) == 1 else (key, " " if key == "space" else None)
            self.app.post_message(events.Key(name, character))
        await self.pilot.pause(0.02)

    async def enter(self, text):
        await self.press(*text, "enter")

    async def until(self, check):
        deadline = time.monotonic() + PATIENCE
        while not (value := check()):
            assert self.app.is_running and time.monotonic() < deadline, f"it never came true:\n{self.screen}"
            await asyncio.sleep(0.05)
        return value

    async def sees(self, *patterns):
        """Waits until the screen matches them all."""
        await self.until(lambda: all(re.search(pattern, self.screen) for pattern in patterns))

    async def settle(self):
        """Waits until no pane is loading or being drawn."""
        for _ in range(2):
            await self.until(
                lambda: "Loading…" not in self.screen and not any(p.busy for p in self.app.screen.query(Page))
            )
            await self.pilot.pause(0.02)

    async def sees_no(self, pattern):
        await self.until(lambda: not re.search(pattern, self.screen))

    async def click(self, text):
        await self.sees(re.escape(text))
        y, line = next((y, line) for y, line in enumerate(self.screen.splitlines()) if text in line)
        await self.pilot.click(offset=(line.index(text), y))

    def lines(self, pattern):
        return re.findall(pattern, self.screen)

    def style_of(self, text):
        y, line = next((y, line) for y, line in enumerate(self.screen.splitlines()) if text in line)
        return self.app.screen.get_style_at(line.index(text), y)
