"""Groups around centres: k-means, k-medoids and Gaussian mixtures."""

from typing import NamedTuple

import numpy as np

from proxmap.clustering.space import renumbered
from proxmap.clustering.spanning import SLACK
from proxmap.core.arrays import TIE, Floats, Integers, tie_ranks
from proxmap.core.compiling import finite_kernel
from proxmap.core.factors import group_means, member_rows
from proxmap.core.threads import checkpoint, run_tasks

# Lloyd's steps and those of EM nearly always settle long before this.
_MOST_STEPS = 100
# Of many starts of k-means, the best one in so many is taken further.
_POLISHED_ONE_IN = 8
# EM stops when the log likelihood rises by less than this for each object. On many axes the
# components barely overlap, and the second number for each axis serves as well.
_SETTLED, _SETTLED_AN_AXIS = 1e-3, 2e-4
#: A mixture has a covariance for each group on so many leading axes, and ignores the rest.
MIXTURE_AXES = 40
# Each group's covariance is shrunk towards the pooled one, as if by so many more objects.
_PRIOR_OBJECTS = 1.0
# This share of the mean variance is added on every axis, so that no group collapses onto a plane.
_RIDGE = 1e-3
# While points lie within so many standard deviations, single precision places them to a
# thousandth of one, which is enough for EM and more than twice as quick.
_SINGLE_RANGE = 10_000
#: Degrees of freedom: so many give the normal distribution, and the second number tails just
#: heavy enough that a few stray objects do not stretch a group.
NORMAL, ROBUST = 1e9, 30.0


def squared_distances(points: Floats, centres: Floats) -> Floats:
    """Return the squared distance of each centre to each point."""
    squares = centres @ points.T * -2 + np.einsum("ij,ij->i", points, points)
    return np.maximum(squares + np.square(centres).sum(axis=1)[:, None], 0)


def lloyd(points: Floats, centres: Floats, steps: int = _MOST_STEPS) -> tuple[Integers, float]:
    """Run k-means from some centres; return the groups that keep members, and their squares."""
    (k, dims), n = centres.shape, len(points)
    axes, moving = np.array(points.T, order="C"), np.array(centres, order="C")
    (membership, offers), sizes, nearest = np.full((2, n), -1), np.zeros(k), np.empty(n)
    moves, sums, squares = np.ones(k), np.zeros((k, dims)), np.empty((k, n))
    _lloyd(axes, moving, steps, membership, nearest, offers, sizes, moves, sums, squares)
    return (np.cumsum(sizes > 0) - 1)[membership], float(nearest.sum())


@finite_kernel
def _lloyd(
    axes: Floats,
    centres: Floats,
    steps: int,
    membership: Integers,
    nearest: Floats,
    offers: Integers,
    sizes: Floats,
    moves: Floats,
    sums: Floats,
    all_squares: Floats,
) -> None:
    """After the first steps few points move, so only the groups with `moves` are worked on."""
    dims, n = axes.shape
    for _ in range(steps):
        for group in range(len(centres)):
            squares = all_squares[group]
            for axis in range(dims if moves[group] else 0):
                centre = centres[group, axis]
                for i in range(n):
                    square = (axes[axis, i] - centre) * (axes[axis, i] - centre)
                    squares[i] = squares[i] + square if axis else square
            moves[group] = 0.0
            for i in range(n):
                is_nearer = (group == 0) | (squares[i] * SLACK < nearest[i])
                nearest[i] = squares[i] if is_nearer else nearest[i]
                offers[i] = group if is_nearer else offers[i]
        is_settled = True
        for i in range(n):
            old, new = membership[i], offers[i]
            if old != new:
                membership[i], is_settled, had_group = new, False, 1.0 if old >= 0 else 0.0
                sizes[new], moves[new] = sizes[new] + 1.0, 1.0
                sizes[old], moves[old] = sizes[old] - had_group, moves[old] + had_group
                for axis in range(dims):
                    sums[new, axis] += axes[axis, i]
                    sums[old, axis] -= axes[axis, i] * had_group
        if is_settled:
            return
        for group in range(len(centres)):
            for axis in range(dims if sizes[group] > 0 else 0):
                centres[group, axis] = sums[group, axis] / sizes[group]


def spread_seeds(square: Floats, groups: int, random: np.random.Generator) -> Integers:
    """Draw objects as k-means++ does: each by its squared distance from those drawn before."""
    seeds = [int(random.integers(len(square)))]
    nearest = square[seeds[0]]
    for chance in random.random(groups - 1):
        totals = np.cumsum(nearest**2)
        seeds.append(min(int(np.searchsorted(totals, chance * totals[-1])), len(square) - 1))
        nearest = np.minimum(nearest, square[seeds[-1]])
    return np.array(seeds)


def kmeans(points: Floats, starts: list[Floats]) -> Integers:
    """Return the groups of the least sum of squares that is reached from some sets of centres."""
    runs = run_tasks(lambda centres: lloyd(points, centres), starts)
    best = np.argsort(tie_ranks(np.array([squares for _, squares in runs])), kind="stable")
    if polished := best[: len(starts) // _POLISHED_ONE_IN].tolist():
        runs = [_moved_singly(points, runs[at][0]) for at in polished]
        best = np.argsort(tie_ranks(np.array([squares for _, squares in runs])), kind="stable")
    return runs[best[0]][0]


def _moved_singly(points: Floats, membership: Integers) -> tuple[Integers, float]:
    """Make Hartigan's moves, which count on the shift of both means, and so pass Lloyd's optima."""
    each = np.arange(len(points))
    for _ in range(_MOST_STEPS):
        sizes = np.bincount(membership)
        squares = squared_distances(points, group_means(points, membership))
        own = squares[membership, each]
        gains = own * (sizes / np.maximum(sizes - 1, 1))[membership]
        gains = gains - squares * (sizes / (sizes + 1))[:, None]
        gains[membership, each] = 0
        if gains.max() <= TIE * own.mean():
            break
        group, mover = divmod(int((gains * SLACK >= gains.max()).argmax()), len(points))
        membership[mover] = group
    return membership, float(own.sum())


def medoids_of(square: Floats, membership: Integers) -> Integers:
    """Return the member of each group that is nearest the others in sum."""
    inside = member_rows(membership)
    sums = np.where(inside > 0, inside @ square, np.inf)
    return (sums <= sums.min(axis=1, keepdims=True) * SLACK).argmax(axis=1)


def kmedoids(square: Floats, starts: list[Integers]) -> Integers:
    """Return the medoids of the least total distance that swaps reach from some first ones."""
    runs = run_tasks(lambda medoids: _swapped(square, medoids.copy()), starts)
    return runs[int(tie_ranks(np.array([square[m].min(axis=0).sum() for m in runs])).argmin())]


def _swapped(square: Floats, medoids: Integers) -> Integers:
    """Replace each medoid in turn by the object that serves best, until none changes (PAM)."""
    unchanged = turn = 0
    while unchanged < len(medoids):
        checkpoint()
        others = square[np.delete(medoids, turn)].min(axis=0, initial=np.inf)
        totals = np.minimum(square, others).sum(axis=1)
        unchanged += 1
        if totals.min() * SLACK < totals[medoids[turn]]:
            medoids[turn], unchanged = totals.argmin(), 1
        turn = (turn + 1) % len(medoids)
    return medoids


class Mixture(NamedTuple):
    """Normal or t distributions, each with the matrix that whitens it."""

    means: Floats
    #: None for round components.
    whiteners: Floats | None
    #: The logarithm of each one's share times its density at its mean, but for a constant.
    peaks: Floats
    #: The degrees of freedom of Student's t.
    freedom: float

    def log_densities(self, points: Floats) -> Floats:
        """Return the logarithm of each component's share times its density, at each point."""
        return self.at_squares(self.squares(points))

    def at_squares(self, squares: Floats) -> Floats:
        """Return the same from squared Mahalanobis distances."""
        power = (self.freedom + self.means.shape[1]) / 2
        return self.peaks[:, None] - power * np.log1p(squares / self.freedom)

    def squares(self, points: Floats) -> Floats:
        """Return the squared Mahalanobis distance of each point from each component."""
        if self.whiteners is None:
            return squared_distances(points, self.means)
        return _squared_images(self.maps, _with_ones(points))

    @property
    def maps(self) -> Floats:
        """The matrices that both shift and whiten points, given as columns that end in 1."""
        assert self.whiteners is not None
        return np.concatenate([self.whiteners, -self.whiteners @ self.means[:, :, None]], axis=2)


def _with_ones(points: Floats) -> Floats:
    columns = np.ones((points.shape[1] + 1, len(points)))
    columns[:-1] = points.T
    return columns


def _squared_images(maps: Floats, columns: np.ndarray) -> Floats:
    """Return the squared length of each column under each map, in the columns' precision."""
    squares, images = np.empty((len(maps), columns.shape[1])), np.empty_like(columns[:-1])
    for each, row in zip(maps.astype(columns.dtype), squares, strict=True):
        row[:] = np.einsum("pn,pn->n", np.matmul(each, columns, out=images), images)
    return squares


def spheres(centres: Floats) -> Mixture:
    """Return round components of one size, of which the likeliest is the nearest."""
    return Mixture(centres, None, np.zeros(len(centres)), NORMAL)


def mixture(
    points: Floats, starts: list[Integers], freedom: float, grid_step: float
) -> tuple[Integers, Mixture]:
    """Fit components with full covariances by EM from some groupings, and keep the likeliest.

    A fit that leaves a component empty comes last. Points on a grid were rounded, which adds a
    twelfth of its squared step to their variance.
    """
    floor = grid_step**2 / 12 + TIE**2
    runs = run_tasks(lambda start: _expect_and_maximise(points, start, freedom, floor), starts)
    _, model, membership = max(runs, key=lambda run: (len(np.unique(run[2])), run[0]))
    used = np.unique(membership)
    assert model.whiteners is not None
    means, whiteners, peaks = model.means[used], model.whiteners[used], model.peaks[used]
    return renumbered(membership), Mixture(means, whiteners, peaks, freedom)


def _expect_and_maximise(
    points: Floats, start: Integers, freedom: float, floor: float
) -> tuple[float, Mixture, Integers]:
    weights = shares = member_rows(start)
    variance = np.square(points - group_means(points, start)[start]).mean()
    ridge, before = np.eye(points.shape[1]) * (_RIDGE * variance + floor), -np.inf
    exact = _with_ones(points)
    rough, extents = exact.astype(np.float32), abs(exact).max(axis=1)
    for _ in range(_MOST_STEPS):
        checkpoint()
        sizes = shares.sum(axis=1) + TIE
        means = weights @ points / weights.sum(axis=1, keepdims=True)
        scatters = np.array([_scatter(points, *each) for each in zip(means, weights, strict=True)])
        scatters += _PRIOR_OBJECTS * scatters.sum(axis=0) / len(points)
        roots = np.linalg.cholesky(scatters / (sizes + _PRIOR_OBJECTS)[:, None, None] + ridge)
        peaks = np.log(sizes) - np.log(roots.diagonal(axis1=1, axis2=2)).sum(axis=1)
        model = Mixture(means, np.linalg.inv(roots), peaks, freedom)
        is_compact = (abs(maps := model.maps) @ extents).max() < _SINGLE_RANGE
        squares = _squared_images(maps, rough if is_compact else exact)
        densities = model.at_squares(squares)
        # The floor keeps denormal numbers, which are slow, out of the sums.
        shares = np.exp(np.maximum(densities - (top := densities.max(axis=0)), -60))
        shares /= (totals := shares.sum(axis=0))
        weights = shares * (freedom + points.shape[1]) / (freedom + squares)
        likelihood = float((top + np.log(totals)).mean())
        if likelihood - before < max(_SETTLED, _SETTLED_AN_AXIS * points.shape[1]):
            break
        before = likelihood
    return round(likelihood, 7), model, densities.argmax(axis=0)


def _scatter(points: Floats, mean: Floats, weights: Floats) -> Floats:
    # On many axes nearly all of a component's weight lies on its own members.
    counted = np.flatnonzero(weights > TIE)
    centred = points.take(counted, axis=0) - mean
    centred *= np.sqrt(weights[counted, None])
    return centred.T @ centred
