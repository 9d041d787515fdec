"""Start a test cluster and hold it until SIGTERM or Ctrl-C."""

import argparse
import os
import shlex
import signal
import sys

from . import images
from .cluster import Cluster, why_unavailable


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tests.testbed", description=__doc__)
    parser.add_argument("--prepare", action="store_true", help="only build the cached base images")
    parser.add_argument("--gpus", type=int, default=0, help="fake GPUs for each node to advertise")
    parser.add_argument("--no-swarm", action="store_true", help="leave the engines unjoined, with no registry")
    options = parser.parse_args()
    if reason := why_unavailable():
        sys.exit(reason)
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: sys.exit())
    if options.prepare:
        print(images.prepare())
        return
    with Cluster(gpus=options.gpus, swarm=not options.no_swarm) as cluster:
        variables = cluster.client_variables() | {
            "TESTBED_CONFIG": str(cluster.config),
            "TESTBED_SHARE": str(cluster.share),
            "TESTBED_MANAGER": cluster.manager_ip,
        }
        script = cluster.folder / "env.sh"
        exports = "".join(f"export {key}={shlex.quote(value)}\n" for key, value in variables.items())
        script.write_text(f"unset SSH_AUTH_SOCK\n{exports}")
        print(
            f"source {script}\n"
            f"  configuration  $TESTBED_CONFIG ({cluster.config})\n"
            f"  share          $TESTBED_SHARE ({cluster.share})\n"
            f"  manager        ssh root@{cluster.manager_ip} docker node ls\n"
            f"  stop           kill {os.getpid()}",
            flush=True,
        )
        signal.pause()


if __name__ == "__main__":
    main()
