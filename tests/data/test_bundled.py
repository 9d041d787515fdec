import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from sklearn.metrics import roc_auc_score

import graflag_data
from graflag_bond.detectors import DETECTORS
from graflag_data.demo import generate
from graflag_data.fetching import lineage
from graflag_runner.readers import load_dataset, read_graph, snapshot_files, split_test_edges

BUNDLED = Path(__file__).parents[2] / "datasets"


@pytest.fixture
def real(mirror, monkeypatch, tmp_path):
    """Fetches a bundled dataset from the mirror alone."""
    monkeypatch.setenv("GRAFLAG_DATA_MIRROR", str(mirror))

    def real(name):
        for source in lineage(BUNDLED / name):
            meta = json.loads((source / "metadata.json").read_text())
            if "files" in meta and not (mirror / source.name).is_dir():
                pytest.skip(f"the mirror has no {source.name}")
            for entry in meta.get("files", []):
                entry["url"] = "file:///nonexistent/" + entry["url"].rpartition("/")[2]
            (tmp_path / "real" / source.name).mkdir(parents=True)
            (tmp_path / "real" / source.name / "metadata.json").write_text(json.dumps(meta))
        graflag_data.fetch(tmp_path / "real" / name)
        return tmp_path / "real" / name

    yield real
    shutil.rmtree(tmp_path / "real", ignore_errors=True)


@pytest.mark.filterwarnings("error")  # an unknown key in files or build warns here, and would crash GraFlag
def test_every_descriptor_has_a_kind_credit_and_pinned_downloads():
    metas = {path.parent.name: graflag_data.load_metadata(path.parent) for path in BUNDLED.glob("*/metadata.json")}
    assert len(metas) >= 45
    for name, meta in metas.items():
        assert meta.name == name and meta.kind and meta.credit and meta.license and meta.products, name
        assert meta.derived_from in (None, *metas)
    assert [name for name, meta in metas.items() if not all(meta.accepted(f.name) for f in meta.files)] == [
        "streamspot_all"
    ]


@pytest.mark.parametrize(
    ("name", "nodes", "anomalies"),
    [
        ("bond_disney", 124, 6),
        ("bond_books", 1418, 28),
        ("bond_enron", 13533, 5),
        ("bond_inj_cora", 2708, 138),
        ("bond_inj_amazon", 13752, 694),
        ("bond_gen_100", 100, 18),
        ("bond_gen_500", 500, 20),
        ("bond_gen_1000", 1000, 20),
        ("bond_gen_10000", 10000, 20),
        ("bond_gen_time", 1000, 189),
        ("gad_cora", 2708, 150),
        ("gad_bitalpha", 3219, 300),
        ("gad_bitotc", 4863, 300),
        ("gad_bitcoinotc", 5881, 300),
        ("gad_facebook", 1081, 25),
    ],
)
def test_real_graphs_have_their_published_counts(real, name, nodes, anomalies):
    graph = read_graph(real(name))
    assert (len(graph.x), (graph.y > 0).sum()) == (nodes, anomalies)


@pytest.mark.parametrize(
    ("name", "nodes", "rows", "anomalies", "first_time"),
    [
        ("uci", 1899, 59835, 0, 1082008561),
        ("digg", 30398, 87627, 0, 1225229529),
        ("btc_alpha", 3783, 24186, 0, 1407470400),
        ("btc_otc", 5881, 35592, 0, 1289241911),
        ("gady_email_dnc", 1891, 39264, 0, 1463507482),
        ("anograph_darpa", 25525, 4554344, 2737209, 1),
        ("slade_bitcoinalpha", 3783, 24186, 874, 0),
        ("slade_wikipedia", 9227, 157474, 217, 0),
        ("generaldyg_btc_alpha", 3745, 14000, 70, 0),
        ("generaldyg_btc_otc", 5590, 20000, 95, 0),
    ],
)
def test_real_streams_have_their_published_counts(real, name, nodes, rows, anomalies, first_time):
    edges, labels = load_dataset(real(name))
    counts = len(np.union1d(edges.src.unique(), edges.dst.unique())), len(edges), labels.sum(), edges.timestamp[0]
    assert counts == (nodes, rows, anomalies, first_time)


@pytest.mark.parametrize(
    ("name", "snapshots", "normal", "anomalies"),
    [("email_snapshot", 20, 1227, 10), ("email_snapshot_005", 20, 1227, 59), ("uci_snapshot", 10, 740, 37)],
)
def test_real_snapshots_have_their_published_splits(real, name, snapshots, normal, anomalies):
    folder = real(name)
    edges, labels = load_dataset(folder)
    assert (edges.timestamp.nunique(), labels.sum()) == (snapshots, anomalies)
    assert split_test_edges(snapshot_files(folder)[1])[2] == [0] * normal + [1] * anomalies


@pytest.mark.parametrize("name", ["generaldyg_btc_alpha", "generaldyg_btc_otc"])
def test_generaldyg_files_verify_with_either_line_end(real, cli, name):
    file = next(real(name).glob("*.csv"))
    for newline in (b"\n", b"\r\n"):
        file.write_bytes(newline.join([*file.read_bytes().splitlines(), b""]))
        assert cli("--root", "real", "verify", name)[:2] == (0, f"[OK]   {name}: 1 of 1 files checked\n")


@pytest.mark.parametrize("shape", ["communities", "hubs"])
def test_demo_graphs_build_offline_and_their_outliers_can_be_found_but_not_trivially(cli, shape):
    assert cli("fetch", f"demo_{shape}")[0] == 0
    graph = read_graph(f"datasets/demo_{shape}")
    assert all(np.array_equal(getattr(graph, key), value) for key, value in generate(shape).items())
    assert np.bincount(graph.y)[1:].tolist() == [18, 18]
    scores = [np.bincount(graph.edge_index[0], minlength=len(graph.y))]
    for name in ("gae", "dominant"):
        torch.manual_seed(0)
        detector = DETECTORS[name]().prepare(torch.from_numpy(graph.x), torch.from_numpy(graph.edge_index))
        scores.append(detector.fit(lambda epoch, loss: None).numpy())
    degree, *learnt = (roc_auc_score(graph.y > 0, score) for score in scores)
    assert 0.6 < degree < min(learnt) <= max(learnt) < 0.95
