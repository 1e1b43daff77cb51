"""Public files as offices and programs wrote them, and R's reference data."""

import numpy as np
import pytest
from shared_data import reference_table, shared_path
from worked import codes

import proxmap as pm


def read(name, **options):
    return pm.read(shared_path(f"files/{name}"), **options)


@pytest.mark.parametrize(
    ("name", "objects", "total"),
    [
        ("qiime_square.tsv", 9, 24.806171),
        ("mothur_lower.dist", 10, 15.515345),
        ("orange_conferences.dst", 42, 763.89),
        ("lower_na_upper.csv", 11, 24468),
        ("cities_no_header.csv", 24, 362382.6),
        ("r_writecsv_km.csv", 45, 97349.95),
    ],
)
def test_matrices(name, objects, total):
    d = read(name)
    assert len(d) == objects
    assert d.condensed().sum() == pytest.approx(total, rel=1e-7)


def test_typing_errors_in_road_tables():
    with pytest.raises(pm.InputError, match=r"Ужгород – Хмельницький \(417 and 471\)"):
        read("ukraine_roads_cp1251.csv")
    assert read("ukraine_roads_cp1251.csv", asymmetry="lower").condensed().sum() == 181631
    with pytest.raises(pm.InputError, match=r"261\.029.*11835\.72.*São Luis \(1707\.78 and 1070"):
        read("brazil_cities_cp1252.csv")


@pytest.mark.parametrize(
    ("name", "shape", "first_column", "notes"),
    [
        ("gus_prices_nbsp.csv", (16, 7), 62176, set()),
        ("gus_bdl.csv", (380, 1), 616, {"repeated-labels", "code-columns"}),
        ("destatis_genesis.csv", (16, 1), 83155031, {"header", "footnotes"}),
        ("eurostat_bulk_flags.tsv", (55, 12), None, {"flags"}),
        ("eurostat_browser.xlsx", (25, 17), None, {"sheet", "empty-rows"}),
        ("rosstat_employed_cp1251.csv", (96, 8), None, {"encoding", "empty-rows"}),
    ],
)
def test_tables(name, shape, first_column, notes):
    table = read(name)
    assert table.values.shape == shape
    assert notes <= codes(table)
    if first_column:
        assert table.values[:, 0].sum() == pytest.approx(first_column)


def test_eurostat_cells():
    bulk, sheet = read("eurostat_bulk_flags.tsv"), read("eurostat_browser.xlsx")
    assert np.isnan(bulk.values).sum() == 27
    assert 339108003 in bulk.values
    assert sheet.values[sheet.labels.index("Belgium"), sheet.columns.index("2007")] == 32.61


MATRICES = ["eurodist", "ekman", "morse", "morse_missing", "kinship", "wish"]
TABLES = ["dune", "varespec", "varechem", "varespec_map", "bci", "mite", "usarrests", "states"]


@pytest.mark.parametrize("name", MATRICES + TABLES)
def test_reference_data(name):
    found, expected = pm.read(shared_path(f"reference/data/{name}.csv")), reference_table(name)
    assert found.labels == expected.labels
    assert not found.notes
    values = found.square() if name in MATRICES else found.values
    np.testing.assert_array_equal(values, expected.values)


def test_reference_metadata_and_sources():
    assert set(pm.read(shared_path("reference/data/dune_env.csv")).metadata) == {
        "Management",
        "Use",
    }
    assert pm.read(shared_path("reference/data/helm_long.csv")).values.shape == (16, 45)
