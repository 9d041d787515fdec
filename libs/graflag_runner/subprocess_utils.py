"""Commands whose output is shown as it comes."""

from __future__ import annotations

import subprocess
from pathlib import Path
from typing import Iterable, Mapping, Sequence


def run_with_realtime_output(
    command: str | Sequence[str],
    shell: bool = True,
    cwd: str | Path | None = None,
    env: Mapping[str, str] | None = None,
    stdin_passthrough: bool = True,
) -> tuple[int, list[str]]:
    """Echo the command's merged stdout and stderr; return its exit code and those lines."""
    lines = []
    with subprocess.Popen(
        command,
        shell=shell and isinstance(command, str),  # a shell would run the first word of a list and drop the rest
        cwd=cwd,
        env=env,
        stdin=None if stdin_passthrough else subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
    ) as process:
        for line in process.stdout or ():
            print(line, end="", flush=True)
            lines.append(line)
    return process.returncode, lines


def run_command_list(
    commands: Iterable[str],
    cwd: str | Path | None = None,
    env: Mapping[str, str] | None = None,
    stop_on_error: bool = True,
    stdin_passthrough: bool = False,
) -> list[tuple[str, int, list[str]]]:
    """Run shell commands in turn; return `(command, exit code, lines)` for each one that ran."""
    outcomes = []
    for command in commands:
        code, lines = run_with_realtime_output(command, cwd=cwd, env=env, stdin_passthrough=stdin_passthrough)
        outcomes.append((command, code, lines))
        if code and stop_on_error:
            break
    return outcomes


def save_output_to_file(output_lines: Iterable[str], output_file: str | Path, header: str = "=== OUTPUT ===\n") -> None:
    Path(output_file).write_text(header + "".join(output_lines), encoding="utf-8")
