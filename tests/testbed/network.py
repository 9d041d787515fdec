"""Three hosts, each a set of namespaces, on a bridge that lives in the client's."""

import json
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

# Addresses from the loopback range, routed between the namespaces: a client that runs outside them and ignores the
# SSH configuration reaches this machine at worst, never someone else's host. Every cluster uses the same three.
ADDRESSES = {"client": "127.77.0.1", "manager": "127.77.0.2", "worker": "127.77.0.3"}
REGISTRY = f"{ADDRESSES['manager']}:5000"
PATH = "/usr/sbin:/usr/bin:/sbin:/bin"


def run(*argv: object, stdin: str = "", timeout: float = 300) -> str:
    """A program's output, stripped. A failure raises with all that it printed."""
    words = [str(word) for word in argv]
    done = subprocess.run(words, input=stdin, capture_output=True, text=True, errors="replace", timeout=timeout)
    if done.returncode:
        raise RuntimeError(f"{' '.join(words)} exited {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout.strip()


def wait_until(ready: Callable[[], object], what: str, timeout: float = 90) -> None:
    """Poll until `ready` is true. A program that fails meanwhile counts as not yet."""
    deadline, failure = time.monotonic() + timeout, None
    while time.monotonic() < deadline:
        try:
            if ready():
                return
        except RuntimeError as error:
            failure = error
        time.sleep(0.1)
    raise TimeoutError(f"waited {timeout:g} s for {what}") from failure


@dataclass(frozen=True)
class Host:
    name: str
    init: int
    folder: Path

    @property
    def ip(self) -> str:
        return ADDRESSES[self.name]

    def run(self, *argv: object, stdin: str = "") -> str:
        """Run a program as root in all of the host's namespaces, with none of our environment."""
        enter = ["nsenter", f"--target={self.init}", "--pid", "--mount", "--net", "--uts", "--ipc"]
        return run(*enter, "env", "-i", f"PATH={PATH}", f"HOME={self.folder}/root", *argv, stdin=stdin)

    def sh(self, script: str) -> str:
        return self.run("sh", "-ec", script)

    def spawn(self, *argv: object) -> None:
        """Start a daemon as a child of the host's init, logging to <folder>/<program>.log."""
        log = self.folder / f"{Path(str(argv[0])).name}.log"
        self.run("sh", "-c", 'exec setsid -f "$@" </dev/null >>"$0" 2>&1', log, *argv)

    def path(self, absolute: str) -> Path:
        """A file as this host sees it."""
        return Path(f"/proc/{self.init}/root{absolute}")

    def listens(self, port: int) -> bool:
        return bool(self.run("ss", "-Hltn", f"sport = {port}"))


class Network:
    """The hosts and their folder, made under `parent`. Both go at `close`, or when this process dies."""

    def __init__(self, parent: Path) -> None:
        argv = [sys.executable, str(Path(__file__).with_name("keeper.py")), str(parent), *ADDRESSES]
        self._keeper = subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True)
        try:
            assert self._keeper.stdout
            made = json.loads(self._keeper.stdout.readline())
            self.folder = Path(made["folder"])
            self.hosts = {name: Host(name, init, self.folder / name) for name, init in made["inits"].items()}
            self._wire()
        except BaseException:
            self.close()
            raise

    def _wire(self) -> None:
        client = self.hosts["client"]
        client.sh("ip link add eth0 type bridge")
        for host in self.hosts.values():
            host.folder.mkdir()
            if host is not client:
                # Only the network is entered, so that the process id keeps its meaning.
                link = ["link", "add", host.name, "up", "master", "eth0", "type", "veth"]
                run("nsenter", f"--target={client.init}", "--net", "ip", *link, "peer", "eth0", "netns", host.init)
            host.sh(f"""
                hostname {host.name}
                ip link set lo up
                ip address flush dev lo to 127.0.0.0/8
                ip address add 127.0.0.1/24 dev lo
                echo 1 > /proc/sys/net/ipv4/conf/all/route_localnet
                ip address add {host.ip}/24 dev eth0 scope global
                ip link set eth0 up
            """)

    def plug(self, name: str, connected: bool) -> None:
        """Put a host on the bridge or take it off. It keeps its address, so its packets just vanish."""
        self.hosts["client"].sh(f"ip link set {name} {'master eth0' if connected else 'nomaster'}")

    def close(self) -> None:
        self._keeper.terminate()
        with self._keeper:
            pass
