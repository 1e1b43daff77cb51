"""Transformations against vegan's decostand and rarefy."""

import numpy as np
import pytest
from r_figures import figures, to_rounding

import proxmap as pm

R = figures("decostand")


@pytest.mark.parametrize("transform", R["meadows"])
def test_transformed_cells(transform):
    d = pm.dissimilarities(pm.example("meadows"), transform=transform)
    assert d.transformed.values[:4] == to_rounding(np.array(R["meadows"][transform]))


def test_rarefied_rows_hold_as_many_species_as_expected():
    meadows = pm.example("meadows")
    draws = [pm.dissimilarities(meadows, transform="rarefy", depth=20, seed=s) for s in range(60)]
    richness = np.mean([(d.transformed.values > 0).sum(axis=1) for d in draws], axis=0)
    assert richness == pytest.approx(R["richness_of_20"], abs=0.7)
    assert richness.mean() == pytest.approx(np.mean(R["richness_of_20"]), abs=0.1)


def test_ranks():
    d = pm.dissimilarities(pm.example("wine"), standardize="rank")
    assert d.take(np.arange(6)).condensed() == to_rounding(R["ranked"])
