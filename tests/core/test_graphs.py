"""Graphs: shortest paths on request, and no adjacency matrix mistaken for dissimilarities."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from click.testing import CliRunner
from scipy import sparse
from scipy.spatial.distance import squareform

import proxmap as pm
from proxmap.cli.main import cli

EDGES = [(0, 1, 2.0), (1, 2, 3.0), (2, 3, 1.0), (3, 0, 10.0), (1, 0, 7.0)]
PATHS = [2, 5, 6, 3, 4, 1]
MATRIX = np.array([[0, 2, 0, 10], [0, 0, 3, 0], [0, 0, 0, 1], [0, 0, 0, 0]])
LISTED = pd.DataFrame(EDGES, columns=["source", "target", "distance"])
RING = np.roll(np.eye(90), 1, axis=1) + np.roll(np.eye(90), -1, axis=1)
FORMS = {
    "tuples": EDGES,
    "array of edges": np.array(EDGES),
    "pandas": LISTED,
    "values first": LISTED[["distance", "source", "target"]],
    "polars": pl.DataFrame(EDGES, schema=["u", "v", "km"], orient="row"),
    "dense": MATRIX,
    "sparse": sparse.csr_array(MATRIX + MATRIX.T),
    "frame": pd.DataFrame(MATRIX, list("abcd"), list("abcd"))[list("dcba")],
    "pairs": pm.Dissimilarities([2, np.nan, 10, 3, np.nan, 1]),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_paths(form):
    assert pm.shortest_paths(FORMS[form]).condensed().tolist() == PATHS


def test_a_ring_is_mapped_as_a_circle():
    radii = np.linalg.norm(pm.classical(pm.shortest_paths(RING)).coordinates, axis=1)
    assert radii == pytest.approx(radii[0]) and radii[0] > 10


def test_weights_are_lengths_or_strengths_as_the_caller_says():
    weighted = LISTED.rename(columns={"distance": "weight"})
    with pytest.raises(pm.InputError, match="'weight' may hold lengths or strengths"):
        pm.shortest_paths(weighted)
    assert pm.shortest_paths(weighted, lengths="values").condensed().tolist() == PATHS
    assert pm.shortest_paths(weighted, lengths="steps").condensed().tolist() == [1, 2, 1, 1, 2, 1]
    strengths = pm.shortest_paths(weighted, lengths="reciprocal")
    assert strengths.condensed()[:3] == pytest.approx([1 / 7, 1 / 7 + 1 / 3, 1 / 10])


def test_separate_parts_and_bad_edges_are_named():
    d = pm.shortest_paths([("a", "b", 0), ("b", "c", 1), ("x", "y", 1)])
    assert d.condensed()[:2].tolist() == [0, 1] and d.missing_pairs == 6
    assert "2 parts" in d.notes[-1] and "x" in d.notes[-1]
    with pytest.raises(pm.InputError, match="b – c has the value -1"):
        pm.shortest_paths([("a", "b", 1), ("b", "c", -1)])


@pytest.mark.parametrize("lengths", [1, np.add.outer(np.arange(90), np.arange(90))])
def test_an_adjacency_matrix_is_not_taken_for_dissimilarities(lengths, tmp_path):
    np.savetxt(path := tmp_path / "ring.csv", RING * lengths, delimiter=",")
    for source in RING * lengths, path:
        with pytest.raises(pm.InputError, match="shortest_paths"):
            pm.analyze(source)


def test_zeros_within_true_groups_are_dissimilarities():
    group = np.arange(40) < 36
    assert pm.classical(1.0 * (group[:, None] != group), dims=1).stress1 < 1e-6


def test_other_readings_of_a_graph_offer_its_paths(tmp_path):
    rows = [(node, (node + k) % 40, k) for node in range(40) for k in (1, 2)]
    edges = pd.DataFrame(rows, columns=["source", "target", "distance"])
    assert "`shortest_paths`" in repr(pm.mds(edges, starts=1))
    for bare in edges[["source", "target"]], edges.rename(columns={"distance": "weight"}):
        bare.to_csv(tmp_path / "edges.csv", index=False)
        for source in bare, tmp_path / "edges.csv":
            with pytest.raises(pm.InputError, match="shortest_paths"):
                pm.analyze(source)


def test_a_sparse_or_directed_adjacency_matrix_is_not_taken_for_features():
    for graph in (
        sparse.csr_array(RING),
        sparse.csr_array(RING + np.eye(90)),
        np.eye(90, k=1) + np.eye(90, k=-7),
        np.eye(90, k=1) + np.diag(np.arange(90) % 9 == 0),
        sparse.csr_array(3 * np.eye(90, k=1) + np.eye(90)),
    ):
        with pytest.raises(pm.InputError, match="shortest_paths"):
            pm.mds(graph)
    assert len(pm.classical(pm.Table(sparse.csr_array(RING))).labels) == 90


def test_a_weighted_directed_graph_with_some_loops_is_not_taken_for_features(tmp_path):
    random = np.random.default_rng(0)
    graph = random.uniform(1, 9, (20, 20)).round(1) * (random.random((20, 20)) < 0.2)
    assert 0 < np.count_nonzero(graph.diagonal()) < 20
    np.savetxt(bare := tmp_path / "bare.csv", graph, delimiter=",")
    pd.DataFrame(graph).to_csv(numbered := tmp_path / "numbered.csv")
    for source in graph, sparse.csr_array(graph), pd.DataFrame(graph), bare, numbered:
        with pytest.raises(pm.InputError, match=r"adjacency matrix\. Set `lengths`"):
            pm.analyze(source)
    for path in bare, numbered:
        assert np.array_equal(pm.read(path, kind="table").values, graph)
        paths = pm.read(path, lengths="values")
        assert np.array_equal(paths.condensed(), pm.shortest_paths(graph).condensed())
    assert len(pm.classical(pd.DataFrame(graph).add_prefix("species ")).labels) == 20


@pytest.mark.parametrize(
    ("text", "lengths", "paths"),
    [
        ("source,target,distance\n0,1,2\n1,2,3\n2,3,1\n3,0,10\n", "values", PATHS),
        ("source,target,weight\na,b,0.5\nb,c,0.25\n", "reciprocal", [2, 6, 4]),
        ("source,target\n1,2\n2,3\n3,4\n", "steps", [1, 2, 3, 1, 2, 1]),
        ("1 2\n2 3\n3 4\n", "steps", [1, 2, 3, 1, 2, 1]),
        ("ann,bob\nbob,cy\ncy,di\n", "steps", [1, 2, 3, 1, 2, 1]),
        ("from,to\nann,bob\nbob,cy\ncy,di\n", "steps", [1, 2, 3, 1, 2, 1]),
        (",a,b,c,d\na,0,2,0,10\nb,0,0,3,0\nc,0,0,0,1\nd,0,0,0,0\n", "values", PATHS),
    ],
)
def test_the_command_line_takes_a_graphs_paths(text, lengths, paths, tmp_path):
    (path := tmp_path / "graph.csv").write_text(text)
    result = CliRunner().invoke(cli, ["distances", str(path), "--lengths", lengths, "--json"])
    assert squareform(json.loads(result.stdout)["matrix"]).tolist() == paths


def test_an_analysis_takes_the_paths_of_a_graph_in_memory():
    analysis = pm.analyze(LISTED, lengths="values", method="classical", permutations=9)
    assert analysis.dissimilarities.condensed().tolist() == PATHS


def test_different_objects_are_not_called_identical():
    analysis = pm.analyze(pm.Dissimilarities(RING[:30, :30]), permutations=9, starts=1)
    assert "identical" not in repr(analysis)


@pytest.mark.parametrize("measured", [pm.shortest_paths, lambda pairs: pairs])
def test_integer_nodes_join_back(measured):
    ends = {"source": [0, 0, 0, 7, 7, 12], "target": [7, 12, 30, 12, 30, 30]}
    pairs = pd.DataFrame({**ends, "distance": [3.0, 4, 5, 5, 4, 3]})
    nodes = pd.DataFrame(index=[30, 0, 12, 7]).join(pm.classical(measured(pairs)).to_pandas())
    assert np.linalg.norm(nodes.loc[0] - nodes.loc[30]) == pytest.approx(5)
