"""Panels in their three layouts, and decision tables with their rows of weights."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from shared_data import shared_path
from worked import codes

import proxmap as pm
from proxmap.analysis.pipeline import tables_of
from proxmap.cli.main import cli
from proxmap.report.page import _subtitle

CASES = Path(__file__).parents[1] / "cases"
LONG = pd.read_csv(CASES / "long_panel.csv").drop(columns="zone")
QUICK = {"method": "classical", "permutations": 19}


def sheets(path, frames):
    with pd.ExcelWriter(path, engine="xlsxwriter") as book:
        for name, frame in frames.items():
            frame.to_excel(book, sheet_name=name, index=False)
    return path


def by_year(frame):
    return {str(year): rows.drop(columns="year") for year, rows in frame.groupby("year")}


def test_a_long_table_is_five_countries_in_three_periods():
    table = pm.read(CASES / "long_panel.csv")
    assert (len(table.panel.objects), table.panel.periods) == (5, ["2010", "2015", "2020"])
    assert (table.labels[1], table.columns) == ("Arlen 2015", ["life", "income"])
    assert pm.read(CASES / "long_panel.csv", period="none").panel is None


@pytest.mark.parametrize("layout", ["suffixes", "two rows", "sheets", "values"])
def test_every_layout_gives_the_same_panel(layout, tmp_path):
    wide, path, options = LONG.pivot(index="country", columns="year"), tmp_path / "t.csv", {}
    if layout == "suffixes":
        wide.set_axis([f"{x}_{year}" for x, year in wide.columns], axis=1).to_csv(path)
    elif layout == "two rows":
        body = wide.swaplevel(axis=1).sort_index(axis=1, level=0, sort_remaining=False)
        head = ",2010,,2015,,2020,\ncountry," + ",".join(x for _, x in body.columns)
        path.write_text(f"{head}\n{body.to_csv(header=False)}")
    elif layout == "sheets":
        years = by_year(LONG)
        years["2015"] = years["2015"][["country", "income", "life"]][::-1]
        path = sheets(tmp_path / "t.xlsx", years | {"About": pd.DataFrame({"source": ["none"]})})
    else:
        LONG.melt(["country", "year"], var_name="indicator").to_csv(path, index=False)
        options = {"period": "year"}
    table, expected = pm.read(path, **options), pm.read(CASES / "long_panel.csv")
    assert (table.labels, table.columns) == (expected.labels, expected.columns)
    assert (table.values == expected.values).all()
    assert pm.read(path, exclude="life", **options).columns == ["income"]


@pytest.mark.parametrize("method", [pm.multidimensional_mean, pm.hellwig, pm.topsis])
def test_scales_are_pooled_and_ranks_are_within_periods(method):
    frame = LONG.sample(frac=1, random_state=0).astype({"year": float})
    ranking = method(frame, period="year")
    assert ranking.scores == pytest.approx(method(frame[["life", "income"]].to_numpy()).scores)
    within = frame.assign(score=ranking.scores).groupby("year")["score"].rank(ascending=False)
    assert ranking.ranks.tolist() == within.tolist()
    assert pm.rank_ranges(ranking, draws=20).worst.max() == 5


def test_an_object_that_improves_on_every_feature_never_loses_score():
    random = np.random.default_rng(0)
    first = random.lognormal(size=(29, 3))
    values = np.vstack([first, first * random.uniform(1.01, 2, first.shape)])
    rows = {"land": [f"L{k}" for k in range(29)] * 2, "wave": ["wave 9"] * 29 + ["wave 10"] * 29}
    assert (pm.hellwig(values[29:]).scores < pm.hellwig(first).scores).any()
    assert (
        pm.hellwig(pm.Table(values, metadata=rows), period="wave").by_period().score_changes > 0
    ).all()


def test_changes_and_moves_with_an_absent_object():
    rows = {"town": "abcab", "year": [2020, 2020, 2020, 2025, 2025]}
    trends = pm.topsis(
        pm.Table([1, 5, 6, 9, 5], metadata=rows), period="year", classes=2
    ).by_period()
    assert trends.rank_changes == pytest.approx([2, 0, np.nan], nan_ok=True)
    assert [cells[0] for cells in trends.moves().values()] == ["a", "2020", "2025", "low", "high"]
    assert "a, from 3rd to 1st" in trends.summary() and "2020 has 3 objects" in trends.summary()


def test_a_repeated_row_is_refused():
    with pytest.raises(pm.InputError, match="'Arlen' has 2 rows for 2010"):
        pm.hellwig(pd.concat([LONG, LONG[:1]], ignore_index=True), period="year")


def test_an_analysis_names_objects_and_says_that_rows_are_not_independent():
    zones = pd.DataFrame({"country": LONG.country.unique(), "coast": [*"yynny"]})
    found = pm.analyze(CASES / "long_panel.csv", rank=True, metadata=zones, by="coast", **QUICK)
    verdict = {note.code: note for note in found.verdict}
    assert found.verdict[0].code == "ranking" and "Borvia ranks first in 2020" in found.verdict[0]
    assert all("independent" in verdict[x] for x in ("periods", "groups"))
    assert "5 replicates, not 15" in verdict["permanova"]
    assert found.by.sizes.tolist() == [6, 9] and set(found.metadata.metadata) == {"zone", "coast"}
    assert {"periods", "class_moves", "rank_methods"} <= {x.name for x in tables_of(found)}


def test_addresses_that_name_a_panels_objects_are_withheld():
    found = pm.analyze(LONG.assign(country=LONG.country + "@example.org"), rank=True, **QUICK)
    assert "@" not in repr([found.verdict, found.notes, [x.columns for x in tables_of(found)]])


def test_years_are_not_averaged_unless_they_are_named_as_features():
    years = LONG.pivot(index="country", columns="year", values="income")
    assert len(pm.analyze(years, rank=True, **QUICK).panel.periods) == 3
    assert pm.analyze(years, costs="2010", **QUICK).panel is None
    assert "years-as-features" in codes(pm.topsis(years))


def test_columns_beside_the_years_of_one_feature_are_ranked_only_if_named(tmp_path):
    cells = {"2019": [3, 1, 2, 7], "2020": [4, 2, 9, 8], "2021": [5, 6, 9, 9]}
    frame = pd.DataFrame(cells | {"north": [50.1, 59.2, 51.3, 52.4]}, list("abcd"))
    frame.to_csv(path := tmp_path / "prices.csv", index_label="town")
    alone = pm.hellwig(frame.drop(columns="north"), period="columns")
    for found in (
        pm.hellwig(frame, period="columns"),
        pm.hellwig(pm.read(path, period="columns")),
        pm.analyze(path, rank=True, ranking="hellwig", **QUICK).ranking,
    ):
        assert found.scores == pytest.approx(alone.scores)
        assert "timeless-columns" in codes(found)
    assert "north" in pm.hellwig(frame, period="columns", costs="north").columns
    assert "north" in pm.analyze(path, costs="north", **QUICK).ranking.columns
    assert "north" in pm.read(path, period="columns", features=list(frame)).columns


@pytest.mark.parametrize(
    ("name", "periods"),
    [
        ("eurostat_browser.xlsx", 17),
        ("eurostat_bulk_flags.tsv", 12),
        ("gus_prices_nbsp.csv", 5),
        ("rosstat_employed_cp1251.csv", 8),
    ],
)
def test_the_offices_tables_of_years_are_ranked_by_period(name, periods):
    result = CliRunner().invoke(cli, ["rank", str(shared_path(f"files/{name}"))])
    assert f"in {periods} periods ranked" in result.stdout


@pytest.mark.parametrize(
    ("name", "reading", "costs"),
    [
        ("sign_row", {}, None),
        ("minmax_row", {}, None),
        ("weight_row", {}, "price"),
        ("weight_column", {"transpose": True}, "price"),
    ],
)
def test_rows_of_weights_and_directions_are_used(name, reading, costs):
    ranking = pm.topsis(pm.read(CASES / f"mcda_{name}.csv", **reading), costs=costs)
    assert ranking.labels == ["Ash", "Birch", "Cedar", "Dogwood", "Elm"]
    expected = [0.519480, 0.368420, 0.575042, 0.009512, 0.190849]
    assert ranking.scores == pytest.approx(expected, abs=1e-6)


def test_such_rows_may_stand_at_the_top_or_in_a_frame(tmp_path):
    head, *rows = (CASES / "mcda_minmax_row.csv").read_text().splitlines()
    (tmp_path / "t.csv").write_text("\n".join([head, "Type,cost,benefit,benefit", *rows[-2::-1]]))
    found = pm.analyze(tmp_path / "t.csv", **QUICK).ranking
    assert (found.weights.tolist(), found.directions["price"]) == (
        [0.5, 0.3, 0.2],
        "less is better",
    )
    frame = pd.read_csv(CASES / "mcda_sign_row.csv")
    assert pm.topsis(frame).scores[0] == pytest.approx(0.519480, abs=1e-6)
    assert pm.topsis(frame, weights=[1, 1, 2]).weights.tolist() == [0.25, 0.25, 0.5]


def test_a_measured_weight_stays_an_object():
    table = pm.Table([[170, 182], [31, 45], [64, 80]], labels=["Height", "Age", "Weight"])
    assert len(pm.topsis(table).labels) == 3


def towns():
    pay, jobs = np.random.default_rng(0).uniform(1, 9, (2, 12))
    names, years = np.repeat(["Ash", "Elm", "Fir", "Oak"], 3), [2010, 2015, 2020] * 4
    return pd.DataFrame({"town": names, "year": years, "pay": pay, "jobs": jobs})


@pytest.mark.parametrize(
    "held",
    [
        lambda x: x,
        lambda x: x.set_index(["town", "year"]),
        lambda x: x.set_index(["year", "town"]),
        lambda x: x.astype({"year": "category"}),
        lambda x: x.assign(year=[f"{year}/{year - 1999}" for year in x["year"]]),
        lambda x: x.assign(date=pd.to_datetime(x.pop("year").astype(str))),
    ],
)
def test_a_frame_is_a_panel_however_it_holds_its_years_and_the_ranks_join_back(held):
    frame = held(towns())
    joined = frame.join(pm.hellwig(frame).to_pandas()[["score", "rank"]])
    within = joined["score"].groupby(towns()["year"].to_numpy()).rank(ascending=False)
    assert joined["rank"].tolist() == within.tolist()


def test_period_names_a_level_of_the_index_and_none_turns_it_off():
    frame = towns().rename(columns={"year": "wave"}).set_index(["town", "wave"])
    assert pm.hellwig(frame, period="wave").panel.periods == ["2010", "2015", "2020"]
    assert pm.hellwig(towns().set_index(["town", "year"]), period="none").panel is None


def test_dates_of_events_make_no_panel_and_a_year_of_floats_is_named():
    days = pd.date_range("2020-12-25", periods=12)
    assert pm.hellwig(towns().drop(columns="year").assign(date=days)).panel is None
    assert "year-as-feature" in codes(pm.hellwig(towns().astype({"year": float})))


@pytest.mark.parametrize("column", [{"weight": [0.5, 0.3, 0.2]}, {"type": ["min", "max", "max"]}])
def test_criteria_in_the_rows_are_not_ranked_as_objects(column):
    cells = {"Ash": [25.0, 163, 700], "Elm": [41.0, 198, 807]} | column
    frame = pd.DataFrame(cells, index=["price", "range", "load"])
    for costs in None, ["price"]:
        with pytest.raises(pm.InputError, match="`transpose`"):
            pm.topsis(frame, costs=costs)
    assert len(pm.topsis(frame, weights={"Ash": 1}).ranks) == 3


def test_a_panels_page_counts_objects_and_periods():
    found = pm.analyze(LONG, rank=True, **QUICK)
    assert _subtitle(found).startswith(f"{LONG.country.nunique()} objects in 3 periods · ")
