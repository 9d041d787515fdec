import hashlib
import json

import numpy as np
import pytest
import scipy.sparse

from graflag_runner.readers import load_dataset, snapshot_files, split_test_edges


@pytest.fixture
def graphs():
    graphs = np.zeros((2, 4, 4), dtype=np.float32)
    graphs[:, 1, 2] = graphs[:, 2, 1] = graphs[0, 2, 2] = graphs[1, 3, 0] = 1
    return graphs


def save(folder, graphs, **split):
    np.save(folder / "acc_g.npy", graphs)
    np.savez(folder / "split.npz", **split)


def rows(folder):
    edges, labels = load_dataset(folder)
    return np.column_stack([edges, labels]).tolist()


def pin(folder):
    digest = hashlib.sha256((folder / "acc_g.npy").read_bytes()).hexdigest()
    (folder / "metadata.json").write_text(json.dumps({"name": "g", "file_sha256": {"acc_g.npy": [digest]}}))


def objects(*items):
    array = np.empty(len(items), dtype=object)
    for i, item in enumerate(items):
        array[i] = item
    return array


def test_edges_and_anomalies_count_either_way_round(tmp_path, graphs):
    save(tmp_path, graphs, test_neg=[[2, 1]], test_neg_id=[1])
    assert rows(tmp_path) == [[1, 2, 0, 0], [0, 3, 1, 0], [1, 2, 1, 1]]


def test_an_absent_anomaly_joins_the_last_snapshot_once(tmp_path, graphs):
    save(tmp_path, graphs, test_neg=[[3, 2, 0], [2, 3, 1]])
    assert rows(tmp_path)[3:] == [[3, 2, 1, 1], [0, 1, 1, 1]]


def test_a_split_of_another_graph_is_refused(tmp_path, graphs):
    save(tmp_path, graphs, test_neg=[[0, 9]])
    with pytest.raises(ValueError, match="2 snapshots of 4 nodes"):
        rows(tmp_path)


@pytest.mark.parametrize("matrix", [scipy.sparse.csr_matrix, scipy.sparse.coo_array, np.array])
def test_pickled_matrices_load_only_while_their_hash_is_pinned(tmp_path, graphs, matrix):
    save(tmp_path, objects(*map(matrix, graphs)), test_neg=[[2, 1]])
    with pytest.raises(ValueError, match="pins its hash"):
        rows(tmp_path)
    pin(tmp_path)
    assert rows(tmp_path) == [[1, 2, 0, 0], [0, 3, 1, 0], [1, 2, 1, 1]]
    save(tmp_path, objects(matrix(graphs[0])), test_neg=[[2, 1]])
    with pytest.raises(ValueError, match="pins its hash"):
        rows(tmp_path)


def test_even_a_pinned_pickle_may_hold_only_matrices(tmp_path):
    save(tmp_path, objects(tmp_path), test_neg=[[2, 1]])
    pin(tmp_path)
    with pytest.raises(ValueError, match=r"pathlib.*is not allowed"):
        rows(tmp_path)


def test_the_cumulative_graph_and_the_named_split_come_first(tmp_path):
    assert snapshot_files(tmp_path) == (None, None)
    for name in ("sta_a.npy", "b.npy", "a.npz"):
        (tmp_path / name).touch()
    assert snapshot_files(tmp_path) == (tmp_path / "b.npy", tmp_path / "a.npz")
    for name in ("graph.npy", "acc_z.npy", "split.npz"):
        (tmp_path / name).touch()
    assert snapshot_files(tmp_path) == (tmp_path / "acc_z.npy", tmp_path / "split.npz")


def test_test_edges_list_the_normal_ones_then_the_anomalies():
    split = {"test_pos": [[0, 1, 2], [3, 4, 5]], "test_pos_id": [7, 7, 8], "test_neg": [[6, 7], [8, 9]]}
    assert split_test_edges(split, 9) == ([[0, 3], [1, 4], [2, 5], [6, 7], [8, 9]], [7, 7, 8, 9, 9], [0, 0, 0, 1, 1])
    with pytest.raises(KeyError, match="test_neg_id"):
        split_test_edges(split)
