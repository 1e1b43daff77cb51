"""Answers that would be misread: codes for no answer, unranked items and rankings in columns."""

import numpy as np
import pandas as pd
import pytest

import proxmap as pm

RANDOM = np.random.default_rng(0)
GRADES = pd.DataFrame(RANDOM.integers(1, 6, (40, 6)), columns=list("abcdef"))
RANKS = RANDOM.random((12, 7)).argsort(axis=1) + 1


@pytest.mark.parametrize("code", [9, 99, 998, -1, -99])
def test_a_code_for_no_answer_is_refused_until_it_is_declared(code):
    coded = GRADES.assign(age=np.arange(20, 60))
    coded.loc[:2, ["b", "e"]] = code
    for method in pm.from_answers, pm.unfold:
        with pytest.raises(pm.InputError, match=f"1 to 5, but for {code} in 6 cells of b, e.*`na_"):
            method(coded)
    found, clean = pm.Table(coded, na_values=[code]), coded.replace(code, np.nan)
    assert pm.from_answers(found).condensed() == pytest.approx(pm.from_answers(clean).condensed())


def test_counts_and_scores_hold_no_codes():
    for seed in range(100):
        random = np.random.default_rng(seed)
        for values in random.poisson(2, (40, 8)), random.integers(0, 101, (10, 8)):
            assert len(pm.from_answers(values)) == 8


def test_a_zero_for_unranked_items_is_not_taken_for_the_best():
    top = np.where(RANKS > 3, 0, RANKS)
    with pytest.raises(pm.InputError, match="one worst rank, 4, in its place"):
        pm.unfold(top, best="low")
    with pytest.raises(pm.InputError, match="rankings of 7 items"):
        pm.analyze(top)
    assert pm.unfold(top, best="high", starts=1).best == "high"


def test_rankings_in_columns_are_refused():
    with pytest.raises(pm.InputError, match="Each column is a ranking of the 7 rows"):
        pm.unfold(RANKS.T, best="low")


def test_cards_by_numbered_columns_may_be_a_sort(tmp_path):
    file = tmp_path / "piles.csv"
    file.write_text("card,11,12,13,14\ncup,1,3,2,1\nmug,1,3,4,1\nmop,3,1,4,4\nrag,3,1,1,2\n")
    with pytest.raises(pm.InputError, match="may be a card sort"):
        pm.read(file)
