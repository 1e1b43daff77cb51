"""Rankings in `analyze`, and the command that unfolds."""

import json
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from scipy.spatial.distance import cdist
from scipy.stats import rankdata

import proxmap as pm
from proxmap.cli.main import cli

RANDOM = np.random.default_rng(5)
DISTANCES = cdist(RANDOM.normal(size=(16, 2)), RANDOM.normal(size=(8, 2)))
RANKS = rankdata(DISTANCES, axis=1)
ITEMS = ["tea", "<b>coffee", "cocoa", "juice", "cola", "milk", "water", "cider"]


def write(path, values, above=""):
    rows = [f"p{at},{','.join(f'{x:g}' for x in row)}" for at, row in enumerate(values)]
    Path(path).write_text(above + "\n".join([f"who,{','.join(ITEMS)}", *rows]))
    return path


def run(line, code=0):
    result = CliRunner().invoke(cli, line.split(), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


@pytest.mark.parametrize(
    "values",
    [
        RANKS,
        RANKS - 1,
        rankdata(DISTANCES.round(1), axis=1),
        rankdata(DISTANCES.round(1), "min", axis=1),
        np.where(RANKS > 4, np.nan, RANKS),
        np.where(RANDOM.random(RANKS.shape) < 0.2, np.nan, RANKS),
        np.vstack([RANKS, [1, 2, 2, 3, 4, 5, 6, 9]]),
        np.column_stack([np.arange(16) % 2 + 1, RANKS, np.arange(16) + 30]),
    ],
    ids=["plain", "from 0", "mean ties", "first ties", "top four", "gaps", "a slip", "sex and age"],
)
def test_analyze_asks_which_end_of_rankings_is_best(values):
    with pytest.raises(pm.InputError, match=r"rankings of 8 items\. Which end is best"):
        pm.analyze(values)


@pytest.mark.parametrize(
    "values", [RANDOM.integers(1, 6, (16, 5)), RANDOM.integers(0, 2, (16, 4)), RANKS.T, DISTANCES]
)
def test_other_tables_are_not_taken_for_rankings(values):
    assert pm.analyze(values, method="classical").unfolding is None


def test_columns_beside_the_rankings_are_no_items():
    table = pm.Table(np.column_stack([RANKS, np.arange(16) + 30]), columns=[*ITEMS, "age"])
    analysis = pm.analyze(table, best="low", starts=1)
    assert analysis.unfolding.column_labels == ITEMS
    assert "left out: age" in " ".join(analysis.notes)


def test_rankings_that_are_compared_as_objects_get_no_arrows():
    analysis = pm.analyze(RANKS, measure="euclidean", method="classical")
    assert (analysis.unfolding, analysis.features, len(analysis.labels)) == (None, None, 16)
    assert "rankings-without-arrows" in [note.code for note in analysis.notes]


@pytest.mark.parametrize(("words", "values"), [("1 = best", RANKS), ("1 = least liked", 9 - RANKS)])
def test_a_title_may_say_which_end_is_best(tmp_path, words, values):
    found = pm.analyze(write(tmp_path / "r.csv", values, f"Drinks ({words})\n\n"), starts=2)
    assert np.array_equal(found.map.coordinates, pm.unfold(RANKS, starts=2).coordinates)
    assert f"“{words}”" in " ".join(found.notes)


@pytest.mark.parametrize("options", [{"groups": 3}, {"measure": "cosine"}, {"method": "classical"}])
def test_options_that_an_unfolding_cannot_use_are_refused(options):
    with pytest.raises(pm.InputError, match=f"`{next(iter(options))}` .* on an unfolding"):
        pm.analyze(RANKS, best="low", **options)


def test_told_the_best_end_analyze_writes_the_unfoldings_report(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("r.csv", RANKS)
    assert "Set --best to low" in run("analyze r.csv", 2).stderr
    assert "shuffled answers reach" in run("analyze r.csv --best low --starts 2 -o out").stdout
    summary = json.loads(Path("out/summary.json").read_text())
    assert summary["unfolding"]["mean_spearman"] == pm.unfold(RANKS, starts=2).mean_spearman
    assert [path.name for path in Path("out/figures").iterdir()] == ["unfolding.png"]
    assert len(Path("out/coordinates.csv").read_text().splitlines()) == 1 + 16 + 8
    page = Path("out/report.html").read_text("utf-8")
    assert "&lt;b&gt;coffee" in page
    assert "<b>coffee" not in page


def test_the_command_unfolds_ratings_saves_them_and_places_new_people(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("r.csv", 9 - DISTANCES)
    assert "Which end is best" in run("unfold r.csv", 2).stderr
    options = "--best high --level interval --conditionality table --starts 2"
    found = json.loads(run(f"unfold r.csv {options} --json --save-map r.proxmap").stdout)
    assert (found["column_labels"], found["mean_spearman"]) == (ITEMS, 1)
    placed = json.loads(run("place r.proxmap r.csv --json").stdout)
    assert np.allclose(placed["coordinates"], found["row_coordinates"], atol=0.01)
    assert "--ties has no effect" in run(f"unfold r.csv {options} --ties secondary", 2).stderr


def test_the_verdict_owns_to_heavy_ties():
    top_two = pm.unfold(np.minimum(np.tile(RANKS, (2, 1)), 3), best="low", starts=1)
    assert top_two.tied == pytest.approx(15 / 28)
    assert "54% tie" in " ".join(top_two.verdict)
    top_six = np.where(RANKS > 6, np.nan, RANKS)
    assert pm.unfold(top_six, best="low", starts=1).tied == pytest.approx(1 / 28)
    assert pm.unfold(top_six, best="low", gaps="unknown", starts=1).tied == 0


def top_five():
    """Two people put a ninth item first, and nobody else ranks it."""
    niche = np.where(np.arange(16) < 2, -1, 99)
    ranks = rankdata(np.column_stack([DISTANCES, niche]), axis=1)
    return np.where(ranks > 5, np.nan, ranks)


@pytest.mark.parametrize(
    ("best", "shift", "sign"), [("low", 0, 1), ("low", -1, 1), ("high", 6, -1)]
)
def test_items_left_out_of_a_top_five_come_last(best, shift, sign):
    table = pm.Table(shift + sign * top_five(), columns=[*ITEMS, "niche"])
    analysis = pm.analyze(table, best=best, starts=1)
    filled = np.nan_to_num(top_five(), nan=7.5)
    assert analysis.unfolding.mean_places == pytest.approx((filled.mean(axis=0) - 1) / 8)
    assert f"{ITEMS[filled.mean(axis=0).argmin()]} is liked most" in analysis.verdict[0]
    assert "64 gaps counted as worse" in " ".join(analysis.notes)
    unseen = pm.analyze(table, best=best, gaps="unknown", starts=1)
    assert "niche is liked most" in unseen.verdict[0]


def test_new_peoples_gaps_mean_what_the_maps_did(tmp_path):
    pm.save_map(pm.unfold(top_five(), best="low", starts=1), tmp_path / "u.proxmap")
    loaded = pm.load_map(tmp_path / "u.proxmap")
    assert np.array_equal(loaded.place(top_five()), loaded.place(np.nan_to_num(top_five(), nan=6)))


def test_a_single_choice_is_an_answer_and_none_is_not():
    few = np.full((2, 9), np.nan)
    few[0, 0] = 1
    assert len(pm.unfold(np.vstack([top_five(), few]), best="low", starts=1).row_labels) == 17


def test_gaps_stay_unknown_within_rankings_and_in_balanced_blocks():
    skipped = np.where(np.add.outer(np.arange(16), np.arange(8)) % 8 < 3, np.nan, RANKS)
    blocks = rankdata(skipped, axis=1, nan_policy="omit")
    for values in skipped[:-3], blocks:
        assert pm.unfold(values, best="low", starts=1).gaps == "unknown"


def test_gaps_has_no_effect_without_an_unfolding():
    with pytest.raises(pm.InputError, match="`gaps` has no effect without `best`"):
        pm.analyze(DISTANCES, gaps="worst")
