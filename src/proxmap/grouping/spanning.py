"""The shortest tree under any measure, from a few passes over tiles of dissimilarities.

A first pass lists each object's nearest neighbours, which settles most arcs. Once few clusters are
left, a last pass finds the shortest link between each two of them. Objects are known here by their
place in the order of labels.
"""

import numpy as np

from proxmap.grouping.joining import SLACK, Forest, Links, gathered, pair_key, precedes
from proxmap.grouping.tiles import visit_tiles
from proxmap.model.arrays import Floats, Integers
from proxmap.model.dissimilarities import Dissimilarities
from proxmap.runtime.compiling import kernel

TASK = "Building the dendrite"
_NEIGHBOURS = 6
# The last pass keeps a link for each two clusters, so it waits until those are O(n).
_LINKS_PER_OBJECT = 32
_FEW_CLUSTERS = 200


def span_tiles(d: Dissimilarities) -> Links:
    """Return the arcs of the shortest forest, with objects as places in the order of labels."""
    forest = Forest(np.arange(len(d)))
    while forest.count > max(_FEW_CLUSTERS, (2 * _LINKS_PER_OBJECT * len(d)) ** 0.5):
        before = forest.count
        _join_neighbours(forest, *_nearest_outsiders(d, forest.clusters))
        if forest.count == before:  # only missing pairs are left
            return gathered(forest.arcs)
    forest.join_all(_links_between(d, forest.clusters))
    return gathered(forest.arcs)


def _nearest_outsiders(d: Dissimilarities, clusters: Integers) -> tuple[Integers, Floats]:
    """List each object's nearest objects in other clusters; itself, at infinity, fills a list."""
    n, order = len(d), d.labels.order
    neighbours = np.repeat(np.arange(n), _NEIGHBOURS).reshape(n, _NEIGHBOURS)
    lengths = np.full((n, _NEIGHBOURS), np.inf)
    reach = np.full(n, np.inf)

    def visit(rows: slice, columns: slice) -> None:
        tile = d.block(order[rows], order[columns])
        _keep_nearest(tile, rows.start, columns.start, clusters, neighbours, lengths, reach)

    visit_tiles(n, visit, TASK)
    return neighbours, lengths


def _join_neighbours(forest: Forest, neighbours: Integers, lengths: Floats) -> None:
    """Run the stages that the lists of neighbours can settle."""
    objects = np.arange(len(neighbours))
    while True:
        # An object whose list is used up offers its last entry, which precedes all its unlisted
        # links. If that is its cluster's first offer, the cluster waits for the next pass.
        usable = forest.clusters[neighbours] != forest.clusters[:, None]
        usable[:, -1] = True
        entries = objects, usable.argmax(axis=1)
        if not len(forest.join(Links(objects, neighbours[entries], lengths[entries]))):
            return


def _links_between(d: Dissimilarities, clusters: Integers) -> Links:
    """Find the first link between each two clusters in each tile."""
    objects = np.argsort(clusters, kind="stable")
    positions, sorted_clusters = d.labels.order[objects], clusters[objects]

    def visit(rows: slice, columns: slice) -> Links:
        down, across = sorted_clusters[rows], sorted_clusters[columns]
        if down[0] == across[-1]:
            return gathered([])
        shape = down[-1] - down[0] + 1, across[-1] - across[0] + 1
        lengths, keys = np.full(shape, np.inf), np.zeros(shape, dtype=np.int64)
        tile = d.block(positions[rows], positions[columns])
        _keep_shortest(tile, objects[rows], objects[columns], down, across, lengths, keys)
        found = lengths < np.inf
        return Links(keys[found] >> 32, keys[found] & (2**32 - 1), lengths[found])

    return gathered(visit_tiles(len(d), visit, TASK))


@kernel
def _keep_nearest(
    tile: Floats,
    first_row: int,
    first_column: int,
    clusters: Integers,
    neighbours: Integers,
    lengths: Floats,
    reach: Floats,
) -> None:
    """Enter a tile's pairs in the sorted lists of both their objects."""
    last = neighbours.shape[1] - 1
    column_reach = reach[first_column:]
    for r in range(tile.shape[0]):
        i, row = first_row + r, tile[r]
        row_reach = reach[i]
        for c in range(len(row)):
            length = row[c]
            if not (length <= row_reach or length <= column_reach[c]):
                continue
            j = first_column + c
            if j <= i or clusters[i] == clusters[j]:
                continue
            for owner, other in ((i, j), (j, i)):
                place = last
                while place >= 0 and precedes(
                    length, other, lengths[owner, place], neighbours[owner, place], SLACK
                ):
                    if place < last:
                        lengths[owner, place + 1] = lengths[owner, place]
                        neighbours[owner, place + 1] = neighbours[owner, place]
                    lengths[owner, place], neighbours[owner, place] = length, other
                    place -= 1
                reach[owner] = lengths[owner, last] * SLACK
            row_reach = reach[i]


@kernel
def _keep_shortest(
    tile: Floats,
    rows: Integers,
    columns: Integers,
    down: Integers,
    across: Integers,
    lengths: Floats,
    keys: Integers,
) -> None:
    """Keep the first link from each cluster down the tile to each later cluster across it."""
    start = 0
    while start < len(columns):
        stop = start + 1
        while stop < len(columns) and across[stop] == across[start]:
            stop += 1
        b = across[start] - across[0]
        for r in range(len(rows)):
            if down[r] >= across[start]:
                break
            a, run = down[r] - down[0], tile[r, start:stop]
            # Counting vectorises, and mostly shows that there is nothing to keep.
            reach, close = lengths[a, b] * SLACK, 0
            for c in range(len(run)):
                close += run[c] <= reach
            for c in range(len(run) if close else 0):
                key = pair_key(rows[r], columns[start + c])
                if precedes(run[c], key, lengths[a, b], keys[a, b], SLACK):
                    lengths[a, b], keys[a, b] = run[c], key
        start = stop
