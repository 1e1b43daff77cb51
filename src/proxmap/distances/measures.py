"""The measures: what each asks of the rows, which formula it applies, and what it promises.

What a measure does to each row once, so that the loop over pairs need not.

Each step takes rows and the features' weights, and may overwrite the rows. All but `centred` and
`on_sphere` keep zeros, and give the same bits whether or not a row's zeros are present.
"""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from proxmap.core.arrays import Floats
from proxmap.distances.columns import ROUNDING
from proxmap.errors import InputError, check_choice

#: The mean radius of the Earth, in kilometres.
EARTH_RADIUS = 6371.0088
# Below this, the last step's power 1/p overflows on ordinary tables.
_LOWEST_P = 0.1


def weighted(rows: Floats, weights: Floats) -> Floats:
    """Multiply each feature by its weight."""
    return np.multiply(rows, weights, out=rows)


def presences(rows: Floats, weights: Floats) -> Floats:
    """Put the feature's weight where a count is not zero."""
    return weighted(np.sign(rows), weights)


def unit_length(rows: Floats, weights: Floats) -> Floats:
    """Scale each row to a weighted length of 1."""
    rows = _by_peak(weighted(_by_peak(rows), np.sqrt(weights)))
    return rows / np.sqrt(row_sums(rows * rows))


def root_shares(rows: Floats, weights: Floats) -> Floats:
    """Take the square root of each cell's share of its row."""
    rows = _by_peak(weighted(rows, weights))
    return np.sqrt(rows / row_sums(rows))


def centred(rows: Floats, weights: Floats) -> Floats:
    """Subtract each row's weighted mean, and scale the rest to length 1."""
    rows = _by_peak(rows - np.fmin.reduce(rows, axis=1, keepdims=True))
    rows -= row_sums(rows * weights) / row_sums(~np.isnan(rows) * weights)
    return unit_length(rows, weights)


def on_sphere(rows: Floats, weights: Floats) -> Floats:
    """Turn latitude and longitude, in degrees, into a point of the unit sphere."""
    latitude, longitude = np.radians(rows[:, 0]), np.radians(rows[:, 1] % 360)
    girth = np.where(np.abs(rows[:, 0]) == 90, 0, np.cos(latitude))
    return np.column_stack([girth * np.cos(longitude), girth * np.sin(longitude), np.sin(latitude)])


def are_zero(rows: Floats) -> np.ndarray:
    """Mark the rows that have nothing but zeros."""
    return _peaks(rows)[:, 0] == 0


def are_constant(rows: Floats) -> np.ndarray:
    """Mark the rows whose cells differ by rounding at most."""
    spread = np.fmax.reduce(rows, axis=1) - np.fmin.reduce(rows, axis=1)
    return spread <= ROUNDING * _peaks(rows)[:, 0]


def row_sums(rows: Floats) -> Floats:
    """Add each row's filled cells, as a column, from first to last as the kernels do."""
    return np.nancumsum(rows, axis=1)[:, -1:]


def _peaks(rows: Floats) -> Floats:
    return np.fmax.reduce(np.abs(rows), axis=1, keepdims=True, initial=0)


def _by_peak(rows: Floats) -> Floats:
    """Bring each row's largest cell to 1, so that no square overflows or vanishes."""
    return rows / _peaks(rows)


@dataclass(frozen=True, kw_only=True)
class Measure:
    """A measure of dissimilarity. All are symmetric, not negative, and 0 for equal rows."""

    #: A function of `formulas`; None for the user's own.
    formula: str | None
    #: A function of `rows`, applied after standardising.
    step: Callable[[Floats, Floats], Floats] | None = None
    #: In the Minkowski family, the exponent: the p-th root of a weight then scales its column.
    p: float | None = None
    #: Marks the rows for which the measure is undefined.
    undefined: Callable[[Floats], np.ndarray] | None = None
    #: Whether cells must not be negative.
    counts: bool = False
    #: Whether features can have weights, and pairs be compared on some of them.
    separable: bool = True

    # The axioms, on rows without gaps.
    #: The triangle inequality holds.
    metric: bool = True
    #: The prepared rows are points whose distances are the dissimilarities.
    euclidean: bool = False
    #: No dissimilarity is larger.
    bound: float = np.inf
    #: Adding a number to a column changes nothing.
    ignores_offset: bool = False
    #: Multiplying the table by c multiplies the dissimilarities by c to this power.
    degree: int | None = 0


def _minkowski(formula: str, p: float) -> Measure:
    return Measure(
        formula=formula, p=p, metric=p >= 1, euclidean=p == 2, ignores_offset=True, degree=1
    )


MEASURES: dict[str, Measure] = {
    "euclidean": _minkowski("euclidean", 2.0),
    "manhattan": _minkowski("manhattan", 1.0),
    "cityblock": _minkowski("manhattan", 1.0),
    "hamming": _minkowski("manhattan", 1.0),
    "chebyshev": _minkowski("chebyshev", np.inf),
    "minkowski": _minkowski("euclidean", 2.0),
    "mahalanobis": Measure(
        formula="euclidean", separable=False, euclidean=True, ignores_offset=True
    ),
    "cosine": Measure(
        formula="cosine", step=unit_length, undefined=are_zero, metric=False, bound=2
    ),
    "correlation": Measure(
        formula="correlation", step=centred, undefined=are_constant, metric=False, bound=2
    ),
    "chord": Measure(
        formula="chord", step=unit_length, undefined=are_zero, euclidean=True, bound=2
    ),
    "hellinger": Measure(
        formula="chord",
        step=root_shares,
        undefined=are_zero,
        counts=True,
        euclidean=True,
        bound=2**0.5,
    ),
    "braycurtis": Measure(
        formula="braycurtis",
        step=weighted,
        undefined=are_zero,
        counts=True,
        metric=False,
        bound=1,
    ),
    "jaccard": Measure(formula="jaccard", step=presences, counts=True, bound=1),
    "canberra": Measure(formula="canberra"),
    "matching": Measure(formula="matching", bound=1, ignores_offset=True),
    "gower": Measure(formula="gower", bound=1, ignores_offset=True),
    "greatcircle": Measure(
        formula="angle",
        step=on_sphere,
        separable=False,
        bound=np.pi * EARTH_RADIUS,
        degree=None,
    ),
}

#: The name that a user's function goes by.
CUSTOM = "custom"
_SYNONYMS = {"bray": "braycurtis", "simplematching": "matching"}


def measure_name(measure: Any) -> str:
    """Check the `measure` option, and return it as `MEASURES` spells it."""
    if callable(measure):
        return CUSTOM
    if isinstance(measure, str):
        plain = "".join(filter(str.isalnum, measure.lower()))
        if (name := _SYNONYMS.get(plain, plain)) in MEASURES:
            return name
    check_choice("measure", measure, MEASURES)
    return measure


def check_exponent(p: Any, name: str) -> float:
    """Check the `p` option."""
    if isinstance(p, bool) or not isinstance(p, Real) or not float(p) >= _LOWEST_P:
        raise InputError(f"`p` must be a number of {_LOWEST_P} or more, not {p!r}.")
    if p != 2 and name != "minkowski":
        raise InputError(f"`p` is Minkowski's exponent: set `measure` to minkowski, not {name}.")
    return float(p)


def measure_of(name: str, p: float) -> Measure:
    """Return the measure of a checked name and exponent."""
    if name == CUSTOM:
        return Measure(formula=None, separable=False, metric=False, degree=None)
    if name != "minkowski":
        return MEASURES[name]
    special = {1.0: "manhattan", 2.0: "euclidean", np.inf: "chebyshev"}
    return _minkowski(special.get(p, "minkowski"), p)
