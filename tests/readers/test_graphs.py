import subprocess
import sys
from fractions import Fraction

import numpy as np
import pytest
import scipy.io
import torch
from torch_geometric.data import Data

from graflag_runner.readers import load_attributed_graph, read_graph, read_mat, write_mat

X = [[1.0, 0.0], [0.0, 2.0], [3.0, 0.0]]
EDGES = [[0, 0, 1], [1, 1, 2]]


def data(**changes):
    fields = {"x": X, "edge_index": EDGES, "y": [0, 2, 0], **changes}
    return Data(**{key: torch.tensor(value) for key, value in fields.items() if value is not None})


def python(code, *args):
    return subprocess.run(
        [sys.executable, "-c", code, *args], capture_output=True, text=True, check=True
    ).stdout.strip()


@pytest.mark.parametrize("form", ["pt", "dict", "npz"])
def test_a_graph_is_read_as_stored(tmp_path, form):
    graph = data(y=[0.0, 2.0, 0.0])
    if form == "npz":
        np.savez(tmp_path / "graph.npz", **graph.to_dict())
    else:
        torch.save(graph if form == "pt" else graph.to_dict(), tmp_path / "g.pt")
    read = read_graph(tmp_path)
    assert (read.x.tolist(), read.edge_index.tolist(), read.y.tolist()) == (X, EDGES, [0, 2, 0])
    assert (read.x.dtype, read.edge_index.dtype, read.y.dtype) == (np.float32, np.int64, np.int64)
    assert load_attributed_graph(tmp_path).edge_index.tolist() == EDGES


def test_importing_is_light_and_reading_needs_no_pyg(tmp_path):
    torch.save(data(), tmp_path / "g.pt")
    code = (
        "import sys, graflag_runner.readers as r; print({'numpy', 'pandas', 'scipy', 'torch'} & set(sys.modules), "
        "r.read_graph(sys.argv[1]).y, 'torch_geometric' in sys.modules)"
    )
    assert python(code, tmp_path) == "set() [0 2 0] False"


def test_the_file_named_like_the_folder_wins(tmp_path):
    torch.save(data(y=[1, 1, 0]), tmp_path / "a.pt")
    torch.save(data(), tmp_path / f"{tmp_path.name}.pt")
    assert read_graph(tmp_path).y.tolist() == [0, 2, 0]


def test_a_missing_graph_says_how_to_fetch_it(tmp_path):
    with pytest.raises(FileNotFoundError, match="graflag-data fetch bond_x"):
        read_graph(tmp_path / "bond_x")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("version", [torch.__version__, "1.13.1"])
def test_only_graph_classes_are_unpickled(tmp_path, monkeypatch, version):
    torch.save(data(), tmp_path / "good.pt")
    torch.save({**data().to_dict(), "extra": Fraction(1, 2)}, tmp_path / "odd.pt")
    monkeypatch.setattr(torch, "__version__", version)
    assert read_graph(tmp_path / "good.pt").x.tolist() == X
    with pytest.raises(ValueError, match=r"fractions\.Fraction, which is not safe"):
        read_graph(tmp_path / "odd.pt")


@pytest.mark.parametrize("name", ["g.pt", "g.mat", "graph.npz"])
@pytest.mark.parametrize("content", [b"", b"PK\x03\x04 cut short", b"version https://git-lfs.github.com/spec/v1\n"])
def test_a_damaged_file_is_named(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=f"Cannot read .*{name}"):
        read_graph(tmp_path)


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"y": None}, "has no y"),
        ({"y": [0, 1]}, "each of the 2 labels"),
        ({"y": [0, 0.9, 0]}, "y must hold whole numbers"),
        ({"x": [[float("nan")]] * 3}, "x must hold only finite"),
        ({"edge_index": [[0], [3]]}, "nodes are 0 to 2"),
        ({"edge_index": [[], []]}, "at least one edge"),
    ],
)
def test_an_inconsistent_graph_is_refused(tmp_path, change, complaint):
    torch.save(data(**change), tmp_path / "g.pt")
    with pytest.raises(ValueError, match=complaint):
        read_graph(tmp_path)


def test_required_masks_must_hold_both_classes(tmp_path):
    torch.save(data(), tmp_path / "g.pt")
    with pytest.raises(ValueError, match="no test_mask"):
        load_attributed_graph(tmp_path, require_masks=True)
    torch.save(data(test_mask=[True, True, False], train_mask=[True, False, True]), tmp_path / "g.pt")
    with pytest.raises(ValueError, match="train_mask holds only one class"):
        load_attributed_graph(tmp_path, require_masks=True)
    torch.save(data(test_mask=[True, True, False]), tmp_path / "g.pt")
    assert load_attributed_graph(tmp_path, require_masks=True).test_mask.tolist() == [True, True, False]


def test_a_written_mat_is_symmetric_binary_and_reads_back(tmp_path):
    path = write_mat(data(), tmp_path / "new" / "g.mat")
    mat = scipy.io.loadmat(path)
    assert mat["Network"].toarray().tolist() == [[0, 1, 0], [1, 0, 1], [0, 1, 0]]
    assert (mat["Label"].tolist(), mat["Attributes"].dtype) == ([[0, 1, 0]], np.float64)
    assert load_attributed_graph(path.parent).x.tolist() == X
    assert read_mat(write_mat(data(), path, symmetrize=False)).edge_index.tolist() == [[0, 1], [1, 2]]


def test_a_mat_keeps_its_raw_labels_and_extras(tmp_path):
    path = tmp_path / "g.mat"
    scipy.io.savemat(path, {"Network": np.eye(3), "Attributes": X, "Label": [[0], [2], [0]], "Class": [[4], [5], [6]]})
    read = read_mat(path)
    assert (read.y.tolist(), read.y_raw.tolist(), read["class"].tolist()) == ([0, 1, 0], [0, 2, 0], [4, 5, 6])
    assert read_mat(path, binarize_labels=False).y.tolist() == [0, 2, 0]
    scipy.io.savemat(path, {"Network": np.eye(3)})
    with pytest.raises(KeyError, match="no Attributes or Label"):
        read_mat(path)
    with pytest.raises(FileNotFoundError):
        read_mat(tmp_path / "absent.mat")
