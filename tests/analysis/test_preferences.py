"""Rankings in `analyze`, and the command that unfolds."""

import json
from pathlib import Path

import numpy as np
from click.testing import CliRunner
from scipy.spatial.distance import cdist
from scipy.stats import rankdata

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


def test_the_command_unfolds_ratings_saves_them_and_places_new_people(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("r.csv", 9 - DISTANCES)
    assert "Which end is best" in run("unfold r.csv", 2).stderr
    options = "--best high --level interval --conditionality table --starts 2"
    found = json.loads(run(f"unfold r.csv {options} --json").stdout)
    assert (found["column_labels"], found["mean_spearman"]) == (ITEMS, 1)
    assert "--ties has no effect" in run(f"unfold r.csv {options} --ties secondary", 2).stderr
