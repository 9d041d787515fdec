"""Environments of their own for the programs that the benchmarks compare against."""

import subprocess
import venv
from pathlib import Path

import platformdirs

CONSTRAINTS = Path(__file__).resolve().parent.parent / "constraints.txt"


def peer_python(name: str, *requirements: str) -> Path:
    """The interpreter of a cached environment that holds `requirements`."""
    home = platformdirs.user_cache_path("graflag-tui-peers") / name
    python, stamp = home / "bin" / "python", home / "requirements.txt"
    wanted = "\n".join(requirements)
    if not stamp.exists() or stamp.read_text() != wanted:
        venv.create(home, clear=True, with_pip=True)
        subprocess.run([python, "-m", "pip", "install", "-q", "-c", CONSTRAINTS, *requirements], check=True)
        stamp.write_text(wanted)
    return python
