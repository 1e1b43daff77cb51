"""What a map's stress would be without its ties, and without its outliers."""

from concurrent.futures import Executor
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from proxmap.core.arrays import Integers
from proxmap.core.dissimilarities import Dissimilarities
from proxmap.core.matrices import pairs_among
from proxmap.core.phrases import joined, named
from proxmap.core.samples import simple_sample
from proxmap.inference.chance import ChanceTest, chance_test
from proxmap.inference.procrustes import unit_sized
from proxmap.scaling.constrained import ConstrainedMap
from proxmap.scaling.mds import mds
from proxmap.scaling.null_model import SAMPLE
from proxmap.scaling.result import Map
from proxmap.scaling.scoring import stress

#: With fewer objects, every order of the dissimilarities fits a plane.
LEAST_COMPARED = 4
# Ties matter where so many comparisons of two pairs end level, as on a scale of six steps.
_MANY_TIES = 0.15
# An outlier's squared distances are so many times the median object's, which one in 300 normal
# points reaches. Outliers are at most so many, and a fifth of all, and hold this share of the map.
_FAR, _MOST_OUTLIERS, _DOMINANT = 4, 5, 0.25
_NEARLY = 0.9
# Enough starts to tell a low stress from a high one.
_STARTS = 4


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
    map: Map, d: Dissimilarities, test: ChanceTest | None, seed: int, executor: Executor | None
) -> Outliers | None:
    """Assess the map without the few far objects that hold much of its extent, if there are any."""
    n = len(map.labels)
    shares = (unit_sized(map.coordinates)[0] ** 2).sum(axis=1)
    # An object's mean squared distance from all others is its share plus the mean share.
    # That is at most n − 1 times the median's, so among few objects less must do.
    times = min(_FAR, _NEARLY * (n - 1))
    far = np.flatnonzero(shares + 1 / n >= times * (np.median(shares) + 1 / n))
    far = far[np.lexsort((map.labels.ranks[far], -shares[far].round(9)))]
    far = far[: min(_MOST_OUTLIERS, n // 5)]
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
    if isinstance(map, ConstrainedMap):
        map = replace(map, constraint=map.constraint.among(positions))
    return replace(
        map,
        coordinates=map.coordinates[positions],
        labels=map.labels.take(positions),
        dissimilarities=d.take(positions),
        weights=None if map.weights is None else pairs_among(map.weights, positions),
    )
