"""How far a map can be trusted, decided once from all the evidence.

The verdict, the captions and the page all ask `grade`. A low stress alone earns nothing: random
data may reach it, and ties or a far outlier may make it.
"""

from dataclasses import replace
from enum import Enum
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from proxmap.core.arrays import Integers
from proxmap.core.dissimilarities import Dissimilarities
from proxmap.core.matrices import pairs_among
from proxmap.core.phrases import joined, named
from proxmap.core.samples import simple_sample
from proxmap.inference.chance import ChanceTest, chance_test
from proxmap.inference.permutations import SIGNIFICANT
from proxmap.inference.procrustes import unit_sized
from proxmap.scaling.mds import mds
from proxmap.scaling.null_model import PERFECT, SAMPLE
from proxmap.scaling.result import Map
from proxmap.scaling.scoring import stress

if TYPE_CHECKING:
    from proxmap.analysis.result import Analysis

#: Up to these stresses, distances can be read closely, can be relied on, and the layout can.
CLOSE, FAITHFUL, USABLE = 0.05, 0.1, 0.2
#: With fewer objects, every order of the dissimilarities fits a plane.
LEAST_COMPARED = 4
# Ties matter where so many comparisons of two pairs end level, as on a scale of six steps.
_MANY_TIES = 0.15
# An outlier's squared distances are so many times the median object's, which one in 300 normal
# points reaches. Outliers are at most so many, and a tenth of all, and hold this share of the map.
_FAR, _MOST_OUTLIERS, _DOMINANT = 4, 5, 0.25
# A stress is owed to something without which it is so many times higher.
_OWED = 1.5
# Enough starts to tell a low stress from a high one.
_STARTS = 4


class Grade(Enum):
    """The conclusion on a map, as the end of a sentence that starts with "This map"."""

    POINT = "is a single point"
    TRIVIAL = "has so few objects that it has almost nothing to get wrong"
    COLLAPSED = "has collapsed, so its low stress means nothing"
    ARBITRARY = "is arbitrary, since all dissimilarities are equal"
    TOO_EASY = "has so few pairs for its coordinates that a low ordinal stress means little"
    TIES = "owes its low stress to ties, which an ordinal map may put in any order"
    OUTLIER_ON_NOISE = "owes its fit to {}, and the rest is no better than chance"
    OUTLIER = "owes its low stress to {}, and shows the other objects less well"
    CHANCE = "is no better than chance, so it is no evidence of structure"
    UNTESTED = "could not be checked against chance, so its stress proves nothing"
    ROUGH = "is only a rough sketch of the data"
    BROAD = "shows the broad layout of the data, but not the fine detail"
    RELIABLE = "is reliable except for small differences"
    CONFIDENT = "can be read with confidence"
    EXACT = "reproduces {}"

    @property
    def is_warning(self) -> bool:
        """Whether the stress is not to be taken at its face value."""
        return self not in _BY_STRESS.values()

    @property
    def shows_nothing(self) -> bool:
        """Whether the map's axes and misfit are not worth interpreting."""
        return self in (Grade.COLLAPSED, Grade.TIES, Grade.OUTLIER_ON_NOISE)


_BY_STRESS = {
    PERFECT: Grade.EXACT,
    CLOSE: Grade.CONFIDENT,
    FAITHFUL: Grade.RELIABLE,
    USABLE: Grade.BROAD,
    np.inf: Grade.ROUGH,
}


class Ties(NamedTuple):
    """The share of pairs in the largest tie, and the stress of a map that keeps ties equal."""

    largest: float
    stress1: float


class Outliers(NamedTuple):
    """A few far objects, the map's stress among the others, and the others' test against chance."""

    labels: tuple[str, ...]
    stress1: float
    chance: ChanceTest | None

    @property
    def names(self) -> str:
        """The objects, for a sentence."""
        return joined([named(label) for label in self.labels], _MOST_OUTLIERS)


def grade(analysis: "Analysis") -> Grade:
    """Draw the conclusion. Whatever speaks against a map comes before its stress."""
    map, test, ties, far = analysis.map, analysis.chance, analysis.ties, analysis.outliers
    if not map.coordinates.any():
        return Grade.POINT
    if len(map.labels) <= map.dims + 1:
        return Grade.TRIVIAL
    if map.collapsed:
        return Grade.COLLAPSED
    if map.arbitrary:
        return Grade.ARBITRARY
    if is_too_easy(map):
        return Grade.TOO_EASY
    if ties and ties.stress1 > max(USABLE, _OWED * map.stress1):
        return Grade.TIES
    if test and _is_chance(test):
        return Grade.CHANCE
    if far and far.chance and _is_chance(far.chance):
        return Grade.OUTLIER_ON_NOISE
    if far and far.stress1 > max(FAITHFUL, _OWED * map.stress1):
        return Grade.OUTLIER
    if (test and not _can_tell(test)) or {"map", "chance", "influence"} & set(analysis.failed):
        return Grade.UNTESTED
    worst = max(each.stress1 for each in (map, ties, far) if each)
    return next(each for bound, each in _BY_STRESS.items() if worst <= bound)


def conclusion(analysis: "Analysis") -> str:
    """Say the grade in a sentence."""
    found, far = grade(analysis), analysis.outliers
    what = analysis.map.transformation.reproduces
    if far and found is not Grade.EXACT:
        what = f"{'an outlier' if len(far.labels) == 1 else 'outliers'}, {far.names}"
    return f"This map {found.value.format(what)}."


def has_shape(map: Map) -> bool:
    """Whether a map is more than a point or a pair, and so can be assessed."""
    return len(map.labels) > 2 and bool(map.coordinates.any())


def is_too_easy(map: Map) -> bool:
    """Whether an ordinal map would have a low stress whatever the data."""
    return not map.transformation.is_metric and (map.fit.quotient < 2 or map.collapsed)


def weigh_ties(map: Map, d: Dissimilarities, seed: int) -> Ties | None:
    """Map the data again with their ties kept, if the map was free to break many."""
    if map.transformation.is_metric or map.ties != "primary":
        return None
    some = _among(map, d, simple_sample(d.labels, SAMPLE, seed).positions)
    assert some.dissimilarities is not None
    values = some.dissimilarities.condensed()
    sizes = np.unique(values[~np.isnan(values)], return_counts=True)[1]
    pairs = sizes.sum()
    if len(sizes) < 2 or (sizes * (sizes - 1.0)).sum() < _MANY_TIES * pairs * (pairs - 1):
        return None
    options: dict[str, Any] = {"level": map.level, "ties": "secondary", "starts": _STARTS}
    kept = mds(some.dissimilarities, map.dims, seed=seed, **options)
    return Ties(float(sizes.max() / pairs), kept.stress1)


def weigh_outliers(
    map: Map, d: Dissimilarities, test: ChanceTest | None, seed: int, executor: Any
) -> Outliers | None:
    """Assess the map without the few far objects that hold much of its extent, if there are any."""
    n = len(map.labels)
    shares = (unit_sized(map.coordinates)[0] ** 2).sum(axis=1)
    # An object's mean squared distance from all others is its share plus the mean share.
    far = np.flatnonzero(shares + 1 / n >= _FAR * (np.median(shares) + 1 / n))
    far = far[np.lexsort((map.labels.ranks[far], -shares[far].round(9)))]
    far = far[: min(_MOST_OUTLIERS, max(1, n // 10))]
    if shares[far].sum() < _DOMINANT or n - len(far) < max(LEAST_COMPARED, map.dims + 2):
        return None
    drawn = simple_sample(d.labels, SAMPLE + len(far), seed).positions
    rest = _among(map, d, drawn[~np.isin(drawn, far)][:SAMPLE])
    assert rest.dissimilarities is not None
    if not (rest.dissimilarities.condensed() > 0).any():
        return None
    own = 1.0
    if np.ptp(rest.coordinates, axis=0).any():
        own = stress(rest.dissimilarities, rest.coordinates, level=map.level, ties=map.ties).stress1
    if test is not None:
        test = chance_test(rest, permutations=test.permutations, seed=seed, executor=executor)
    return Outliers(tuple(map.labels.take(far)), own, test)


def _among(map: Map, d: Dissimilarities, positions: Integers) -> Map:
    """Return the part of a map that shows some objects. Its `fit` is still that of all."""
    return replace(
        map,
        coordinates=map.coordinates[positions],
        labels=map.labels.take(positions),
        dissimilarities=d.take(positions),
        weights=None if map.weights is None else pairs_among(map.weights, positions),
    )


def _can_tell(test: ChanceTest) -> bool:
    return (1 + test.permutations) * SIGNIFICANT >= 1


def _is_chance(test: ChanceTest) -> bool:
    return _can_tell(test) and test.p_value > SIGNIFICANT
