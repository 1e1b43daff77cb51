"""Every assessment pairs a user's columns with the objects in the same way."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import proxmap as pm

FRAME = pd.DataFrame(np.random.default_rng(0).random((18, 3)), columns=list("xyz"))
FRAME["site"] = list("aabcbcacbabccbaabc")
SHUFFLED = FRAME.sample(frac=1, random_state=0)
PARTS = {
    "shuffled": SHUFFLED,
    "filtered": FRAME[FRAME.x > 0.2],
    "concatenated": pd.concat([FRAME[:9], FRAME[9:].reset_index(drop=True)]),
}


def figures(data, groups, table):
    map = pm.classical(data)
    return [
        pm.permanova(data, groups, permutations=9).f,
        pm.assess_groups(data, groups).silhouette,
        pm.adjusted_rand(pm.dendrite(data).cut(3), groups),
        *pm.assess_groups(data, groups, table).means[:, 0],
        pm.fit_variables(map, table, permutations=9).ranked[0].r_squared,
        np.linalg.norm(pm.weighted_averages(map, table).coordinates),
    ]


def by_position(frame):
    return figures(frame[["x", "y"]].to_numpy(), list(frame.site), frame[["z"]].to_numpy())


@pytest.mark.parametrize("name", PARTS)
@pytest.mark.parametrize("bare", [False, True])
def test_columns_of_one_frame_stay_together(name, bare):
    frame = PARTS[name]
    data = frame[["x", "y"]].to_numpy() if bare else frame[["x", "y"]]
    assert figures(data, frame.site, frame[["z"]]) == pytest.approx(by_position(frame))


def test_a_filtered_frame_finds_its_rows_in_the_whole():
    part = FRAME[3:-2]
    assert figures(part[["x", "y"]], FRAME.site, FRAME[["z"]]) == pytest.approx(by_position(part))
    with pytest.raises(pm.InputError, match="has 18 entries, and needs 13"):
        pm.fit_variables(pm.classical(part[["x", "y"]]), FRAME[["z"]].to_numpy())


def test_dropped_rows_are_dropped_from_the_other_columns():
    rows = FRAME[["x", "y"]].to_numpy(copy=True)
    rows[4, 0] = np.nan
    d = pm.dissimilarities(rows, missing="drop-rows")
    found = figures(d, list(FRAME.site), FRAME[["z"]].to_numpy())
    assert found == pytest.approx(by_position(FRAME.drop(index=4)))


def test_an_unlabelled_table_of_another_length_is_refused():
    with pytest.raises(pm.InputError, match="has 18 entries, and needs 10"):
        pm.fit_variables(FRAME[["x", "y"]].to_numpy()[:10], FRAME[["z"]].to_numpy())


@pytest.mark.parametrize(("first", "second"), [(FRAME, SHUFFLED), (SHUFFLED, FRAME)])
def test_one_index_in_two_orders_is_ambiguous(first, second):
    with pytest.raises(pm.InputError, match="by index or by position"):
        pm.permanova(first[["x", "y"]], second.site)
    with pytest.raises(pm.InputError, match="by index or by position"):
        pm.procrustes(first[["x", "y"]], second[["x", "y"]])


def test_groups_in_any_form():
    frame = FRAME.set_axis([f"s{i}" for i in range(18)])
    turned = frame[::-1]
    forms = [
        turned[["site"]],
        turned[["site"]].reset_index(),
        pm.Table(turned[["site"]].reset_index()),
        pl.DataFrame({"site": list(frame.site)}),
        frame[["site"]].to_numpy(),
        [list(members.index) for _, members in turned.groupby("site")],
    ]
    for groups in forms:
        assert figures(frame[["x", "y"]], groups, turned.z) == pytest.approx(by_position(frame))
    with pytest.raises(pm.InputError, match="Choose one of: z, site"):
        pm.assess_groups(frame[["x", "y"]], frame[["z", "site"]])


def test_lists_of_members_are_compared_as_groups():
    assert pm.adjusted_rand([["a", "b"], ["c", "d"]], [["a", "c"], ["b", "d"]]) == -0.5


def test_one_variable_in_any_form():
    map = pm.classical(FRAME[["x", "y"]].set_axis([f"s{i}" for i in range(18)]))

    def fit(variables):
        (found,) = pm.fit_variables(map, variables, permutations=9).ranked
        return type(found).__name__, round(found.r_squared, 9)

    codes = pd.Categorical(FRAME.site.map("abc".index))
    grouping = pm.assess_groups(map.dissimilarities, FRAME.site).grouping
    for form in list(FRAME.site), FRAME.site.to_numpy(), codes, {"code": codes}, grouping:
        assert fit(form) == fit(FRAME[["site"]])
    assert fit(dict(zip(map.labels[::-1], FRAME.z[::-1], strict=True))) == fit(FRAME.z)
    gapped = FRAME.z.mask(FRAME.x > 0.8)
    assert fit({"z": gapped.astype("Float64")}) == fit(gapped)
