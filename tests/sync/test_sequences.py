"""Two workspaces, a share that is also edited by hand, and a model of what each step may do."""

import os
import random

import pytest

from graflag_remote.agent import sync as agent
from graflag_tui.core import sync
from graflag_tui.core.scope import Scope
from tests.sync.folders import held_by, noise, put

NAMES = ["a.py", "b é.txt", "sub/c", "sub/deep/d"]
LARGE = noise(50_000)


def expected_push(here, there, base, force):
    """`base` maps a name to what both ends last held, and whether a push put it there."""
    after = dict(there)
    for name in {*here, *there}:
        agreed, pushed = base.get(name, (None, False))
        if here.get(name) == there.get(name):
            continue
        if name in here and (force or name not in there or (pushed and there[name] == agreed)):
            after[name], base[name] = here[name], (here[name], True)
        elif name not in here and agreed is not None and (force or (pushed and there[name] == agreed)):
            del after[name]
    return after


def expected_pull(here, there, base, force):
    taken = {name: data for name, data in there.items() if force or here.get(name) == base.get(name, (None,))[0]}
    return here | taken


@pytest.mark.parametrize("seed", range(8))
async def test_any_sequence_loses_nothing_and_ends_alike(lab, session, tmp_path, seed):
    rng, share = random.Random(seed), lab.share / "methods/m"
    folders = [tmp_path / name / "methods/m" for name in ("ann", "bob")]
    filler = {f"same/{number}": b"%d" % number for number in range(agent.LISTED_UP_TO + 1)} if seed < 2 else {"x": b""}
    for folder in folders:
        for name, data in filler.items():
            put(folder / name, data)
    bases = {folder: {} for folder in folders}
    for step in range(70 if seed < 2 else 120):
        folder, action = rng.choice(folders), rng.choice(["edit", "edit", "remove", "push", "push", "pull"])
        path = rng.choice([folder, folder, share]) / rng.choice(NAMES)
        if action == "edit":
            at = rng.choice([0, 20_000])
            put(path, LARGE[:at] + b"%d" % rng.randrange(4) + LARGE[at : 2 * at])
            os.utime(path, (1000, 1000))
            continue
        if action == "remove":
            path.unlink(missing_ok=True)
            continue
        here, there, base, force = held_by(folder), held_by(share), bases[folder], rng.random() < 0.2
        scope = Scope.at(folder.parent.parent)
        if action == "push":
            there = expected_push(here, there, base, force)
            await sync.push(session, force=force, scope=scope)
        else:
            here = expected_pull(here, there, base, force)
            await sync.pull(session, force=force, scope=scope)
        assert (held_by(folder), held_by(share)) == (here, there), f"step {step}: {action}"
        for name in {*here, *there, *base}:
            if here.get(name) == there.get(name) != base.get(name, (None,))[0]:
                base[name] = (here.get(name), False)
    await sync.push(session, force=True, scope=scope)
    await sync.pull(session, scope=scope)
    assert await sync.status(session, scope) == []
    assert held_by(scope.root / "methods/m") == held_by(share)
