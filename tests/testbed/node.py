"""What makes a host a node: system folders of its own, a Docker engine and, on the manager, a registry."""

import json
from pathlib import Path

from .network import ADDRESSES, REGISTRY, Host, wait_until


def isolate(host: Host) -> None:
    """Let the host write to /run, /etc, /opt and /var/log without this machine seeing it."""
    host.sh(f"""
        cd '{host.folder}'
        mount -t tmpfs -o mode=755 tmpfs /run
        for top in /etc /opt /var/log; do
            mkdir -p upper$top work$top
            mount -t overlay -o "lowerdir=$top,upperdir=$PWD/upper$top,workdir=$PWD/work$top" overlay $top
        done
        mkdir -p /etc/docker
        rm -f /etc/hosts /etc/resolv.conf /etc/docker/key.json
        echo 'nameserver 127.0.0.1' > /etc/resolv.conf
    """)
    names = {"localhost": "127.0.0.1", **ADDRESSES}
    host.path("/etc/hosts").write_text("".join(f"{ip} {name}\n" for name, ip in names.items()))


def gpu_names(host: Host, count: int) -> list[str]:
    return [f"GPU-{host.name}-{index}" for index in range(count)]


def start_docker(host: Host, gpus: int = 0) -> None:
    settings = {
        "data-root": str(host.folder / "docker"),
        "storage-driver": "overlay2",
        "bridge": "none",
        "iptables": False,
        "ip-masq": False,
        "insecure-registries": [REGISTRY],
        # A relative parent keeps containers within whatever limits the tests themselves run under.
        "cgroup-parent": host.folder.parent.name,
        "exec-opts": ["native.cgroupdriver=cgroupfs"],
        "node-generic-resources": [f"NVIDIA-GPU={name}" for name in gpu_names(host, gpus)],
    }
    host.path("/etc/docker/daemon.json").write_text(json.dumps(settings, indent=2))
    host.spawn("dockerd")
    try:
        wait_until(lambda: host.run("docker", "version"), f"Docker on the {host.name}")
    except TimeoutError as error:
        error.add_note((host.folder / "dockerd.log").read_text()[-3000:])
        raise


def stop_docker(host: Host) -> None:
    pid = int(host.path("/run/docker.pid").read_text())
    host.sh(f"kill {pid}")
    wait_until(lambda: not host.path(f"/proc/{pid}").exists(), f"Docker on the {host.name} to stop")


def registry_config(storage: Path) -> str:
    store = {"filesystem": {"rootdirectory": str(storage)}, "delete": {"enabled": True}}
    return json.dumps({"version": "0.1", "log": {"level": "warn"}, "storage": store, "http": {"addr": ":5000"}})


def start_registry(host: Host, storage: Path) -> None:
    config = host.folder / "registry.yml"
    config.write_text(registry_config(storage))
    host.spawn("docker-registry", "serve", config)
    wait_until(lambda: host.listens(5000), "the registry")
