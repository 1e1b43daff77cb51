"""The arithmetic of each measure on prepared rows: a term, a reduction and a last step.

Every formula is symmetric as rounded, and exactly 0 for equal rows. `lanes.Tile` has the
reductions. Where a weight can be folded into the rows it has been, and w is not used again.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

Formula = Callable[[Any], Any]

# Turns 0/0 into 0, and is too small to change any other quotient.
_TINY = float(np.finfo(np.float64).tiny)
# A unit row keeps less than this length after centring only if it is constant.
_FLAT = 1e-12


def euclidean(pairs: Any) -> Any:
    """√Σ (x − y)²."""
    return np.sqrt(pairs.squares() * pairs.stretch())


def manhattan(pairs: Any) -> Any:
    """Σ |x − y|."""
    return pairs.differences() * pairs.stretch()


def chebyshev(pairs: Any) -> Any:
    """Max |x − y|."""
    return pairs.largest(lambda x, y, w: abs(x - y))


def minkowski(pairs: Any, p: float) -> Any:
    """(Σ |x − y|ᵖ)^(1/p), in units of the pair's largest difference so that no power overflows."""
    largest = chebyshev(pairs)
    unit = np.maximum(largest, _TINY)
    return largest * (pairs.sum(lambda x, y, w: (abs(x - y) / unit) ** p) * pairs.stretch()) ** (
        1 / p
    )


def canberra(pairs: Any) -> Any:
    """Σ w |x − y| / (|x| + |y|)."""
    total = pairs.sum(lambda x, y, w: w * (abs(x - y) / np.maximum(abs(x) + abs(y), _TINY)))
    return total * pairs.stretch()


def braycurtis(pairs: Any) -> Any:
    """Σ |x − y| / Σ (x + y)."""
    return np.minimum(pairs.differences() / np.maximum(pairs.totals(), _TINY), 1)


def jaccard(pairs: Any) -> Any:
    """Features in just one row over features in either, from presences."""
    unshared = pairs.differences()
    return np.minimum(2 * unshared / np.maximum(pairs.totals() + unshared, _TINY), 1)


def matching(pairs: Any) -> Any:
    """The share of the weight on which two rows disagree."""
    return pairs.sum(lambda x, y, w: w * (x != y)) / pairs.shared_weight()


def gower(pairs: Any) -> Any:
    """The weighted mean of |x − y| in ranges. Codes of categories lie at least 1 apart."""
    return pairs.sum(lambda x, y, w: w * np.minimum(abs(x - y), 1)) / pairs.shared_weight()


def chord(pairs: Any) -> Any:
    """The distance between rows of length 1."""
    return np.sqrt(_squared_chord(pairs))


def cosine(pairs: Any) -> Any:
    """1 − cos as half the squared chord, which keeps its digits at small angles."""
    return np.minimum(_squared_chord(pairs) / 2, 2)


def correlation(pairs: Any) -> Any:
    """1 − r, the cosine measure of centred rows. Gaps call for centring each pair anew."""
    if not pairs.gaps:
        return cosine(pairs)
    weight = pairs.shared_weight()
    mean_x = pairs.sum(lambda x, y, w: np.sqrt(w) * x) / weight
    mean_y = pairs.sum(lambda x, y, w: np.sqrt(w) * y) / weight
    squares = _rescaled_squares(
        pairs,
        lambda x, y, w: x - np.sqrt(w) * mean_x,
        lambda x, y, w: y - np.sqrt(w) * mean_y,
        _FLAT,
    )
    return np.minimum(squares / 2, 2)


def angle(pairs: Any) -> Any:
    """The angle between rows of length 1, accurate for neighbours and for antipodes."""
    return 2 * np.arctan(np.sqrt(pairs.squares() / pairs.squares(lambda x, y, w: x + y)))


def product(pairs: Any) -> Any:
    """Σ x y: no measure, but a matrix product whose rows do not depend on their batch."""
    return pairs.sum(lambda x, y, w: x * y)


def over_shared_features(pairs: Any, formula: Formula) -> Any:
    """Apply a formula to rows with gaps. A pair that shares no feature is missing."""
    return _missing_unless(formula(pairs), pairs.shared_weight() > 0)


def _squared_chord(pairs: Any) -> Any:
    if not pairs.gaps:
        return pairs.squares()
    return _rescaled_squares(pairs, lambda x, y, w: x, lambda x, y, w: y, 0)


def _rescaled_squares(pairs: Any, first: Any, second: Any, shortest: float) -> Any:
    """Return the squared distance between two terms, each at length 1 on the shared features."""
    length_x, length_y = np.sqrt(pairs.squares(first)), np.sqrt(pairs.squares(second))
    squares = pairs.squares(lambda *cell: first(*cell) / length_x - second(*cell) / length_y)
    return _missing_unless(squares, np.minimum(length_x, length_y) > shortest)


def _missing_unless(value: Any, holds: Any) -> Any:
    return value * holds / holds
