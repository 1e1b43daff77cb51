"""What the values are: similarities, lists of pairs, scales of cover, blanks that mean none."""

import re
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy.spatial.distance import pdist, squareform
from shared_data import shared_path
from worked import codes

import proxmap as pm
from proxmap.cli.main import cli

CASES = Path(__file__).parents[1] / "cases"


def inspected(path, *flags):
    result = CliRunner().invoke(cli, ["inspect", str(path), *flags])
    return result.exit_code, result.output


def saved(tmp_path, pairs):
    np.savetxt(tmp_path / "matrix.csv", squareform(pairs), "%.8g", delimiter=",")
    return tmp_path / "matrix.csv"


@pytest.mark.parametrize(
    ("name", "options", "objects", "total"),
    [
        ("mash_half.tsv", {}, 6, 0.4495),
        ("ani_list.txt", {"similarity": "subtract"}, 6, 77.82),
        ("ani_self_not_100.txt", {"similarity": "subtract"}, 6, 77.82),
        ("fullwidth_pairs.csv", {}, 5, 11591.75),
        ("matrix_extra_row.csv", {"exclude": "Row no,Col no"}, 6, 233.9),
        ("negative_fst.csv", {"zero_negatives": True}, 6, 0.3118),
    ],
)
def test_matrices_and_lists(name, options, objects, total):
    d = pm.read(CASES / name, **options)
    assert (len(d), d.weights) == (objects, None)
    assert d.condensed().sum() == pytest.approx(total, rel=1e-4)


def test_a_full_list_that_is_longer_than_the_sample(read):
    square = squareform(pdist(np.random.default_rng(0).random((143, 3)))).round(2)
    rows = [f"g{j}\tg{i}\t{value}\t0\t9/1000" for (i, j), value in np.ndenumerate(square)]
    assert np.array_equal(read(" / ".join(rows)).square(), square)


def test_numbered_nodes_are_pairs_in_a_file_and_a_frame(read):
    edges = pd.DataFrame({"source": [0, 0, 1, 2], "target": [1, 2, 2, 7], "distance": [3, 4, 5, 2]})
    from_file = read(edges.to_csv(index=False))
    assert from_file.labels == ["0", "1", "2", "7"]
    assert np.nansum(from_file.condensed()) == 14
    tree = pm.dendrite(edges)
    assert sorted(arc.length for arc in tree.arcs) == [2, 3, 4]


@pytest.mark.parametrize("skipped", [0, 1])
def test_a_word_in_the_first_pair_is_named(read, skipped):
    lines = (CASES / "word_in_first_pair.csv").read_text().splitlines()[skipped:]
    with pytest.raises(pm.InputError, match=f"'unknown' in line {2 - skipped}"):
        read(" / ".join(lines))


@pytest.mark.parametrize(
    ("name", "rule"),
    [
        ("correlations_journal.csv", "correlation"),
        ("correlations_pairs.csv", "correlation"),
        ("ani_triangle.matrix", "subtract"),
        ("wish_similarities.csv", "subtract"),
    ],
)
def test_similarities_stop_with_advice_that_works(name, rule):
    path = shared_path(f"reference/data/{name}") if "wish" in name else CASES / name
    code, message = inspected(path)
    advised = re.findall(r"(--\w+) to (\w+)", message)
    assert (code, advised[0], advised[-1]) == (2, ("--similarity", rule), ("--similarity", "none"))
    assert inspected(path, *np.ravel(advised[:-1]))[0] == inspected(path, *advised[-1])[0] == 0
    converted, kept = (pm.read(path, similarity=x).condensed() for x in (rule, "none"))
    assert converted.argmin() == kept.argmax()


def test_stars_are_a_sign_unless_the_title_names_distances(read):
    cells = (CASES / "correlations_journal.csv").read_text().split("\n", 1)[1]
    with pytest.raises(pm.InputError, match="stars"):
        read(cells)
    assert len(read("Table 2. Pairwise Fst / " + cells)) == 6


@pytest.mark.parametrize(
    ("title", "stops"),
    [
        ("Table 1 - Correlations of districts", True),
        ("Similarity ratings (1-9)", True),
        ("Correlation distances", False),
        ("Dissimilarity", False),
        ("1 - correlation", False),
    ],
)
def test_what_a_title_says(save, title, stops):
    code, message = inspected(save(f"{title} / ,a,b,c / a,0,3,4 / b,3,0,5 / c,4,5,0"))
    assert (code, "inside out" in message) == (2 * stops, stops)


def test_reversed_distances_stop_in_a_file_and_in_memory(tmp_path):
    pairs = np.exp(-pdist(np.random.default_rng(1).normal(size=(15, 2))))
    with pytest.raises(pm.InputError, match=r"worse than chance.*`similarity` to subtract"):
        pm.read(saved(tmp_path, pairs))
    with pytest.raises(pm.InputError, match=r"`from_similarities`.*`Dissimilarities`"):
        pm.classical(squareform(pairs))
    assert len(pm.classical(pm.Dissimilarities(pairs)).labels) == 15


TRUE_DISSIMILARITIES = {
    "noise": lambda r, n: r.random(n * (n - 1) // 2),
    "sparse counts, in percent": lambda r, n: 100 * pdist(r.poisson(0.2, (n, 90)), "braycurtis"),
    "ratings": lambda r, n: np.clip(
        2 * pdist(r.normal(size=(n, 2))) + r.normal(0, 2, n * (n - 1) // 2), 1, 7
    ).round(),
    "roads": lambda r, n: pdist(r.random((n, 2))) * r.uniform(100, 150, n * (n - 1) // 2),
    "a star": lambda r, n: pdist(np.diag(r.lognormal(size=n)), "cityblock"),
}


@pytest.mark.parametrize("kind", TRUE_DISSIMILARITIES)
def test_true_dissimilarities_pass(tmp_path, kind):
    random = np.random.default_rng(2)
    for n in [5, 6, 8, 12, 20, 40] * 3:
        assert len(pm.read(saved(tmp_path, TRUE_DISSIMILARITIES[kind](random, n)))) == n


@pytest.mark.parametrize(("name", "code"), [("similarity", 2), ("similarity_zero_diagonal", 0)])
def test_each_front_words_its_own_advice(name, code):
    found, message = inspected(CASES / f"{name}.csv")
    assert (found, message.count("--similarity")) == (code, 1)
    assert "set --similarity to subtract" in message
    assert not re.search("Python|`", message)


def test_a_diagonal_below_the_other_cells_is_no_sign_of_similarities(read):
    text = ",a,b,c / a,1,6,8 / b,4,2,7 / c,8,7,1"
    with pytest.raises(pm.InputError, match=r"`ignore_diagonal`.*`asymmetry`") as refusal:
        read(text)
    assert "`similarity`" not in str(refusal.value)
    assert read(text, ignore_diagonal=True, asymmetry="mean").condensed().tolist() == [5, 8, 7]


def test_negatives_are_refused_with_the_option_and_the_callers_array_is_kept():
    assert "--zero-negatives" in inspected(CASES / "negative_fst.csv")[1]
    pairs = np.array([-1.0, 2, 3])
    assert pm.Dissimilarities(pairs, zero_negatives=True).condensed().tolist() == [0, 2, 3]
    assert pairs[0] == -1


def test_blanks_that_mean_none():
    table = pm.read(CASES / "blank_zero.csv")
    with pytest.raises(
        pm.InputError, match=r"cells\. If a blank means none, set `missing` to zero"
    ):
        pm.dissimilarities(table, "braycurtis")
    filled = np.nan_to_num(table.values)
    assert (filled.shape, filled.sum()) == ((12, 6), 510)
    d = pm.dissimilarities(table, "braycurtis", missing="zero")
    assert d.condensed() == pytest.approx(pdist(filled, "braycurtis"))
    mapped = pm.classical(d)
    assert mapped.place(table).coordinates == pytest.approx(mapped.coordinates, abs=1e-6)
    presences = pm.read(CASES / "blank_absent.csv")
    with pytest.raises(pm.InputError, match="`missing` to zero"):
        pm.dissimilarities(presences, "gower")
    assert pm.dissimilarities(presences, "gower", missing="zero").condensed().min() == 0.25


def test_the_braun_blanquet_scale(read):
    table = pm.read(CASES / "braun_blanquet.csv", transpose=True)
    assert (table.values.shape, np.count_nonzero(table.values)) == ((5, 7), 21)
    assert table.values[0].tolist() == [5, 1, 0, 3, 5, 1, 3]
    assert "cover-scale" in codes(table)
    numbered = read("species,1,2,3 / Poa,+,2a, / Carex,5,+,4 / Rumex,,2m,2b")
    assert numbered.columns == ["1", "2", "3"]
    assert numbered.values.tolist() == [[2, 5, 0], [9, 2, 8], [0, 4, 6]]


def test_points_that_may_part_thousands(read):
    path = CASES / "thousands_points.csv"
    with pytest.raises(pm.InputError, match="`decimal` to point or comma"):
        pm.read(path)
    assert pm.read(path, decimal="comma").values[:, 0].tolist() == [1250, 3400, 800, 12000]
    assert pm.read(path, decimal="point").values[3, 0] == 12
    assert read("name,a,b / k,1.251,7 / l,3,2 / m,2.125,4").values[0, 0] == 1.251


@pytest.mark.parametrize("slip", [0, 1e-7])
def test_a_single_precision_matrix_is_not_widened_whole(monkeypatch, slip):
    monkeypatch.setattr("proxmap.core.matrices._PAIRS_AT_ONCE", 10_000)
    pairs = pdist(np.random.default_rng(0).random((1000, 2)))
    square = squareform(pairs).astype(np.float32)
    square[900, 5] += slip
    tracemalloc.start()
    d = pm.Dissimilarities(square)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.6 * square.nbytes
    np.testing.assert_allclose(d.condensed(), pairs, rtol=1e-6)
    assert [note.code for note in d.notes] == ["asymmetry"] * bool(slip)
    assert all("6 – 901" in note for note in d.notes)
