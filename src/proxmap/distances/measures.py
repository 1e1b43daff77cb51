"""The measures: what each asks of the rows, which formula it applies, and what it promises.

A step is what a measure does to each row once, so that the loop over pairs need not. It takes rows
and the features' weights, and may overwrite the rows. All but `centred` and `on_sphere` keep zeros,
and give the same bits whether or not a row's zeros are present.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from proxmap.core.arrays import Floats
from proxmap.core.result import Note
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

    #: What its values are called in prose.
    title: str
    #: The name of a function in `formulas`; None for the user's own.
    formula: str | None
    #: Other spellings of its name, in lower-case letters alone.
    synonyms: tuple[str, ...] = ()
    #: Applied to each row, after standardising.
    step: Callable[[Floats, Floats], Floats] | None = None
    #: In the Minkowski family, the exponent, and the power of a weight that scales its column.
    p: float | None = None
    weight_power: float = 1.0
    #: The dissimilarity that the formula's value 1 stands for.
    unit: float = 1.0

    # What it asks of the table.
    #: Marks the rows for which the measure is undefined.
    undefined: Callable[[Floats], np.ndarray] | None = None
    #: Whether cells must not be negative.
    counts: bool = False
    #: Whether it is a measure for abundances, whose columns then have a place on the map.
    ecological: bool = False
    #: Whether features can have weights, and pairs be compared on some of them.
    separable: bool = True
    #: Whether it reads text columns too. It is then a mean over features, constant ones included.
    mixed: bool = False
    #: Whether it reads a latitude and a longitude, in degrees, and nothing else.
    geographic: bool = False
    #: Whether rows are whitened by the table's covariance.
    whitened: bool = False
    #: The standardisation that it is defined on, so that every other gives the same values.
    own_scale: str | None = None
    #: What it does about missing cells unasked. None refuses them.
    missing: str | None = None
    #: What a measure for 0/1 features says of other numbers.
    not_binary: Note | None = None

    # What its formula allows and needs.
    #: It reduces only Σ |x − y|, Σ (x − y)² and Σ (x + y), which sparse rows can give.
    sparse: bool = False
    #: It reads Σ (x + y), so a row without gaps carries its own sum.
    totals: bool = False
    #: It can be undefined on the features that a pair does share: all 0, or all equal.
    rescales_pairs: bool = False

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


def _minkowski(title: str, p: float, **changes: Any) -> Measure:
    formula = {1.0: "manhattan", 2.0: "euclidean", np.inf: "chebyshev"}.get(p, "minkowski")
    measure = Measure(title=title, formula=formula, p=p, weight_power=1 / p, sparse=p in (1, 2))
    return replace(
        measure, metric=p >= 1, euclidean=p == 2, ignores_offset=True, degree=1, **changes
    )


def _angular(title: str, formula: str, **changes: Any) -> Measure:
    measure = Measure(title=title, formula=formula, step=unit_length, undefined=are_zero, bound=2)
    return replace(measure, **{"sparse": True, "rescales_pairs": True, **changes})


MEASURES: dict[str, Measure] = {
    "euclidean": _minkowski("Euclidean distances", 2.0),
    "manhattan": _minkowski("Manhattan distances", 1.0),
    "cityblock": _minkowski("Manhattan distances", 1.0),
    "hamming": _minkowski(
        "Hamming distances",
        1.0,
        not_binary=Note(
            "not-binary",
            "Not all features are 0/1, so Hamming's Σ |x − y| is the Manhattan distance; to count "
            "disagreements, set `measure` to matching.",
        ),
    ),
    "chebyshev": _minkowski("Chebyshev distances", np.inf, weight_power=1.0),
    "minkowski": _minkowski("Minkowski distances", 2.0),
    "mahalanobis": Measure(
        title="Mahalanobis distances",
        formula="euclidean",
        separable=False,
        whitened=True,
        own_scale="zscore",
        euclidean=True,
        ignores_offset=True,
    ),
    "cosine": _angular("cosine dissimilarities", "cosine", metric=False),
    "correlation": _angular(
        "correlation dissimilarities",
        "correlation",
        step=centred,
        undefined=are_constant,
        sparse=False,
        metric=False,
    ),
    "chord": _angular("chord distances", "chord", ecological=True, euclidean=True),
    "hellinger": _angular(
        "Hellinger distances",
        "chord",
        step=root_shares,
        counts=True,
        ecological=True,
        euclidean=True,
        bound=2**0.5,
    ),
    "braycurtis": Measure(
        title="Bray-Curtis dissimilarities",
        formula="braycurtis",
        synonyms=("bray",),
        step=weighted,
        undefined=are_zero,
        counts=True,
        ecological=True,
        sparse=True,
        totals=True,
        metric=False,
        bound=1,
    ),
    "jaccard": Measure(
        title="Jaccard distances",
        formula="jaccard",
        step=presences,
        counts=True,
        ecological=True,
        not_binary=Note(
            "presence",
            "Counts were reduced to presence and absence; to use the amounts, set `measure` to "
            "braycurtis.",
        ),
        sparse=True,
        totals=True,
        bound=1,
    ),
    "canberra": Measure(title="Canberra distances", formula="canberra"),
    "matching": Measure(
        title="simple matching dissimilarities",
        formula="matching",
        synonyms=("simplematching",),
        own_scale="none",
        not_binary=Note(
            "not-binary",
            "Not all features are 0/1, so two values match only if equal; to count near misses, "
            "set `measure` to gower.",
        ),
        bound=1,
        ignores_offset=True,
    ),
    "gower": Measure(
        title="Gower distances",
        formula="gower",
        mixed=True,
        own_scale="range",
        missing="pairwise",
        bound=1,
        ignores_offset=True,
    ),
    "greatcircle": Measure(
        title="great-circle distances",
        formula="angle",
        step=on_sphere,
        unit=EARTH_RADIUS,
        separable=False,
        geographic=True,
        bound=np.pi * EARTH_RADIUS,
        degree=None,
    ),
}

#: The name that a user's function goes by.
CUSTOM = "custom"
_FUNCTION = Measure(
    title="custom dissimilarities", formula=None, separable=False, metric=False, degree=None
)


def check_measure(measure: Any) -> str:
    """Check the `measure` option, and return it as `MEASURES` spells it."""
    if callable(measure):
        return CUSTOM
    plain = "".join(filter(str.isalnum, measure.lower())) if isinstance(measure, str) else None
    names = (name for name, known in MEASURES.items() if plain in (name, *known.synonyms))
    check_choice("measure", name := next(names, measure), MEASURES)
    return name


def check_exponent(p: Any, name: str) -> float:
    """Check the `p` option."""
    if isinstance(p, bool) or not isinstance(p, Real) or not float(p) >= _LOWEST_P:
        raise InputError(f"`p` must be a number of {_LOWEST_P} or more, not {p!r}.")
    if p != 2 and name != "minkowski":
        raise InputError(f"`p` is Minkowski's exponent: set `measure` to minkowski, not {name}.")
    return float(p)


def measure_of(name: str, p: float = 2.0) -> Measure:
    """Return the measure of a checked name and exponent."""
    if name == "minkowski":
        return _minkowski(MEASURES[name].title, p)
    return _FUNCTION if name == CUSTOM else MEASURES[name]
