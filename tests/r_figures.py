"""R's figures for the bundled examples, which scripts/r_figures.R wrote into tests/r."""

import json
from pathlib import Path

import pytest

import proxmap as pm


def figures(topic):
    return json.loads((Path(__file__).with_name("r") / f"{topic}.json").read_text())


def dissimilarities(example):
    """The same dissimilarities as `examples` in the script."""
    data = pm.example(example)
    if isinstance(data, pm.Dissimilarities):
        return data
    return pm.dissimilarities(data, "braycurtis" if example == "meadows" else "euclidean")


def to_rounding(expected):
    """The files hold 12 digits."""
    return pytest.approx(expected, rel=1e-9, abs=1e-9)


def to_chance(p_value, permutations=9999):
    """Two estimates of one p-value agree within four standard errors of their difference."""
    return pytest.approx(p_value, abs=4 * (2 * p_value * (1 - p_value) / permutations) ** 0.5)
