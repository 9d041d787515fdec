"""The process that owns a cluster's namespaces and folder, and removes them when its standard input closes.

Usage: keeper.py PARENT_FOLDER HOST...   Prints one JSON line: the folder, and each host's init process.
It runs in a session of its own, so it outlives a killed test. Killing a host's init ends every process of that host,
and with the last of them go its mounts and its network.
"""

import contextlib
import fcntl
import json
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil

PREFIX = "graflag-testbed-"
UNSHARE = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc", "--net", "--uts", "--ipc"]


def remove(folder: Path) -> None:
    """Delete a stopped cluster's files, and its containers' control groups, which are named after the folder."""
    for group, _, _ in os.walk("/sys/fs/cgroup", topdown=False):
        if folder.name in Path(group).parts:
            with contextlib.suppress(OSError):
                os.rmdir(group)
    subprocess.run(["rm", "-rf", "--one-file-system", folder], check=False)


def remove_abandoned(parent: Path) -> None:
    """Delete what is left of clusters whose keeper was killed too."""
    for path in parent.glob(f"{PREFIX}*/held"):
        with contextlib.suppress(OSError), path.open() as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            remove(path.parent)


def main(parent: str, *hosts: str) -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    folder = Path(tempfile.mkdtemp(prefix=PREFIX, dir=parent))
    holders: list[subprocess.Popen[bytes]] = []
    with (folder / "new").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX)
            (folder / "new").rename(folder / "held")
            folder.chmod(0o755)
            for _ in hosts:
                init = [*UNSHARE, "tini", "--", "sh", "-c", "echo; cat"]
                holders.append(subprocess.Popen(init, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL))
                assert holders[-1].stdout
                holders[-1].stdout.readline()
            inits = {host: psutil.Process(h.pid).children()[0].pid for host, h in zip(hosts, holders, strict=True)}
            print(json.dumps({"folder": str(folder), "inits": inits}), flush=True)
            remove_abandoned(Path(parent))
            sys.stdin.read()
        finally:
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            for holder in holders:
                with contextlib.suppress(psutil.NoSuchProcess):
                    for child in psutil.Process(holder.pid).children():
                        child.kill()
            for holder in holders:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    holder.wait(30)
            remove(folder)


if __name__ == "__main__":
    main(*sys.argv[1:])
