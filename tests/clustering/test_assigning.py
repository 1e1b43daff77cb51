import numpy as np
import pandas as pd
import pytest

import proxmap as pm

RANDOM, SIDE = np.random.default_rng(0), np.arange(30) % 2
MIXED = pd.DataFrame(
    {
        "size": RANDOM.normal(size=30) + 9 * SIDE,
        "wet": SIDE == 1,
        "soil": ["rock", *np.array(["peat", "sand"])[SIDE[1:]]],
        "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(99 * SIDE + np.arange(30), "D"),
    }
)


@pytest.mark.parametrize("method", ["auto", "kmedoids", "ward"])
def test_dissimilarities_are_matched_by_label(method):
    places, names = np.arange(12) + 40 * (np.arange(12) // 4), list("abcdefghijkl")
    frame = pd.DataFrame(abs(places - places[:, None]), names, names)
    found = pm.cluster(pm.Dissimilarities(frame), 3, method)
    for new in frame, frame[names[::-1]], frame.to_numpy():
        assert found.assign(new).tolist() == found.membership.tolist()
    for one in frame.loc["a"][::-1], frame.loc["a"][::-1].to_dict():
        assert found.assign(one).tolist() == [found.membership[0]]
    with pytest.raises(pm.InputError, match="zz"):
        found.assign(frame.rename(columns={"a": "zz"}))
    with pytest.warns(UserWarning, match="no column for a"):
        assert found.assign(frame[names[1:]]).tolist() == found.membership.tolist()


def test_a_mixed_row_comes_in_any_form_and_an_unseen_category_is_named():
    found = pm.cluster(pm.dissimilarities(MIXED, "gower"), 2, "kmedoids")
    for row in 0, 1:  # no medoid is on rock, but it has been seen
        for new in MIXED.iloc[row], MIXED.iloc[row].to_dict(), MIXED[row : row + 1]:
            assert found.assign(new).tolist() == [found.membership[row]]
    with pytest.warns(UserWarning, match="No grouped object has the soil 'clay'"):
        assert found.assign(MIXED[:2].assign(soil="clay")).tolist() == found.membership[:2].tolist()


def test_a_refusal_offers_no_option_of_maps():
    with pytest.raises(pm.InputError, match=r"is missing.*pairwise\.$"):
        pm.cluster(MIXED[["size", "wet"]], 2).assign([[np.nan, 1]])


def test_true_and_false_are_not_described_as_high_and_low():
    found = pm.cluster(MIXED[["size", "wet"]], 2)
    assert sorted(found.descriptions) == ["wet no, low size", "wet yes, high size"]
    found = pm.cluster(MIXED[["size"]].assign(wet=(SIDE == 1) | (MIXED.index < 6)), 2, "kmeans")
    assert not any("low wet" in text or "high wet" in text for text in found.descriptions)


def test_a_gap_in_a_mixed_frame_suggests_gower():
    gapped = MIXED.assign(size=MIXED["size"].where(MIXED.index > 0))
    with pytest.raises(pm.InputError, match=r"is missing.*`measure` to gower"):
        pm.cluster(gapped)
    with pytest.raises(pm.InputError, match=r"is missing(?!.*gower)"):
        pm.cluster(gapped[["size", "wet"]])
