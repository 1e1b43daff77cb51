"""Rows that only look like totals."""

import numpy as np
import pandas as pd
from worked import codes

import proxmap as pm


def notes_on(values, folder):
    rows, columns = (range(size) for size in values.shape)
    frame = pd.DataFrame(values, [f"site {x}" for x in rows], [f"kind {x}" for x in columns])
    frame.to_csv(folder / "table.csv", index_label="site")
    return codes(pm.read(folder / "table.csv"))


def test_a_site_that_holds_half_of_some_species_is_no_total(tmp_path):
    random = np.random.default_rng(0)
    for _ in range(5):
        counts = random.poisson(random.lognormal(1, 2.5, (40, 300)))
        counts *= random.random(counts.shape) < 0.4
        assert "possible-totals" not in notes_on(counts, tmp_path)


def test_a_sum_in_one_column_among_rates_is_still_doubted(tmp_path):
    random = np.random.default_rng(0)
    values = np.c_[random.integers(10, 60, 12), random.normal(50, 9, (12, 5)).round(1)]
    values[0, 0] = values[1:, 0].sum()
    assert "possible-totals" in notes_on(values, tmp_path)
