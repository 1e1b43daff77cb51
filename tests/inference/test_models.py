"""Formulas, sums of squares, and the permutations that a design allows."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from scipy.spatial.distance import pdist, squareform
from shared_data import reference, reference_table, shared_path
from worked import codes

import proxmap as pm
from proxmap.inference.permutations import shuffles

RANDOM = np.random.default_rng(0)
ROWS = RANDOM.normal(size=(36, 3))
D = pm.Dissimilarities(pdist(ROWS))
FACTS = pd.DataFrame(
    {
        "a": RANDOM.choice(list("pqr"), 36),
        "b": RANDOM.choice(list("uv"), 36),
        "x": RANDOM.normal(size=36),
        "N (mg/l)": RANDOM.normal(size=36),
        "year": np.arange(36) % 3 + 2020,
    }
)
# Twelve cages, each with one diet, are sampled in three weeks.
CAGE = np.arange(36) // 3
STUDY = pd.DataFrame(
    {
        "cage": [f"c{cage:02}" for cage in CAGE],
        "diet": np.where(CAGE < 6, "lean", "rich"),
        "week": [f"w{row % 3}" for row in range(36)],
    }
)
CAGED = ROWS + 3 * RANDOM.normal(size=(12, 3))[CAGE]


def fit(formula, facts=FACTS, rows=ROWS, **options):
    options = {"permutations": 99, **options}
    return pm.permanova(pm.Dissimilarities(pdist(rows)), formula, metadata=facts, **options)


def shared(name):
    d = pm.dissimilarities(reference_table(name), "braycurtis")
    return d, shared_path(f"reference/data/{name}_env.csv")


@pytest.mark.parametrize(
    ("formula", "tests"), [("formula", "sequential"), ("additive_formula", "marginal")]
)
def test_mite_tables_match_vegan(formula, tests):
    expected, (d, sites) = reference("models")["mite"], shared("mite")
    found = pm.permanova(d, expected[formula], metadata=sites, tests=tests, permutations=9)
    rows = {**found.terms, "Residual": found.residual}
    assert list(rows) == list(expected[tests])
    for name, row in expected[tests].items():
        figures = rows[name].df, rows[name].sum_of_squares, rows[name].f or 0
        assert figures == pytest.approx((row["df"], row["sum_of_squares"], row["f"] or 0), rel=1e-9)


def test_mite_dbrda_mantel_and_indicators_match_r():
    expected, (d, sites) = reference("models")["mite"], shared("mite")
    found = pm.dbrda(d, expected["additive_formula"], metadata=sites, permutations=9)
    eigenvalues = expected["dbrda_eigenvalues_of_additive_formula"]
    assert found.eigenvalues[:2] == pytest.approx(eigenvalues, rel=1e-9)
    space = pm.dissimilarities(reference_table("mite_xy"), standardize="none")
    for method, error in ("pearson", 1e-9), ("spearman", 2e-4):
        r = pm.mantel(d, space, method=method).r
        assert r == pytest.approx(expected["mantel_with_xy"][method], abs=error)
    best = pm.indicators(d.table, "Shrub", metadata=sites)
    values = dict(zip(best.features[:3], best.values, strict=False))
    assert values == pytest.approx(expected["largest_indicator_values"], rel=1e-9)


@pytest.mark.parametrize(("units", "name"), [(None, "rows"), ("ditch", "ditches")])
def test_pyrifos_matches_vegan(units, name):
    expected, (d, sites) = (
        reference("models")["pyrifos"][f"dose_permuting_{name}"],
        shared("pyrifos"),
    )
    dose = pm.permanova(d, "dose", metadata=sites, units=units, pairwise=True).terms["dose"]
    figures = expected["df"], expected["sum_of_squares"], expected["f"]
    assert (dose.df, dose.sum_of_squares, dose.f) == pytest.approx(figures, rel=1e-9)
    assert dose.p_value == pytest.approx(expected["p_value"], abs=0.01)
    assert dose.least_p_adjusted == pytest.approx(10 / 15 if units else 0.01)


@pytest.mark.parametrize(
    ("formula", "terms"),
    [
        ("x + a*b", "x,a,b,a:b"),
        ("~ b:a + A", "a,b:a"),
        ("a / b", "a,a:b"),
        ("(a + b) * x", "a,b,x,a:x,b:x"),
        ("a + a + a:a", "a"),
        ("N (mg/l)", "N (mg/l)"),
        ("`N (mg/l)`:a + numeric(N (mg/l))", "N (mg/l),N (mg/l):a"),
    ],
)
def test_formulas_expand_as_in_r(formula, terms):
    assert list(fit(formula, permutations=1).terms) == terms.split(",")


def test_numbers_are_factors_by_rule_unless_the_formula_says_otherwise():
    assert [fit(formula).df[0] for formula in ("year", "numeric(year)", "x")] == [2, 1, 1]
    ages = {"age": np.arange(36) * 7 % 25 + 20}
    assert [fit(formula, ages).df[0] for formula in ("age", "factor(age)")] == [1, 24]


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("a +", "lacks the name"),
        ("", "lacks the name"),
        ("(a + b", "not closed"),
        ("a + b)", "where a \\+"),
        ("a + yaer", "Did you mean 'year'"),
        ("a - 1", "joins columns by"),
        ("log(x)", "neither a column"),
        ("__import__('os').getcwd()", "neither a column"),
        ("a + Condition(x)", "`condition`"),
        ("numeric(a)", "'p', which is no number"),
        ("year + numeric(year)", "both as a factor"),
        ("factor(x) + a", "nothing is left"),
        ("(" * 300 + "a" + ")" * 300, "signs at most"),
    ],
    ids=lambda text: text[:20],
)
def test_bad_formulas_are_refused(formula, message):
    with pytest.raises(pm.InputError, match=message):
        fit(formula)


@pytest.mark.parametrize("tests", ["sequential", "marginal"])
def test_p_values_match_a_naive_freedman_lane(tests):
    def projection(*terms):
        columns = [np.ones((36, 1)), FACTS[["x"]] if "x" in terms else np.ones((36, 1))]
        cells = FACTS.assign(ab=FACTS.a + FACTS.b)
        columns += [pd.get_dummies(cells[term]) for term in terms if term != "x"]
        return (model := np.hstack(columns).astype(float)) @ np.linalg.pinv(model)

    before = {"x": [], "a": ["x"], "b": ["x", "a"], "ab": ["x", "a", "b"]}
    if tests == "marginal":
        before |= {"x": ["ab"], "a": ["x", "b"]}
    full, (orders,) = projection("x", "ab"), shuffles(36, 99, 0)
    found = fit("x + a * b", tests=tests).terms.values()
    for term, (name, others) in zip(found, before.items(), strict=True):
        own = projection(name, *others) - projection(*others)
        residuals = ROWS - (full - own) @ ROWS
        moved = [residuals, *(residuals[np.argsort(order)] for order in orders)]
        f = np.array([((own @ y) ** 2).sum() / ((y - full @ y) ** 2).sum() for y in moved])
        assert term.sum_of_squares == pytest.approx(((own @ ROWS) ** 2).sum())
        assert term.p_value == pytest.approx((f >= f[0]).mean())


def test_results_ignore_row_order_units_of_measure_and_where_they_run():
    facts = STUDY.assign(x=FACTS.x).set_axis([f"row {row}" for row in range(36)])

    def figures(order, unit, **options):
        d = pm.Dissimilarities(pdist(CAGED[order]) * unit, facts.index[order])
        moved = facts.assign(x=(facts.x + 1e4 * (unit != 1)) * unit)
        test = pm.permanova(d, "diet * week + x", metadata=moved, units="cage", **options)
        return np.array([term[3:6] for term in test.terms.values()])

    expected = figures(np.arange(36), 1, n_jobs=1)
    with ThreadPoolExecutor(2) as pool:
        for unit, options in (1e-100, {"n_jobs": 3}), (1e100, {"executor": pool}):
            assert figures(RANDOM.permutation(36), unit, **options) == pytest.approx(expected)


def test_every_test_sends_its_permutations_to_the_executor():
    class Pickling(ThreadPoolExecutor):
        tasks = 0

        def submit(self, *call):
            self.tasks += 1
            return super().submit(*pickle.loads(pickle.dumps(call)))

    for test, arguments, options in (
        (pm.permanova, (D, "a * b"), {"metadata": FACTS}),
        (pm.dbrda, (D, "x"), {"metadata": FACTS}),
        (pm.mantel, (D, CAGED), {}),
        (pm.indicators, (ROWS**2, FACTS.a), {}),
    ):
        with Pickling(1) as pool:
            assert repr(test(*arguments, executor=pool, **options)) == repr(
                test(*arguments, **options)
            )
        assert pool.tasks


def test_aliased_terms_empty_cells_and_gaps_are_named():
    twice = fit("a + x + double", FACTS.assign(double=2 * FACTS.x + 1))
    assert twice.terms["double"][1:6] == (0, 0, 0, None, None)
    assert "double is aliased with x:" in twice.notes[-1] and ("x", "double") in twice.confounded
    lacking = fit("a * b", FACTS.assign(b=FACTS.b.where(FACTS.a != "p", "u")))
    assert lacking.terms["a:b"].df == 1 and "1 empty cell (p with v)" in lacking.notes[-1]
    gaps = fit("a + x", FACTS.assign(x=FACTS.x.where(FACTS.index > 1)))
    assert gaps.f == pytest.approx(fit("a + x", FACTS[2:].reset_index(drop=True), ROWS[2:]).f)
    assert "2 objects with no x: 1, 2" in gaps.notes[-1]


@pytest.mark.parametrize("kept", [np.arange(36), np.flatnonzero(np.arange(36) % 7)])
def test_a_term_among_units_is_tested_on_their_centroids(kept):
    study = STUDY.iloc[kept].reset_index(drop=True)
    test = fit("diet", study, CAGED[kept], units="cage", permutations=999)
    means = pd.DataFrame(CAGED[kept]).groupby(CAGE[kept]).mean().to_numpy()
    assert test.p_value == pm.permanova(pdist(means), STUDY.diet[::3].tolist()).p_value > 0.05
    assert test.f == pytest.approx(fit("diet", study, CAGED[kept]).f)
    assert (
        f"Diet is constant within cage, so there are 12 replicates, not {len(kept)}." in test.notes
    )


def test_each_term_of_a_repeated_measures_design_has_its_own_permutations():
    rows = CAGED + 1.5 * (STUDY.week == "w2").to_numpy()[:, None]
    terms = fit("diet * week", STUDY, rows, units="cage").terms
    assert [term.permuted for term in terms.values()] == ["whole units", *["rows within units"] * 2]
    assert [term.p_value <= 0.05 for term in terms.values()] == [False, True, False]


def test_weeks_that_one_diet_lacks_are_not_taken_for_its_effect():
    kept = ~((STUDY.week == "w2") & (CAGE < 4)).to_numpy()
    study, week = STUDY[kept].reset_index(drop=True), (STUDY.week == "w2").to_numpy()[kept, None]
    p = [
        fit("week + diet", study, ROWS[kept] + size * week, units="cage").terms["diet"].p_value
        for size in (0, 100)
    ]
    assert p[0] == p[1] > 0.05


def test_what_a_design_cannot_test_is_called_so():
    for formula in "diet / cage", "diet + cage":
        test = fit(formula, STUDY, CAGED, units="cage", tests="marginal")
        diet, cage = test.terms.values()
        assert diet.p_value == fit("diet", STUDY, CAGED, units="cage").p_value
        assert cage.p_value is None and cage.r_squared > 0.5 and "untestable" in codes(test)
    fitted = pm.fit_variables(CAGED, STUDY.assign(day=np.arange(36) % 3), strata="week")
    assert set(fitted.untestable) == {"week", "day"} and fitted["day"].p_value is None
    assert fitted["day"].r_squared > 0 and fitted["diet"].p_value is not None


@pytest.mark.parametrize(
    ("groups", "strata", "least"),
    [("aaabbb", None, 1 / 10), ("aaabbbb", None, 1 / 35), ("ab" * 5, "1122334455", 1 / 16)],
)
def test_the_least_possible_p(groups, strata, least):
    apart = pm.Table(ROWS[: len(groups), 0] + [100 * (group == "a") for group in groups])
    test = pm.permanova(apart, list(groups), strata=strata and list(strata), permutations=9999)
    assert test.terms["groups"].least_p == pytest.approx(least)
    assert least - 1e-9 <= test.p_value < least + 0.01
    assert ("few-permutations" in codes(test)) == (least > 0.05)


def test_dispersion_indicators_and_fitted_variables_follow_the_units():
    rows = np.abs(CAGED) * np.exp(np.random.default_rng(3).normal(size=12))[CAGE, None]

    def p_values(units):
        dispersion = fit("diet", STUDY, rows, units=units).dispersion
        best = pm.indicators(rows, "diet", metadata=STUDY, units=units).p_values.min()
        return np.array(
            [dispersion.p_value, best, pm.fit_variables(rows, STUDY, units=units)["diet"].p_value]
        )

    assert (p_values("cage") > p_values("none")).all()
    assert p_values("auto") == pytest.approx(p_values("cage"))


@pytest.mark.parametrize(
    ("more", "formula", "units"),
    [
        ({}, "diet", "cage"),
        ({}, "week", None),
        ({"room": CAGE // 3}, "diet", "room"),
        (
            {"warmth": np.repeat([20.5, 20.5, 21.5, 22.5, 23.5, 24.5, *np.arange(6) + 0.5], 3)},
            "diet",
            "cage",
        ),
        ({"cell": STUDY.diet + STUDY.week}, "diet * week", "cage"),
        ({"cage": [*STUDY.cage[:-1], "alone"]}, "diet", None),
        ({"cage": np.where(CAGE < 6, "all", STUDY.cage)}, "diet", None),
    ],
    ids=["nested", "crossed", "largest", "measurement", "cells", "single row", "single unit"],
)
def test_units_are_found(more, formula, units):
    test = fit(formula, STUDY.assign(**more), CAGED, units="auto", permutations=1)
    assert (test.units and test.units.method) == units
    assert ("possible-units" in codes(test)) == ("cage" in more)


def test_a_split_plots_treatment_is_tested_on_whole_plots_within_their_fields():
    plot = np.arange(72) // 3
    field, feed = plot // 4, np.where(plot % 2, "N", "P")
    facts = pd.DataFrame({"field": field, "plot": plot, "water": field < 3, "feed": feed})
    facts = facts.astype(str)
    rows = np.random.default_rng(1).normal(size=(72, 3)) + 2 * ROWS[plot] + ROWS[-6:][field]
    cores = fit("water * feed", facts, rows, units="auto")
    plots = fit(
        "water * feed",
        facts[::3].reset_index(drop=True),
        rows.reshape(24, 3, 3).mean(1),
        units="field",
    )
    assert cores.terms["feed"].permuted == "whole subunits within units"
    for name, term in plots.terms.items():
        assert cores.terms[name].p_value == term.p_value
    assert "Feed is constant within plot, so there are 24 replicates, not 72." in cores.notes
    told = fit("feed", facts, rows, units="field")
    assert told.p_value == fit("feed", facts, rows, units="plot", strata="field").p_value
    spelled = fit("feed + plot", facts, rows, units="field", tests="marginal").terms
    assert spelled["feed"].p_value == told.p_value and spelled["plot"].p_value is None


def test_a_covariate_measured_once_for_each_unit_has_only_those_replicates():
    facts = STUDY[["cage"]].assign(warmth=ROWS[CAGE, 0])
    found, told = (fit("numeric(warmth)", facts, CAGED, units=x) for x in ("auto", "cage"))
    assert found.units.method == "cage" and found.p_value == told.p_value
    found, told = (pm.fit_variables(CAGED, facts, units=x)["warmth"] for x in ("auto", "cage"))
    assert found.p_value == told.p_value > pm.fit_variables(CAGED, facts)["warmth"].p_value
    assert fit("numeric(warmth)", facts[["warmth"]], units="auto").units is None


PH = np.array([5.3, 6.1, 4.8, 7.2, 6.6, 5.9, 4.4, 7.7, 5.1, 6.9, 6.3, 5.6])
DOSES = np.array([0, 0.1, 0.9, 6, 44])


@pytest.mark.parametrize("units", ["auto", "cage"])
@pytest.mark.parametrize("ph", [PH[CAGE], PH[CAGE % 10]], ids=["distinct", "tied"])
def test_a_number_with_a_value_for_most_units_is_a_covariate(ph, units):
    facts = STUDY.assign(ph=ph, rounded=FACTS.x.round(1), blank=np.nan)
    found, told = (fit(x, facts, CAGED, units=units) for x in ("ph * week", "numeric(ph) * week"))
    assert found.terms["ph"] == told.terms["ph"] and found.terms["ph"].permuted == "whole units"
    assert "covariate" in codes(found) and "covariate" not in codes(told)


@pytest.mark.parametrize(
    ("facts", "units"),
    [
        ({"x": PH[CAGE], "cage": STUDY.cage}, None),
        ({"x": PH[CAGE]}, "auto"),
        ({"x": PH[CAGE // 2], "site": CAGE // 2}, "auto"),
        ({"x": PH[CAGE // 2], "site": CAGE // 2, "cage": STUDY.cage}, "auto"),
        ({"x": (PH[CAGE] * 100).round(), "cage": STUDY.cage}, "auto"),
        ({"x": (PH**3.5).round()[CAGE]}, "auto"),
        ({"x": (PH - 4.8).round(1)[CAGE // 2], "site": CAGE // 2}, "auto"),
        ({"x": np.repeat(DOSES, [15, 6, 6, 6, 3]), "c": CAGE}, "auto"),
    ],
    ids=[
        "units unasked",
        "no sites",
        "few sites",
        "plots in sites",
        "whole",
        "only whole",
        "zero",
        "lone",
    ],
)
def test_numbers_that_may_be_sites_or_treatments_must_be_spelled_out(facts, units):
    with pytest.raises(pm.InputError, match=r"numeric\(x\) and set `units`.*factor\(x\)"):
        fit("x", facts, units=units)
    levels = len(set(facts["x"]))
    assert fit("factor(x)", facts).df[0] == fit("x", facts, units="none").df[0] == levels - 1


def test_a_covariate_that_repeats_in_multiples_needs_its_units():
    values = np.r_[PH, PH[:3] + 0.05, PH[:3]]
    with pytest.raises(pm.InputError, match="set `units` to ph, or to none"):
        fit("ph", {"ph": np.repeat(values, 2)})
    assert fit("ph", {"ph": np.repeat(values, [1, 3] * 9)}).df == (1, 34)


def test_a_measurement_of_few_sites_needs_its_units():
    facts = {"ph": PH[CAGE // 2], "site": CAGE // 2}
    with pytest.raises(pm.InputError, match="set `units` to site, or to none"):
        fit("numeric(ph)", facts, units="auto")
    assert fit("ph", facts, units="site").terms["ph"].among_units[1:] == (1, 4)
    assert fit("numeric(ph)", {"ph": facts["ph"]}, units="ph").terms["ph"].among_units[1:] == (1, 4)
    with pytest.raises(pm.InputError, match="a column x of `metadata`"):
        fit(facts["ph"], None)


@pytest.mark.parametrize(
    "facts",
    [
        {"x": DOSES[CAGE % 5], "cage": STUDY.cage},
        {"x": DOSES[CAGE % 5], "name": [f"dose {dose}" for dose in CAGE % 5]},
        {"x": PH[CAGE % 4], "cage": STUDY.cage},
        {"x": CAGE + 1, "name": STUDY.cage},
        {"x": CAGE // 3 * 10 + CAGE % 3},
        {"x": 6.8 + 0.2 * (CAGE % 4)},
        {"x": 1.3 / 2 ** (CAGE % 4)},
    ],
    ids=["doses", "named doses", "replicated", "named codes", "codes", "steps", "dilutions"],
)
def test_treatments_stay_factors(facts):
    for units in None, "auto":
        assert fit("x", facts, units=units, permutations=1).df[0] == len(set(facts["x"])) - 1


def test_pairs_and_dispersion_have_the_f_of_the_units():
    # Each cage's rows are alike, so the cages alone must give the same tests.
    feed, cages = np.array(list("abc"))[CAGE % 3], CAGED[::3]
    found = fit(feed, None, cages[CAGE], units=CAGE, pairwise=True).comparisons()
    alone = fit(feed[::3], None, cages, pairwise=True).comparisons()
    assert found["test"] == alone["test"] and len(found["f"]) == 5
    assert found["f"] == pytest.approx(alone["f"])


def test_mantel_under_units_is_that_of_their_mean_dissimilarities():
    kept = np.flatnonzero(np.arange(36) % 7)
    study, cage = STUDY.iloc[kept].reset_index(drop=True), CAGE[kept]
    both = [pdist(rows[kept]) for rows in (CAGED, ROWS)]
    means = [pd.DataFrame(squareform(x)).groupby(cage).mean().T.groupby(cage).mean() for x in both]
    among = [x.to_numpy()[np.triu_indices(12, 1)] for x in means]
    found = pm.mantel(*both, metadata=study, units="cage", strata="diet")
    alone = pm.mantel(*among, strata=STUDY.diet[::3].tolist())
    assert (found.objects, found.r, found.p_value) == pytest.approx((12, alone.r, alone.p_value))
    for options, message in ({"units": "auto"}, "Name"), ({"units": cage, "strata": cage}, "one"):
        with pytest.raises(pm.InputError, match=message):
            pm.mantel(*both, **options)


def test_a_bad_cell_of_the_metadata_matters_only_in_a_column_that_is_named(tmp_path):
    facts = STUDY.assign(depth=["1.5x", *ROWS[1:, 0]]).set_axis([f"s{at}" for at in range(36)])
    facts.to_csv(path := tmp_path / "facts.csv")
    table = pm.Table(ROWS, list(facts.index))
    assert pm.permanova(table, "diet", metadata=path, permutations=1).df == (1, 34)
    with pytest.raises(pm.InputError, match=r"1\.5x"):
        pm.permanova(table, "diet + depth", metadata=path)


def test_mantel_says_when_the_strata_leave_too_few_permutations():
    rows = pm.Table(ROWS[:6])
    found = pm.mantel(rows, rows, strata=list("aabbcc"))
    assert found.p_value >= 1 / 8 and "few-permutations" in codes(found)
    assert "few-permutations" not in codes(pm.mantel(rows, rows))


def test_unrelated_units_must_be_chosen_and_can_be_spelled_as_cells():
    with pytest.raises(pm.InputError, match="batch and cage, and either"):
        fit("diet", STUDY.assign(batch=STUDY.diet + STUDY.week), units="auto")
    assert "possible-units" in codes(fit("diet", STUDY))
    test = fit("diet", STUDY.assign(cage=CAGE % 6), units="diet:cage")
    assert test.units.sizes.tolist() == [3] * 12


def test_a_factor_of_many_levels_does_not_outrank_a_real_one():
    random = np.random.default_rng(0)
    real = random.integers(2, size=600)
    points = random.normal(size=(600, 2)) + real[:, None]
    columns = {"real": real.astype(str), "random": random.integers(300, size=600).astype(str)}
    first, second = pm.fit_variables(points, columns, permutations=9).ranked
    assert first.name == "real" and second.r_squared > first.r_squared
    assert abs(second.adjusted_r_squared) < 0.1


def test_dbrda_of_euclidean_rows_is_the_pca_of_their_fitted_values():
    found = pm.dbrda(D, "a + x", metadata=FACTS, dims=5)
    model = np.c_[pd.get_dummies(FACTS.a), FACTS.x].astype(float)
    fitted = model @ np.linalg.lstsq(model, ROWS)[0]
    assert pdist(found.coordinates) == pytest.approx(pdist(fitted))
    assert pdist(found.scores) == pytest.approx(pdist(ROWS))
    assert {fit.name for fit in found.variables.ranked} == {"a", "x"}
    with pytest.raises(pm.InputError, match="made from a model"):
        found.place(ROWS)


@pytest.mark.parametrize("held", [None, FACTS[["x"]].to_numpy()])
def test_mantel_matches_its_naive_twin(held):
    def residuals(pairs):
        model = np.c_[np.ones(len(pairs)), pdist(held) if held is not None else 0 * pairs]
        return pairs - model @ np.linalg.lstsq(model, pairs)[0]

    x, y = squareform(residuals(pdist(ROWS))), residuals(pdist(CAGED))
    orders = [np.arange(36), *next(shuffles(36, 99, 0))]
    r = np.array([np.corrcoef(residuals(squareform(x[np.ix_(o, o)])), y)[0, 1] for o in orders])
    other = pm.Dissimilarities(pdist(CAGED[::-1]), [f"s{row:02}" for row in range(36)][::-1])
    d = pm.Dissimilarities(pdist(ROWS), other.labels[::-1])
    test = pm.mantel(d, other, given=None if held is None else pdist(held), permutations=99)
    assert (test.r, test.p_value) == pytest.approx((r[0], (r >= r[0]).mean()))


@pytest.mark.parametrize(
    ("other", "options", "message"),
    [
        ([1, 2, 3, 2, None, 1], {}, "lacks 2 – 4"),
        ([1] * 6, {}, "are equal"),
        ([1, 2, 3, 2, 2, 1], {"given": pm.Dissimilarities([2, 4, 6, 4, 4, 2])}, "accounts for all"),
    ],
)
def test_mantel_refusals(other, options, message):
    with pytest.raises(pm.InputError, match=message):
        pm.mantel(pdist(ROWS[:4]), pm.Dissimilarities(other), **options)


@pytest.mark.parametrize("form", [np.asarray, csr_array])
def test_indicators(form):
    groups = np.repeat(["fen", "heath"], [6, 12])
    counts = np.c_[groups == "fen", np.ones(18), np.zeros(18), np.arange(18) > 14]
    found = pm.indicators(pm.Table(form(counts), columns="abcd"), groups).to_polars()
    assert found.select("feature", "group", "value").rows() == [
        ("a", "fen", 1),
        ("b", "fen", pytest.approx(0.5)),
        ("d", "heath", 0.25),
    ]
    assert found["p_value"][:2].to_list() == [0.001, 1] and found["p_adjusted"][0] == 0.003
    with pytest.raises(pm.InputError, match="is negative"):
        pm.indicators(form(-counts), groups)
