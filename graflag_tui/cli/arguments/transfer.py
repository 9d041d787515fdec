"""The verbs that move files."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from . import AddVerb


def add(verb: AddVerb) -> None:
    sync = verb("sync", "transfer:sync", "send what changed in a workspace, or in one method or library, to the share")
    sync.add_argument("paths", nargs="*", metavar="PATH", help="only these files or folders, such as methods/gae")
    sync.add_argument("--path", default=".", metavar="DIR", help="the workspace or method (default: this folder)")
    sync.add_argument("--lib", action="store_true", help="the folder is a library, for libs/<its name>")
    sync.add_argument("--pull", action="store_true", help="bring the share's changes here instead")
    sync.add_argument("--force", action="store_true", help="settle conflicts by overwriting the other end's version")
    sync.add_argument("--watch", action="store_true", help="go on, and send each change as it is saved")
    sync.add_argument("--dry-run", action="store_true", default=argparse.SUPPRESS, help="only show what would be done")
    sync.add_argument("--diff", action="store_true", help="only show how the files differ, line by line")

    copy = verb("copy", "transfer:copy", "copy files to the share, or from it")
    copy.add_argument(
        "-s",
        "--source",
        nargs="+",
        action="extend",
        required=True,
        metavar="PATH",
        help="FOLDER is the folder itself, and FOLDER/ what it holds",
    )
    copy.add_argument("--dest", required=True, metavar="PATH", help="a path on the share is relative to the share")
    copy.add_argument("--from-remote", action="store_true", help="from the share to this machine")
    copy.add_argument("--force", action="store_true", help="also replace an experiment's files")
    copy.add_argument("-r", "--recursive", action="store_true", help="accepted for GraFlag's sake: it always is")
