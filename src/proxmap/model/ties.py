"""When two values count as equal, so that a change of unit changes no result."""

import numpy as np

from proxmap.model.arrays import Floats, Integers

#: Two values are tied when they agree to this relative difference.
TIE = 1e-9


def tie_ranks(values: Floats) -> Integers:
    """Number the distinct values from 0 upwards. A value tied with the next shares its number."""
    order = np.argsort(values)
    ascending = values[order]
    rises = np.diff(ascending) > TIE * np.maximum(np.abs(ascending[1:]), np.abs(ascending[:-1]))
    ranks = np.zeros(len(values), dtype=np.int64)
    ranks[order[1:]] = np.cumsum(rises)
    return ranks
