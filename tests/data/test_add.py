import json
import os
from pathlib import Path

import numpy as np
import pytest
import torch

from graflag_data import load_metadata
from graflag_runner.readers import Graph, load_dataset, read_graph, write_mat

EDGES = "0,1\n1,2\n2,0\n2,3\n3,0\n"
NAMED = "source,target\nn0,n1\nn1,n2\nn2,n0\nn2,n3\nn3,n0\n"
FEATURES = "0.5,1\n1.5,2\n2.5,3\n3.5,4\n"
LABELS = "0\n0\n1\n0\n"
GRAPH = ([[0.5, 1], [1.5, 2], [2.5, 3], [3.5, 4]], [[0, 1, 2, 2, 3], [1, 2, 0, 3, 0]], [0, 0, 1, 0])


@pytest.fixture
def add(cli):
    def add(edges, *args, **tables):
        Path("My Graph.csv").write_text(edges, encoding="utf-8")
        for option, text in tables.items():
            Path(f"{option}.csv").write_text(text, encoding="utf-8")
        return cli("add", "My Graph.csv", *args, *(f"--{option}={option}.csv" for option in tables))

    return add


def added():
    graph = read_graph("datasets/my_graph")
    return graph.x.tolist(), graph.edge_index.tolist(), graph.y.tolist()


@pytest.mark.parametrize(
    ("edges", "features", "labels"),
    [
        (EDGES, FEATURES, LABELS),
        ("1 2\n2 3\n3 1\n3 4\n4 1\n", FEATURES, "Label\nfalse\nfalse\ntrue\nfalse\n"),
        (EDGES, "\ufeffAccounts\r\nage;size\r\n0,5;1\r\n1,5;2\r\n\r\n2,5;3\r\n3,5;4\r\n", LABELS),
        (EDGES, "3,3.5,4\n0,0.5,1\n1,1.5,2\n2,2.5,3\n", "2,1\n0,0\n1,0\n3,0\n"),
        (EDGES, ",0,1\n0,0.5,1\n1,1.5,2\n2,2.5,3\n3,3.5,4\n", ",0\n0,0\n1,0\n2,1\n3,0\n"),
        (
            "10,20\n20,30\n30,10\n30,40\n40,10\n",
            "ID,a,b\n40,3.5,4\n10,0.5,1\n20,1.5,2\n30,2.5,3\n",
            "10,0\n20,0\n30,1\n40,0\n",
        ),
        (EDGES, ",a,b,Node\n0,3.5,4,3\n1,0.5,1,0\n2,1.5,2,1\n3,2.5,3,2\n", "label,node\n1,2\n0,0\n0,1\n0,3\n"),
        (NAMED, "n3,3.5,4\nn0,0.5,1\nn1,1.5,2\nn2,2.5,3\n", "node,label\nn2,1\nn0,0\nn1,0\nn3,0\n"),
    ],
    ids=["by position", "from one", "spreadsheet", "by id", "from pandas", "sparse ids", "node last", "by name"],
)
def test_edges_features_and_labels_make_an_attributed_graph(add, cli, edges, features, labels):
    code, out, err = add(edges, features=features, labels=labels)
    assert (code, err) == (0, "")
    assert "attributed graph, 4 nodes, 5 edges, 2 features, 1 anomalies" in out
    assert (added(), load_metadata("datasets/my_graph").kind) == (GRAPH, "attributed_graph")
    assert cli("verify", "my_graph")[0] == 0


def test_names_are_kept_and_unlinked_nodes_come_last(add):
    add(NAMED, labels='node,label\n"a, b",1\nn0,0\nn1,0\nn2,0\nn3,0\n')
    assert Path("datasets/my_graph/nodes.csv").read_text() == 'node,name\n0,n0\n1,n1\n2,n2\n3,n3\n4,"a, b"\n'
    assert added()[2] == [0, 0, 0, 0, 1]


def test_node_labels_alone_get_degree_features(add):
    out = add(EDGES, "--undirected", labels=LABELS)[1]
    assert "4 nodes, 10 edges" in out and "directed;" not in out
    assert np.expm1(added()[0]).round().tolist() == [[3, 3], [2, 2], [3, 3], [2, 2]]


@pytest.mark.parametrize(
    ("edges", "tables"),
    [
        ("5,6,30\n6,7,10\n5,7,20\n7,5,40\n", {"labels": "1\n0\n0\n0\n"}),
        ("u,i,label,ts\n5,6,1,30\n6,7,0,10\n5,7,0,20\n7,5,0,40\n", {}),
    ],
)
def test_labelled_edges_make_a_stream_in_time_order(add, edges, tables):
    facts = json.loads(add(edges, "--json", **tables)[1])
    assert [facts[key] for key in ("kind", "nodes", "edges", "anomalies")] == ["edge_stream", 3, 4, 1]
    frame, labels = load_dataset("datasets/my_graph")
    assert np.column_stack([frame, labels]).tolist() == [[6, 7, 10, 0], [5, 7, 20, 0], [5, 6, 30, 1], [7, 5, 40, 0]]


def test_edges_alone_make_an_unlabelled_stream(add):
    assert "Nothing is labelled" in add(NAMED, "--name", "Mine")[1]
    assert load_dataset("datasets/mine")[0].src.tolist() == GRAPH[1][0]


@pytest.mark.parametrize("name", ["my_graph.mat", "my_graph.pt"])
def test_a_whole_graph_is_checked_and_copied(cli, name):
    graph = Graph(*map(np.array, GRAPH))
    if name.endswith(".mat"):
        write_mat(graph, name, symmetrize=False)
    else:
        torch.save({key: torch.tensor(value) for key, value in vars(graph).items()}, name)
    assert "4 nodes, 5 edges, 2 features, 1 anomalies" in cli("add", name)[1]
    assert added() == GRAPH


@pytest.mark.parametrize(
    ("edges", "tables", "complaint"),
    [
        (EDGES + "4,\n", {}, "My Graph.csv, line 6"),
        (EDGES, {"labels": "0\n1\n"}, "2 labels for 5 edges and 4 nodes"),
        (EDGES, {"labels": "1\n-1\n1\n1\n"}, "has the label -1"),
        (EDGES, {"labels": "0\n0.9\n0\n0\n"}, "has the label 0.9"),
        (EDGES, {"labels": "0,0\n1,0\n2,1\n"}, "no row for the node 3"),
        (EDGES, {"labels": "node,label\n0,0\n1,0\n2,1\n2,0\n3,0\n"}, "line 5: '2' in column 1 is listed twice"),
        (EDGES, {"labels": "node,label\n0,0\n1,0\n2,1\n2.5,0\n3,0\n"}, "line 5: '2.5' in column 1"),
        ("0,1\n1,2\n2,0\n", {"labels": "0\n1\n0\n"}, "could be of nodes or of edges"),
        ("1,2\n2,3\n", {"features": FEATURES}, "node 0 or node 1"),
        (EDGES, {"features": FEATURES.replace("2.5", "n/a")}, "features.csv, line 3: 'n/a'"),
        (EDGES, {"features": FEATURES.replace("0.5", "n/a").replace(",1", ",")}, "features.csv"),
        (EDGES, {"features": "age,label\n" + FEATURES}, "gives the answer away"),
        (EDGES, {"features": "0.5,0\n1.5,0\n2.5,1\n3.5,0\n", "labels": LABELS}, "gives the answer away"),
        (NAMED, {"features": FEATURES}, "The edges name their nodes"),
    ],
)
def test_unclear_input_is_refused_and_leaves_nothing(add, edges, tables, complaint):
    code, _, err = add(edges, **tables)
    assert (code, os.listdir("datasets")) == (1, [])
    assert complaint in err


@pytest.mark.parametrize(
    ("name", "complaint"), [("my_graph", "already exists"), ("../up", "cannot name"), ("a__b", "cannot name")]
)
def test_a_taken_or_unusable_name_is_refused(add, name, complaint):
    add(EDGES)
    code, _, err = add("7,8\n", "--name", name)
    assert (code, complaint in err, len(load_dataset("datasets/my_graph")[0])) == (1, True, 5)
