"""The measures: what each asks of the rows, which formula it applies, and what it promises."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from proxmap.distances import rows
from proxmap.errors import InputError, check_choice
from proxmap.model.arrays import Floats

#: The mean radius of the Earth, in kilometres.
EARTH_RADIUS = 6371.0088
# Below this, the last step's power 1/p overflows on ordinary tables.
_LOWEST_P = 0.1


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
        formula="cosine", step=rows.unit_length, undefined=rows.are_zero, metric=False, bound=2
    ),
    "correlation": Measure(
        formula="correlation", step=rows.centred, undefined=rows.are_constant, metric=False, bound=2
    ),
    "chord": Measure(
        formula="chord", step=rows.unit_length, undefined=rows.are_zero, euclidean=True, bound=2
    ),
    "hellinger": Measure(
        formula="chord",
        step=rows.root_shares,
        undefined=rows.are_zero,
        counts=True,
        euclidean=True,
        bound=2**0.5,
    ),
    "braycurtis": Measure(
        formula="braycurtis",
        step=rows.weighted,
        undefined=rows.are_zero,
        counts=True,
        metric=False,
        bound=1,
    ),
    "jaccard": Measure(formula="jaccard", step=rows.presences, counts=True, bound=1),
    "canberra": Measure(formula="canberra"),
    "matching": Measure(formula="matching", bound=1, ignores_offset=True),
    "gower": Measure(formula="gower", bound=1, ignores_offset=True),
    "greatcircle": Measure(
        formula="angle",
        step=rows.on_sphere,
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
