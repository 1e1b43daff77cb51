"""Spline level: against smacof, against SciPy's B-splines, and where it could collapse."""

import json

import numpy as np
import pytest
from scipy.interpolate import BSpline
from scipy.optimize import nnls
from scipy.spatial.distance import pdist
from shared_data import reference, reference_dissimilarities

import proxmap as pm


@pytest.mark.parametrize("name", ["kinship", "ekman"])
def test_stress_is_as_low_as_smacofs(name):
    found = pm.mds(reference_dissimilarities(name), level="spline")
    assert found.stress1 <= 1.001 * reference("models")[f"{name}_spline_stress1"]


def test_stress_matches_a_fit_of_summed_b_splines():
    random = np.random.default_rng(0)
    points = random.normal(size=(15, 2))
    distances = pdist(points)
    delta = (distances**2 * random.lognormal(0, 0.3, len(distances))).round(1)
    inner = np.quantile(np.unique(delta), [1 / 3, 2 / 3], method="weibull")
    knots = [*[delta.min()] * 3, *inner, *[delta.max()] * 3]
    rising = BSpline.design_matrix(delta, knots, 2).toarray()[:, ::-1].cumsum(axis=1)
    expected = nnls(rising, distances)[1] / np.linalg.norm(distances)
    found = pm.stress(pm.Dissimilarities(delta), points, level="spline")
    assert found.stress1 == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("grades", [1, 2, 3])
def test_few_distinct_values_leave_a_fit_between_interval_and_ordinal(grades):
    d = pm.Dissimilarities(np.random.default_rng(0).integers(1, grades + 1, 45))
    found = pm.mds(d, level="spline", starts=4)
    ordinal = pm.stress(d, found, level="ordinal", ties="secondary").stress1
    assert ordinal - 1e-9 <= found.stress1 <= pm.stress(d, found, level="interval").stress1 + 1e-9


def test_clusters_that_collapse_at_ordinal_level_keep_their_insides():
    cluster = np.arange(24) % 3
    rows = np.random.default_rng(0).normal(size=(24, 8)) + 10 * np.eye(8)[cluster]
    d = pm.Dissimilarities(pdist(rows))
    assert pm.mds(d, level="ordinal", starts=4, collapse="keep").collapsed
    found = pm.mds(d, level="spline", starts=4)
    assert pdist(found.coordinates[cluster == 0]).mean() > 0.2 * pdist(rows[cluster == 0]).mean()


def test_sources_get_a_spline_each():
    drinks = pm.example("drinks")
    bent, straight = (pm.indscal(drinks, level=x, starts=2) for x in ("spline", "interval"))
    assert bent.stress1 < straight.stress1


@pytest.mark.parametrize(("level", "version"), [("interval", 1), ("spline", 2)])
def test_a_file_has_the_lowest_version_that_holds_it(level, version, tmp_path):
    pm.save_map(pm.mds(pm.example("cities"), level=level, starts=1), tmp_path / "map")
    with np.load(tmp_path / "map") as members:
        assert json.loads(members["proxmap.json"])["version"] == version
    assert pm.load_map(tmp_path / "map").level == level
