"""The verbs that start, show and judge runs."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from . import AddVerb


def add(verb: AddVerb) -> None:
    init = verb("init", "batch:init", "write a workspace with a plan that runs offline")
    init.add_argument("folder", nargs="?", default=".", metavar="DIR")

    run = verb("run", "run:run", "run one method on one dataset, follow its log, and evaluate it")
    run.add_argument("-m", "--method")
    run.add_argument("-d", "--dataset")
    run.add_argument("-p", "--params", nargs="+", action="extend", default=[], metavar="NAME=VALUE")
    run.add_argument(
        "-g", "--gpu", action="store_true", default=None, help="insist on a GPU (default: if there is one)"
    )
    run.add_argument("--no-gpu", dest="gpu", action="store_false", default=None)
    run.add_argument("--cpus", type=float, help="cores and threads for the run (default: 1)")
    run.add_argument("--memory", metavar="SIZE", help="such as 4G")
    run.add_argument("--timeout", metavar="TIME", help="such as 30m")
    run.add_argument("--from-config", metavar="FILE", help="repeat the run that a service_config.json describes")
    run.add_argument(
        "-b", "--build", action="store_true", help="run `docker build` even if the image's inputs are unchanged"
    )
    run.add_argument("--keep-service", action="store_true", help="leave the finished service on the swarm")
    run.add_argument("-t", "--tag", help="accepted for GraFlag's sake: an image's tag is the hash of its inputs")
    run.add_argument("--force-rm", action="store_true", help="accepted for GraFlag's sake: builds always clean up")

    listing = verb("list", "listing:list_things", "list methods, datasets, experiments, sweeps or services")
    listing.add_argument("what", choices=("methods", "datasets", "experiments", "sweeps", "services"))

    status = verb("status", "listing:status", "show the nodes, the services and the share")

    logs = verb("logs", "run:logs", "print a run's whole log")
    logs.add_argument("-f", "--follow", action="store_true", help="go on until the run ends")
    logs.add_argument("--tee", metavar="FILE", help="save it there too")

    stop = verb("stop", "run:stop", "stop a run, or all of a sweep")
    target = stop.add_mutually_exclusive_group(required=True)
    target.add_argument("-e", "--experiment")
    target.add_argument("--sweep")
    stop.add_argument("--rm", action="store_true", help="also delete the experiment's folder")

    evaluate = verb("evaluate", "judge:evaluate", "compute a run's metrics again, and draw its plots")
    either = argparse.BooleanOptionalAction
    evaluate.add_argument("--sentinels", action=either, help="whether scores of -1 and -2 mean unknown and inactive")
    evaluate.add_argument("--plugins", action=either, help="whether to run a cluster's metric plug-ins on this machine")

    verify = verb("verify", "judge:verify", "check that a run's result can be believed")

    report = verb("report", "judge:report", "the statistical report of sweeps or experiments")
    report.add_argument(
        "names", nargs="*", metavar="NAME", help="a sweep, an experiment or a glob (default: the latest sweep)"
    )
    report.add_argument("--metric", help="default: the plan's")
    report.add_argument(
        "--format", choices=("table", "csv", "json", "md", "tex", "html"), help="default: by --out's ending"
    )
    report.add_argument(
        "--reduce", choices=("none", "mean", "best"), default="none", help="over a method's parameter sets"
    )
    report.add_argument("--out", metavar="FILE")

    for parser in (logs, evaluate, verify):
        parser.add_argument("-e", "--experiment", required=True)
    for parser in (run, listing, status, evaluate, verify, report):
        parser.add_argument("--json", action="store_true", default=argparse.SUPPRESS, help="print one JSON document")
