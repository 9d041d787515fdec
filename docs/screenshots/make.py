"""Makes the screenshots beside this file, from a real sweep in the real app: `python docs/screenshots/make.py`."""

import asyncio
import os
import re
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent.parent))

from graflag_tui.core.config import load_config  # noqa: E402
from graflag_tui.ui.app import GraflagApp  # noqa: E402
from tests.ui import driver  # noqa: E402

PLAN = """\
name = "detectors"
methods = ["bond_anomalydae", "bond_dominant", "bond_gae", "bond_ocgnn", "bond_radar", "degree"]
datasets = ["demo_communities", "demo_hubs"]
seeds = 4

[params]
epoch = 250

[params.bond_dominant]
lr = [0.001, 0.004]
"""


async def shoot(user: driver.User, name: str) -> None:
    user.app.clear_notifications()
    await asyncio.sleep(0.5)
    await user.settle()
    picture = user.app.export_screenshot(title="graflag-tui", simplify=True)
    picture = re.sub(r"terminal-\d+", "t", re.sub(r"@font-face \{.*?\}", "", picture, flags=re.S))
    picture = re.sub(r' clip-path="url\(#t-line-\d+\)"|<clipPath id="t-line.*?</clipPath>', "", picture, flags=re.S)
    picture = picture.replace("Fira Code,", "Menlo, 'DejaVu Sans Mono', Consolas,").replace("&#160;", "\xa0")
    (HERE / f"{name}.svg").write_text(re.sub(r"\n\s+", "\n", picture))


async def tour() -> None:
    async with GraflagApp(load_config(local=True, share="share")).run_test(size=(170, 42)) as pilot:
        user = driver.User(pilot)
        await user.press("3")
        await user.sees("bond_gae")
        await user.press("o", "enter")
        await user.sees("would run")
        await user.press("tab", "tab", *"j" * 7)
        await shoot(user, "new-sweep")
        await user.press("ctrl+r")
        await user.sees(r"completed +bond_dominant lr=0.004 +demo\S+ +1")
        await user.press(*"j" * 4, "space", *"j" * 12, "space", "k", "]", "]")
        await user.sees("ROC")
        await shoot(user, "runs")
        await user.sees("56/56")
        await user.press("2")
        await user.sees("RANK")
        await user.press("j", "j", "right")
        await shoot(user, "results")
        await user.press("t", "1", "[")
        await user.sees("loss by epoch")
        await shoot(user, "light")


if __name__ == "__main__":
    driver.PATIENCE = 900
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["XDG_STATE_HOME"] = folder
        Path("plan.toml").write_text(PLAN)
        asyncio.run(tour())
