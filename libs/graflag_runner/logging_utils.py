"""Logging under the method's name, with no set-up."""

from __future__ import annotations

import logging
import os
from typing import Any, Callable

logging.basicConfig(level=logging.INFO, format="%(asctime)s - %(name)s - %(levelname)s - %(message)s")


def _log_function(level: str) -> Callable[..., None]:
    def log(msg: object, *args: Any, **kw: Any) -> None:
        # Looked up on each call: a forked run gets its environment after this module is imported.
        logger = logging.getLogger(os.environ.get("METHOD_NAME") or "unknown_method")
        getattr(logger, level)(msg, *args, **{"stacklevel": 2, **kw})

    log.__name__ = log.__qualname__ = level
    return log


debug = _log_function("debug")
info = _log_function("info")
warning = _log_function("warning")
error = _log_function("error")
critical = _log_function("critical")
exception = _log_function("exception")
