import itertools
import pickle

import numpy as np
import pytest
from scipy.spatial.distance import pdist
from shared_data import MAPPED, reference, reference_dissimilarities
from worked import DP, P, V, codes

import proxmap as pm


def numbers(grouping):
    return sorted([int(label[1:]) for label in group] for group in grouping.groups)


def line(*values, labels=None):
    return pm.dissimilarities(pm.Table(values, labels=labels), standardize="none")


def test_stages_of_v():
    tree = pm.dendrite(V)
    first_stage = [(1, 2, 6), (2, 3, 5), (3, 4, 3), (4, 5, 4), (6, 7, 3), (7, 8, 7), (8, 9, 8)]
    expected = {(f"V{a}", f"V{b}", length, 1) for a, b, length in first_stage}
    assert set(tree.arcs) == expected | {("V5", "V6", 5, 2)}
    assert tree.length == 41
    assert tree.arcs.lengths.tolist() == [8, 7, 6, 5, 5, 4, 3, 3]
    assert tree.ratios == pytest.approx([8 / 7, 7 / 6, 6 / 5, 1, 5 / 4, 4 / 3, 1])


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"groups": 3}, [[1, 2, 3, 4, 5, 6, 7], [8], [9]]),
        ({"threshold": 5}, [[1], [2, 3, 4, 5, 6, 7], [8], [9]]),
        ({"rule": "natural"}, [[1], [2, 3, 4, 5], [6, 7], [8], [9]]),
        ({}, [[1], [2, 3, 4, 5, 6, 7], [8], [9]]),
        ({"rule": "deviation"}, [list(range(1, 10))]),
        ({"rule": "deviation", "deviations": 1}, [[1, 2, 3, 4, 5, 6, 7], [8], [9]]),
    ],
)
def test_cuts_of_v(options, expected):
    cut = pm.dendrite(V).cut(**options)
    assert numbers(cut) == expected
    assert len(cut.deleted) == len(expected) - 1


def test_cuts_record_their_reasons():
    tree = pm.dendrite(V)
    assert tree.cut(rule="deviation").threshold == pytest.approx(8.506937)
    assert tree.cut().ratio == pytest.approx(1.2)
    assert "no-clear-gap" in codes(tree.cut())
    assert "tied-cut" in codes(tree.cut(rule="natural"))
    assert "tied-cut" not in codes(tree.cut(groups=3))
    assert "no-clear-gap" not in codes(pm.dendrite(line(0, 1, 2, 10, 11)).cut())


def test_arcs_of_p():
    tree = pm.dendrite(DP)
    assert {arc.a + arc.b for arc in tree.arcs} == {"AE", "DE", "BE", "BC", "CF"}
    assert tree.length == pytest.approx(16.757519)


@pytest.mark.parametrize("name", [name for name in MAPPED if name != "morse_missing"])
def test_length_matches_r(name):
    expected = reference("maps")[name]["tree_length"]
    assert pm.dendrite(reference_dissimilarities(name)).length == pytest.approx(expected, rel=1e-8)


def test_min_size_on_usarrests():
    tree = pm.dendrite(reference_dissimilarities("usarrests"))
    assert tree.cut(groups=3).sizes.tolist() == [48, 1, 1]
    assert tree.cut(groups=3, min_size=5).sizes.tolist() == [31, 12, 7]


def test_min_size_matches_trying_each_deletion():
    from scipy.sparse.csgraph import connected_components

    def parts(arcs, kept):
        joined = np.zeros((40, 40))
        joined[arcs.first[kept], arcs.second[kept]] = 1
        return connected_components(joined, directed=False)[1]

    for seed, min_size in itertools.product(range(4), (2, 3, 7)):
        tree = pm.dendrite(np.random.default_rng(seed).normal(size=(40, 2)))
        kept = np.ones(39, dtype=bool)
        for arc in range(39):
            kept[arc] = False
            kept[arc] = np.bincount(parts(tree.arcs, kept)).min() < min_size
        cut = tree.cut(threshold=0, min_size=min_size)
        assert cut.deleted.tolist() == np.flatnonzero(~kept).tolist()


def test_gap_with_min_size_looks_past_outliers():
    tree = pm.dendrite(line(0, 1, 2, 3, 10, 11, 12, 13, 1000))
    assert tree.cut().sizes.tolist() == [8, 1]
    assert tree.cut(min_size=2).sizes.tolist() == [5, 4]
    assert tree.cut(min_size=4).sizes.tolist() == [5, 4]


def test_twins_have_a_zero_arc_that_enters_no_ratio():
    tree = pm.dendrite(line(0, 0, 3, 7))
    assert tree.arcs.lengths.tolist() == [4, 3, 0]
    assert tree.ratios == pytest.approx([4 / 3])
    assert tree.cut().groups == [["1", "2", "3"], ["4"]]
    assert pm.dendrite(line(0.3, 0.1 + 0.2, 3.3, 7.3)).cut().groups == tree.cut().groups
    assert pm.dendrite(line(0, 0, 5, 5)).cut().groups == [["1", "2"], ["3", "4"]]


def test_a_tied_cut_is_the_same_in_every_row_order():
    cuts = [
        pm.dendrite(line(*order, labels=["abcd"[value] for value in order])).cut(groups=2)
        for order in itertools.permutations(range(4))
    ]
    assert all(cut.groups == cuts[0].groups and "tied-cut" in codes(cut) for cut in cuts)


def test_rounding_does_not_make_an_arc_longer():
    tree = pm.dendrite(line(0.1, 0.2, 0.3, 0.4))
    assert len(tree.cut(threshold=0.1).groups) == 1
    assert len(tree.cut().groups) == len(tree.cut(rule="deviation").groups) == 1
    with pytest.raises(pm.InputError, match="no natural division"):
        tree.cut(rule="natural")


def test_missing_pairs_give_a_declared_forest():
    tree = pm.dendrite(pm.Dissimilarities([1, None, None, None, None, 2], labels="ABCD"))
    assert (tree.parts, tree.length) == (2, 3)
    assert "{A, B}, {C, D}" in next(note for note in tree.notes if note.code == "forest")
    assert tree.cut().groups == tree.cut(groups=2).groups == [["A", "B"], ["C", "D"]]
    assert tree.cut(groups=3).groups == [["A", "B"], ["C"], ["D"]]
    with pytest.raises(pm.InputError, match="must be 2 or more"):
        tree.cut(groups=1)


@pytest.mark.parametrize("values", [[5], [5, 7], [5, 5, 5, 5]])
def test_few_or_identical_objects_make_one_group(values):
    tree = pm.dendrite(line(*values))
    assert len(tree.arcs) == len(tree.to_polars()) == len(values) - 1
    assert tree.cut().sizes.tolist() == tree.cut(rule="deviation").sizes.tolist() == [len(values)]


@pytest.mark.parametrize("unit", [1e-150, 1e-9, 1e8, 1e150])
@pytest.mark.parametrize("measure", ["euclidean", "cityblock"])
def test_the_unit_scales_arcs_and_leaves_groups(unit, measure):
    plain = pm.dendrite(pm.Dissimilarities(pdist(P.values, measure)))
    for d in (
        pm.Dissimilarities(pdist(P.values, measure) * unit),
        pm.dissimilarities(P.values * unit, measure, standardize="none"),
    ):
        tree = pm.dendrite(d)
        assert tree.arcs.lengths / unit == pytest.approx(plain.arcs.lengths)
        for options in {}, {"groups": 4}, {"rule": "deviation", "deviations": 0.5}:
            assert tree.cut(**options).groups == plain.cut(**options).groups


def test_an_offset_changes_nothing():
    shifted = pm.dissimilarities(pm.Table(P.values + 1e9, P.labels), standardize="none")
    assert [arc[:2] for arc in pm.dendrite(shifted).arcs] == [a[:2] for a in pm.dendrite(DP).arcs]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": 2, "rule": "gap"}, "only one"),
        ({"groups": 10}, "from 1 to 9"),
        ({"threshold": float("nan")}, "`threshold`"),
        ({"threshold": -1}, "`threshold`"),
        ({"rule": "widest"}, "natural"),
        ({"min_size": 0}, "`min_size`"),
        ({"groups": 4, "min_size": 3}, "no more than 2 groups"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(pm.InputError, match=message):
        pm.dendrite(V).cut(**options)


def test_a_tree_pickles_and_prints():
    tree = pickle.loads(pickle.dumps(pm.dendrite(V)))
    assert "8 arcs, length 41" in repr(tree)
    assert "V8 – V9 (8)" in repr(tree.arcs)
    assert tree.arcs[-1] == ("V6", "V7", 3, 1)
