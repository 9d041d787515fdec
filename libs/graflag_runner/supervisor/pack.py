"""A pack: runs that share an image. The heavy libraries are imported once, and each run is a fork.

This process only imports. A fork after a parallel torch operation hangs, and CUDA does not survive one.
"""

from __future__ import annotations

import contextlib
import gc
import importlib
import json
import os
import signal
from pathlib import Path
from typing import Any

from ..experiment import Experiment, status_document
from . import launch
from .attempt import attempt
from .execute import Termination
from .streak import Streak

THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS")
OWN_MODULES = ("graflag_runner.seal", "graflag_runner.results", "graflag_runner.method", "graflag_evaluator.evaluator")


def run_pack(path: Path) -> int:
    """Exit status 0 once every run has an outcome, failures included; otherwise the engine tries the pack again."""
    pack = json.loads(path.read_bytes())
    submission = path.parent.parent
    _confine(pack)
    _preload([*OWN_MODULES, *pack["preload"]])
    lanes = [pack["runs"][lane :: pack["lanes"]] for lane in range(pack["lanes"])]
    if len(lanes) == 1:
        return _work_through(pack, lanes[0], submission)
    children = [launch.fork(lambda runs=runs: _work_through(pack, runs, submission)) for runs in lanes]  # type: ignore[misc]

    def forward(number: int, _: object) -> None:
        for child in children:
            with contextlib.suppress(ProcessLookupError):
                os.kill(child, number)

    signal.signal(signal.SIGTERM, forward)
    statuses = [os.waitpid(child, 0)[1] for child in children]
    return int(any(statuses))


def _confine(pack: dict[str, Any]) -> None:
    """Give the runs their share of threads and only their own GPU, before any library looks."""
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, str(pack["threads"])))
    if not pack["gpu"]:
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    elif variable := os.environ.get("GRAFLAG_GPU_VARIABLE"):
        os.environ["CUDA_VISIBLE_DEVICES"] = os.environ.get(variable) or _initial_environment()[variable]


def _initial_environment() -> dict[str, str]:
    """The container's variables as Swarm set them: an entry point in /bin/sh drops those with a hyphen."""
    entries = os.fsdecode(Path("/proc/1/environ").read_bytes()).split("\0")
    return dict(entry.split("=", 1) for entry in entries if "=" in entry)


def _preload(modules: list[str]) -> None:
    gc.disable()
    for module in modules:
        with contextlib.suppress(Exception):  # a run that needs it meets the same error, and logs it
            importlib.import_module(module)
    gc.freeze()  # or the collector would touch, and so copy, every page in every fork
    gc.enable()


def _work_through(pack: dict[str, Any], runs: list[dict[str, Any]], submission: Path) -> int:
    unrecorded: OSError | None = None
    with Termination() as termination:
        for run in runs:
            try:
                if termination.reason or not _settle(pack, run, Streak(submission, run), termination):
                    return 1
            except OSError as error:  # not even its failure could be written; the next run may fare better
                unrecorded = error
    if unrecorded:
        raise unrecorded
    return 0


def _settle(pack: dict[str, Any], run: dict[str, Any], streak: Streak, termination: Termination) -> bool:
    """Give one run its outcome. False if it has none yet."""
    experiment = Experiment(Path(run["folder"]))
    try:
        if experiment.publish():
            return True
        failure = streak.hopeless()
        if failure is None:
            outcome = attempt(pack, run, termination)
            if outcome:
                with contextlib.suppress(OSError):
                    streak.note(outcome)
            return outcome is not None
    except OSError as error:
        if not experiment.folder.exists():
            return True  # the user deleted it
        failure = {"error": f"its files could not be written: {error}", "stage": "startup"}
    experiment.conclude(status_document("failed", method_name=run["method"], **failure))
    return True
