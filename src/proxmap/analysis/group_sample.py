"""Grouping a sample of a large table, and giving every other object a group."""

import numpy as np

from proxmap.distances.computed import ComputedDissimilarities
from proxmap.grouping.joining import SLACK
from proxmap.grouping.numbering import by_size
from proxmap.model.arrays import Integers
from proxmap.model.dissimilarities import Dissimilarities
from proxmap.model.grouping import Grouping
from proxmap.model.notes import Note
from proxmap.runtime.seeds import generator
from proxmap.runtime.threads import run_tasks, spans
from proxmap.scaling.sampling import stratify

#: `find_groups` groups up to this many objects exactly; fewer if they have many features.
EXACT_UP_TO = 20_000
_MANY_FEATURES = 100
SAMPLE_SIZE = 5000
# Objects are assigned by about so many of the sample, with some from every group.
_GUIDES, _LEAST_GUIDES = 1000, 10
_TILE_CELLS = 200_000


def draw_sample(d: Dissimilarities, seed: int) -> Integers | None:
    """Return the positions of a sample with every distant cluster in it, if one is needed."""
    if not isinstance(d, ComputedDissimilarities):
        return None
    limit = EXACT_UP_TO * min(1, _MANY_FEATURES / d.features.shape[1]) ** 0.5
    if len(d) <= max(limit, SAMPLE_SIZE):
        return None
    random = generator(seed, 2)
    return stratify(d, None, random).draw(SAMPLE_SIZE, random).positions


def extended(d: Dissimilarities, sample: Integers, grouping: Grouping) -> Grouping:
    """Give each object outside the sample the group of the nearest of some sampled objects."""
    membership = np.zeros(len(d), dtype=np.int64)
    guides = _guides(grouping)
    positions, groups = sample[guides], grouping.membership[guides]

    def assign(span: tuple[int, int]) -> None:
        tile = d.block(positions, np.arange(*span))
        nearest = tile <= np.fmin.reduce(tile, axis=0) * SLACK
        membership[slice(*span)] = groups[nearest.argmax(axis=0)]

    if len(grouping.names) > 1:
        run_tasks(assign, spans(len(d), _TILE_CELLS // len(guides)), task="Assigning to groups")
    membership[sample] = grouping.membership
    text = (
        f"The table is large, so groups were found in a sample of {len(sample):,} of its "
        f"{len(d):,} objects, drawn to include distant ones. Each other object joined the nearest "
        f"of {len(guides):,} of those. `dendrite` and `balls` are exact at any size."
    )
    return Grouping(
        labels=d.labels,
        membership=by_size(membership, d.labels),
        names=grouping.names,
        method=f"{grouping.method}, on a sample",
        notes=(*grouping.notes, Note("sampled-groups", text)),
    )


def _guides(grouping: Grouping) -> Integers:
    """Take evenly spaced members of each group; the sample is in stratified order."""
    by_group = np.argsort(grouping.membership, kind="stable")
    chosen = []
    for members in np.split(by_group, np.cumsum(grouping.sizes)[:-1]):
        count = min(len(members), max(_LEAST_GUIDES, len(members) * _GUIDES // len(by_group)))
        chosen.append(members[np.arange(count) * len(members) // count])
    return np.concatenate(chosen)
