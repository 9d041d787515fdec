import random
import subprocess
import sys

import numpy as np
import pytest

import graflag_runner
from graflag_runner import (
    device,
    info,
    paths,
    run_command_list,
    run_with_realtime_output,
    save_output_to_file,
    seed_all,
    upstream,
)

GRAFLAG_NAMES = """injected_params params apply_params device paths ExperimentPaths upstream seed_all load_dataset
    snapshot_files load_snapshots split_test_edges load_attributed_graph write_mat read_mat ResultWriter StreamableArray
    stream_write_json run_with_realtime_output run_command_list save_output_to_file debug info warning error critical
    exception MethodRunner"""


def test_every_name_of_graflag_is_exported():
    assert set(graflag_runner.__all__) == {*GRAFLAG_NAMES.split(), "read_graph"}
    assert all(callable(getattr(graflag_runner, name)) for name in graflag_runner.__all__)
    assert graflag_runner.method.load_dataset is graflag_runner.load_dataset
    assert graflag_runner.method.params is graflag_runner.params
    assert not hasattr(graflag_runner, "typo")


def test_importing_every_name_loads_no_heavy_library():
    code = "import sys; from graflag_runner import *; print({'numpy', 'pandas', 'torch', 'scipy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_paths_have_names_despite_the_closing_slash(exp, monkeypatch):
    with pytest.raises(RuntimeError, match="DATA not set"):
        paths()
    monkeypatch.setenv("DATA", "/shared/datasets/uci/")
    assert (paths().dataset, paths().experiment, paths().exp) == ("uci", exp.name, exp)


def test_upstream_is_found_beside_the_calling_script(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "src").mkdir()
    scope = {"__file__": str(tmp_path / "train_graflag.py"), "upstream": upstream}
    assert eval("upstream(), upstream()", scope) == (tmp_path / "src",) * 2
    assert sys.path[0] == str(tmp_path / "src") != sys.path[1]
    with pytest.raises(FileNotFoundError, match="absent"):
        upstream("absent", root=tmp_path)


@pytest.mark.parametrize(("gpu", "name"), [("-1", "cpu"), ("1", "cuda:1"), ("", "cuda:0"), ("x", "cuda:0")])
def test_the_device_follows_the_gpu_parameter(exp, monkeypatch, gpu, name):
    monkeypatch.setenv("_GPU", gpu)
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    assert (str(device()), str(device(-1))) == (name, "cpu")
    assert (exp / ".handed").read_text() == "GPU\n"
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    assert str(device()) == "cpu"


def test_a_seed_repeats_every_generator(monkeypatch):
    import torch

    monkeypatch.setenv("PYTHONHASHSEED", "0")
    first, other, again = ((seed_all(s), random.random(), np.random.rand(), torch.rand(1).item()) for s in (1, 2, 1))
    assert first == again
    assert not set(first) & set(other)


def test_the_logger_takes_the_name_of_the_method_running_now(monkeypatch, caplog):
    caplog.set_level("INFO")
    for name in ("first", "second"):
        monkeypatch.setenv("METHOD_NAME", name)
        info("epoch %d", 3)
    logged = [(record.name, record.getMessage(), record.pathname) for record in caplog.records]
    assert logged == [("first", "epoch 3", __file__), ("second", "epoch 3", __file__)]


def test_commands_echo_and_return_their_merged_output(capsys, tmp_path):
    code, lines = run_with_realtime_output(r"echo a; printf '\377\n' >&2; exit 3")
    assert (code, lines, capsys.readouterr().out) == (3, ["a\n", "\ufffd\n"], "a\n\ufffd\n")
    assert run_with_realtime_output(["echo", "$HOME"]) == (0, ["$HOME\n"])
    assert run_command_list(["false", "echo b"]) == [("false", 1, [])]
    assert run_command_list(["false", "echo b"], stop_on_error=False)[1] == ("echo b", 0, ["b\n"])
    save_output_to_file(["b\n"], tmp_path / "out")
    assert (tmp_path / "out").read_text() == "=== OUTPUT ===\nb\n"
