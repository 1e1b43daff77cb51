"""Card sorts and counts of co-occurrence."""

from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import proxmap as pm

LONG = Path(__file__).parents[1] / "cases" / "card_sort.csv"
CARDS = ("spoon", "fork", "kettle", "towel", "soap", "brush")
PILES = np.array([[1, 3, 2, 2, 1, 3], [3, 3, 2, 3, 1, 1], [2, 2, 2, 1, 1, 1], [1, 1, 3, 1, 2, 2]])


def parted(sources):
    assert isinstance(sources, pm.Sources) and sources.labels == CARDS
    return sources.values.tolist()


EXPECTED = [[float(a != b) for k, a in enumerate(row) for b in row[k + 1 :]] for row in PILES]


def wide(corner, stem, piles=PILES):
    return pd.DataFrame({corner: CARDS} | {f"{stem}{k}": row for k, row in enumerate(piles, 1)})


def saved(frame, folder):
    frame.to_csv(folder / "sort.csv", index=False)
    return folder / "sort.csv"


def test_a_long_export_is_recognised_in_a_file_and_in_frames():
    assert np.sum(EXPECTED) == 43
    for sources in (
        pm.read(LONG),
        pm.from_sorts(pd.read_csv(LONG)),
        pm.from_sorts(pl.read_csv(LONG)),
    ):
        assert parted(sources) == EXPECTED
    assert pm.mds(pl.read_csv(LONG)).stress1 == pm.mds(pm.read(LONG)).stress1
    assert pm.read(LONG, exclude="3,soap").values.shape == (3, 10)


@pytest.mark.parametrize(
    "frame",
    [
        wide("card", "participant "),
        wide("thing", "Sorter_"),
        wide("Card", "P", np.array(["", "red", "tall", "old"])[PILES]),
        pd.DataFrame(PILES, columns=CARDS).rename_axis("sorter").reset_index(),
    ],
)
def test_wide_sorts_are_recognised_by_their_headings(frame, tmp_path):
    assert parted(pm.read(saved(frame, tmp_path))) == EXPECTED
    assert parted(pm.from_sorts(frame)) == EXPECTED
    assert parted(pm.from_sorts(frame.set_index(frame.columns[0]))) == EXPECTED


def test_bare_piles_have_a_row_for_each_card():
    assert pm.from_sorts(PILES.T).values.tolist() == EXPECTED
    assert pm.from_sorts(PILES, transpose=True).values.tolist() == EXPECTED
    assert parted(pm.from_sorts(pm.Table(PILES.T, CARDS))) == EXPECTED


@pytest.mark.parametrize(
    "frame",
    [
        wide("card", "X"),
        pd.read_csv(LONG).iloc[:, [1, 3, 4]].set_axis(["item", "group", "subject"], axis=1),
    ],
)
def test_weak_evidence_asks(frame, tmp_path):
    with pytest.raises(pm.InputError, match=r"may be a card sort.*`kind` to sorts"):
        pm.read(saved(frame, tmp_path))
    assert parted(pm.read(saved(frame, tmp_path), kind="sorts")) == EXPECTED


def test_grades_and_trials_are_no_sorts(tmp_path):
    random = np.random.default_rng(0)
    grades = pd.DataFrame(random.integers(1, 6, (40, 12))).add_prefix("q")
    trials = pd.DataFrame({"subject": np.repeat(range(6), 6), "item": CARDS * 6})
    trials = trials.assign(group=trials.subject % 2, time=random.random(36))
    for frame in grades.rename_axis("participant").reset_index(), trials, wide("product", "X"):
        assert isinstance(pm.read(saved(frame, tmp_path)), pm.Table)


def test_a_share_counts_only_those_who_sorted_both_cards():
    mean = pm.from_sorts({"card": "abc", "x": [1, 1, 2], "y": [1, 2, None], "z": "ppp"}).mean()
    assert mean.condensed() == pytest.approx([1 / 3, 1 / 2, 1 / 2])
    assert mean.weights.tolist() == [3, 2, 2]


def test_a_card_in_two_piles_is_refused():
    twice = {"card": "abca", "pile": [1, 1, 2, 2], "sorter": "xxxx"}
    with pytest.raises(pm.InputError, match="Sorter 'x' has the card 'a' in two piles"):
        pm.from_sorts(twice)


def test_counts_are_compared_with_what_the_totals_lead_one_to_expect(tmp_path):
    counts = np.array([[0, 6, 2, 0], [6, 0, 1, 1], [2, 1, 0, 4], [0, 1, 4, 0]])
    expected = 1 / (1 + counts * counts.sum() / np.outer(counts.sum(0), counts.sum(0)))
    found = pm.from_cooccurrences(counts + 50 * np.eye(4)).condensed()
    assert found == pytest.approx(expected[np.triu_indices(4, 1)])
    (tmp_path / "pairs.csv").write_text("from,to,count\na,b,6\na,c,2\nb,c,1\nb,d,1\nc,d,4\n")
    listed = pm.read(tmp_path / "pairs.csv", similarity="cooccurrence")
    assert listed.condensed() == pytest.approx(found)
    with pytest.raises(pm.InputError, match="No other object occurs with 3"):
        pm.from_cooccurrences([1, 0, 0])
    with pytest.raises(pm.InputError, match="0 or more"):
        pm.from_cooccurrences([1, -1, 2])
