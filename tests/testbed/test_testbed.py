import subprocess

from tests.testbed.network import wait_until


def test_a_pushed_image_runs_on_both_nodes(cluster, tmp_path):
    share, image = cluster.fresh_share(), f"{cluster.registry}/probe:1"
    (tmp_path / "pyproject.toml").write_text('[project]\nname = "probe"\nversion = "1"\ndependencies = ["psutil"]\n')
    (tmp_path / "probe.py").write_text(
        "import os, pathlib, numpy\npathlib.Path('/share', os.environ['NODE']).write_text(str(numpy.arange(4).sum()))\n"
    )
    (tmp_path / "Dockerfile").write_text(f"FROM {cluster.base_image}\nCOPY . /probe\nRUN pip install /probe\n")
    cluster.ssh(f"docker build --network=host -t {image} {tmp_path} && docker push {image}")
    options = ["--detach", "--mode=global", "--network=host", "--restart-condition=none", "--name=probe"]
    options += ["--env=NODE={{.Node.Hostname}}", f"--mount=type=bind,source={share},target=/share"]
    cluster.docker("service", "create", *options, image, "python3", "-m", "probe")

    wait_until(lambda: cluster.docker("service", "ps", "probe").count("Complete") == 2, "both tasks")
    assert {file.name: file.read_text() for file in share.iterdir()} == {"manager": "6", "worker": "6"}


def test_a_client_reaches_the_manager_only_while_the_link_is_up(cluster):
    def hostname():
        argv = ["ssh", f"{cluster.user}@{cluster.manager_ip}", "docker info --format {{.Name}}"]
        return subprocess.run(argv, env=cluster.env, capture_output=True, text=True, stdin=subprocess.DEVNULL)

    cluster.drop_link()
    try:
        assert "Connection refused" in hostname().stderr
    finally:
        cluster.restore_link()
    assert hostname().stdout == "manager\n"
