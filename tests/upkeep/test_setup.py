"""From two bare Docker engines to a working cluster, which is then broken in the ways that clusters are."""

import subprocess

import pytest

from graflag_remote.engines.engine import Node
from graflag_tui.core.config import Config
from graflag_tui.core.doctor import judge_gpus
from graflag_tui.core.errors import UsageError
from graflag_tui.core.setup import read_hosts
from tests.harness import SLIM, Lab, eventually
from tests.testbed.cluster import Cluster
from tests.testbed.fixtures import require_cluster

# The published image's paths, and like GraFlag's registry it refuses to delete.
REGISTRY = """
FROM registry:2
RUN mkdir -p /etc/docker/registry && cp /etc/registry.yml /etc/docker/registry/config.yml \
    && ln -s docker-registry /usr/bin/registry
CMD ["env", "REGISTRY_STORAGE_DELETE_ENABLED=false", "registry", "serve", "/etc/registry.yml"]
"""


def faults(lab):
    findings = [finding for finding in lab.json("doctor", code=1)["findings"] if finding["level"] != "ok"]
    assert all(finding["remedy"] for finding in findings)
    return {finding["subject"]: finding["message"] for finding in findings}


def test_the_wizard_makes_a_swarm_with_a_registry_and_repeating_it_changes_nothing(tmp_path):
    require_cluster()
    with Cluster(swarm=False) as cluster:
        cluster.docker("build", "--network=host", "-t", "registry:2", "-", stdin=REGISTRY)
        lab = Lab(tmp_path, cluster)
        assert "manages no swarm" in faults(lab)["swarm"]
        lab.config.unlink()
        answers = [cluster.manager_ip, "", "", "", lab.share / "new", "", cluster.hosts_file]
        with lab.start("setup", stdin=subprocess.PIPE) as wizard:
            said = wizard.communicate("".join(f"{answer}\n" for answer in answers))[1]
        assert wizard.returncode == 0 and (lab.share / "new").is_dir(), said
        assert cluster.docker("node", "ls", "--format={{.Hostname}}").split() == ["manager", "worker"]
        before = cluster.docker("service", "inspect", "registry")
        assert lab.cli("setup").stderr.count("already") == 3
        assert cluster.docker("service", "inspect", "registry") == before

        cluster.hosts_file.write_text(f"workers: [nobody@{cluster.hosts['client'].ip}]")
        assert "did not join" in lab.cli("setup", code=1).stderr

        # An image of one file builds and pushes, and its runs fail.
        for version in "12":
            lab.write("images/slim/Dockerfile", SLIM.format(base="scratch") + f"COPY images/slim /{version}\n")
            lab.cli("run", "-m", "probe", "-d", "tiny", code=1)
        blobs = cluster.hosts["manager"].folder / "docker/volumes/registry-data/_data/docker/registry/v2/blobs"
        held = len(list(blobs.rglob("data")))
        lab.cli("cleanup")
        items = lab.json("clear", "--images", "--gc", "--apply")["items"]
        assert sorted(item["chosen"] for item in items if item["kind"] == "image") == [False, True]
        assert len(list(blobs.rglob("data"))) == held / 2
        eventually(lambda: cluster.hosts["manager"].listens(5000))
        assert "slim" in cluster.docker("images")
        lab.cli("clear", "--image", "slim", "--apply")
        assert f"{cluster.registry}/slim" not in cluster.docker("images")


def test_doctor_passes_a_sound_cluster_and_names_what_a_node_lacks(tmp_path):
    require_cluster()
    with Cluster() as cluster:
        lab, worker = (
            Lab(tmp_path, cluster, SSH_USER=cluster.user, PROBE_IMAGE=cluster.slim_image),
            cluster.hosts["worker"],
        )
        assert {"node manager", "node worker", "registry"} <= {f["subject"] for f in lab.json("doctor")["findings"]}
        for mount, fault in {"-t tmpfs tmpfs": "empty mount point", f"-o bind,ro {lab.share}": "cannot write"}.items():
            worker.sh(f"mount {mount} {lab.share}")
            assert fault in faults(lab).pop("node worker")
            worker.sh(f"umount {lab.share}")
        worker.sh("ip rule add dport 5000 prohibit")
        assert faults(lab) == {"node worker": f"it cannot pull from {cluster.registry}"}
        eventually(lambda: not cluster.docker("service", "ls", "-q"))


def test_doctor_names_an_interpreters_missing_libraries(lab):
    subprocess.run(["python3", "-m", "venv", "--without-pip", lab.folder / "bare"], check=True)
    lab.where += ["-c", lab.write("config.env", f"PYTHON={lab.folder}/bare/bin/python")]
    assert "numpy" in faults(lab)["libraries"]
    lab.write("config.env", "PYTHON=/no/such/python")
    assert "/no/such/python" in faults(lab)["interpreter"]


@pytest.mark.parametrize(
    ("offered", "seen", "level", "remedy"),
    [
        (["GPU-a"], ["GPU-a1"], "ok", ""),
        (["GPU-a"], [], "failure", "default-runtime"),
        (["0"], ["GPU-a1"], "failure", "NVIDIA-GPU=GPU-a1"),
        ([], ["GPU-a1"], "warning", "NVIDIA-GPU=GPU-a1"),
    ],
)
def test_offered_gpus_are_compared_with_those_seen(offered, seen, level, remedy):
    (finding,) = judge_gpus(Node("n", 1, 1, tuple(offered)), seen)
    assert finding.level == level and remedy in finding.remedy


def test_the_hosts_file_is_read_as_saved_or_refused_by_name(tmp_path):
    config, file = Config("/shared", workspace=tmp_path), tmp_path / "hosts.yml"
    assert read_hosts(config) == (None, [])
    file.write_bytes("\ufeffManager: 10.1\r\nworkers:\r\n- a\r\n- me@b\r\n- a\r\n".encode())
    assert read_hosts(config) == ("10.1", ["a", "me@b"])
    for text in ("workers: [", "- a", "workers: [-x]", "workers: [{a: b}]", "wokers: [a]"):
        file.write_text(text)
        with pytest.raises(UsageError, match=r"hosts\.yml"):
            read_hosts(config)
