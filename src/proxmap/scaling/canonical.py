"""Telling objects apart by their dissimilarities alone, so that their rows' order has no say."""

import numpy as np

from proxmap.model.arrays import Integers
from proxmap.model.matrices import pair_objects
from proxmap.model.ties import tie_ranks
from proxmap.runtime.seeds import generator
from proxmap.scaling.pairs import Band, Pairs

_SHUFFLE_STREAM = 99
# With more pairs than this, objects are told apart by their totals and then by their labels.
_REFINED_PAIRS = 2**16


def canonical_places(pairs: Pairs, ranks: Integers, seed: int) -> Integers:
    """Shuffle the objects in a way that neither their order in the input nor the unit affects."""
    canonical = np.lexsort((ranks, _kinds(pairs)))
    places = np.empty(pairs.objects, np.int64)
    places[canonical] = generator(seed, _SHUFFLE_STREAM).permutation(pairs.objects)
    return places


def first_twins(pairs: Pairs, places: Integers) -> Integers:
    """For each place, return the first place of an object that is identical to the one there."""
    kinds = tie_ranks(pairs.survey.totals)

    def firsts_in(band: Band) -> Integers:
        a, b = pair_objects(pairs.objects, band.where.start + np.flatnonzero(band.values == 0))
        a, b = places[a[kinds[a] == kinds[b]]], places[b[kinds[a] == kinds[b]]]
        firsts = np.arange(pairs.objects)
        np.minimum.at(firsts, np.maximum(a, b), np.minimum(a, b))
        return firsts

    return np.stack(pairs.over_bands(firsts_in)).min(axis=0)


def _kinds(pairs: Pairs) -> Integers:
    """Number the objects by their dissimilarities alone. Twins share a number."""
    kinds, known = tie_ranks(pairs.survey.totals), -1
    # Graded data give many objects the same total. Whom they are far from still differs.
    while known < kinds.max() < pairs.objects - 1 and pairs.count <= _REFINED_PAIRS:
        a, b = pair_objects(pairs.objects, np.arange(pairs.count))
        values, marks = pairs.collected(lambda band: band.values), np.sqrt(kinds + np.pi)
        marked = np.bincount(np.r_[a, b], np.r_[values * marks[b], values * marks[a]])
        sums = tie_ranks(marked.astype(float))
        known = int(kinds.max())
        kinds = np.unique(kinds * pairs.objects + sums, return_inverse=True)[1]
    return kinds
