"""Layouts that other programs, statistical offices and hurried typists produce."""

import numpy as np
import pytest

import proxmap as pm

TOWNS = ["Aba", "Belo", "Cuna", "Dorf"]
ROADS = [12, 30, 44, 21, 35, 17]
SQUARE = pm.Dissimilarities(ROADS).square().astype(int)
PAIRS = "Aba,Belo,12 / Aba,Cuna,30 / Aba,Dorf,44 / Belo,Cuna,21 / Belo,Dorf,35 / Cuna,Dorf,17"
REGIONS = "North,120,3.5,170 / South,98,4.1,220 / East,41,2.9,90 / West,77,3.3,310"


def notes(found):
    return {note.code: str(note) for note in found.notes}


@pytest.mark.parametrize(
    "text",
    [
        '"1" "2" "3" "4" / "1" 0 12 30 44 / "2" 12 0 21 35 / "3" 30 21 0 17 / "4" 44 35 17 0',
        " [,1] [,2] [,3] [,4] / [1,] 0 12 30 44 / [2,] 12 0 21 35 / [3,] 30 21 0 17 / "
        "[4,] 44 35 17 0",
        str(SQUARE),
        str(SQUARE.tolist()).replace("[", "{").replace("]", "}"),
        str(SQUARE.tolist()),
        " / ".join(map(str, SQUARE.tolist())),
        np.array2string(SQUARE, max_line_width=10),
    ],
)
def test_numbered_matrices_as_r_and_python_print_them(read, text):
    assert read(text).condensed().tolist() == ROADS


@pytest.mark.parametrize(
    "text",
    [
        "Belo,12 / Cuna,30,21 / Dorf,44,35,17 / ,Aba,Belo,Cuna",
        "Aba,0 / Belo,12,0 / Cuna,30,21,0 / Dorf,44,35,17,0 / ,Aba,Belo,Cuna,Dorf",
        "Aba,4 South Rd,0 / Belo,10 Dale Ave,12,0 / Cuna,13 Main St,30,21,0 / "
        "Dorf,177 Price Ave,44,35,17,0",
        "town,Aba,Belo,Cuna,Dorf / ,0,12,30,44 / ,12,0,21,35 / ,30,21,0,17 / ,44,35,17,0",
        f"from,to,km / {PAIRS} / Total,,159",
        f"from,to,km / ,,- / {PAIRS}",
        f"a,b,d / {PAIRS.replace('Belo,Cuna', 'BELO,Cuna').replace('Aba,Dorf', 'Aba,Dorf.')}",
    ],
)
def test_typed_matrices_and_pairs(read, text):
    found = read(text)
    assert found.labels == TOWNS
    assert found.condensed().tolist() == ROADS


def test_a_triangle_short_of_a_label_does_not_take_its_values_as_labels(read):
    assert read("Belo,12 / Cuna,30,21 / Dorf,44,35,17 / Eski,25,19,28,33").labels[0] == "Belo"


def test_distances_that_look_like_years_do_not_head_a_triangle(read):
    found = read(
        "Aba / Belo,192 / Cuna,1872,1935 / Dorf,2285,2475,157 / Eski,995,1046,1889,1059 / "
        "Faro,734,596,2907,2678,1526"
    )
    assert found.labels == [*TOWNS, "Eski", "Faro"]
    assert found.square()[2, :2].tolist() == [1872, 1935]


def test_spellings_with_a_value_between_them_are_two_objects(read):
    found = read("a,b,d / Polish,polish,4 / Polish,wax,9 / polish,wax,2")
    assert found.labels == ["Polish", "polish", "wax"]


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("origin_town,origin_lat,destination_town,destination_lat,distance", "{0},{3}.5,{1},{4}.5"),
        ("from_id,from_name,to_id,to_name,km", "{3},{0},{4},{1}"),
    ],
)
def test_facts_between_the_two_objects_of_a_pair(read, header, row):
    pairs = [pair.split(",") for pair in PAIRS.split(" / ")]
    lines = [f"{row.format(*p, TOWNS.index(p[0]), TOWNS.index(p[1]))},{p[2]}" for p in pairs]
    found = read(" / ".join([header, *lines]))
    assert found.labels == TOWNS
    assert found.condensed().tolist() == ROADS


def test_statistics_after_the_value_of_a_pair_are_no_weights(read):
    cells = np.ndenumerate(SQUARE)
    found = read(" / ".join(f"{TOWNS[i]}\t{TOWNS[j]}\t{v}\t0.0{i}\t{v}/99" for (i, j), v in cells))
    assert found.condensed().tolist() == ROADS
    assert found.weights is None


def test_a_share_among_percentages_is_refused(read):
    with pytest.raises(pm.InputError, match=r"'0\.15' in line 3.*no % sign"):
        read("r,a / k,12% / l,0.15 / m,20%")


def test_distinct_names_are_preferred_to_a_first_column_that_repeats(read):
    table = read("kind,x,town / city,3,Aba / port,9,Belo / city,4,Cuna / farm,7,Dorf")
    assert table.labels == TOWNS
    assert list(table.metadata) == ["kind"]


def test_the_year_of_a_panel_is_no_feature_wherever_it_stands(read):
    rows = [f"{at * at}.5,{'AB'[at // 3]},{2001 + at % 3}" for at in range(6)]
    assert read(" / ".join(["value,firm,year", *rows])).columns == ["value"]
    rows = [f"{at * at}.5,{'AB'[at // 3]},{2001 + at % 2}" for at in range(6)]
    assert read(" / ".join(["price,maker,year", *rows])).columns == ["price", "year"]


def test_a_long_table_is_pivoted(read):
    rows = [f"{site},{kind},{len(kind)}" for site in TOWNS for kind in ("Poa", "Carex")]
    table = read(" / ".join(["site,species,count", *rows]))
    assert (table.labels, table.columns) == (TOWNS, ["Poa", "Carex"])
    assert "objects from 'site' and features from 'species'" in notes(table)["long-table"]


@pytest.mark.parametrize("name", ["World", "EU-27", "Euro area (20)", "National average"])
def test_aggregates_that_no_sum_shows_are_named(read, name):
    table = read(f"r,a,b,c / {REGIONS} / {name},95,3.9,200")
    assert table.labels[-1] == name
    assert name in notes(table)["possible-totals"]


@pytest.mark.parametrize("step", [1, -1])
def test_nested_subtotals_are_named(read, step):
    north, south, east, west = REGIONS.split(" / ")
    rows = ["Land,336,3.6,790", "Upper,218,3.8,390", north, south, "Lower,118,3.1,400", east, west]
    text = notes(read(" / ".join(["r,a,b,c", *rows[::step]])))["possible-totals"]
    assert [name in text for name in ("Land", "Upper", "Lower", "North")] == [True] * 3 + [False]


@pytest.mark.parametrize("width", [2, 3, 6, 20])
def test_ordinary_rows_are_not_called_subtotals(read, width):
    generator = np.random.default_rng(width)
    values = generator.lognormal(7, 1, (300, 1)) * generator.uniform(0.9, 1.1, (300, width))
    rows = [f"r{at}," + ",".join(f"{v:.0f}" for v in row) for at, row in enumerate(values)]
    assert not read(" / ".join(["r," + ",".join(f"c{k}" for k in range(width)), *rows])).notes


def test_one_small_number_does_not_prove_a_subtotal(read):
    table = read("firm,n / Aba,6 / Belo,2 / Total SA,8 / Cuna,2 / Dorf,1 / Total,19")
    assert table.labels == ["Aba", "Belo", "Total SA", "Cuna", "Dorf"]


def test_a_row_that_the_grand_total_counts_is_an_object(read):
    table = read("firm,a,b / Aba,6,1 / Belo,3,7 / Total SA,4,2 / Cuna,4,2 / Total,17,12")
    assert table.labels == ["Aba", "Belo", "Total SA", "Cuna"]


def test_codes_for_missing(read):
    table = read("r,rain,profit / a,-999,-999 / b,12.5,-450 / c,3,800")
    assert np.array_equal(table.values[0], [np.nan, -999], equal_nan=True)
    assert notes(table)["missing-codes"].endswith("in rain.")


def test_marks_of_censuses_and_encyclopedias(read):
    table = read("r,a,b / k,(D),9[3] / l,no data,4 / m,7,(NA) / n,2,1")
    expected = [[np.nan, 9], [np.nan, 4], [7, np.nan], [2, 1]]
    assert np.array_equal(table.values, expected, equal_nan=True)


def test_a_number_in_brackets_is_ambiguous(read):
    with pytest.raises(pm.InputError, match=r"'\(220\)'.*write -5 or 5"):
        read(f"r,a,b,c / {REGIONS.replace('220', '(220)')}")


def test_the_row_of_json_in_a_survey_export_names_nothing(read):
    ids = ",".join(f'"{{""ImportId"":""{name}""}}"' for name in ("id", "q", "r", "s"))
    table = read(f"ResponseId,Q1,Q2,Q3 / Response ID,Price,Taste,Look / {ids} / {REGIONS}")
    assert table.columns == ["Price", "Taste", "Look"]
