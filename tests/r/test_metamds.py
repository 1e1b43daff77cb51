import pytest
from r_figures import dissimilarities, figures

import proxmap as pm

R = figures("metamds")
every_map = pytest.mark.parametrize(
    ("data", "best"), [(data, best) for data in ("meadows", "presences") for best in R[data]]
)


def measured(data):
    if data == "meadows":
        return dissimilarities("meadows")
    return pm.dissimilarities(pm.example("meadows"), "jaccard")


@every_map
def test_the_stress_of_vegans_map_is_the_one_that_it_reports(data, best):
    fit = pm.stress(measured(data), best["points"], level="ordinal", ties=best["ties"])
    assert fit.stress1 == pytest.approx(best["stress"], rel=1e-6)


@every_map
def test_the_default_search_does_as_well_as_vegans_best_run(data, best):
    found = pm.mds(measured(data), best["dims"], level="ordinal", ties=best["ties"])
    assert found.fit.stress1 <= best["stress"] * (1 + 1e-4)
