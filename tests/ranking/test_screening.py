import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from shared_data import reference_table
from worked import T, codes

import proxmap as pm
from proxmap.cli.main import cli


def indicators():
    random = np.random.default_rng(0)
    pay, rain, debt = random.lognormal(0, 0.4, (3, 40))
    columns = [pay, 3 * pay + random.normal(0, 0.05, 40), rain, random.normal(70, 1, 40), debt]
    return pm.Table(np.column_stack(columns), columns=["pay", "rent", "rain", "life", "debt"])


def test_the_figures_of_the_states():
    found = pm.screen(reference_table("states"))
    at = {name.replace(".", " ").replace("_", " "): k for k, name in enumerate(found.columns)}
    assert found.variation[[at["Life Exp"], at["Income"]]].round(4).tolist() == [0.0187, 0.1371]
    assert found.inflation[[at["Murder"], at["Income"]]].round(4).tolist() == [5.2154, 1.9931]
    life, school = (found.columns[at[name]] for name in ("Life Exp", "HS Grad"))
    assert found.satellites == {
        "Murder": ["Illiteracy", life, "Frost"],
        "Income": [school],
        "Population": [],
        "Area": [],
    }
    assert (found.flat, found.suggested) == ([life], ["Population", "Income", "Murder", "Area"])


def test_the_figures_follow_their_definitions_with_gaps_too():
    table = indicators()
    found, x = pm.screen(table), table.values
    z = (x - x.mean(0)) / x.std(0)
    assert found.skew == pytest.approx((z**3).mean(0))
    assert found.inflation == pytest.approx(np.diag(np.linalg.inv(np.corrcoef(x.T))))
    assert (found.flat, found.redundant) == (["life"], ["pay", "rent"])
    assert len(found.surplus()) == 1 and len(found.suggested) == 3
    frame = pd.DataFrame(x).mask(np.random.default_rng(1).random(x.shape) < 0.1)
    gapped = pm.screen(frame)
    assert gapped.correlations == pytest.approx(frame.corr().to_numpy())
    assert gapped.missing.tolist() == frame.isna().sum().tolist()


def test_units_and_the_order_of_columns_change_nothing():
    table, order = indicators(), [4, 1, 3, 0, 2]
    moved = pm.Table(
        table.values[::-1, order] * [1e-150, 1, 1e150, 7, 1], columns=table.columns.take(order)
    )
    one, other = pm.screen(table), pm.screen(moved)
    assert set(one.suggested) == set(other.suggested) and one.surplus() == other.surplus()
    assert other.variation == pytest.approx(one.variation[order])


def test_sums_constants_negative_values_and_few_objects():
    x = T.values
    found = pm.screen(np.column_stack([x, x[:, 0] + x[:, 1] - 15, np.zeros(10)]))
    assert np.isinf(found.inflation).tolist() == [True, True, False, True, False]
    assert np.isnan(found.variation[3]) and found.flat == ["X5"]
    assert "no-inflation" in codes(pm.screen(x[:3]))
    with pytest.raises(pm.InputError, match="`min_variation` must be a share"):
        pm.screen(T, min_variation=10)


def test_an_analysis_names_features_and_drops_them_only_on_request():
    quick = {"method": "classical", "permutations": 1, "costs": "life,debt", "weights": {"life": 2}}
    plain = pm.analyze(indicators(), **quick)
    said = next(note for note in plain.verdict if note.code == "screening")
    assert all(name in said for name in ("life", "pay", "rent")) and "rain" not in said
    assert len(plain.ranking.columns) == 5
    lean = pm.analyze(indicators(), drop="both", **quick)
    assert lean.ranking.columns == lean.table.columns and len(lean.table.columns) == 3
    assert lean.ranking.directions["debt"] == "less is better" and "screened-out" in codes(lean)
    assert "screening" not in [note.code for note in lean.verdict]


def test_the_command_writes_the_table_and_the_figure(tmp_path):
    line = ["screen", "--example", "regions", "--threshold", "0.9", "--json"]
    result = CliRunner().invoke(cli, [*line, "--figure", str(tmp_path / "r.svg")])
    expected = pm.screen(pm.example("regions"), threshold=0.9)
    assert json.loads(result.stdout)["suggested"] == expected.suggested
    assert "unemployment" in (tmp_path / "r.svg").read_text("utf-8")


def test_an_aggregate_does_not_make_features_look_alike():
    cells = [[31, 70], [12, 41], [51, 26], [74, 58], [9000, 8000]]
    frame = pd.DataFrame(cells, ["Peru", "Chad", "Fiji", "Oman", "World"], ["jobs", "pay"])
    assert pm.screen(frame).suggested == ["jobs", "pay"]
    assert pm.screen(frame, keep_totals=True).redundant == ["jobs", "pay"]


def test_a_row_with_only_text_does_not_stop_an_analysis_by_gower():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"a": random.random(24), "b": random.random(24), "kind": list("xyz") * 8})
    frame.loc[3, ["a", "b"]] = np.nan
    found = pm.analyze(frame, measure="gower")
    assert len(found.to_pandas()) == 24
    assert found.screening.correlations[0, 1] == pytest.approx(frame["a"].corr(frame["b"]))


def test_an_analysis_without_a_ranking_says_when_a_small_variation_means_nothing():
    random = np.random.default_rng(0)
    table = pm.Table(random.normal([180, 20], 6, size=(30, 2)), columns=["longitude", "depth"])
    text = pm.analyze(table, method="classical", permutations=1).summary()
    assert "whose 0 is arbitrary" in " ".join(text.split())
