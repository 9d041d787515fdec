import pytest

from graflag_tui.core.config import load_config, read_config, save_config
from graflag_tui.core.errors import UsageError

CLUSTER = "MANAGER_IP=10.0.0.1\nSSH_USER=ada\nSSH_PORT=2200\nSHARED_DIR=/data\n"


@pytest.fixture(autouse=True)
def file(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    (tmp_path / ".config/graflag").mkdir(parents=True)
    return tmp_path / ".config/graflag/config.env"


@pytest.mark.parametrize(
    "text", ["\ufeff" + CLUSTER, CLUSTER.replace("\n", "\r\n\r\n"), CLUSTER.lower(), "Mine\n" + CLUSTER]
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(file, text):
    file.write_bytes(text.encode())
    config = load_config()
    assert (config.host, config.user, config.port, config.share) == ("10.0.0.1", "ada", 2200, "/data")


def test_the_first_file_that_names_a_manager_is_the_only_one_read(file, tmp_path):
    assert load_config().host is None
    file.write_text(CLUSTER)
    (tmp_path / ".env").write_text("METHOD_NAME=mine\n")
    assert load_config().host == "10.0.0.1"
    (tmp_path / ".env").write_text("MANAGER_IP=near\n")
    assert (load_config().host, load_config().user) == ("near", None)
    assert load_config(str(file)).host == "10.0.0.1"
    with pytest.raises(UsageError, match="cannot read absent"):
        load_config("absent")


def test_another_host_takes_nothing_from_the_configured_cluster(file):
    file.write_text(CLUSTER + "REGISTRY=10.0.0.1:5001\n")
    other = load_config(host="10.0.0.2")
    assert (other.user, other.port, other.share, other.registry) == (None, None, "/shared", None)
    same = load_config(host="bob@10.0.0.1")
    assert (same.user, same.port, same.share, same.registry) == ("bob", 2200, "/data", "10.0.0.1:5001")
    assert load_config(local=True).share != "/data"
    assert (load_config(host="[::1]:23").host, load_config(host="[::1]:23").port) == ("::1", 23)


def test_saving_keeps_other_lines_and_refuses_what_would_not_load(file):
    file.write_bytes(b"# lab\r\nmanager_ip=old\r\nNFS_PORT=2049 # theirs\r\nSSH_PORT=22\r\nMANAGER_IP=older")
    assert save_config({"MANAGER_IP": "new", "SSH_PORT": None, "SHARED_DIR": "/a #1"}) == file
    saved = b'# lab\r\nMANAGER_IP=new\r\nNFS_PORT=2049 # theirs\r\nSHARED_DIR="/a #1"\r\n'
    assert file.read_bytes() == saved and read_config()["SHARED_DIR"] == "/a #1"
    for key, value in {"SSH_PORT": "ssh", "ENGINE": "slurm", "MANAGER_IP": "a b", "SSH_USER": "a\nB=1"}.items():
        with pytest.raises(UsageError, match=key):
            save_config({key: value})
    assert file.read_bytes() == saved


@pytest.mark.parametrize(("manager", "registry"), [("10.0.0.1", "10.0.0.1:5000"), ("lab", None), ("127.0.0.1", None)])
def test_the_registry_is_at_an_address_that_workers_know(file, manager, registry):
    file.write_text(f"MANAGER_IP={manager}")
    assert load_config().registry == registry
