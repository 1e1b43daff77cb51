"""The figures of fit of anyone's map, exactly and in float64, and the checks that maps share."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from proxmap.core.arrays import Floats, Integers, as_floats, read_only
from proxmap.core.dissimilarities import Dissimilarities
from proxmap.core.frames import is_frame
from proxmap.core.labels import Labels
from proxmap.core.matrices import pair_count
from proxmap.core.table import Table, as_table
from proxmap.core.threads import run_tasks, using_threads
from proxmap.errors import InputError, check_choice
from proxmap.inputs import as_dissimilarities
from proxmap.options import choices_of
from proxmap.scaling.pairs import EQUAL, PairFit, Sums, WeightedPairs, chosen_weights, unit_axes
from proxmap.scaling.result import Fit, Map
from proxmap.scaling.transformations import TRANSFORMATIONS, Ratio, Transformation

LEVELS = tuple(TRANSFORMATIONS)
TIE_RULES = choices_of("ties")
# A variance below this share of the mean square is rounding error.
_CONSTANT = 1e-14


def stress(
    data: Any,
    coordinates: Any,
    *,
    level: str = "ratio",
    ties: str = "primary",
    weights: Any = None,
    n_jobs: int | None = None,
) -> Fit:
    """Score anyone's map by one formula.

    Stress-1 is √(Σ (d − d̂)² / Σ d²), where d are the map's distances and the disparities d̂ their
    least-squares fit among the transformations of δ that the level allows. It does not depend on
    the map's size, position or rotation. Costs O(n²), and a sort of the pairs at ordinal level.

    Parameters
    ----------
    data : Dissimilarities, Table, array or data frame
        What was mapped. Missing pairs are left out.
    coordinates : array, data frame or Map of shape (n, dims)
        The map. Where both sides have labels, they are joined by label.
    level : {"ratio", "interval", "spline", "ordinal"}
        d̂ is bδ; a + bδ, increasing and not negative; a rising quadratic spline of δ; or any
        non-decreasing function of δ.
    ties : {"primary", "secondary"}
        Whether tied dissimilarities may get different disparities at ordinal level, or may not.
    weights : matrix or float, optional
        The pairs' weights in `energy`, or a power of δ. Pairs of weight 0 enter no figure.
    n_jobs : int, optional
        The number of threads; all available by default.

    Returns
    -------
    Fit
        Stress-1, stress-2, energy, R², the compression quotient and Kruskal's guide.

    Examples
    --------
    >>> import proxmap as pm
    >>> round(pm.stress(pm.Dissimilarities([3, 4, 5]), [[0, 0], [1, 0], [0, 1]]).stress1, 4)
    0.1001
    """
    transformation = checked_transformation(level, ties)
    with using_threads(n_jobs):
        d = as_dissimilarities(data)
        points = checked_coordinates(coordinates, d.labels, "`coordinates`")
        pairs = WeightedPairs(d, chosen_weights(d, weights))
        if pairs.summary.largest > 0 and not np.ptp(points, axis=0).any():
            raise InputError("All points of the map lie on one spot, so it has no stress.")
        return score(pairs, points, transformation)


def score(pairs: WeightedPairs, coordinates: Floats, transformation: Transformation) -> Fit:
    """Score checked coordinates."""
    sums = transformation.sums(pairs, unit_axes(coordinates)[0])
    return _figures(*sums, pairs.summary.observed, coordinates.size, transformation)


def scale_and_score(
    pairs: WeightedPairs, coordinates: Floats, transformation: Transformation
) -> tuple[Floats, Fit]:
    """Scale a map so that its distances match δ by least squares, and score it."""
    axes, unit = unit_axes(coordinates)
    scale, plain, weighted = transformation.scaled_sums(pairs, axes)
    fit = _figures(plain, weighted, pairs.summary.observed, coordinates.size, transformation)
    return read_only(coordinates / unit * scale), fit


def score_sample(pairs: PairFit, coordinates: int, transformation: Transformation) -> Fit:
    """Score listed pairs with their weights in every sum, as a weighted sample needs."""
    used, unit = pairs.weights > 0, pairs.distances.max() or 1.0
    sums = Sums.of(
        pairs.disparities[used] / unit, pairs.distances[used] / unit, pairs.weights[used]
    )
    return _figures(sums, sums, int(used.sum()), coordinates, transformation)


def score_groups(
    d: Dissimilarities, coordinates: Floats, groups: Sequence[Integers], far: Integers
) -> tuple[Fit, Integers]:
    """Score, at ratio level, the pairs across the halves of each group; return the widest too.

    An estimate's error comes from the few objects drawn, far more than from the few pairs. So many
    small groups beat one large one, at a fraction of its cost. They stand for all objects but the
    `far` ones, each of which is scored against the others and against the first group.
    """
    rest, sides = len(d) - len(far), [(group[::2], group[1::2]) for group in groups]
    weights = [pair_count(rest) / sum(len(a) * len(b) for a, b in sides)] * len(groups)
    if len(far):
        # The square block holds each pair twice, and a diagonal of zeros.
        sides += [(far, groups[0]), (far, far)]
        weights += [rest / len(groups[0]), 0.5]
    blocks = run_tasks(lambda side: d.block(*side).ravel(), sides)
    largest = [float(block.max()) for block in blocks]
    unit = max(largest) or 1.0

    def on_map(side: tuple[Integers, Integers]) -> Floats:
        axes = zip(*(coordinates[rows].T / unit for rows in side), strict=True)
        return np.sqrt(sum((a[:, None] - b) ** 2 for a, b in axes)).ravel()

    listed = list(zip(blocks, run_tasks(on_map, sides), strict=True))

    def total(by: float) -> Sums:
        sums = [Sums.of(deltas, distances, EQUAL, 0.0, by / unit) for deltas, distances in listed]
        return Sums(*np.average(sums, axis=0, weights=weights).tolist())

    unscaled = total(1.0)
    sums = total(_ratio(unscaled.fd, unscaled.ff))
    fit = _figures(sums, sums, sum(map(len, blocks)), coordinates.size, Ratio())
    return fit, groups[int(np.argmax(largest[: len(groups)]))]


def estimated(fit: Fit, objects: float, dims: int) -> Fit:
    """Let the figures of a sample stand for those of a map of so many objects."""
    return replace(fit, sampled=True, quotient=float(objects - 1) / 2 / dims)


def _figures(
    plain: Sums, weighted: Sums, pairs: int, coordinates: int, transformation: Transformation
) -> Fit:
    spread_d = plain.dd - _ratio(plain.d**2, plain.mass)
    spread_f = plain.ff - _ratio(plain.f**2, plain.mass)
    stress1 = _ratio(plain.misfit, plain.dd) ** 0.5
    is_perfect = stress1**2 <= _CONSTANT
    if spread_d <= _CONSTANT * plain.dd or spread_f <= _CONSTANT * plain.ff:
        r_squared = float(is_perfect)
    else:
        r_squared = min(1, (plain.fd - plain.f * plain.d / plain.mass) ** 2 / spread_d / spread_f)
    # Equal distances leave stress-2 nothing to divide by.
    spread_d = plain.dd if is_perfect and spread_d <= _CONSTANT * plain.dd else spread_d
    return Fit(
        stress1=stress1,
        stress2=_ratio(plain.misfit, max(spread_d, _CONSTANT * plain.dd)) ** 0.5,
        energy=_ratio(weighted.misfit, weighted.dd) ** 0.5,
        r_squared=float(r_squared),
        quotient=pairs / coordinates,
        level=transformation.name,
        ties=transformation.ties,
        pairs=pairs,
    )


def _ratio(above: float, below: float) -> float:
    return above / below if below > 0 else 0.0


def checked_transformation(level: str, ties: str) -> Transformation:
    """Return the transformation that the options name, or refuse them."""
    check_choice("level", level, TRANSFORMATIONS)
    check_choice("ties", ties, TIE_RULES)
    return TRANSFORMATIONS[level](ties)


def checked_coordinates(given: Any, labels: Labels, what: str) -> Floats:
    """Return a user's coordinates with a row for each label, in the labels' order."""
    if is_frame(given) or isinstance(given, Table):
        table = as_table(given)
        given = table.values[labels.rows_in(table.labels, what)]
    elif isinstance(given, Map):
        given = given.coordinates[labels.rows_in(given.labels, what)]
    points = as_floats(given, what)
    points = points[:, None] if points.ndim == 1 else points
    if points.ndim != 2 or len(points) != len(labels) or not points.size:
        raise InputError(
            f"{what} has shape {points.shape}, and needs a row for each of {len(labels):,} objects."
        )
    if (bad := np.flatnonzero(~np.isfinite(points).all(axis=1))).size:
        raise InputError(f"{what} has no finite position for {labels[bad[0]]!r}. Give it one.")
    return points
