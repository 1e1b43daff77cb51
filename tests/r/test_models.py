import numpy as np
import pytest
from r_figures import dissimilarities, figures, to_chance, to_rounding

import proxmap as pm

R = figures("models")
D = dissimilarities("meadows")
SITES = pm.example("meadows-sites").to_pandas().loc[list(D.labels)].assign(**R["columns"])


def near(name):
    return pm.dissimilarities(SITES[[name]], standardize="none")


def fitted(expected, **options):
    formula = expected["formula"].replace("pH", "numeric(pH)")
    return pm.permanova(D, formula, metadata=SITES, tests=expected["tests"], **options)


@pytest.mark.parametrize("expected", R["models"], ids=lambda model: model["formula"])
def test_tables(expected):
    table = fitted(expected, permutations=9).table()
    assert table["term"] == [*expected["terms"], "Residual", "Total"]
    assert table["df"] == expected["df"]
    assert table["sum_of_squares"] == to_rounding(expected["sum_of_squares"])
    assert table["f"][:-2] == to_rounding(expected["f"])


@pytest.mark.parametrize(
    ("name", "units"), [("covariate", None), ("whole_plots", "plot"), ("within_plots", "plot")]
)
def test_p_values_of_one_term(name, units):
    found = fitted(R[name], units=units, permutations=9999)
    assert [found.f] == to_rounding(R[name]["f"])
    assert found.p_value == to_chance(R[name]["p_value"])


def test_conditioned_dbrda():
    expected = R["dbrda"]
    found = pm.dbrda(D, "management + nitrogen", metadata=SITES, condition="numeric(pH)")
    assert found.eigenvalues == to_rounding(expected["eigenvalues"])
    for name in "conditioned", "adjusted":
        assert getattr(found, name) == to_rounding(expected[name])
    assert found.test.f == to_rounding(expected["f"])
    sign = np.sign(found.coordinates[:, 0] @ expected["coordinates"])
    assert sign * found.coordinates[:, 0] == to_rounding(expected["coordinates"])
    assert sign * found.scores[:, 0] == to_rounding(expected["scores"])


def test_mantel():
    expected = R["mantel"]
    plain = pm.mantel(D, near("pH"), permutations=9999)
    assert plain.r == to_rounding(expected["pearson"]["r"])
    assert plain.p_value == to_chance(expected["pearson"]["p_value"])
    partial = pm.mantel(D, near("nitrogen"), given=near("moisture"))
    assert partial.r == to_rounding(expected["partial"]["r"])
    # R lets rounding errors break ties.
    ranked = pm.mantel(D, near("moisture"), method="spearman")
    assert ranked.r == pytest.approx(expected["spearman"]["r"], abs=2e-4)
