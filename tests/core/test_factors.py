"""Sums and means by group."""

import numpy as np
import pytest

from proxmap.core.factors import group_means


@pytest.mark.parametrize(("groups", "columns"), [(3, 5), (3, 1), (60, 70), (3, 0)])
def test_group_means_match_their_naive_twin(groups, columns):
    random = np.random.default_rng(0)
    values, codes = random.normal(size=(200, columns)), random.permutation(200) % groups
    expected = np.array([values[codes == group].mean(axis=0) for group in range(groups)])
    assert group_means(values, codes) == pytest.approx(expected)
