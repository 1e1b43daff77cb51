"""Noticing and mending an ordinal map in which objects have shrunk to dots.

Where every pair within some groups ranks below every pair between them, ordinal stress falls to 0
as the groups shrink, whatever their inner order. One far outlier does the same to all the rest.
"""

from collections.abc import Callable

import numpy as np

from proxmap.errors import listed
from proxmap.model.arrays import Floats
from proxmap.model.labels import Labels
from proxmap.model.matrices import pair_objects
from proxmap.model.notes import Note
from proxmap.scaling import monotone
from proxmap.scaling.monotone import PairOrder
from proxmap.scaling.pairs import EQUAL, Band, Pairs
from proxmap.scaling.search import Found

# The shares of ratio stress to try in turn.
_METRIC_SHARES = (0.1, 0.3, 0.7)
_PAIRS_LOOKED_AT = 20_000
# A collapse crowds a share q of the pairs within q / 6 of the map's width. Points spread evenly on
# a line, the most crowded of ordinary maps, need q / 2.
_CROWDING = 6
# It also shrinks them this many times more than the longest pairs, which real clusters do not.
_SHRINKING = 2.5
# Pairs that fit better than this are small by rights, unless they have all but vanished.
_GOOD_FIT, _VANISHED = 0.02, 1e-3


def without_collapse(
    labels: Labels,
    pairs: Pairs,
    order: PairOrder,
    found: Found,
    refit: Callable[[float], Found] | None,
) -> tuple[Found, list[Note]]:
    """Return a sound map as it is, and a collapsed one with a note.

    `refit` searches again with a given share of ratio stress. Without it, the map is kept.
    """
    if (radius := dot_radius(pairs, order, found.coordinates)) is None:
        return found, []
    cause = _cause(labels, found.coordinates, radius)
    if refit is None:
        text = f"The map has collapsed, so its low stress means nothing: {cause}."
        return found, [Note("collapsed", f"{text} Setting `collapse` to refit mends it.")]
    for share in _METRIC_SHARES:
        found = refit(share)._replace(metric_share=share)
        if dot_radius(pairs, order, found.coordinates) is None:
            break
    text = (
        f"The purely ordinal map collapsed: {cause}. It was refitted with {share:.0%} of ratio "
        "stress mixed in; setting `collapse` to keep returns the collapsed map."
    )
    return found, [Note("collapse-refitted", text)]


def dot_radius(pairs: Pairs, order: PairOrder, coordinates: Floats) -> float | None:
    """Return the distance within which a collapsed map crowds its pairs, or None if it is sound."""
    total = len(order.positions)
    if total < 3 or pairs.all_tied:
        return None
    ranks = np.linspace(0, total - 1, min(total, _PAIRS_LOOKED_AT)).round().astype(np.int64)
    positions = np.sort(order.positions[ranks])

    def values_in(band: Band) -> Floats:
        first, last = np.searchsorted(positions, [band.where.start, band.where.stop])
        return band.values[positions[first:last] - band.where.start]

    values = np.concatenate(pairs.over_bands(values_in))
    a, b = pair_objects(pairs.objects, positions)
    by_value, rises = monotone.order_pairs(values)
    distances = np.linalg.norm(coordinates[a] - coordinates[b], axis=1)[by_value]
    monotone.sort_runs(distances, by_value, rises)
    fitted = monotone.monotone_fit(distances, EQUAL, rises, pool_ties=False)
    width = 2 * np.linalg.norm(coordinates - coordinates.mean(axis=0), axis=1).max()
    width = min(width, np.linalg.norm(np.ptp(coordinates, axis=0)))
    share, reach = np.arange(1, len(values) + 1) / len(values), fitted / width
    fits_badly = np.cumsum((distances - fitted) ** 2) > _GOOD_FIT**2 * np.cumsum(distances**2)
    collapsed = (
        (share >= max(0.01, max(3, pairs.objects / 2) / total))
        & (share > _CROWDING * reach)
        & (values[by_value] / pairs.survey.largest > _SHRINKING * reach + 1e-6)
        & (fits_badly | (reach < _VANISHED))
    )
    return float(max(fitted[collapsed].max(), 0.01 * width)) if collapsed.any() else None


def _cause(labels: Labels, coordinates: Floats, radius: float) -> str:
    """Name the outliers or the clusters."""
    points, names = coordinates[labels.order], labels.take(labels.order)
    away = np.linalg.norm(points - np.median(points, axis=0), axis=1)
    outliers = np.flatnonzero(away > min(2 * radius, away.max() / 2))
    if len(outliers) <= max(1, len(points) // 5):
        culprits = names.take(outliers[np.argsort(-away[outliers].round(4), kind="stable")])
        verb = "lies" if len(culprits) == 1 else "lie"
        return f"{listed(culprits)} {verb} so far off that the other objects shrank to a dot"
    dots, left = [], np.arange(len(points))
    while len(left):
        is_near = np.linalg.norm(points[left] - points[left[0]], axis=1) <= 2 * radius
        dots.append(left[is_near])
        left = left[~is_near]
    dots = sorted((dot for dot in dots if len(dot) > 1), key=len, reverse=True)
    named = [f"{{{listed(names.take(dot), 5)}}}" for dot in dots]
    return f"{listed(named, 4)} shrank to {'a dot' if len(dots) == 1 else 'dots'}"
