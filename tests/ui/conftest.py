import contextlib

import pytest

from graflag_tui.ui.app import GraflagApp
from tests.ui.driver import User


@pytest.fixture
def open_app(monkeypatch):
    """`async with open_app(lab) as user`: the real app on the lab's share, in a terminal of that size."""

    @contextlib.asynccontextmanager
    async def opened(lab, size=(160, 45), config=None):
        configured = lab.session(monkeypatch).config
        for name in ("XDG_STATE_HOME", "XDG_CONFIG_HOME", "NO_COLOR"):
            monkeypatch.delenv(name, raising=False)
        async with GraflagApp(config or configured).run_test(size=size, notifications=True) as pilot:
            yield User(pilot)

    return opened
