import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.spatial.distance import squareform
from worked import DP, codes

import proxmap as pm
from proxmap.core.matrices import pair_objects


def raised(share):
    square = DP.square()
    square[0, 1] *= 1 + share
    return square


def test_asymmetry_is_accepted_averaged_or_refused_by_its_size():
    assert not pm.Dissimilarities(raised(1e-12)).notes
    slight = pm.Dissimilarities(raised(0.02))
    assert slight.condensed()[0] == pytest.approx(5.05) and "asymmetry" in codes(slight)
    with pytest.raises(pm.InputError, match=r"A – B \(6 and 5\).*mean, lower, upper"):
        pm.Dissimilarities(raised(0.2), DP.labels)
    for choice, value in ("mean", 5.5), ("lower", 5), ("upper", 6):
        assert pm.Dissimilarities(raised(0.2), asymmetry=choice).condensed()[0] == value


@pytest.mark.parametrize("blank", [0, np.nan])
@pytest.mark.parametrize("keep", [np.tril, np.triu])
def test_an_empty_triangle_is_mirrored(blank, keep):
    square = np.where(keep(np.ones((6, 6))), DP.square(), blank)
    assert np.array_equal(pm.Dissimilarities(square).condensed(), DP.condensed())


def test_similarities_are_noticed():
    similar = 1 - DP.square() / 13
    with pytest.raises(pm.InputError, match="from_similarities"):
        pm.Dissimilarities(similar)
    np.fill_diagonal(similar, 0)
    assert "triangle-inequality" in codes(pm.Dissimilarities(similar))
    assert not DP.notes


@pytest.mark.parametrize("value", [-5, np.inf])
def test_an_impossible_value_is_named(value):
    with pytest.raises(pm.InputError, match="A – B"):
        pm.Dissimilarities([value, 1, 1], labels="ABC")


def test_a_frames_columns_are_aligned_by_label():
    frame = pd.DataFrame(DP.square(), index=list(DP.labels), columns=list(DP.labels))
    assert np.array_equal(pm.Dissimilarities(frame[list("FBDACE")]).square(), DP.square())
    assert (
        pm.Dissimilarities(pl.DataFrame(DP.to_dict() | {"label": list(DP.labels)})).labels
        == DP.labels
    )
    with pytest.raises(pm.InputError, match=r"Only in the rows: F. Only in the columns: G"):
        pm.Dissimilarities(frame.rename(columns={"F": "G"}))


def test_blocks_and_positions_match_the_square():
    condensed = np.random.default_rng(0).uniform(1, 2, 36)
    d, square = pm.Dissimilarities(condensed), squareform(condensed)
    assert np.array_equal(d.block([8, 0, 3], [3, 3, 1]), square[np.ix_([8, 0, 3], [3, 3, 1])])
    assert np.array_equal(square[pair_objects(9, np.arange(36))], condensed)
    with pytest.raises(IndexError):
        d.block([9], [0])


def test_later_changes_to_the_users_array_change_nothing():
    values = np.array([3.0, 4.0, 5.0])
    d, table = pm.Dissimilarities(values), pm.Table(values)
    values[0] = 9
    assert d.condensed()[0] == table.values[0, 0] == 3


def test_a_square_table_is_not_taken_for_a_matrix():
    def looks_like_matrix(square):
        return "taken-as-matrix" in codes(pm.classical(square))

    random = np.random.default_rng(0)
    assert looks_like_matrix(DP.square()) and looks_like_matrix(np.tril(DP.square()))
    assert not looks_like_matrix(random.normal(size=(6, 6)))
    # Sparse counts with a zero diagonal could as well be a directed graph.
    sparse = random.poisson(0.3, size=(12, 12)) * (1.0 - np.eye(12))
    with pytest.raises(pm.InputError, match=r"adjacency matrix.*pass it as a `Table`"):
        pm.classical(sparse)
    assert not looks_like_matrix(pm.Table(sparse))


def test_results_pickle_with_their_notes():
    copy = pickle.loads(pickle.dumps(pm.Dissimilarities(raised(0.01), DP.labels)))
    assert copy.labels == DP.labels and codes(copy) == {"asymmetry"}


@pytest.mark.parametrize("order", ["C", "F"])
def test_a_large_square_is_compared_with_its_transpose_in_every_cell(order):
    condensed = np.random.default_rng(0).uniform(1, 2, 520 * 519 // 2)
    square = np.asarray(squareform(condensed), order=order)
    assert np.array_equal(pm.Dissimilarities(square).condensed(), condensed)
    for cell in (0, 1), (519, 518), (127, 128), (300, 17):
        slipped = square.copy(order)
        slipped[cell] = 9
        with pytest.raises(pm.InputError, match="not symmetric"):
            pm.Dissimilarities(slipped)


@pytest.mark.parametrize(
    "rows",
    [
        [[1], [2, 3], [4, 5, 6]],
        [[0], [1, 0], [2, 3, 0], [4, 5, 6, 0]],
        [[1, 2, 4], [3, 5], [6]],
        [[0, 1, 2, 4], [0, 3, 5], [0, 6], [0]],
    ],
)
def test_a_typed_triangle(rows):
    for labels in None, "ABCD":
        assert pm.Dissimilarities(rows, labels).condensed().tolist() == [1, 2, 4, 3, 5, 6]
    assert len(pm.dendrite(rows).labels) == 4


def test_a_typed_triangle_with_a_constant_edge_needs_labels():
    rows = [[1], [0.5, 1], [0.25, 0.75, 1]]
    with pytest.raises(pm.InputError, match="may or may not be its diagonal"):
        pm.from_similarities(rows)
    assert pm.from_similarities(rows, labels="ABC").condensed().tolist() == [0.5, 0.75, 0.25]


def test_new_labels_may_be_an_array():
    assert pm.Dissimilarities(pm.Dissimilarities([3]), np.array(["a", "b"])).labels == ["a", "b"]


def test_a_matrix_from_scikit_bio():
    matrix = pytest.importorskip("skbio").DistanceMatrix([3, 4, 5], ["A", "B", "C"])
    assert pm.dendrite(matrix).arcs[0] == ("A", "C", 4, 1)


def test_new_labels_keep_the_weights():
    d = pm.Dissimilarities([3, 4, 5], weights=[1, 2, 1])
    assert pm.Dissimilarities(d, "ABC").weights.tolist() == [1, 2, 1]
