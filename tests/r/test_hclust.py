import numpy as np
import pytest
from r_figures import dissimilarities, figures, to_rounding

import proxmap as pm

R = figures("hclust")


@pytest.mark.parametrize("linkage", ["ward", "average", "complete"])
@pytest.mark.parametrize("example", R["hierarchies"])
def test_hierarchies_are_those_of_hclust(example, linkage):
    tree, expected = (
        pm.hierarchy(dissimilarities(example), linkage),
        R["hierarchies"][example][linkage],
    )
    assert tree.linkage[:, 2] == to_rounding(expected["heights"])
    assert tree.cophenetic_correlation == to_rounding(expected["cophenetic_correlation"])
    assert pm.adjusted_rand(tree.cut(4), expected["four_groups"]) == 1


def blocks(d, method):
    membership, square = pm.cluster(d, 5, method).membership, d.square()
    return [square[np.ix_(membership == group, membership == group)] for group in range(5)]


@pytest.mark.parametrize("example", R["pam_5"])
def test_kmedoids_does_as_well_as_pam(example):
    total = sum(block.sum(axis=0).min() for block in blocks(dissimilarities(example), "kmedoids"))
    assert total <= R["pam_5"][example] * (1 + 1e-9)


def test_kmeans_does_as_well_as_hartigan_and_wong():
    squares = sum((b**2).sum() / (2 * len(b)) for b in blocks(dissimilarities("wine"), "kmeans"))
    assert squares <= R["kmeans_5_wine"] * (1 + 1e-9)
