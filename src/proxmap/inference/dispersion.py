"""Whether groups differ in spread: the analysis of variance of distances to their centroids.

A small group lies closer to its own centroid than a large one, and its distances are not
independent. Permuting the distances themselves ignores both, and can call a third of all noise
significant. So the centroids are found anew for each permutation, in two ways, and the larger p is
taken. Permuting the objects is exact if the groups share one distribution; permuting their residual
vectors is nearly so wherever the groups lie.

Where whole units are permuted, they take the objects' place, and two units are as far apart as the
root mean square of their rows' dissimilarities. So spread within units counts too.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from proxmap.core.arrays import TIE, Floats, Integers, read_only
from proxmap.core.compiling import finite_kernel
from proxmap.core.factors import group_means, group_sums
from proxmap.core.result import Note
from proxmap.core.samples import Sample
from proxmap.core.seeds import Stream, generator
from proxmap.core.threads import run_tasks, spans
from proxmap.inference.design import Scheme
from proxmap.inference.partition import Share
from proxmap.inference.permutations import Runs, SquaredPairs, p_value, shuffles

# With all groups this large, a first-order correction stands in for finding the centroids anew.
_LARGE_GROUP = 100
# Otherwise so many objects are permuted at most, with so large a sum of squared group sizes.
_MOST_OBJECTS, _MOST_CELLS = 2000, 10**6
# So many products are worth handing to a thread.
_TASK_CELLS = 2**22
# A squared distance below this share of the largest is rounding error.
_ROUNDING = 1e-12


class Dispersion(NamedTuple):
    """Whether groups differ in spread.

    Attributes
    ----------
    f, p_value : float
        The analysis of variance of the objects' distances to their groups' centroids; of the
        units' distances, where whole units are permuted.
    spreads : ndarray of shape (groups,)
        Each group's mean distance to its centroid.
    """

    f: float
    p_value: float
    spreads: Floats


def dispersion(
    pairs: SquaredPairs, codes: Integers, scheme: Scheme, runs: Runs
) -> tuple[Dispersion | None, tuple[Note, ...]]:
    """Test the spreads of some groups, unless there is no group in which they vary."""
    spreads = tested = Spreads(pairs, codes)
    groups, least = len(spreads.means), scheme.least_p(codes, are_groups=True)
    if scheme.units is not None:
        pairs, codes = pairs.like(pairs.mean_squares(scheme.units)), scheme.pick(codes)
        tested = Spreads(pairs, codes)
    if not tested.vary:
        return None, ()
    f = Share(groups - 1, tested.share).f(Share(len(codes) - groups, 1 - tested.share))
    sample, blocks = affordable_sample(codes, runs.seed), scheme.blocks
    if sample.is_partial:
        rows = sample.positions
        tested = Spreads(pairs.take(rows), np.unique(codes[rows], return_inverse=True)[1])
        blocks = None if blocks is None else blocks[rows]
    p = tested.p_value(shuffles(len(sample), runs.permutations, runs.seed, blocks))
    text = f"The p-value of the dispersion test comes from a sample of {len(sample):,} objects."
    return Dispersion(f, max(p, least), spreads.means), sample.notes("dispersion", text)


class Spreads:
    """The distances of objects to the centroids of their groups."""

    def __init__(self, pairs: SquaredPairs, codes: Integers) -> None:
        self._pairs, self._codes = pairs, codes
        self._sizes = sizes = np.bincount(codes)
        mean_squares = pairs.to_own_group(codes, 1 / sizes[codes])
        self._distances = distances = _roots(mean_squares - self._by_group(mean_squares) / 2)
        #: Whether the distances vary inside any group, so that there is something to test.
        self.vary = np.abs(distances - self._by_group(distances)).max() > TIE * distances.max()
        #: Each group's mean distance, and the distances' share of variance between the groups.
        self.means = read_only(np.bincount(codes, distances) / sizes * pairs.unit)
        self.share = float(_between(distances[None], codes[None], sizes)[0])
        # This undoes the shrinking of residuals towards a centroid that they define themselves.
        self._widening = np.sqrt(sizes / np.maximum(sizes - 1, 1))[codes]

    def p_value(self, batches: Iterable[Integers]) -> float:
        """Test `share` on batches of random orders of the objects."""
        if not self.vary:
            return 1.0
        if self._sizes.min() >= _LARGE_GROUP:
            return self._p_to_first_order(batches)
        codes, sizes = self._codes, self._sizes
        objects = self._pairs.square() / -2
        vectors = _residual_products(objects, codes) * np.outer(self._widening, self._widening)
        ways = objects, np.ascontiguousarray(vectors)

        def shares(groupings: Integers) -> list[Floats]:
            return [_between(_to_centroids(x, groupings, sizes), groupings, sizes) for x in ways]

        permuted = []
        for orders in batches:
            parts = spans(len(orders), _TASK_CELLS // int(sizes @ sizes))
            permuted += run_tasks(shares, [codes[orders[slice(*part)]] for part in parts])
        return max(p_value(self.share, way) for way in np.hstack(permuted))

    def _p_to_first_order(self, batches: Iterable[Integers]) -> float:
        """Permute each object's whole effect on its group's mean distance.

        That is its own distance z, less r · u, by which its residual r moves the centroid towards
        the others; u is the group's mean unit residual, which is far from 0 in skewed data.
        """
        codes, sizes, z = self._codes, self._sizes, self._distances
        inverse = np.divide(1, z, out=np.zeros(len(z)), where=z > 0)
        # The law of cosines gives r · u from the dissimilarities alone.
        shifts = z**2 * self._by_group(inverse) + self._by_group(z)
        shifts -= self._pairs.to_own_group(codes, inverse / sizes[codes])
        shifts = np.clip(shifts / 2, -z, z)
        effects = (z - shifts + self._by_group(shifts)) * self._widening
        observed = float(_between(effects[None], codes[None], sizes)[0])
        residuals = effects - self._by_group(effects)
        shares = [_between(residuals[None], codes[orders], sizes) for orders in batches]
        return p_value(observed, np.concatenate(shares))

    def _by_group(self, values: Floats) -> Floats:
        """Return, for each object, the mean of its group's values."""
        return (np.bincount(self._codes, values) / self._sizes)[self._codes]


def affordable_sample(codes: Integers, seed: int) -> Sample:
    """Choose the objects to permute: all, or else a sample that trims the largest groups first."""
    sizes = np.bincount(codes)
    if sizes.min() >= _LARGE_GROUP:
        return Sample(np.arange(len(codes)), np.ones(len(codes)), len(codes))
    random, most = generator(seed, Stream.DISPERSION), int(sizes.max())
    while (np.minimum(sizes, most) ** 2).sum() > _MOST_CELLS and most > _LARGE_GROUP // 2:
        most = most * 9 // 10
    groups = random.permutation(len(sizes))
    groups = groups[np.minimum(sizes, most)[groups].cumsum() <= _MOST_OBJECTS]
    members = [random.permutation(np.flatnonzero(codes == group))[:most] for group in groups]
    rows = np.sort(np.concatenate(members))
    return Sample(rows, (sizes / np.minimum(sizes, most))[codes[rows]], len(codes))


def _roots(squares: Floats) -> Floats:
    # Dissimilarities that are not Euclidean can put an object nearer than 0 to its centroid.
    return np.sqrt(np.where(squares > _ROUNDING * np.abs(squares).max(), squares, 0))


def _between(values: Floats, groupings: Integers, sizes: Integers) -> Floats:
    """Return the share of the values' variance that lies between groups, for each grouping."""
    centred = values - values.mean(axis=1, keepdims=True)
    between = (group_sums(groupings, centred, len(sizes)) ** 2 / sizes).sum(axis=1)
    total = (centred**2).sum(axis=1)
    return between / np.where(total > 0, total, np.inf)


def _residual_products(products: Floats, codes: Integers) -> Floats:
    """Return the inner products of the vectors from centroids to objects, given −δ²/2."""
    for _ in range(2):
        products = (products - group_means(products, codes)[codes]).T
    return products


def _to_centroids(products: Floats, groupings: Integers, sizes: Integers) -> Floats:
    """Return each vector's distance from the centroid of its group, for each grouping."""
    own = np.empty(groupings.shape)
    _mean_products(products, np.argsort(groupings, axis=1, kind="stable"), sizes, own)
    centroids = np.take_along_axis(group_sums(groupings, own, len(sizes)) / sizes, groupings, 1)
    return _roots(np.diagonal(products) - 2 * own + centroids)


@finite_kernel
def _mean_products(products: Floats, members: Integers, sizes: Integers, out: Floats) -> None:
    """Average each object's products with its group; a row of `members` lists group after group."""
    for grouping in range(len(members)):
        first = 0
        for size in sizes:
            group = members[grouping, first : first + size]
            first += size
            for i in group:
                row, total = products[i], 0.0
                for j in range(size):
                    total += row[np.uint64(group[j])]
                out[grouping, i] = total / size
