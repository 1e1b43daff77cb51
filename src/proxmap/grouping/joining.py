"""One stage of the dendrite: every cluster takes its shortest link, and the clusters merge.

Links have one order on every path: by length, then (where lengths are tied) by the labels of their
ends. The shortest tree under that order is unique, so it does not matter how it is found.
"""

from typing import NamedTuple

import numpy as np

from proxmap.model.arrays import Floats, Integers
from proxmap.model.ties import TIE
from proxmap.runtime.compiling import kernel

#: A length is tied with those up to this multiple of it.
SLACK = 1 + TIE


class Links(NamedTuple):
    """Pairs of objects, and how far apart they are."""

    sources: Integers
    targets: Integers
    lengths: Floats

    def take(self, which: np.ndarray) -> "Links":
        """Return some of the links."""
        return Links(self.sources[which], self.targets[which], self.lengths[which])


def gathered(parts: list[Links]) -> Links:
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

    def shortest(self, offers: Links) -> Integers:
        """Return the position of each cluster's first offer, or −1 where it makes none."""
        chosen = np.full(self.count, -1)
        _pick(self.clusters, self.ranks, *offers, self.slack, chosen)
        return chosen

    def join(self, offers: Links) -> Integers:
        """Run a stage, and return the positions of the offers that became arcs.

        A cluster whose first offer leads to one of its own members waits.
        """
        chosen = self.shortest(offers)
        self.count = _merge(self.clusters, offers.sources, offers.targets, chosen, self.count)
        chosen = chosen[chosen >= 0]
        self.arcs.append(offers.take(chosen))
        return chosen

    def join_all(self, links: Links) -> Integers:
        """Run stages until no link joins two clusters; return each link's stage, 0 if unused."""
        stages = np.zeros(len(links.lengths), dtype=np.int64)
        positions = np.tile(np.arange(len(stages)), 2)
        offers = gathered([links, Links(links.targets, links.sources, links.lengths)])
        stage = 0
        while len(positions):
            stage += 1
            stages[positions[self.join(offers)]] = stage
            between = np.flatnonzero(self.clusters[offers.sources] != self.clusters[offers.targets])
            offers, positions = offers.take(between), positions[between]
        return stages


def connected_parts(objects: int, sources: Integers, targets: Integers) -> Integers:
    """Number the sets of objects that some links connect, and return each object's set."""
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
