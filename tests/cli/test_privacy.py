"""No output holds a column that the analysis did not use."""

import io
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import proxmap as pm

CASES = Path(__file__).parents[1] / "cases"
RANDOM = np.random.default_rng(0)
ROWS = RANDOM.normal(size=(12, 3))
FACTS = {
    "age": RANDOM.integers(20, 70, 12),
    "arm": list("ab") * 6,
    "answer": ["I neither agree nor disagree with this statement", "I agree"] * 6,
    "contact": ["ann@example.org", "bo@example.org"] * 6,
    "reach": ["+00 555 010 001", "+00 555 010 002"] * 6,
    "dial": 5550100000 + RANDOM.integers(9999, size=12),
    "patient_id": RANDOM.integers(9999, size=12),
    "Last name": ["Aa", "Bb"] * 6,
    "said": ["fine"] * 11 + ["I have not slept well since my divorce last year"],
}


def fitted(source=ROWS, **options):
    known = pm.analyze(source, method="classical", permutations=9, **options).metadata
    return {*known.columns, *known.metadata} if known else set()


def unpacked(content):
    if not zipfile.is_zipfile(file := io.BytesIO(content)):
        return content
    with zipfile.ZipFile(file) as archive:
        return b"".join(map(archive.read, archive.namelist()))


def test_private_columns_are_in_no_output(shell):
    data, meta = (pd.read_csv(CASES / f"private{end}.csv", dtype=str) for end in ("", "_meta"))
    data.to_csv("p.csv", index=False)
    meta.to_csv("m.csv", index=False)
    options = "--features q1,q2,q3 --by arm --figure-format svg --explain --save-map out/saved"
    run = shell(f"analyze p.csv --metadata m.csv {options} -o out")
    outputs = [*map(unpacked, shell.files("out").values()), run.output.encode()]
    for secret in *data.email, *meta.phone, *meta.remark:
        assert not any(secret.encode() in output for output in outputs)
    page = Path("out/report.html").read_text("utf-8").split("<script>")[0]
    assert not any(
        f"{int(x):,}" in page or f">{x}<" in page or f",{x}," in page for x in data.salary
    )
    assert "3 features (q1, q2, q3) and 1 other column (arm)" in run.stderr
    assert "Features used: q1, q2, q3" in run.stdout


def test_only_plain_variables_are_fitted_by_default():
    assert fitted(metadata=FACTS) == {"age", "arm", "answer"}


def test_the_user_chooses_the_variables():
    assert fitted(metadata=FACTS, variables="age,dial") == {"age", "dial"}
    assert fitted(metadata=FACTS, variables=["none"], by="arm") == {"arm"}
    with pytest.raises(pm.InputError, match="`variables` names no outside column: 'aeg'"):
        fitted(metadata=FACTS, variables=["aeg"])


def test_what_features_leaves_out_is_not_fitted(shell):
    pd.DataFrame(ROWS, columns=list("xyz")).assign(illness=FACTS["arm"]).to_csv("p.csv")
    assert fitted("p.csv") == {"illness"}
    assert fitted("p.csv", features=["x", "y"]) == set()
    assert fitted("p.csv", features=["x", "y"], variables=["illness"]) == {"illness"}


def test_addresses_are_labels_only_on_request(shell):
    frame = pd.DataFrame(ROWS, columns=list("xyz"))
    frame.assign(mail=[f"p{i}@example.org" for i in range(12)]).to_csv("p.csv", index=False)
    assert "@" not in shell("map p.csv --starts 1").output
    assert "p3@example.org" in shell("map p.csv --starts 1 --label-column mail").stdout


def test_a_stream_too_is_labelled_by_addresses_only_on_request(shell):
    mail = pl.Series("mail", [f"p{i}@example.org" for i in range(12)])
    pl.DataFrame(ROWS, schema=list("xyz")).with_columns(mail).write_parquet("p.parquet")
    assert "@" not in shell("map p.parquet --starts 1").output
    said = shell("map p.parquet -o mapped/ --save-map p.proxmap").output
    assert "mail" in said and "@" not in said
    shell("place p.proxmap p.parquet -o placed/")
    shell("place p.proxmap p.parquet -o named/ --label-column mail")
    for folder in "mapped", "placed", "named":
        [part] = Path(folder).rglob("*.parquet")
        assert ("p3@example.org" in pl.read_parquet(part).write_csv()) == (folder == "named")


def test_place_advises_the_flag_that_saves_a_map(shell):
    assert "--save-map" in shell.refusal("place v.csv t.csv")


@pytest.mark.parametrize("rank", [False, True])
def test_a_feature_of_no_weight_is_not_kept(rank):
    found = pm.analyze(ROWS + 9, rank=rank, weights={"X2": 0}, method="classical", permutations=9)
    assert found.table.columns == found.dissimilarities.table.columns == ["X1", "X3"]


@pytest.mark.parametrize("command", ["map", "group", "distances", "analyze --no-report"])
def test_every_result_lists_its_features(shell, command):
    assert shell.json(f"{command} t.csv --weights X1=0")["columns"] == ["X2", "X3"]


def test_one_flag_is_advised_once(shell):
    Path("s.csv").write_bytes((CASES / "similarity_zero_diagonal.csv").read_bytes())
    note = shell("map s.csv --starts 1").stderr
    assert "--similarity" in note and "--similarity or --similarity" not in note


def test_a_note_on_spellings_quotes_only_columns_that_an_option_names():
    facts = {"arm": ["left", "right", "Right"] * 4, "surname": ["Kowal", "kowal", *"abcdefghij"]}
    facts, options = pd.DataFrame(facts, list("ABCDEFGHIJKL")), {"by": "arm", "permutations": 9}
    rows = pd.DataFrame(ROWS, facts.index)
    said = " ".join(pm.analyze(rows, metadata=facts, method="classical", **options).notes)
    assert "'Right' as 'right'" in said
    assert "kowal" not in said.lower()
