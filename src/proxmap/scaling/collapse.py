"""Noticing and mending an ordinal map in which objects have shrunk to dots.

Where every pair within some groups ranks below every pair between them, ordinal stress falls to 0
as the groups shrink, whatever their inner order. One far outlier does the same to all the rest.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from proxmap.core.arrays import Floats
from proxmap.core.labels import Labels
from proxmap.core.matrices import pair_objects
from proxmap.core.result import Note
from proxmap.errors import listed
from proxmap.scaling import monotone
from proxmap.scaling.monotone import PairOrder
from proxmap.scaling.pairs import EQUAL, Band, Pairs
from proxmap.scaling.search import POLISHED_PAIRS, Found, Request, best_map

# The shares of ratio stress to try in turn.
_METRIC_SHARES = (0.1, 0.3, 0.7)
_PAIRS_LOOKED_AT = 20_000
# A sound map has mostly settled by then, and a collapsing one shows it.
_WATCHED_STEPS = 50
# A collapse crowds a share q of the pairs within q / 6 of the map's width, where points spread
# evenly on a line need q / 2. It also shrinks them 5 times more than the longest pairs, which
# real clusters and mere outliers do not.
_CROWDING, _SHRINKING = 6, 5
# Shrinking stops once stress is gone, so a map without stress is suspect sooner.
_NO_STRESS, _STRESSLESS_CROWDING, _STRESSLESS_SHRINKING = 1e-3, 4, 2


def search_until_collapse(
    pairs: Pairs, labels: Labels, request: Request, order: PairOrder
) -> Found:
    """Search as `best_map` does, but do not spend a large map's steps on completing a collapse."""
    if pairs.count <= POLISHED_PAIRS or request.max_iter <= _WATCHED_STEPS:
        return best_map(pairs, labels.ranks, request, order)
    early = best_map(pairs, labels.ranks, replace(request, max_iter=_WATCHED_STEPS), order)
    if early.converged or dot_radius(pairs, order, early.coordinates) is not None:
        return early
    rest = replace(
        request, start=early.coordinates, starts=1, max_iter=request.max_iter - early.steps
    )
    late = best_map(pairs, labels.ranks, rest, order)
    return early._replace(
        coordinates=late.coordinates, steps=early.steps + late.steps, converged=late.converged
    )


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
        note = Note("collapsed", f"{text} Setting `collapse` to refit mends it.")
        return found._replace(collapsed=True), [note]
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
    crowding, shrinking = _CROWDING, _SHRINKING
    if np.linalg.norm(distances - fitted) < _NO_STRESS * np.linalg.norm(distances):
        crowding, shrinking = _STRESSLESS_CROWDING, _STRESSLESS_SHRINKING
    collapsed = (
        (share >= max(0.01, pairs.objects / total))
        & (share > crowding * reach)
        & (values[by_value] / pairs.survey.largest > shrinking * reach + 1e-6)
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
