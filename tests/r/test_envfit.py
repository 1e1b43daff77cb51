import numpy as np
from r_figures import figures, to_chance, to_rounding

import proxmap as pm

R = figures("envfit")
MEADOWS = pm.example("meadows")
POINTS = pm.Table(R["points"], MEADOWS.labels)


def test_fitted_variables():
    found = pm.fit_variables(POINTS, pm.example("meadows-sites"), permutations=9999)
    assert {vector.name for vector in found.vectors} == set(R["vectors"])
    for name, expected in R["vectors"].items():
        assert found[name].direction == to_rounding(expected["direction"])
        assert found[name].r_squared == to_rounding(expected["r_squared"])
        assert found[name].p_value == to_chance(expected["p_value"])
    assert found["management"].centroids == to_rounding(np.array(R["management"]["centroids"]))
    assert found["management"].r_squared == to_rounding(R["management"]["r_squared"])


def test_weighted_averages():
    assert pm.weighted_averages(POINTS, MEADOWS).coordinates == to_rounding(np.array(R["wascores"]))


def test_procrustes():
    expected = R["procrustes"]
    found = pm.procrustes(POINTS, pm.Table(expected["other"], MEADOWS.labels))
    for name in "scale", "rotation", "residuals", "sum_of_squares":
        assert getattr(found, name) == to_rounding(np.array(expected[name]))
