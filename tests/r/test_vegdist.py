import numpy as np
import pytest
from r_figures import figures, to_rounding

import proxmap as pm

R = figures("vegdist")


def first_pairs(d):
    return d.square()[np.triu_indices(8, 1)]


@pytest.mark.parametrize(
    ("example", "measure"),
    [
        (example, measure)
        for example in ("meadows", "wine", "meadows-sites")
        for measure in R[example]
    ],
)
def test_measures(example, measure):
    table = pm.example(example)
    if example == "wine":
        table = pm.Table(
            table.values, table.labels
        )  # without the cultivar, which Gower's would use
    assert first_pairs(pm.dissimilarities(table, measure)) == to_rounding(R[example][measure])


def test_minkowski():
    d = pm.dissimilarities(pm.example("wine"), "minkowski", p=3)
    assert first_pairs(d) == to_rounding(R["minkowski_3"])


def test_matching():
    d = pm.dissimilarities(pm.example("meadows").values > 0, "matching")
    assert first_pairs(d) == to_rounding(R["matching"])
