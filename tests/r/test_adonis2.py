import pytest
from r_figures import dissimilarities, figures, to_chance, to_rounding

import proxmap as pm

R = figures("adonis2")


@pytest.mark.parametrize(
    ("example", "groups"),
    [("meadows", "management"), ("meadows", "alternate"), ("wine", "cultivar")],
)
def test_permanova_and_dispersion(example, groups):
    expected = R[groups]
    found = pm.permanova(dissimilarities(example), expected["groups"], permutations=9999)
    assert list(found.df) == expected["df"]
    assert (found.f, found.r_squared) == to_rounding((expected["f"], expected["r_squared"]))
    assert found.p_value == to_chance(expected["p_value"])
    assert found.dispersion.f == to_rounding(expected["dispersion_f"])
    assert found.dispersion.spreads == to_rounding(expected["spreads"])
