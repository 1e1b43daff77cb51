"""Requests and data for which there is no ordinary map."""

import numpy as np

from proxmap.errors import InputError, check_count, counted, listed
from proxmap.model.arrays import Floats
from proxmap.model.labels import Labels
from proxmap.model.matrices import pair_objects
from proxmap.model.notes import Note
from proxmap.scaling.pairs import Band, Pairs

SOLVERS = ("auto", "exact", "landmarks")
MOST_DIMS = 100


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


def shape_notes(pairs: Pairs, coordinates: Floats) -> list[Note]:
    """Say where the picture means nothing, or has axes that hold nothing."""
    n, dims = coordinates.shape
    if n > 1 and pairs.survey.largest == 0:
        return [Note("identical", "All objects are identical, so the map is a single point.")]
    notes = []
    if pairs.all_tied and n > dims + 1:
        text = "All dissimilarities are equal, so the picture is arbitrary: it shows no structure."
        notes.append(Note("arbitrary", text))
    if spare := sum(not axis.any() for axis in coordinates.T):
        text = (
            f"The data fills {counted(dims - spare, 'dimension')} of the {dims} in `dims`, so "
            f"{counted(spare, 'spare axis is', 'spare axes are')} 0."
        )
        notes.append(Note("spare-axes", text))
    return notes
