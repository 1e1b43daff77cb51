"""Gower's measure on dates, durations and ordered categories."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.spatial.distance import pdist

import proxmap as pm

DAYS = np.array([0, 1, 3, 17, 40, 90, 200, 365, 1000, 2000, 3000, 3650])
DATES = [dt.date(2010, 1, 1) + dt.timedelta(int(days)) for days in DAYS]
SIZES = np.arange(12.0) % 5
EXPECTED = (pdist(DAYS[:, None] / 3650) + pdist(SIZES[:, None] / 4)) / 2


def frame(when, library=pd):
    return library.DataFrame({"size": SIZES, "when": when})


@pytest.mark.parametrize(
    "table",
    [
        frame(DATES),
        frame(DATES, pl),
        frame(pd.to_datetime(DATES).tz_localize("UTC").tz_convert("Europe/Warsaw")),
        frame(pd.to_timedelta(DAYS - 20, "h")),
        frame([dt.timedelta(minutes=int(x) - 20) for x in DAYS], pl),
    ],
)
def test_a_day_is_nearer_than_a_decade(table):
    assert pm.dissimilarities(table, "gower").condensed() == pytest.approx(EXPECTED)


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y 9:30"])
def test_dates_in_files(form, tmp_path):
    table = frame([date.strftime(form) for date in DATES]).set_axis(list("abcdefghijkl"))
    table.to_csv(tmp_path / "dates.csv")
    d = pm.dissimilarities(pm.read(tmp_path / "dates.csv"), "gower")
    assert d.condensed() == pytest.approx(EXPECTED)


def test_streamed_durations(tmp_path):
    table = frame([dt.timedelta(hours=int(x)) for x in DAYS], pl)
    table.write_parquet(path := tmp_path / "times.parquet")
    recipe = pm.map_parquet(path, tmp_path / "out", measure="gower").map.placer.recipe
    rows = recipe.prepare(table)
    assert recipe.between(rows, rows)[np.triu_indices(12, 1)] == pytest.approx(EXPECTED)


def test_doubtful_dates_are_refused():
    with pytest.raises(pm.InputError, match="day or the month first"):
        pm.dissimilarities(frame([f"{day}/3/2020" for day in range(1, 13)]), "gower")
    with pytest.raises(pm.InputError, match=r"Row '11', column 'when' is 'soon'.* not a date"):
        pm.dissimilarities(frame([*map(str, DATES[:-1]), "soon"]), "gower")


def test_new_dates_are_placed_by_a_saved_map(tmp_path):
    table = frame(pd.to_datetime(DATES))
    fitted = pm.classical(pm.dissimilarities(table, "gower"))
    pm.save_map(fitted, tmp_path / "map")
    opened = pm.load_map(tmp_path / "map")
    later = {"size": SIZES[9], "when": DATES[9] + dt.timedelta(1)}
    for row in table.iloc[[9]], table.iloc[9], later:
        assert opened.place(row)[0] == pytest.approx(fitted.coordinates[9], abs=1e-3)


LEVELS = ["Fair", "Good", "Very Good", "Premium", "Ideal"]
CUTS = [LEVELS[at] for at in (0, 4, 2, 2, 1, 3, 0, 4, 1, 1, 3, 2)]


@pytest.mark.parametrize("form", ["pandas", "polars", "file", "stream"])
def test_ordered_categories_count_by_their_places(form, tmp_path):
    table = frame(pl.Series(CUTS, dtype=pl.Enum(LEVELS)), pl)
    table.write_parquet(path := tmp_path / "cuts.parquet")
    if form == "stream":
        fitted = pm.map_parquet(path, tmp_path / "out", measure="gower", method="classical").map
    else:
        ordered = frame(pd.Categorical(CUTS, LEVELS, ordered=True))
        table = {"pandas": ordered, "polars": table, "file": pm.read(path)}[form]
        fitted = pm.classical(pm.dissimilarities(table, "gower"))
    pm.save_map(fitted, tmp_path / "map")
    recipe = pm.load_map(tmp_path / "map").placer.recipe
    rows = recipe.prepare(pm.Table([1, 1, 1], columns=["size"], metadata={"when": CUTS[:3]}))
    assert recipe.between(rows, rows)[0].tolist() == [0, 0.5, 0.25]
    with pytest.raises(pm.InputError, match="'Poor', which is not one of Fair, Good"):
        fitted.place({"size": 1, "when": "Poor"})


def test_other_categories_have_no_order():
    d = pm.dissimilarities(pd.DataFrame({"cut": pd.Categorical(CUTS, LEVELS)}), "gower")
    assert set(d.condensed()) == {0, 1}
