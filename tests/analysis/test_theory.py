"""Constraints, rotation, questionnaires and card sorts, from the options to the verdict."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.distance import pdist
from shared_data import shared_path

import proxmap as pm

RANDOM = np.random.default_rng(0)
NAMES = list("abcdefghijkl")
DESIGN = pm.Table(RANDOM.normal(size=(12, 2)), NAMES, ["sugar", "fizz"])
D = pm.Dissimilarities(pdist(DESIGN.values * [2, 1]) * RANDOM.lognormal(0, 0.05, 66), NAMES)
QUICK = {"starts": 2, "permutations": 19}


def said(analysis):
    assert not analysis.failed
    return {note.code: note for note in analysis.verdict}


def test_a_true_theory_costs_nothing_and_is_not_tested_on_its_own_map(tmp_path):
    DESIGN.to_polars().reverse().write_csv(design := tmp_path / "design.csv")
    found = pm.analyze(D, constraint=design, metadata=design, rotate="fizz", **QUICK)
    assert "costs almost nothing" in said(found)["constraint"]
    assert found.variables is None and found.dimensions is None and design in found.inputs
    assert np.abs(found.map.coefficients) == pytest.approx(np.array([[0, 2], [1, 0]]), abs=0.1)
    pm.write_analysis(found, tmp_path / "out", report=False)
    record = json.loads((tmp_path / "out" / "summary.json").read_text())["map"]["constraint"]
    assert record["terms"] == ["sugar", "fizz"]
    assert record["free_stress1"] == pytest.approx(found.map.free.stress1)


def test_a_false_theory_is_no_better_than_chance():
    found = pm.analyze(D, constraint=DESIGN.values[::-1], **QUICK)
    assert "costs much" in said(found)["constraint"] and "no better than" in said(found)["map"]


def test_the_objects_beside_an_outlier_keep_their_own_variables():
    points = DESIGN.values + 40 * (np.arange(12) == 3)[:, None]
    found = pm.analyze(pm.Dissimilarities(pdist(points), NAMES), constraint=points, **QUICK)
    assert said(found) and found.outliers.chance.observed < 1e-3


def test_rotate_takes_a_saved_map_a_file_of_coordinates_or_a_feature(tmp_path):
    target = pm.classical(DESIGN).rotated(DESIGN.values[:, 1])
    pm.save_map(target, tmp_path / "old.proxmap")
    target.to_polars()[:1:-1].write_csv(tmp_path / "old.csv")
    for given in tmp_path / "old.proxmap", str(tmp_path / "old.csv"), "fizz", target:
        found = pm.analyze(DESIGN, method="classical", rotate=given, permutations=19)
        assert found.map.coordinates == pytest.approx(target.coordinates)
    with pytest.raises(pm.InputError, match="Did you mean 'fizz'"):
        pm.analyze(DESIGN, rotate="fiz")


def test_a_questionnaire_gives_its_items_with_regions():
    found = pm.analyze(shared_path("reference/data/pvq40.csv"), kind="questionnaire", **QUICK)
    assert len(found.labels) == len(found.regions.half_axes) == 40
    assert "correlations among 151 respondents" in said(found)["sources"]
    assert "shuffled answers" in said(found)["chance"] and found.features is None


def test_a_card_sort_is_mapped_by_its_shares():
    found = pm.analyze(Path(__file__).parents[1] / "cases" / "card_sort.csv", **QUICK)
    assert found.dissimilarities.condensed().sum() * 4 == 43
    assert "the mean of 4 sorters" in said(found)["sources"]
