"""A descriptor's build step: it leaves all its products, or the folder as it was."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from .descriptor import BuildStep, DatasetMetadata
from .errors import DatasetError
from .state import BUILDING, present, sha256


def _run(folder: Path, step: BuildStep) -> None:
    """Run the command with `python3` meaning this interpreter, and the libraries beside this one importable."""
    libraries = [str(Path(__file__).parent.parent), *filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))]
    command = step.command if isinstance(step.command, str) else shlex.join(step.command)
    done = subprocess.run(
        f'python3() {{ {shlex.quote(sys.executable)} "$@"; }}\n{command}',
        shell=True,
        cwd=folder / (step.cwd or "."),
        env={**os.environ, "PYTHONPATH": os.pathsep.join(map(os.path.abspath, libraries))},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
    )
    if done.returncode:
        if absent := re.search(r"^ModuleNotFoundError: No module named (\S+)\s*\Z", done.stdout, re.MULTILINE):
            raise DatasetError(f"the build `{command}` needs the module {absent[1]}. Install it for {sys.executable}.")
        tail = "".join(f"\n  {line}" for line in done.stdout.splitlines()[-15:])
        raise DatasetError(f"the build `{command}` failed with exit code {done.returncode}.{tail}")


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def build(folder: Path, meta: DatasetMetadata, step: BuildStep) -> None:
    """Run the step. It writes in place, so earlier products wait in a folder that marks the build as unfinished."""
    aside = folder / BUILDING
    downloads = {name for entry in meta.files for name in entry.products}
    moves = [(folder / name, aside / str(i)) for i, name in enumerate(step.produces) if name not in downloads]
    interrupted = aside.exists()
    aside.mkdir(exist_ok=True)
    for product, earlier in moves:
        if interrupted:
            _remove(product)
        elif product.exists():
            product.rename(earlier)
    try:
        _run(folder, step)
        for name in step.produces:
            if not present(folder / name):
                raise DatasetError(f"the build did not produce {name}.")
            if meta.accepted(name) and sha256(folder / name) not in meta.accepted(name):
                raise DatasetError(f"the build made a {name} whose SHA-256 is not in the descriptor's file_sha256.")
    except BaseException:
        for product, earlier in moves:
            _remove(product)
            if earlier.exists():
                earlier.rename(product)
        shutil.rmtree(aside)
        raise
    shutil.rmtree(aside)
