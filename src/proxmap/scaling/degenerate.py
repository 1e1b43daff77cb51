"""Data for which there is no ordinary map, and maps that degenerate: refusals, notes and repairs.

Where every pair within some groups ranks below every pair between them, ordinal stress falls to 0
as the groups shrink, whatever their inner order: the map collapses. One far outlier does the same
to all the rest.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from proxmap.core.arrays import Floats
from proxmap.core.labels import Labels
from proxmap.core.matrices import pair_name, pair_objects
from proxmap.core.result import Note
from proxmap.errors import InputError, check_count, counted, listed
from proxmap.options import choices_of
from proxmap.scaling import monotone
from proxmap.scaling.pairs import EQUAL, Band, WeightedPairs
from proxmap.scaling.search import POLISHED_PAIRS, Found, Request, best_map

SOLVERS = choices_of("solver")
#: Placing an object costs the square of the dimensions.
MOST_DIMS = 100
# The shortest distance that float32 holds, as a share of the longest.
_RESOLVED = 1e-7
# A pair dominates a map with this share of Σ w d², if that is so many times its share of Σ w δ².
_DOMINANT, _STRETCHED = 0.2, 10
# A sound map has mostly settled after so many steps, and a collapsing one shows it.
_WATCHED_STEPS = 50
# So many pairs, evenly spread over the ranks, show the shape of a transformation.
_PAIRS_LOOKED_AT = 20_000
# A collapse crowds a share q of the pairs within q / 6 of the map's width, where points spread
# evenly on a line need q / 2. It also shrinks them 5 times more than the longest pairs, which
# real clusters and mere outliers do not.
_CROWDING, _SHRINKING = 6, 5
# Shrinking stops once stress is gone, so a map without stress is suspect sooner.
_NO_STRESS, _STRESSLESS_CROWDING, _STRESSLESS_SHRINKING = 1e-3, 4, 2
# A smaller share of the pairs, or of the map's width, does not show in a picture.
_NOTICEABLE = 0.01
# Objects closer than this share of the largest δ belong on one spot.
_TWINS = 1e-6
# If more than this part of the objects lies off the main dot, they are clusters and no outliers.
_OUTLYING_PART = 5


def check_dims(dims: object) -> int:
    """Return the number of axes, or refuse it."""
    return check_count("dims", dims, highest=MOST_DIMS)


def refuse_separate_parts(pairs: WeightedPairs, labels: Labels) -> None:
    """Refuse objects that no chain of observed pairs connects."""
    # Cutting off even one object takes n − 1 gaps.
    if pairs.count - pairs.summary.observed < max(1, pairs.objects - 1):
        return
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    n, part_of = pairs.objects, np.arange(pairs.objects)

    def links(band: Band) -> np.ndarray:
        """Link each object to the first of those that this band connects it with."""
        ends = pair_objects(n, band.where.start + np.flatnonzero(band.weights))
        graph = coo_array((np.ones(len(ends[0])), ends), shape=(n, n))
        _, firsts, parts = np.unique(connected_components(graph)[1], True, True)
        return firsts[parts]

    heads = np.concatenate(pairs.over_bands(links))
    tails = np.resize(part_of, len(heads))
    count, part_of = connected_components(coo_array((np.ones(len(heads)), (tails, heads)), (n, n)))
    if count > 1:
        parts = [labels.take(np.flatnonzero(part_of == part)) for part in range(count)]
        raise InputError(
            f"The observed pairs leave the objects in {count:,} separate parts, which no map can "
            f"place against each other: {listed([f'{{{listed(part)}}}' for part in parts], 4)}. "
            "Give pairs that join the parts, or map each part alone."
        )


def refuse_unseen_weight(pairs: WeightedPairs, labels: Labels) -> None:
    """Refuse weights that put the stress on distances too short for the search to tell from 0."""
    unit = pairs.summary.largest
    if pairs.weights is None or not pairs.summary.smallest < _RESOLVED * unit:
        return

    def squares(band: Band) -> Floats:
        shares = np.where(band.weights > 0, band.values, 0) / unit
        terms = band.weights * shares**2
        return np.array([terms[shares >= _RESOLVED].sum(), terms[shares < _RESOLVED].sum()])

    seen, unseen = pairs.summed(squares, np.zeros(2))
    if unseen > seen:
        farthest = labels[int(pairs.summary.totals.argmax())]
        raise InputError(
            f"The `weights` put most of the stress on pairs over {1 / _RESOLVED:,.0f} times "
            "closer than the farthest, and no one map can show both. Use milder `weights`, or "
            f"leave out near copies and outliers ({farthest} lies farthest off)."
        )


def heavy_pair_notes(pairs: WeightedPairs, coordinates: Floats, labels: Labels) -> list[Note]:
    """Say where a fit above ratio level has lowered its energy by stretching one heavy pair.

    The closest pair fits at any length short of the next, and then swells Σ w d².
    """
    if pairs.weights is None or not coordinates.any():
        return []
    unit = pairs.summary.largest
    axes = np.ascontiguousarray(coordinates.T / unit)

    def squares(band: Band) -> tuple[Floats, int, Floats]:
        """Return w d² and w δ² of the pair with the largest w d², its position, and both sums."""
        deltas = np.where(band.weights > 0, band.values, 0) / unit
        terms = band.weights * np.array([band.distances(axes), deltas]) ** 2
        at = int(terms[0].argmax())
        return terms[:, at].copy(), band.where.start + at, terms.sum(axis=1)

    parts = pairs.over_bands(squares)
    own, heaviest, _ = max(parts, key=lambda part: part[0][0])
    on_map, in_data = own / sum(sums for _, _, sums in parts)
    if on_map <= max(_DOMINANT, _STRETCHED * in_data):
        return []
    text = (
        f"The pair {pair_name(labels, heaviest)} weighs so much that the fit has stretched it, and "
        "distorted the map, to lower its energy. Use milder `weights` or ratio level, or leave out "
        "one of the two."
    )
    return [Note("heavy-pair", text)]


def is_arbitrary(pairs: WeightedPairs, dims: int) -> bool:
    """Whether all objects are equally far apart, and too many for a map to show that."""
    return pairs.all_tied and pairs.summary.largest > 0 and pairs.objects > dims + 1


def shape_notes(pairs: WeightedPairs, coordinates: Floats) -> list[Note]:
    """Say where the picture means nothing, or has axes that hold nothing."""
    n, dims = coordinates.shape
    if n > 1 and pairs.summary.largest == 0:
        return [Note("identical", "All objects are identical, so the map is a single point.")]
    notes = []
    if is_arbitrary(pairs, dims):
        text = "All dissimilarities are equal, so the picture is arbitrary: it shows no structure."
        notes.append(Note("arbitrary", text))
    if spare := sum(not axis.any() for axis in coordinates.T):
        text = (
            f"The data fills {counted(dims - spare, 'dimension')} of the {dims} in `dims`, so "
            f"{counted(spare, 'spare axis is', 'spare axes are')} 0."
        )
        notes.append(Note("spare-axes", text))
    return notes


def sound_map(
    pairs: WeightedPairs,
    labels: Labels,
    request: Request,
    mend: bool,
    sources: Sequence[WeightedPairs] = (),
) -> Found:
    """Search as `best_map` does. A map that collapses gets a note and, with `mend`, a refit."""
    transformation = request.transformation
    if mend and transformation.remedies and not sources:
        found = _search_until_collapse(pairs, labels, request)
    else:
        found = best_map(pairs, labels.ranks, request, sources)
    if not transformation.remedies or (radius := _dot_radius(pairs, found.coordinates)) is None:
        return found
    cause = _cause(labels, found.coordinates, radius)
    if not mend:
        text = f"The map has collapsed, so its low stress means nothing: {cause}."
        note = Note("collapsed", f"{text} Setting `collapse` to refit mends it.")
        return found._replace(collapsed=True, notes=(note,))
    for share in transformation.remedies:
        mixed = replace(request, transformation=replace(transformation, metric_share=share))
        found = best_map(pairs, labels.ranks, mixed, sources)
        if _dot_radius(pairs, found.coordinates) is None:
            break
    text = (
        f"The purely {transformation.name} map collapsed: {cause}. It was refitted with "
        f"{share:.0%} of ratio stress mixed in; setting `collapse` to keep returns the collapsed "
        "map."
    )
    return found._replace(notes=(Note("collapse-refitted", text),))


def _search_until_collapse(pairs: WeightedPairs, labels: Labels, request: Request) -> Found:
    """Search, but do not spend a large map's steps on completing a collapse."""
    if pairs.count <= POLISHED_PAIRS or request.max_iter <= _WATCHED_STEPS:
        return best_map(pairs, labels.ranks, request)

    def has_collapsed(coordinates: Floats) -> bool:
        return _dot_radius(pairs, coordinates) is not None

    watched = replace(request, max_iter=_WATCHED_STEPS)
    early = best_map(pairs, labels.ranks, watched, give_up=has_collapsed)
    if early.converged or has_collapsed(early.coordinates):
        return early
    left = request.max_iter - early.steps
    rest = replace(request, start=early.coordinates, starts=1, max_iter=left)
    late = best_map(pairs, labels.ranks, rest)
    steps = early.steps + late.steps
    return late._replace(steps=steps, starts=early.starts, best_found=early.best_found)


def _dot_radius(pairs: WeightedPairs, coordinates: Floats) -> float | None:
    """Return the distance within which a collapsed map crowds its pairs, or None if it is sound."""
    total = pairs.summary.observed
    if total < 3 or pairs.all_tied:
        return None
    ranks = np.linspace(0, total - 1, min(total, _PAIRS_LOOKED_AT)).round().astype(np.int64)
    positions = np.sort(pairs.order().positions[ranks])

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
        (share >= max(_NOTICEABLE, pairs.objects / total))
        & (share > crowding * reach)
        & (values[by_value] / pairs.summary.largest > shrinking * reach + _TWINS)
    )
    return float(max(fitted[collapsed].max(), _NOTICEABLE * width)) if collapsed.any() else None


def _cause(labels: Labels, coordinates: Floats, radius: float) -> str:
    """Name the outliers or the clusters."""
    points, names = coordinates[labels.order], labels.take(labels.order)
    away = np.linalg.norm(points - np.median(points, axis=0), axis=1)
    outliers = np.flatnonzero(away > min(2 * radius, away.max() / 2))
    if len(outliers) <= max(1, len(points) // _OUTLYING_PART):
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
