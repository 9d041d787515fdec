"""`python3 -m graflag_runner`: runs the one method that the environment describes, in place."""

from __future__ import annotations

import codecs
import fnmatch
import os
import sys
from pathlib import Path
from typing import Any

from .experiment import LOG, LOG_HEADER, Experiment, status_document
from .files import write_json
from .supervisor.execute import Execution, Job, Termination, as_flags, seal


def supports(patterns: str, dataset: str) -> bool:
    """Whether a SUPPORTED_DATASETS value admits a dataset. An empty one admits all."""
    listed = [pattern.strip() for pattern in patterns.split(",") if pattern.strip()]
    return not listed or any(fnmatch.fnmatchcase(dataset, pattern) for pattern in listed)


class MethodRunner:
    def __init__(
        self,
        data_dir: str | Path,
        exp_dir: str | Path,
        method_name: str,
        command: str,
        monitor_interval: float = 1.0,
        pass_env_args: bool = False,
        **kwargs: Any,
    ) -> None:
        self.data_dir, self.exp_dir = Path(data_dir), Path(exp_dir)
        self.method_name, self.command = method_name, command
        self.monitor_interval = min(max(monitor_interval, 0.05), 2.0)
        self.pass_env_args = pass_env_args
        self.config = kwargs

    @classmethod
    def from_env(cls, pass_env_args: bool = False) -> MethodRunner:
        missing = [name for name in ("DATA", "EXP", "COMMAND") if not os.environ.get(name)]
        if missing:
            raise ValueError(f"the runner needs {', '.join(missing)} in its environment")
        data, patterns = Path(os.environ["DATA"]), os.environ.get("SUPPORTED_DATASETS", "")
        if not supports(patterns, data.name):
            raise ValueError(f"dataset {data.name} is not among SUPPORTED_DATASETS ({patterns})")
        try:
            interval = float(os.environ.get("MONITOR_INTERVAL") or 1)
        except ValueError:
            print("[WARN] MONITOR_INTERVAL is not a number; sampling once a second", file=sys.stderr)
            interval = 1.0
        name = os.environ.get("METHOD_NAME", "Unknown")
        return cls(data, os.environ["EXP"], name, os.environ["COMMAND"], interval, pass_env_args)

    def run(self) -> dict[str, Any]:
        """Run the command and record how it went. Raises RuntimeError unless it completed."""
        experiment = Experiment(self.exp_dir)
        self.exp_dir.mkdir(parents=True, exist_ok=True)
        if experiment.results.exists():  # an earlier attempt's results must not pass for this one's
            experiment.results.replace(self.exp_dir / "results.previous.json")
        write_json(experiment.status, status_document("running", method_name=self.method_name))
        environment = {"DATA": str(self.data_dir), "EXP": str(self.exp_dir), "METHOD_NAME": self.method_name}
        with Termination() as termination:
            execution = Execution(Job(self.exp_dir, self._command_line(), environment, interval=self.monitor_interval))
            fields = _wait_and_echo(execution, termination)
        if fields["status"] == "completed" and (problem := seal(self.exp_dir, fields)):
            fields = execution.failure(fields, problem)
        write_json(experiment.status, status_document(method_name=self.method_name, **fields))
        if fields["status"] != "completed":
            raise RuntimeError(f"{self.method_name} {fields['status']}: {fields['error']}")
        measured = {key: fields[key] for key in ("exec_time_ms", "resources")}
        return {"success": True, **measured, "output_file": str(self.exp_dir / LOG)}

    def _command_line(self) -> str:
        if not self.pass_env_args:
            return self.command
        from .method import injected_params

        return self.command + as_flags(injected_params())


def _wait_and_echo(execution: Execution, termination: Termination) -> dict[str, Any]:
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    with execution.log.open("rb") as log:
        log.seek(len(LOG_HEADER))

        def echo() -> str | None:
            end = execution.log.stat().st_size
            while log.tell() < end:
                print(decoder.decode(log.read(1 << 16)), end="", flush=True)
            return termination.reason

        fields = execution.wait(echo)
        echo()
    return fields


def main() -> int:
    try:
        runner = MethodRunner.from_env(pass_env_args="--pass-env-args" in sys.argv[1:])
    except ValueError as error:
        if folder := os.environ.get("EXP"):
            Path(folder).mkdir(parents=True, exist_ok=True)
            name = os.environ.get("METHOD_NAME", "Unknown")
            document = status_document("failed", method_name=name, error=str(error), stage="startup")
            write_json(Experiment(Path(folder)).status, document)
        print(f"[ERROR] {error}", file=sys.stderr)
        return 1
    try:
        runner.run()
    except RuntimeError as error:
        print(f"[ERROR] {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
