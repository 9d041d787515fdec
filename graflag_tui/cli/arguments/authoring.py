"""The verbs for a method's author."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from . import AddVerb


def add(verb: AddVerb) -> None:
    new = verb("new", "authoring:new", "start a method in the workspace, from the example")
    new.add_argument("name", metavar="NAME")
    new.add_argument("--dockerfile", action="store_true", help="give it a Dockerfile of its own")
    new.add_argument("--source", metavar="URL", help="the authors' git repository, for that Dockerfile to clone")
    new.add_argument("--ref", help="the commit, branch or tag to pin (default: the repository's HEAD)")

    check = verb("check", "authoring:check", "check methods against the contract's static rules (gate 1)")
    check.add_argument("method", nargs="?", metavar="METHOD", help="a name or a glob (default: the workspace's)")

    gates = verb("gates", "authoring:gates", "take a method through the four gates, and record that in its README")
    gates.add_argument("method", metavar="METHOD")
    gates.add_argument("-d", "--dataset", required=True)
    gates.add_argument("-p", "--params", nargs="+", action="extend", default=[], metavar="NAME=VALUE")
    gates.add_argument("--no-gpu", dest="gpu", action="store_false", default=None)

    for parser in (check, gates):
        parser.add_argument("--json", action="store_true", default=argparse.SUPPRESS, help="print one JSON document")
