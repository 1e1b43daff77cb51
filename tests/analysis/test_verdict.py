"""The conclusion on a map follows from all the evidence, and a fault costs one paragraph."""

from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.distance import pdist
from shared_data import shared_path
from worked import codes

import proxmap as pm
from proxmap.analysis.grading import Grade, grade
from proxmap.analysis.sections import soundness
from proxmap.plot.panel import blank_axes

CASES = Path(__file__).parents[1] / "cases"
PRAISE = "confidence", "reliable", "reproduces", "excellent", "good", "fit better than chance"


def analyze(source, **options):
    return pm.analyze(source, **{"starts": 4, "permutations": 39, **options})


def said(analysis):
    return {paragraph.code: str(paragraph) for paragraph in analysis.verdict}


def praise(analysis):
    text = said(analysis)["map"] + said(analysis).get("chance", "")
    return [word for word in PRAISE if word in text]


def sheet(random, n=30, noise=0.08):
    """Six features of objects that lie near a plane."""
    return random.normal(size=(n, 2)) @ random.normal(size=(2, 6)) + random.normal(0, noise, (n, 6))


def test_a_good_map_is_praised_first():
    found = analyze(sheet(np.random.default_rng(0)))
    assert said(found)["map"].startswith("This map can be read with confidence.")


def test_one_row_makes_the_fit_of_noise():
    found = analyze(CASES / "outlier_on_noise.csv")
    (name,) = found.outliers.labels
    first = f"This map owes its fit to an outlier, {name}, and the rest is no better than chance."
    assert said(found)["map"].startswith(first) and not praise(found)
    assert found.table.values.max(axis=1).argmax() == found.labels.positions[name]
    assert said(found)["chance"].startswith(f"Without {name}") and "features" not in said(found)
    assert first in pm.plot.map(found, blank_axes()).texts[0].get_text().replace("\n", " ")


@pytest.mark.parametrize("method", ["ratio", "interval", "ordinal"])
@pytest.mark.parametrize("as_matrix", [False, True])
def test_two_outliers_earn_no_praise_either(method, as_matrix):
    rows = np.random.default_rng(1).normal(size=(30, 7))
    rows[:2] += [[60], [-90]]
    found = analyze(pm.Dissimilarities(pdist(rows)) if as_matrix else rows, method=method)
    assert grade(found).is_warning and set(found.outliers.labels) == {"1", "2"}


@pytest.mark.parametrize(("objects", "far"), [(5, 1), (30, 4)])
def test_outliers_among_few_objects_or_on_one_spot(objects, far):
    rows = np.random.default_rng(1).normal(size=(objects, 6))
    rows[:far] += 50
    found = analyze(rows)
    assert len(found.outliers.labels) == far and grade(found) is Grade.OUTLIER_ON_NOISE


def test_an_outlier_does_not_spoil_a_map_that_shows_the_rest():
    points = np.r_[np.random.default_rng(0).normal(size=(20, 2)), [[40, 0]]]
    found = analyze(pm.Dissimilarities(pdist(points)))
    assert found.outliers.labels == ("21",) and grade(found) is Grade.EXACT


def test_the_jackknife_survives_the_loss_of_a_far_outlier():
    found = pm.analyze(CASES / "outlier_1e9.csv", method="ordinal")
    assert np.isfinite(found.stability.relative).all() and grade(found).is_warning


def test_a_low_stress_that_random_data_reach_is_not_praised():
    rows = np.random.default_rng(0).normal(size=(30, 3)) * [100, 100, 1]
    found = analyze(rows, standardize="none")
    assert found.map.stress1 < 0.01 and grade(found) is Grade.CHANCE and not praise(found)


def test_a_stress_that_is_owed_to_ties():
    apart = pdist(np.random.default_rng(0).normal(size=(40, 2)))
    found = analyze(pm.Dissimilarities(1.0 + (apart > np.quantile(apart, 0.05))), method="ordinal")
    assert found.map.stress1 < 0.05 and grade(found) is Grade.TIES and not praise(found)
    assert "95% of them at one value" in said(found)["map"]


def test_words_that_seldom_occur_together():
    words = shared_path("reference/data/canada_cooccurrence.csv")
    found = analyze(words, similarity="subtract", method="ordinal", starts=1, permutations=19)
    assert grade(found) is Grade.TIES and not praise(found) and "97%" in said(found)["map"]
    assert found.ties.stress1 == pytest.approx(0.398, abs=0.01)


@pytest.mark.parametrize("method", ["ratio", "ordinal"])
def test_a_few_similarities_taken_for_distances_are_not_praised(method):
    assert not praise(analyze(CASES / "similarity_zero_diagonal.csv", method=method))


@pytest.mark.parametrize(("broken", "topic"), [("jackknife", "misfit"), ("chance_test", "chance")])
def test_a_fault_costs_one_assessment(broken, topic, monkeypatch, tmp_path):
    monkeypatch.setattr(soundness, broken, lambda *args, **options: 1 / 0)
    rows = sheet(np.random.default_rng(0), n=12)
    with pytest.warns(RuntimeWarning, match="An assessment failed"):
        found = analyze(rows)
    assert found.failed == (topic,) and "assessment-failed" in codes(found) and found.groups
    assert (grade(found) is Grade.UNTESTED) == (topic == "chance")
    assert "summary.json" in pm.write_analysis(found, tmp_path, report=False).names
    # In the tests, such a fault is an error.
    with pytest.raises(RuntimeWarning):
        analyze(rows)
