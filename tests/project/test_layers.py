"""Imports go one way, and the client stays light."""

import ast
import subprocess
import sys

import pytest

from tests.conftest import ROOT

FORBIDDEN = {
    "libs": ("graflag_tui", "graflag_remote"),
    "methods": ("graflag_tui", "graflag_remote"),
    "remote": ("graflag_tui", "torch", "textual"),
    "graflag_tui/core": ("textual", "rich"),
    "graflag_tui/cli": ("textual", "torch"),
    "graflag_tui/ui": ("torch",),
    "libs/graflag_stats": ("torch",),
}


def imported(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.partition(".")[0]


@pytest.mark.parametrize("folder", FORBIDDEN)
def test_imports_go_one_way(folder):
    files = list((ROOT / folder).rglob("*.py"))
    assert files
    assert not [(str(path), name) for path in files for name in imported(path) if name in FORBIDDEN[folder]]


def modules_after(lab, *args):
    program = (
        "import atexit, sys; from graflag_tui.cli.main import main\n"
        "atexit.register(lambda: print(*sys.modules)); sys.exit(main())"
    )
    command = [sys.executable, "-c", program, *lab.where, *args]
    return set(subprocess.check_output(command, cwd=lab.folder, env=lab.env, text=True).splitlines()[-1].split())


def test_a_batch_of_torch_methods_loads_neither_torch_nor_textual(lab):
    lab.plan("bond_gae", seeds=1, datasets="demo_hubs", more="[params]\nepoch = 1")
    assert not modules_after(lab, "--batch", "plan.toml") & {"torch", "textual", "pandas", "asyncssh", "docker"}


def test_help_loads_no_core(lab):
    assert not modules_after(lab, "--help") & {"asyncio", "numpy", "graflag_tui.core"}


def test_the_tui_loads_no_torch():
    program = (
        "import importlib, pkgutil, sys, graflag_tui\n"
        "names = [m.name for m in pkgutil.walk_packages(graflag_tui.__path__, 'graflag_tui.')]\n"
        "[importlib.import_module(name) for name in names if not name.endswith('__main__')]\n"
        "print('textual' in sys.modules, 'torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "True False\n"
