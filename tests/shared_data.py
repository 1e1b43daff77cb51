"""Reference data that lies beside the checkout. Tests that use it skip where it is absent."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest

import proxmap as pm

SHARED = Path(__file__).resolve().parents[2] / "shared"


def shared_path(name):
    path = SHARED / name
    if not path.exists():
        pytest.skip(f"the reference data is not beside the checkout (../shared/{name})")
    return path


def reference(name):
    """The figures of "maps" or "statistics"."""
    return json.loads(shared_path(f"reference/{name}.json").read_text())


def reference_table(name):
    """A numeric data set, read without proxmap's own reader."""
    with shared_path(f"reference/data/{name}.csv").open(newline="") as file:
        header, *rows = csv.reader(file)
    values = np.array([[float(cell or "nan") for cell in row[1:]] for row in rows])
    return pm.Table(values, labels=[row[0] for row in rows], columns=header[1:])


def reference_dissimilarities(name):
    entry, table = reference("maps")[name], reference_table(name)
    if entry["measure"] == "precomputed":
        return pm.Dissimilarities(table.values, labels=table.labels)
    return pm.dissimilarities(table, measure=entry["measure"], standardize=entry["standardize"])


MAPPED = ["eurodist", "ekman", "morse", "morse_missing", "kinship", "wish"]
MAPPED += ["dune", "varespec", "bci", "mite", "usarrests", "states"]
