import numpy as np
import pytest
from worked import V, codes

import proxmap as pm


def numbers(grouping):
    return [[int(label[1:]) for label in group] for group in grouping.groups]


def naive_balls(square, radius, inclusive):
    """The method as written, for whole numbers, whose sums are exact."""
    left, found = list(range(len(square))), []
    while left:
        within = square <= radius if inclusive else (square < radius) | (square == 0)
        held = {i: [j for j in left if within[i, j]] for i in left}
        centre = min(left, key=lambda i: (-len(held[i]), square[i, held[i]].sum(), i))
        found.append((centre, held[centre]))
        left = [i for i in left if i not in held[centre]]
    return found


def test_balls_of_v():
    found = pm.balls(V)
    assert numbers(found) == [[3, 4, 5], [6, 7, 8], [1, 2], [9]]
    assert (found.radius, found.radius_set_by) == (8, "V9")
    assert list(found.rounds[0].counts.values()) == [2, 3, 3, 3, 3, 3, 3, 2, 1]
    assert found.rounds[2].counts == {"V1": 2, "V2": 2, "V9": 1}
    assert [turn.centre for turn in found.rounds] == ["V4", "V7", "V1", "V9"]
    assert found.nearest.tolist() == [6, 5, 3, 3, 4, 3, 3, 7, 8]


def test_options_on_v():
    recomputed = pm.balls(V, recompute_radius=True)
    assert numbers(recomputed) == numbers(pm.balls(V))
    assert [turn.radius for turn in recomputed.rounds[:3]] == [8, 8, 32]
    assert numbers(pm.balls(V, inclusive=True)) == [[2, 3, 4, 5], [6, 7, 8], [1], [9]]
    narrow = pm.balls(V, "deviation", deviations=1)
    assert narrow.radius == pytest.approx(6.492409)
    assert numbers(narrow) == [[3, 4, 5], [6, 7], [1, 2], [8], [9]]


def test_a_zero_radius_keeps_duplicates_together():
    found = pm.balls(pm.Table([0, 0, 5, 5]))
    assert found.groups == [["1", "2"], ["3", "4"]]
    assert "zero-radius" in codes(found)


def test_the_origin_breaks_ties():
    d = pm.dissimilarities(pm.Table([9, 10, 1, 3, 30, 20], labels="abcdef"), standardize="none")
    assert [turn.centre for turn in pm.balls(d, 2.5).rounds] == list("acef")
    assert [turn.centre for turn in pm.balls(d, 2.5, tie="origin").rounds] == list("cafe")
    with pytest.raises(pm.InputError, match="no origin"):
        pm.balls(V, tie="origin")


@pytest.mark.parametrize(("n", "radius", "inclusive"), [(60, 3, False), (500, 9, True)])
def test_matches_the_naive_method_in_any_unit_and_order(n, radius, inclusive):
    random = np.random.default_rng(n)
    values = random.integers(0, n // 15 + 8, size=(n, 2))
    square = np.abs(values[:, None] - values).sum(axis=2)
    expected = naive_balls(square, radius, inclusive)
    for unit, n_jobs in (1, 1), (0.1, 2), (1e-150, 3), (1e150, 1):
        order = random.permutation(n)
        table = pm.Table(values[order] * unit, labels=order)
        d = pm.dissimilarities(table, "manhattan", standardize="none")
        found = pm.balls(d, radius * unit, inclusive=inclusive, n_jobs=n_jobs)
        assert [(int(r.centre), list(map(int, r.members))) for r in found.rounds] == expected


def test_missing_pairs_are_outside():
    found = pm.balls(pm.Dissimilarities([1, None, None, None, None, 2], labels="ABCD"))
    assert found.groups == [["A", "B"], ["C"], ["D"]]
    assert "missing-pairs" in codes(found)


@pytest.mark.parametrize("recompute", [False, True])
def test_one_object_is_one_ball(recompute):
    assert pm.balls(pm.Dissimilarities([[0]]), recompute_radius=recompute).groups == [["1"]]


@pytest.mark.parametrize(
    "options",
    [{"radius": -1}, {"radius": "wide"}, {"tie": "first"}, {"radius": 3, "recompute_radius": True}],
)
def test_bad_options_are_named(options):
    with pytest.raises(pm.InputError, match=f"`{next(iter(options))}`"):
        pm.balls(V, **options)


def test_iris_has_the_same_groups_in_every_unit_and_as_a_matrix():
    from sklearn.datasets import load_iris

    def all_groups(d):
        tree = pm.dendrite(d)
        cuts = [tree.cut(rule=rule) for rule in ("gap", "natural", "deviation")]
        cuts += [tree.cut(groups=k, min_size=size) for k in (3, 12) for size in (1, 4)]
        found = [pm.balls(d), pm.balls(d, inclusive=True), pm.balls(d, recompute_radius=True)]
        return [grouping.groups for grouping in (*cuts, *found, pm.balls(d, "deviation"))]

    cm, mm, inches = (
        pm.dissimilarities(load_iris().data * unit, standardize="none")
        for unit in (1, 10, 1 / 2.54)
    )
    expected = all_groups(cm)
    assert all_groups(mm) == all_groups(inches) == expected
    assert all_groups(pm.Dissimilarities(cm.square())) == expected


def test_a_radius_is_never_negative_zero():
    assert "Radius 0," in pm.balls(pm.Dissimilarities([-0.0, 1, 1, 1, 1, -0.0])).summary()
