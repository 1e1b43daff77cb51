"""What an analysis makes of a model, of the study's design, and of unequal totals."""

import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy.sparse import csr_array
from shared_data import shared_path
from worked import codes

import proxmap as pm
from proxmap.analysis.sections.permanova import PermanovaSection
from proxmap.cli.main import cli

RANDOM = np.random.default_rng(0)
CAGE, WEEK = np.divmod(np.arange(36), 3)
STUDY = pd.DataFrame(
    {
        "cage_id": [f"cage {cage}" for cage in CAGE],
        "diet": np.where(CAGE < 6, "lean", "rich"),
        "week": WEEK + 1,
        "weight": RANDOM.normal(size=36) + 2 * (CAGE < 6),
    }
)
# Cages differ, and so do weeks. The diets differ by too little for twelve cages to show.
ROWS = RANDOM.normal(size=(36, 6)) + 2 * RANDOM.normal(size=(12, 6))[CAGE] + WEEK[:, None]
ROWS[CAGE < 6] += 1.5
RUN = np.repeat(["deep", "shallow"], 10)


def analyze(source, **options):
    return pm.analyze(source, **{"method": "classical", "permutations": 99, **options})


def said(analysis, topic="permanova"):
    return next((str(text) for text in analysis.verdict if text.code == topic), "")


def command(*words):
    result = CliRunner().invoke(cli, ["test", *map(str, words)])
    assert result.exit_code == 0, result.output
    return result.stdout


def sequenced(shift=0.0, depths=(3000, 300)):
    random = np.random.default_rng(1)
    logs = np.linspace(-3, 6, 30) + 0.3 * random.normal(size=(20, 30))
    logs[:10, -3:] -= shift
    shares = np.exp(logs) / np.exp(logs).sum(axis=1, keepdims=True)
    return random.multinomial(np.repeat(depths, 10), shares)


def test_units_are_found_unasked_and_can_be_turned_off():
    found, rows = (analyze(ROWS, metadata=STUDY, by="diet", units=x) for x in (None, "none"))
    assert said(found).startswith("Diet is constant within cage_id, so there are 12 replicates")
    assert "do not differ clearly" in said(found) and "of whole units" in said(found)
    assert "groups of diet differ" in said(rows) and "replicates" not in said(rows)
    assert found.variables["diet"].p_value > rows.variables["diet"].p_value
    # The units serve the test, but their names stay out of the results.
    assert "cage_id" not in found.metadata.metadata


def test_fitted_variables_find_their_units_without_a_model():
    found, told = (analyze(ROWS, metadata=STUDY, units=x) for x in (None, "cage_id"))
    assert found.variables["diet"].p_value == told.variables["diet"].p_value > 0.01
    assert "units-of-variables" in codes(found)


def test_unrelated_units_stop_the_analysis():
    facts = STUDY.assign(batch=STUDY.diet + STUDY.week.astype(str))
    with pytest.raises(pm.InputError, match="batch and cage_id"):
        analyze(ROWS, metadata=facts, by="diet")
    assert analyze(ROWS, metadata=facts, by="diet", units=CAGE).permanova.units.sizes[0] == 3


def test_a_model_has_marginal_tests_and_names_what_is_confounded(tmp_path):
    found = analyze(ROWS, metadata=STUDY, by="weight + diet * week")
    d, options = found.dissimilarities, {"units": "cage_id", "permutations": 99}
    alone = pm.permanova(d, "weight + diet * week", metadata=STUDY, tests="marginal", **options)
    assert found.permanova.to_polars().equals(alone.to_polars())
    assert "Confounded: weight with diet." in said(found) and found.by.method == "diet"
    pm.write_analysis(found, tmp_path)
    record = json.loads((tmp_path / "summary.json").read_text())
    assert [term["df"] for term in record["permanova"]["terms"]] == [1, 1, 2, 2]
    assert record["dbrda"]["eigenvalues"] == pytest.approx(found.dbrda.eigenvalues)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "Freedman and Lane" in page and "dbRDA of" in page and "cage 11" not in page


def test_a_formulas_columns_are_no_features():
    frame = pd.DataFrame(ROWS, columns=list("pqrstu")).assign(weight=STUDY.weight, week=WEEK)
    found = analyze(frame, by="weight + week")
    assert list(found.table.columns) == list("pqrstu") and found.permanova.df == (3, 32)
    assert analyze(frame, by="weight").by is None
    spelled = frame.assign(diet=["Lean", *STUDY.diet[1:]])
    assert analyze(spelled, by="diet + weight").by.names == ("lean", "rich")


def test_a_variable_that_the_strata_fix_keeps_its_arrow():
    found = analyze(ROWS, metadata=STUDY.assign(day=7.5 * WEEK), strata="week")
    assert found.variables["day"].p_value is None
    assert "cannot be tested" in said(found, "variables")
    assert "day" in [text.get_text() for text in pm.plot.map(found).texts]


@pytest.mark.parametrize(
    ("form", "measure"),
    [
        (np.asarray, "braycurtis"),
        (csr_array, "braycurtis"),
        (np.asarray, "jaccard"),
        (np.asarray, "euclidean"),
        (lambda counts: counts / 7, "braycurtis"),
    ],
    ids=["counts", "sparse", "jaccard", "euclidean", "amounts"],
)
def test_unequal_totals_are_no_difference_in_composition(form, measure):
    found = analyze(pm.Table(form(sequenced())), by=RUN, measure=measure)
    assert found.permanova.p_value == 0.01 and found.depth.explained == ("groups",)
    assert "no difference in composition" in said(found) and "groups differ" not in said(found)


def test_no_species_marks_the_deeper_run_by_default():
    found = analyze(pm.Table(sequenced()), by=RUN)
    assert "do not differ clearly" in said(found) and found.depth is None
    assert found.indicators.p_adjusted.min() > 0.05


def test_a_true_difference_is_found_beside_unequal_totals_and_a_failed_sample():
    counts = sequenced(shift=1.5)
    counts[-1] = np.eye(30, dtype=int)[-1] * 3
    found = analyze(pm.Table(counts), by=RUN, measure="braycurtis")
    assert "2 given groups differ" in said(found) and "19 rows rarefied" in said(found)
    assert found.depth.depth == 300 and "mark one of the given groups" in said(found, "indicators")
    assert analyze(pm.Table(sequenced(1.5, (300, 300))), by=RUN, measure="bray").depth is None


def test_species_are_described_as_transformed_and_their_raw_counts_get_no_test():
    counts = pm.Table(sequenced(1.5, (300, 300)))
    copy = {"commonest": counts.values[:, -1]}
    found = analyze(counts, by=RUN, measure="bray", transform="sqrt", metadata=copy)
    roots = counts.replace(values=np.sqrt(counts.values))
    assert found.indicators.values == pytest.approx(pm.indicators(roots, RUN).values)
    averages = pm.weighted_averages(found.map, roots)
    assert found.species.coordinates == pytest.approx(averages.coordinates)
    assert found.variables["commonest"].p_value is None


def test_respondents_explain_no_axis_of_their_correlated_items(tmp_path):
    pd.DataFrame(ROWS.T @ RANDOM.normal(size=(36, 12))).add_prefix("q").to_csv(tmp_path / "q.csv")
    found = analyze(tmp_path / "q.csv", transpose=True, measure="correlation")
    assert len(found.labels) == 12 and found.features is None


def test_found_groups_have_indicators_without_p_values():
    counts = np.kron(np.eye(2), np.full((8, 5), 9)) + RANDOM.poisson(0.3, (16, 10))
    found = analyze(pm.Table(counts), measure="braycurtis", groups=2)
    assert found.group_indicators.values.min() > 0.9
    assert np.isnan(found.group_indicators.p_values).all()
    assert "are marked by" in said(found, "indicators")


def test_the_categories_of_a_gower_map_are_among_its_features():
    frame = pd.DataFrame({"kind": STUDY.diet, "x": ROWS[:, 0], "y": ROWS[:, 1]})
    found = analyze(frame, measure="gower")
    assert found.features["kind"].p_value is None
    assert "categories of kind" in said(found, "features")


def test_the_command_adds_up_repeated_terms(tmp_path):
    pd.DataFrame(ROWS, columns=list("pqrstu")).join(STUDY).to_csv(path := tmp_path / "rows.csv")
    one, two = (
        json.loads(command(path, "--json", "--permutations=9", *by))["permanova"]
        for by in (["--by=diet + weight"], ["--by=diet", "--by=weight"])
    )
    assert one == two and [term["name"] for term in one["terms"]] == ["diet", "weight"]
    table = command(path, "--by=diet", "--format=csv").splitlines()
    assert [line.split(",")[0] for line in table] == ["term", "diet", "Residual", "Total"]


@pytest.mark.parametrize(
    ("name", "metadata", "by", "words"),
    [
        ("cases/depth", "meta", "run", "no difference in composition"),
        ("cases/comm", "meta", "kind", "least possible adjusted p is 0.086"),
        ("reference/data/pyrifos", "env", "dose", "12 replicates, not 132"),
    ],
)
def test_published_and_reported_cases(name, metadata, by, words):
    data, facts = shared_path(f"{name}.csv"), shared_path(f"{name}_{metadata}.csv")
    text = command(data, "--metadata", facts, "--by", by, "--measure=braycurtis")
    assert words in " ".join(text.split()) and "Every pair" not in text


def test_a_test_of_whole_units_reports_the_f_of_their_centroids():
    found = analyze(ROWS, metadata=STUDY, by="diet + cage_id", units="cage_id", standardize="none")
    means = pm.Table(ROWS.reshape(12, 3, 6).mean(axis=1))
    alone = pm.permanova(pm.dissimilarities(means, standardize="none"), STUDY.diet.to_numpy()[::3])
    assert found.permanova.terms["diet"].among_units == pytest.approx((alone.f, 1, 10))
    assert f"F(1, 10) = {alone.f:.2f} among units" in said(found)
    assert not found.permanova.confounded


def test_shares_are_not_checked_against_themselves():
    amounts = pm.Table(sequenced(1.5) / 7)
    assert analyze(amounts, by=RUN, measure="bray", transform="shares").depth is None


@pytest.mark.parametrize("measure", ["bray", "euclidean"])
@pytest.mark.parametrize("shift", [0, 1.5])
def test_the_functions_judge_the_totals_as_an_analysis_does(measure, shift):
    counts = pm.Table(sequenced(shift))
    d = pm.dissimilarities(counts, measure, standardize="none")
    test = pm.permanova(d, RUN, permutations=99)
    found = analyze(counts, by=RUN, measure=measure, standardize="none")
    assert test.depth.explained == found.depth.explained == (() if shift else ("groups",))
    assert test.p_value == 0.01 and (test.to_dict()["p_one_total"][0] <= 0.05) == bool(shift)
    for result in test, pm.dbrda(d, RUN, permutations=99):
        assert ("no difference in composition" in result.summary()) == (not shift)


def test_indicators_of_depth_alone_are_called_so():
    deep, real = (pm.indicators(sequenced(shift), RUN, permutations=199) for shift in (0, 1.5))
    assert deep.p_adjusted[0] <= 0.05 < deep.p_one_total.min() and "unequal-totals" in codes(deep)
    assert all("not at one total" in line for line in deep.summary().splitlines()[1:])
    assert real.p_one_total.min() <= 0.05
    even = pm.indicators(sequenced(depths=(300, 300)), RUN, permutations=9)
    assert even.p_one_total is None and "unequal-totals" not in codes(even)


@pytest.mark.parametrize("shift", [0, 1.5])
def test_outside_variables_and_found_groups_are_checked_against_the_totals(shift):
    facts = {"run": RUN, "hours": np.arange(20) + 0.5}
    found = analyze(pm.Table(sequenced(shift)), metadata=facts, measure="bray", groups=2)
    alone = pm.fit_variables(found.map, facts, permutations=99)
    assert set(alone.by_totals) == set(found.variables.by_totals) == set(() if shift else facts)
    for words in said(found, "variables"), said(found, "groups"), alone.summary():
        assert ("no difference in composition" in words) == (not shift)
    assert ("2 follow the map" in said(found, "variables")) == bool(shift)


def test_a_sites_measurement_is_a_covariate_of_the_sites():
    facts = STUDY[["cage_id"]].assign(ph=np.linspace(4.1, 7.9, 12).round(2)[CAGE * 5 % 12])
    found, told = (analyze(ROWS, metadata=facts, by=by) for by in ("ph", "numeric(ph)"))
    assert found.permanova.to_polars().equals(told.permanova.to_polars())
    assert "so it is a covariate" in said(found) and "12 replicates" in said(found)


def test_a_formula_may_name_its_data_as_in_r():
    found = pm.permanova(ROWS, "rows.d ~ diet + weight", metadata=STUDY, permutations=9)
    assert list(found.terms) == ["diet", "weight"]


def with_blanks(**rows):
    facts = STUDY.assign(shift=np.tile(["day", "night"], 18)).astype(object)
    for name, at in rows.items():
        facts.loc[at, name] = None
    return facts.infer_objects()


def test_the_verdict_and_the_methods_count_the_objects_that_were_tested():
    facts = with_blanks(shift=[0, 5, 9], weight=[9, 20])
    found = analyze(ROWS, metadata=facts, by="shift + weight")
    assert said(found).startswith(
        "The test covers 32 of the 36 objects, and leaves out 4 with no value of shift or weight."
    )
    assert "covers" not in said(analyze(ROWS, metadata=with_blanks(), by="shift"))
    ax = pm.plot.dbrda(found)
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["day (16)", "night (16)"]
    assert "The test covers 32 of" in " ".join(PermanovaSection().methods(found))


@pytest.mark.parametrize("column", ["diet", "cage_id"])
def test_blanks_that_leave_a_unit_one_row_do_not_hide_the_units(column):
    found = analyze(ROWS, metadata=with_blanks(**{column: [0, 1]}), by="diet")
    assert "there are 12 replicates, not 34" in said(found)


def test_indicators_and_fitted_variables_name_the_objects_that_they_leave_out():
    facts = with_blanks(shift=[3], cage_id=[7, 8])
    found = pm.indicators(np.abs(ROWS), "shift", metadata=facts, units="cage_id", permutations=9)
    notes = " ".join(found.notes)
    assert "1 object with no shift" in notes and "2 objects with no cage_id" in notes
    fitted = pm.fit_variables(ROWS[:, :2], facts[["weight"]], units=facts.cage_id, permutations=9)
    assert "2 objects with no units" in " ".join(fitted.notes)


def test_classes_of_cover_are_not_rarefied():
    cover = pd.read_csv(shared_path("reference/data/dune.csv"), index_col=0)
    facts = shared_path("reference/data/dune_env.csv")
    assert "groups of Manure differ" in said(analyze(cover, metadata=facts, by="Manure"))
    named = analyze(cover, metadata=facts, by="Manure", measure="braycurtis")
    assert named.depth.rows == "shares of each row's total"


@pytest.mark.parametrize(
    ("series", "is_named"),
    [
        ([0, 0.78, 1.56, 3.125, 6.25, 12.5], True),
        ([0, 0.32, 0.56, 1, 1.8, 3.2], True),
        ([0, 1, 3, 7, 14, 28, 56], True),
        ([1, 2, 4, 7, 14, 21, 42, 84, 168], False),
    ],
)
def test_a_series_of_doses_or_times_is_not_taken_for_sites(series, is_named):
    facts = {"x": np.repeat(series, 4)}
    facts |= {"name": [f"level {x}" for x in facts["x"]]} if is_named else {}
    test = pm.permanova(ROWS[: 4 * len(series)], "x", metadata=facts, units="auto", permutations=9)
    assert test.terms["x"].df == len(series) - 1


def test_few_permutations_are_not_blamed_on_the_replicates():
    found = analyze(ROWS + 9 * (CAGE // 3)[:, None], by=CAGE // 3)
    assert "With so few permutations, no pair of groups could differ" in said(found)


def test_objects_without_a_group_get_no_hull():
    gappy, full = (with_blanks(shift=rows) for rows in ([0, 5, 9, 20], []))
    maps = (pm.plot.map(analyze(ROWS, metadata=x, by="shift")) for x in (gappy, full))
    first, second = (len(ax.patches) for ax in maps)
    assert first == second
