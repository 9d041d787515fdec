"""Where an engine enters a pack. It imports next to nothing, so it can report an image that lacks what a pack needs."""

import sys
import traceback
from pathlib import Path

from ..files import write_atomic


def main(path: str) -> int:
    try:
        from .pack import run_pack

        return run_pack(Path(path))
    except Exception as error:
        traceback.print_exc()
        words = f"{type(error).__name__}: {error} (Python {sys.version.split()[0]})"
        write_atomic(Path(path).with_suffix(".error"), words.encode(errors="replace"))
        return 1
