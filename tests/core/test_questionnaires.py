"""Items mapped through their correlations."""

import numpy as np
import pandas as pd
import pytest

import proxmap as pm

QUICK = {"method": "classical", "permutations": 1}


def answers(people, seed, gaps=0.1):
    """Grades for eight items around a circle."""
    random, angles = np.random.default_rng(seed), np.arange(8) * np.pi / 4
    liking = random.normal(size=(people, 2)) @ [np.cos(angles), np.sin(angles)]
    grades = (3 + liking + random.normal(0, 0.8, liking.shape)).round().clip(1, 5)
    grades[random.random(grades.shape) < gaps] = np.nan
    return pd.DataFrame(grades, columns=list("abcdefgh"))


def test_pairs_are_correlated_among_those_who_answered_both():
    frame = answers(30, 0, gaps=0.3)
    found, upper = pm.from_answers(frame), np.triu_indices(8, 1)
    assert found.condensed() == pytest.approx(np.sqrt(2 - 2 * frame.corr().to_numpy()[upper]))
    given = frame.notna().to_numpy(float)
    assert found.weights == pytest.approx((given.T @ given)[upper])
    assert pm.from_answers(frame * 1e200 + 1e205).condensed() == pytest.approx(found.condensed())


def test_idle_items_are_left_out_and_pairs_without_respondents_are_missing():
    frame = answers(20, 0, gaps=0).assign(same=3.0)
    frame.loc[:9, "a"] = frame.loc[8:, "b"] = np.nan
    found = pm.from_answers(frame)
    assert found.labels == tuple("abcdefgh") and found.missing_pairs == 1
    assert found.take(np.array([3, 2])).answers.columns == ("d", "c")
    assert "same" in found.notes[-2]
    assert pm.chance_test(pm.mds(found, starts=1), permutations=3).permuted == "answers"
    with pytest.raises(pm.InputError, match="two items or more"):
        pm.from_answers(frame[:2])


def test_a_column_off_the_common_scale_is_no_item_unless_it_is_named():
    items, random = answers(40, 0), np.random.default_rng(0)
    frame = items.assign(age=random.integers(18, 70, 40), height=random.normal(170, 9, 40))
    found = pm.from_answers(frame)
    assert found.condensed() == pytest.approx(pm.from_answers(items).condensed())
    assert "age, height, whose values lie off the items' scale of 1 to 5" in found.notes[-2]
    named = pm.analyze(frame, kind="questionnaire", features="a,b,c,d,age", **QUICK)
    assert named.labels == ("a", "b", "c", "d", "age")


def test_longer_scales_and_measurements_in_any_units_stay_items():
    random = np.random.default_rng(0)
    longer = answers(40, 0).assign(agreed=random.integers(5, 8, 40), ten=random.integers(0, 11, 40))
    assert len(pm.from_answers(longer)) == 10
    assert len(pm.from_answers(pm.example("wine"))) == 13


def test_regions_come_from_the_respondents_and_hold_the_true_places():
    few, many = (
        pm.bootstrap_regions(pm.from_answers(answers(n, 1)), resamples=50) for n in (60, 960)
    )
    assert 2.5 < np.median(few.half_axes / many.half_axes) < 6
    truth = pm.mds(pm.from_answers(answers(50_000, 2, gaps=0)), starts=1)
    assert few.contains(pm.procrustes(few.map, truth).coordinates).sum() >= 7


def test_chance_shuffles_the_answers():
    real = pm.mds(pm.from_answers(answers(100, 0)), starts=1)
    assert pm.chance_test(real, permutations=19).p_value == 0.05
    # Few respondents span few dimensions, which shuffled dissimilarities would take for structure.
    noise = pm.from_answers(np.random.default_rng(0).normal(size=(6, 20)))
    bare = pm.Dissimilarities(noise.condensed())
    ours, naive = (pm.chance_test(pm.mds(d, starts=1), permutations=39) for d in (noise, bare))
    assert naive.p_value < 0.05 < ours.p_value
