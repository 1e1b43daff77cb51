import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.sparse import csr_array
from scipy.spatial.distance import pdist
from shared_data import shared_path
from worked import CITIES, DP, STAR, TRI, T, codes

import proxmap as pm
from proxmap.examples import example_path

RANDOM = np.random.default_rng(0)
SITES = [f"site {i}" for i in range(18)]
WETNESS = np.linspace(0, 1, 18)
COUNTS = pd.DataFrame(
    RANDOM.poisson(12 * np.exp(-18 * (WETNESS[:, None] - np.linspace(0, 1, 10)) ** 2)),
    index=SITES,
    columns=[f"species {j}" for j in range(10)],
)
FACTS = pd.DataFrame(
    {"wetness": WETNESS, "luck": RANDOM.normal(size=18), "zone": np.repeat(list("abc"), 6)},
    index=SITES,
)


def analyze(source, **options):
    quick = {} if options.get("method") == "classical" else {"starts": 4}
    return pm.analyze(source, **{"permutations": 99, **quick, **options})


def said(analysis):
    return {paragraph.code: str(paragraph) for paragraph in analysis.verdict}


@pytest.fixture(scope="module")
def survey():
    return analyze(COUNTS, measure="braycurtis", metadata=FACTS, by="zone")


def test_the_verdict_quotes_the_figures(survey):
    verdict = said(survey)
    assert f"stress-1 of {survey.map.stress1:.3f}" in verdict["map"]
    assert "Bray-Curtis" in verdict["map"] and "converged" in verdict["map"]
    assert "fit better than chance" in verdict["chance"] and "p = 0.010" in verdict["chance"]
    assert "wetness" in verdict["variables"] and "luck" not in verdict["variables"]
    assert f"F(2, 15) = {survey.permanova.f:.2f}" in verdict["permanova"]
    assert "3 groups of zone differ" in verdict["permanova"]
    assert "ranking" not in verdict and survey.ranking is None


def test_each_part_equals_its_own_function(survey):
    d = pm.dissimilarities(COUNTS, "braycurtis")
    map = pm.mds(d, starts=4)
    assert np.array_equal(survey.map.coordinates, map.coordinates)
    assert np.array_equal(survey.chance.random, pm.chance_test(map, permutations=99).random)
    assert survey.permanova.f == pm.permanova(d, FACTS.zone).f
    assert survey.eigenvalues == pytest.approx(pm.classical(d).eigenvalues)
    assert survey.species.coordinates == pytest.approx(pm.weighted_averages(map).coordinates)
    assert all(vector.p_value is None for vector in survey.features.vectors)
    assert len(set(survey.notes)) == len(survey.notes)


def test_files_in_another_row_order_give_the_same_verdict(survey, tmp_path):
    counts, facts = tmp_path / "counts.csv", tmp_path / "facts.csv"
    COUNTS.sample(frac=1, random_state=1).to_csv(counts, index_label="site")
    FACTS.sample(frac=1, random_state=2).to_csv(facts, index_label="site")
    found = analyze(counts, measure="braycurtis", metadata=facts, by="zone", n_jobs=1)
    assert found.verdict == survey.verdict
    assert (found.name, found.inputs) == ("counts.csv", (counts, facts))


def test_the_settings_reproduce_the_run(survey):
    assert set(survey.settings.given()) == {"measure", "metadata", "by", "permutations", "starts"}
    assert pm.analyze(COUNTS, **survey.settings.given()).verdict == survey.verdict


def test_noise_is_called_noise_and_not_interpreted():
    verdict = said(analyze(np.random.default_rng(0).normal(size=(40, 8))))
    assert "no better than chance" in verdict["chance"] and "noise" in verdict["chance"]
    assert set(verdict) == {"map", "chance", "groups"}


def test_a_low_ordinal_stress_of_few_objects_is_no_praise():
    verdict = said(analyze(CITIES, method="ordinal"))
    assert "means little" in verdict["map"] and "excellent" not in verdict["map"]
    assert "no better than chance" in verdict["chance"]


def test_missing_dimensions_and_an_unfinished_search_are_said():
    d = pm.Dissimilarities(pdist(np.random.default_rng(0).normal(size=(25, 3))))
    verdict = said(analyze(d, max_iter=2))
    assert "call for 3 dimensions" in verdict["dimensions"] and "not converged" in verdict["map"]


def test_a_column_that_names_the_groups_does_not_shape_the_map():
    frame = COUNTS.assign(plot=np.arange(18) % 2)
    found = analyze(frame, by="plot", method="classical")
    assert found.table.columns == list(COUNTS) and "set-aside" in codes(found)
    assert found.permanova.p_value > 0.5 and found.by.names == ("0", "1")


def test_outside_columns_follow_the_rows_that_are_kept():
    values = COUNTS.to_numpy(float, copy=True)
    values[2, 0] = np.nan
    options = {"metadata": {"wetness": WETNESS}, "by": [None, *FACTS.zone[1:]]}
    found = analyze(values, missing="drop-rows", method="classical", **options)
    assert found.metadata.values[:, 0] == pytest.approx(np.delete(WETNESS, 2))
    assert found.by.sizes.tolist() == [4, 6, 6, 1] and found.permanova.df == (2, 13)


def test_a_ranking_is_made_only_when_asked():
    found = analyze(T, costs=["X2"], method="classical")
    assert found.ranking.scores[:3] == pytest.approx([1.537981, 1.076275, 0.803629], abs=1e-6)
    assert "ranking" in said(found)


def test_sources_get_regions_weights_and_their_worst():
    random = np.random.default_rng(0)
    points = random.normal(size=(8, 2))
    matrices = {f"judge {k}": pdist(points) * random.lognormal(0, 0.05, 28) for k in range(6)}
    matrices["careless"] = random.permutation(pdist(points))
    found = analyze(matrices)
    assert found.regions.map is found.map and found.individual.source_weights.shape == (7, 2)
    assert "mean of 7 sources" in said(found)["sources"]
    assert "careless fits worst" in said(found)["sources"]


def test_a_source_without_ratings_costs_only_the_sources_weights():
    found = analyze(pm.Sources([DP.condensed(), DP.condensed() + 1, np.full(15, np.nan)]))
    assert found.individual is None and "no-indscal" in codes(found)


def test_missing_pairs_leave_out_what_needs_them():
    values = pdist(COUNTS)
    values[::5] = np.nan
    found = analyze(pm.Dissimilarities(values, SITES), by=FACTS.zone)
    assert (found.eigenvalues, found.permanova) == (None, None) and "no-permanova" in codes(found)
    assert found.chance.p_value == 0.01


def test_few_known_pairs_do_not_call_for_more_dimensions():
    random = np.random.default_rng(0)
    values = pdist(random.normal(size=(60, 2)))
    values[random.random(len(values)) < 0.8] = np.nan
    found = analyze(pm.Dissimilarities(values), starts=16, permutations=19)
    assert found.dimensions.suggested == 2 and "dimensions" not in said(found)


def test_a_table_of_text_alone():
    texts = {"soil": list("xyzxyzxxyyzz"), "use": list("ppppqqqqrrrr")}
    found = analyze(pm.Table(np.empty((12, 0)), metadata=texts), measure="gower", dims=1)
    assert [factor.p_value for factor in found.features.factors] == [None, None]
    assert found.chance.permuted == "columns" and found.variables is None


def test_a_map_that_would_collapse_is_not_praised_for_it():
    apart = pm.Dissimilarities(
        pdist(np.r_[np.random.default_rng(0).normal(size=(12, 4)), [[99] * 4]])
    )
    refitted, kept = (analyze(apart, method="ordinal", collapse=how) for how in ("refit", "keep"))
    assert "would collapse" in said(refitted)["map"] and refitted.chance.level == "ratio"
    assert "means nothing" in said(kept)["map"] and "excellent" not in said(kept)["map"]


def test_figures_from_a_sample_say_so():
    rows = np.random.default_rng(0).normal(size=(2100, 3)) @ np.triu(np.ones((3, 3)))
    found = analyze(rows, method="classical", permutations=19)
    verdict = said(found)
    assert "sample of 200" in verdict["chance"] and "sample of 2,000" in verdict["misfit"]
    assert found.stability is None and len(found.neighbours.positions) == 2100


SMALL = {
    "one": pm.Table([[1, 2]]),
    "two": pm.Dissimilarities([5]),
    "three": TRI,
    "star": STAR,
    "identical": pm.Dissimilarities(np.zeros(10)),
    "equal": pm.Dissimilarities(np.ones(15)),
    "twins": pm.Table([0, 0, 0, 5, 5, 5, 9]),
    "tiny": pm.Dissimilarities(DP.condensed() ** 2 * 1e-150),
    "huge": pm.Dissimilarities(DP.condensed() ** 2 * 1e150),
    "sparse": csr_array(COUNTS.to_numpy()[::2]),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", SMALL)
@pytest.mark.parametrize(("method", "dims"), [("ratio", 1), ("ordinal", 2), ("classical", 3)])
def test_odd_data_get_a_verdict_without_nonsense(name, method, dims):
    found = analyze(SMALL[name], method=method, dims=dims, permutations=19)
    assert found.map.dims == dims and found.verdict[0].code == "map"
    assert not re.search(r"\b(nan|inf)\b", repr(found))


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (T, {"sheet": 2}, "`sheet` is for files"),
        (DP, {"measure": "cosine"}, "dissimilarities already"),
        (DP, {"rank": True}, "needs a table"),
        (COUNTS, {"metadata": FACTS, "by": "zome"}, "Did you mean 'zone'"),
        (COUNTS, {"by": FACTS.wetness}, "`by` has 18 different numbers"),
        (COUNTS, {"metadata": FACTS[1:]}, "site 0"),
    ],
)
def test_refusals(source, options, message):
    with pytest.raises(pm.InputError, match=message):
        pm.analyze(source, **options)


def test_dune_with_its_metadata():
    data = shared_path("reference/data")
    options = {"metadata": data / "dune_env.csv", "by": "Management", "permutations": 999}
    verdict = said(analyze(data / "dune.csv", measure="braycurtis", method="ordinal", **options))
    assert "34% of the variation (PERMANOVA: F(3, 16) = 2.77" in verdict["permanova"]
    assert "dispersions do not differ clearly (F = 3.87" in verdict["permanova"]
    assert "Moisture" in verdict["variables"]


def test_groups_that_differ_in_spread_as_well_are_said_to():
    rows = np.random.default_rng(0).normal(size=(40, 3))
    rows[20:] = 5 * rows[20:] + 6
    found = analyze(rows, by=np.repeat(["tight", "wide"], 20), method="classical")
    paragraph = said(found)["permanova"]
    assert "The 2 given groups differ" in paragraph and "Their dispersions differ (" in paragraph
    assert "widest in wide), so the difference may lie partly in spread" in paragraph


def test_a_column_may_be_headed_given():
    found = analyze(COUNTS, metadata={"given": FACTS.zone}, by="given", method="classical")
    assert "3 groups of given differ" in said(found)["permanova"]


def test_a_factor_is_named_in_any_letter_case():
    exact = analyze(COUNTS, metadata=FACTS, by="zone")
    outside = analyze(COUNTS, metadata=FACTS, by=" ZONE")
    inside = analyze(COUNTS.assign(zone=np.repeat([1, 2, 3], 6)), by="Zone")
    for found in outside, inside:
        assert (found.by.method, found.permanova.f) == ("zone", exact.permanova.f)
    assert list(outside.metadata.metadata) == ["zone"]


def test_headings_that_differ_only_in_case_stay_apart():
    facts = FACTS.assign(Zone=list("xy") * 9)
    assert analyze(COUNTS, metadata=facts, by="Zone").by.names == ("x", "y")
    with pytest.raises(pm.InputError, match="Did you mean"):
        analyze(COUNTS, metadata=facts, by="ZONE")


def test_slight_misfit_gets_no_paragraph():
    assert "misfit" not in [paragraph.code for paragraph in analyze(pm.example("cities")).verdict]


def taken_as(source, **options):
    return analyze(source, starts=1, permutations=1, **options).data


@pytest.mark.parametrize("library", [pd, pl])
def test_a_frame_of_ratings_is_read_as_its_file_is(library):
    frame = library.read_csv(example_path("drinks"))
    found = taken_as(frame, similarity="subtract")
    expected = pm.read(example_path("drinks"), similarity="subtract")
    assert (found.names, found.labels) == (expected.names, expected.labels)
    np.testing.assert_array_equal([d.square() for d in found], [d.square() for d in expected])
    with pytest.raises(pm.InputError, match="Set `similarity`"):
        pm.analyze(frame)
    assert isinstance(taken_as(frame.head(20), kind="table"), pm.Table)


@pytest.mark.parametrize(("objects", "kind"), [("wxyz", None), ((1, 2, 3, 4), "pairs")])
@pytest.mark.parametrize("unit", [1, 1e-9, 1e22])
def test_a_frame_of_pairs_keeps_every_digit(objects, kind, unit):
    values = unit * np.array([1.125, np.pi, 2.25, 1 / 3, np.nan, 4])
    first, second = np.take(list(objects), np.triu_indices(4, 1))
    frame = pd.DataFrame({"a": first, "b": second, "distance": values})
    np.testing.assert_array_equal(taken_as(frame, kind=kind).condensed(), values)


def test_a_table_with_two_alike_columns_of_text_stays_a_table():
    frame = COUNTS.iloc[:, :3].assign(before=list("xyz") * 6, after=list("yx") * 9)
    assert taken_as(frame).labels == SITES
