"""Requests and data for which there is no ordinary map."""

import numpy as np

from proxmap.core.arrays import Floats
from proxmap.core.labels import Labels
from proxmap.core.matrices import pair_name, pair_objects
from proxmap.core.result import Note
from proxmap.errors import InputError, check_count, counted, listed
from proxmap.scaling.pairs import Band, Pairs, band_distances

SOLVERS = ("auto", "exact", "landmarks")
MOST_DIMS = 100
# The shortest distance that float32 holds, as a share of the longest.
_RESOLVED = 1e-7
# A pair dominates a map with this share of Σ w d², if that is so many times its share of Σ w δ².
_DOMINANT, _STRETCHED = 0.2, 10


def check_dims(dims: object) -> int:
    """Return the number of axes, or refuse it."""
    return check_count("dims", dims, highest=MOST_DIMS)


def refuse_separate_parts(pairs: Pairs, labels: Labels) -> None:
    """Refuse objects that no chain of observed pairs connects."""
    # Cutting off even one object takes n − 1 gaps.
    if pairs.count - pairs.survey.observed < max(1, pairs.objects - 1):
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


def refuse_unseen_weight(pairs: Pairs, labels: Labels) -> None:
    """Refuse weights that put the stress on distances too short for the search to tell from 0."""
    unit = pairs.survey.largest
    if pairs.weights is None or not pairs.survey.smallest < _RESOLVED * unit:
        return

    def squares(band: Band) -> Floats:
        shares = np.where(band.weights > 0, band.values, 0) / unit
        terms = band.weights * shares**2
        return np.array([terms[shares >= _RESOLVED].sum(), terms[shares < _RESOLVED].sum()])

    seen, unseen = pairs.summed(squares, np.zeros(2))
    if unseen > seen:
        farthest = labels[int(pairs.survey.totals.argmax())]
        raise InputError(
            f"The `weights` put most of the stress on pairs over {1 / _RESOLVED:,.0f} times "
            "closer than the farthest, and no one map can show both. Use milder `weights`, or "
            f"leave out near copies and outliers ({farthest} lies farthest off)."
        )


def heavy_pair_notes(pairs: Pairs, coordinates: Floats, labels: Labels) -> list[Note]:
    """Say where a fit above ratio level has lowered its energy by stretching one heavy pair.

    The closest pair fits at any length short of the next, and then swells Σ w d².
    """
    if pairs.weights is None or not coordinates.any():
        return []
    unit = pairs.survey.largest
    axes = np.ascontiguousarray(coordinates.T / unit)

    def squares(band: Band) -> tuple[Floats, int, Floats]:
        """Return w d² and w δ² of the pair with the largest w d², its position, and both sums."""
        deltas = np.where(band.weights > 0, band.values, 0) / unit
        terms = band.weights * np.array([band_distances(axes, band), deltas]) ** 2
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


def is_arbitrary(pairs: Pairs, dims: int) -> bool:
    """Whether all objects are equally far apart, and too many for a map to show that."""
    return pairs.all_tied and pairs.survey.largest > 0 and pairs.objects > dims + 1


def shape_notes(pairs: Pairs, coordinates: Floats) -> list[Note]:
    """Say where the picture means nothing, or has axes that hold nothing."""
    n, dims = coordinates.shape
    if n > 1 and pairs.survey.largest == 0:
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
