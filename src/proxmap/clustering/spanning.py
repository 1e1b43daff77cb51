"""The minimum spanning tree under any measure, by Borůvka's algorithm on tiles of dissimilarities.

In each stage every cluster takes its shortest link, and the clusters merge. A first pass lists each
object's nearest neighbours, which settles most stages. Once few clusters are left, a last pass
finds the shortest link between each two. Objects are known by their place in the order of labels.

Links have one order on every path: by length, then (where lengths are tied) by the labels of their
ends. The shortest tree under that order is unique, so it does not matter how it is found.
"""

from collections.abc import Callable
from itertools import combinations_with_replacement
from typing import NamedTuple, TypeVar

import numpy as np

from proxmap.core import progress
from proxmap.core.arrays import TIE, Floats, Integers
from proxmap.core.compiling import kernel
from proxmap.core.dissimilarities import Dissimilarities
from proxmap.core.threads import run_tasks, spans
from proxmap.distances.computed import ComputedDissimilarities

Outcome = TypeVar("Outcome")

_SIDE = 384
#: A tile of this size stays in the processor's cache between being computed and being read.
TILE_CELLS = _SIDE**2
#: A length is tied with those up to this multiple of it.
SLACK = 1 + TIE
TASK = "Building the dendrite"
# Longer lists settle more stages in one pass, but slow the pass down.
_NEIGHBOURS = 6
# The last pass keeps a link for each two clusters, so it waits until those are O(n).
_LINKS_PER_OBJECT = 32
# With no more clusters than this, one pass is quicker than two.
_FEW_CLUSTERS = 200
# Shorter runs of one cluster in a tile would cost more than reading it in order saves.
_LEAST_RUN = 8


def upper_tiles(objects: int) -> list[tuple[slice, slice]]:
    """Return the rows and columns of the tiles on and above the diagonal."""
    return list(combinations_with_replacement([slice(*s) for s in spans(objects, _SIDE)], 2))


def visit_tiles(objects: int, visit: Callable[[slice, slice], Outcome], task: str) -> list[Outcome]:
    """Call ``visit(rows, columns)`` for the tiles on and above the diagonal, on threads.

    Tiles that run at the same time share no object, as in a round-robin tournament. So a visit may
    write to its own objects' entries, and each object meets its tiles in a fixed order.
    """
    turns: list[list[tuple[slice, slice]]] = [[] for _ in range(0, objects, _SIDE)]
    for rows, columns in upper_tiles(objects):
        turns[(rows.start + columns.start) // _SIDE % len(turns)].append((rows, columns))
    outcomes = []
    for done, tiles in enumerate(turns, 1):
        outcomes += run_tasks(lambda tile: visit(*tile), tiles)
        progress.report(task, done, len(turns))
    return outcomes


class Links(NamedTuple):
    """Pairs of objects, and how far apart they are."""

    sources: Integers
    targets: Integers
    lengths: Floats

    def take(self, which: np.ndarray) -> "Links":
        """Return some of the links."""
        return Links(self.sources[which], self.targets[which], self.lengths[which])

    def ascending(self) -> "Links":
        """Return the links from the shortest. Tied ones keep their order."""
        return self.take(np.argsort(self.lengths, kind="stable"))


def concatenated(parts: list[Links]) -> Links:
    """Put lists of links end to end."""
    empty = Links(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))
    return Links(*(np.concatenate(column) for column in zip(empty, *parts, strict=True)))


class Forest:
    """Clusters of objects that grow by stages, and the links that joined them.

    `ranks` holds each object's place in the order of labels.
    """

    def __init__(self, ranks: Integers, slack: float = SLACK) -> None:
        self.ranks = ranks
        self.slack = slack
        self.clusters = np.arange(len(ranks))
        self.count = len(ranks)
        self.arcs: list[Links] = []

    def join(self, offers: Links) -> Integers:
        """Run a stage, and return the positions of the offers that became arcs.

        A cluster whose first offer leads to one of its own members waits.
        """
        chosen = np.full(self.count, -1)
        _pick(self.clusters, self.ranks, *offers, self.slack, chosen)
        self.count = _merge(self.clusters, offers.sources, offers.targets, chosen, self.count)
        chosen = chosen[chosen >= 0]
        self.arcs.append(offers.take(chosen))
        return chosen

    def join_all(self, links: Links) -> Integers:
        """Run stages until no link joins two clusters; return each link's stage, 0 if unused."""
        stages = np.zeros(len(links.lengths), dtype=np.int64)
        positions = np.tile(np.arange(len(stages)), 2)
        offers = concatenated([links, Links(links.targets, links.sources, links.lengths)])
        stage = 0
        while len(positions):
            stage += 1
            stages[positions[self.join(offers)]] = stage
            between = np.flatnonzero(self.clusters[offers.sources] != self.clusters[offers.targets])
            offers, positions = offers.take(between), positions[between]
        return stages


def connected_components(objects: int, sources: Integers, targets: Integers) -> Integers:
    """Return each object's component, numbered from 0 in the order of their first objects.

    SciPy's would add its import, a quarter of a second, to every analysis. This kernel is at hand.
    """
    parts = np.arange(objects)
    _merge(parts, sources, targets, np.arange(len(sources)), objects)
    return parts


@kernel
def pair_key(rank: int, other: int) -> int:
    """Order pairs by their lower label, then by their higher one."""
    return (rank << 32) + other if rank < other else (other << 32) + rank


@kernel
def precedes(length: float, key: int, other: float, other_key: int, slack: float) -> bool:
    """Whether one link comes before another."""
    return length <= other * slack and (length * slack < other or key < other_key)


@kernel
def _pick(
    clusters: Integers,
    ranks: Integers,
    sources: Integers,
    targets: Integers,
    lengths: Floats,
    slack: float,
    chosen: Integers,
) -> None:
    """Give each cluster the position of its first offer."""
    for offer in range(len(sources)):
        cluster = clusters[sources[offer]]
        held = chosen[cluster]
        if held < 0 or lengths[offer] * slack < lengths[held]:
            chosen[cluster] = offer
        elif lengths[offer] <= lengths[held] * slack:
            key = pair_key(ranks[sources[offer]], ranks[targets[offer]])
            if key < pair_key(ranks[sources[held]], ranks[targets[held]]):
                chosen[cluster] = offer


@kernel
def _merge(
    clusters: Integers, sources: Integers, targets: Integers, chosen: Integers, count: int
) -> int:
    """Merge along the chosen links, strike out those that close a loop, and renumber from 0."""
    parents = np.empty(count, np.int64)
    for cluster in range(count):
        parents[cluster] = cluster
    for position in range(len(chosen)):
        if chosen[position] < 0:
            continue
        a, b = clusters[sources[chosen[position]]], clusters[targets[chosen[position]]]
        while parents[a] != a:
            parents[a] = parents[parents[a]]
            a = parents[a]
        while parents[b] != b:
            parents[b] = parents[parents[b]]
            b = parents[b]
        if a == b:
            chosen[position] = -1
        elif a < b:
            parents[b] = a
        else:
            parents[a] = b
    # A parent has a lower number than its child, so it is renumbered first.
    left = 0
    for cluster in range(count):
        if parents[cluster] == cluster:
            parents[cluster] = left
            left += 1
        else:
            parents[cluster] = parents[parents[cluster]]
    for i in range(len(clusters)):
        clusters[i] = parents[clusters[i]]
    return left


def span_tiles(d: Dissimilarities) -> Links:
    """Return the arcs of the shortest forest, with objects as places in the order of labels."""
    forest = Forest(np.arange(len(d)))
    while forest.count > max(_FEW_CLUSTERS, (2 * _LINKS_PER_OBJECT * len(d)) ** 0.5):
        before = forest.count
        _join_neighbours(forest, *_nearest_outsiders(d, forest.clusters))
        if forest.count == before:  # only missing pairs are left
            return concatenated(forest.arcs)
    forest.join_all(_links_between(d, forest.clusters))
    return concatenated(forest.arcs)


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
    # Sorting by cluster would scatter a tile over a stored matrix, so that is sorted band by band.
    is_banded = not isinstance(d, ComputedDissimilarities) and clusters.max() < _SIDE // _LEAST_RUN
    objects = np.lexsort((clusters, d.labels.order // _SIDE * is_banded))
    positions, sorted_clusters = d.labels.order[objects], clusters[objects]

    def visit(rows: slice, columns: slice) -> Links:
        down, across = sorted_clusters[rows], sorted_clusters[columns]
        if down[0] == down[-1] == across[0] == across[-1]:
            return concatenated([])
        shape = down[-1] - down[0] + 1, across[-1] - across[0] + 1
        lengths, keys = np.full(shape, np.inf), np.zeros(shape, dtype=np.int64)
        tile = d.block(positions[rows], positions[columns])
        _keep_shortest(tile, objects[rows], objects[columns], down, across, lengths, keys)
        found = lengths < np.inf
        return Links(keys[found] >> 32, keys[found] & (2**32 - 1), lengths[found])

    return concatenated(visit_tiles(len(d), visit, TASK))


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
    """Keep the first link from each cluster down the tile to each other cluster across it."""
    start = 0
    while start < len(columns):
        stop = start + 1
        while stop < len(columns) and across[stop] == across[start]:
            stop += 1
        b = across[start] - across[0]
        for r in range(len(rows)):
            if down[r] == across[start]:
                continue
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
