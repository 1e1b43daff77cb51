"""Whether groups differ in spread: the analysis of variance of distances to their centroids.

A small group lies closer to its own centroid than a large one, and its distances are not
independent. Permuting the distances themselves ignores both, and can call a third of all noise
significant. So the centroids are found anew for each permutation, in two ways, and the larger p is
taken. Permuting the objects is exact if the groups share one distribution; permuting their residual
vectors is nearly so wherever the groups lie.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from proxmap.assessment.factors import group_sums
from proxmap.assessment.permutations import p_value
from proxmap.assessment.sums_of_squares import SquaredPairs
from proxmap.model.arrays import Floats, Integers
from proxmap.model.ties import TIE
from proxmap.runtime.threads import spans

# With all groups this large, or with more than so many objects² × groups, distances are permuted.
_LARGE_GROUP, _MOST_WORK = 100, 10**7
_BATCH_CELLS = 2**18
_ROUNDING = 1e-12


def compare_spreads(
    pairs: SquaredPairs, codes: Integers, batches: Iterable[Integers]
) -> tuple[float, float, Floats] | None:
    """Return the distances' share of variance between groups, its p, and their means by group.

    None if no group's distances vary. `batches` are random orders of the objects.
    """
    sizes = np.bincount(codes)
    mean_squares = pairs.to_own_group(codes) / sizes[codes]
    distances = _roots(mean_squares - (np.bincount(codes, mean_squares) / (2 * sizes))[codes])
    spreads = np.bincount(codes, distances) / sizes
    if np.abs(distances - spreads[codes]).max() <= TIE * distances.max():
        return None
    share = float(_between(distances[None], codes[None], sizes)[0])
    # This undoes the shrinking of residuals towards a centroid that they define themselves.
    widening = np.sqrt(sizes / np.maximum(sizes - 1, 1))[codes]
    if sizes.min() >= _LARGE_GROUP or len(codes) ** 2 * len(sizes) > _MOST_WORK:
        widened = float(_between(distances[None] * widening, codes[None], sizes)[0])
        residuals = (distances - spreads[codes]) * widening
        shares = [_between(residuals[None], codes[orders], sizes) for orders in batches]
        return share, p_value(widened, np.concatenate(shares)), spreads * pairs.unit
    objects = pairs.square() / -2
    vectors = _residual_products(objects, codes, sizes) * np.outer(widening, widening)
    permuted = [
        [_between(_to_centroids(x, groupings, sizes), groupings, sizes) for x in (objects, vectors)]
        for groupings in _groupings(codes, batches, _BATCH_CELLS // len(codes) // len(sizes))
    ]
    return share, max(p_value(share, way) for way in np.hstack(permuted)), spreads * pairs.unit


def _roots(squares: Floats) -> Floats:
    # Dissimilarities that are not Euclidean can put an object nearer than 0 to its centroid.
    return np.sqrt(np.where(squares > _ROUNDING * np.abs(squares).max(), squares, 0))


def _between(values: Floats, groupings: Integers, sizes: Integers) -> Floats:
    """Return the share of the values' variance that lies between groups, for each grouping."""
    centred = values - values.mean(axis=1, keepdims=True)
    between = (group_sums(groupings, centred, len(sizes)) ** 2 / sizes).sum(axis=1)
    total = (centred**2).sum(axis=1)
    return between / np.where(total > 0, total, np.inf)


def _residual_products(products: Floats, codes: Integers, sizes: Integers) -> Floats:
    """Return the inner products of the vectors from centroids to objects, given −δ²/2."""
    averaging = np.eye(len(sizes))[codes].T / sizes[:, None]
    for _ in range(2):
        products = (products - (averaging @ products)[codes]).T
    return products


def _to_centroids(products: Floats, groupings: Integers, sizes: Integers) -> Floats:
    """Return each vector's distance from the centroid of its group, for each grouping."""
    count, n = groupings.shape
    members = groupings[:, None, :] == np.arange(len(sizes))[:, None]
    sums = (members.reshape(-1, n).astype(np.float64) @ products).reshape(count, -1, n)
    own = np.take_along_axis(sums, groupings[:, None, :], axis=1)[:, 0] / sizes[groupings]
    centroids = np.take_along_axis(group_sums(groupings, own, len(sizes)) / sizes, groupings, 1)
    return _roots(np.diagonal(products) - 2 * own + centroids)


def _groupings(codes: Integers, batches: Iterable[Integers], size: int) -> Iterator[Integers]:
    for orders in batches:
        for span in spans(len(orders), size):
            yield codes[orders[slice(*span)]]
