"""The session that the command line's options ask for."""

from __future__ import annotations

from argparse import Namespace

from ..core.config import Config, load_config
from ..core.session import Session


def configuration(args: Namespace) -> Config:
    return load_config(args.config, args.host, bool(args.local), args.share)


def connect(args: Namespace) -> Session:
    return Session(configuration(args))
