import pytest
from r_figures import dissimilarities, figures, to_rounding

import proxmap as pm

R = figures("spantree")


@pytest.mark.parametrize("example", R["trees"])
def test_the_dendrite_and_its_cut_are_single_linkage(example):
    d, expected = dissimilarities(example), R["trees"][example]
    tree = pm.dendrite(d)
    assert tree.arcs.lengths == to_rounding(expected["arcs"])
    assert pm.adjusted_rand(tree.cut(3), expected["three_groups"]) == 1
    assert pm.assess_groups(d, tree.cut(3)).silhouette == to_rounding(expected["silhouette"])


@pytest.mark.parametrize(
    ("example", "source", "column"),
    [("wine", "wine", "cultivar"), ("meadows", "meadows-sites", "management")],
)
def test_the_figures_of_given_groups(example, source, column):
    found = pm.assess_groups(dissimilarities(example), pm.example(source).to_pandas()[column])
    expected = R[column]
    assert (list(found.names), list(found.medoids)) == (expected["names"], expected["medoids"])
    assert found.silhouette == to_rounding(expected["silhouette"])
    assert found.group_silhouettes == to_rounding(expected["group_silhouettes"])
    assert found.variance_shares == to_rounding(expected["variance_shares"])
