import numpy as np
import pytest
from r_figures import dissimilarities, figures, to_rounding

import proxmap as pm

R = figures("cmdscale")


def signed_like(axes, expected):
    return axes * np.sign((axes * expected).sum(axis=0))


@pytest.mark.parametrize("example", R["cmdscale"])
def test_principal_coordinates(example):
    expected, found = R["cmdscale"][example], pm.classical(dissimilarities(example))
    points, values = np.array(expected["points"]), np.array(expected["eigenvalues"])
    assert signed_like(found.coordinates, points) == to_rounding(points)
    assert found.eigenvalues / values[0] == to_rounding(values / values[0])
    assert found.share_positive == to_rounding(expected["share_positive"])
    assert found.share_absolute == to_rounding(expected["share_absolute"])


@pytest.mark.parametrize("correction", ["lingoes", "cailliez"])
@pytest.mark.parametrize("example", R["cmdscale"])
def test_corrections(example, correction):
    found = pm.classical(dissimilarities(example), correction=correction)
    assert found.constant == to_rounding(R[correction][example]["constant"])
    assert found.axis_eigenvalues == to_rounding(R[correction][example]["eigenvalues"])


def test_a_euclidean_map_is_the_principal_components():
    found, scores = pm.classical(dissimilarities("wine"), 3), np.array(R["prcomp"]["first_scores"])
    assert signed_like(found.coordinates[:10], scores) == to_rounding(scores)
    assert found.eigenvalues[:13] / 177 == to_rounding(R["prcomp"]["variances"])
