"""What the commands choose by themselves, and options that are typed twice."""

import pytest

import proxmap as pm


def test_every_command_recognises_abundances(shell):
    assert shell.json("distances --example meadows")["measure"] == "braycurtis"
    assert "looks like abundances" in shell("group --example meadows").stderr
    assert shell.json("map --example meadows --starts 1")["method"] == "ordinal"


def test_streamed_abundances_are_recognised_too(shell):
    pm.example("meadows").to_polars().write_parquet("m.parquet")
    assert shell.json("map m.parquet -o out/ --save-map m.proxmap")["method"] == "ordinal"
    assert pm.load_map("m.proxmap").placer.recipe.measure == "braycurtis"


def test_a_named_ratio_map_wins_though_it_is_the_usual_default(shell):
    assert shell.json("map --example meadows --starts 1 --method ratio")["method"] == "ratio"
    found = shell.json("analyze --example meadows --starts 1 --method ratio --no-report")
    assert (found["measure"], found["map"]["method"]) == ("braycurtis", "ratio")


@pytest.mark.parametrize(
    ("typed", "flag"),
    [
        ("--strata a --strata b", "--strata"),
        ("--metadata v.csv --metadata=cities.csv", "--metadata"),
        ("-o a --output b", "--output"),
    ],
)
def test_a_second_value_is_refused(shell, typed, flag):
    assert f"{flag} is given 2 times" in shell.refusal(f"analyze t.csv {typed}")


def test_repeated_lists_add_up(shell):
    assert shell.json("inspect t.csv --features X1 --features X2")["columns"] == ["X1", "X2"]
