"""What a method of grouping is given, and what it gives back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from proxmap.clustering.quality import mean_distances, silhouettes
from proxmap.clustering.spanning import SLACK, TILE_CELLS
from proxmap.core.arrays import Floats, Integers
from proxmap.core.dissimilarities import Dissimilarities
from proxmap.core.grouping import Grouping, by_size
from proxmap.core.result import Note, Result
from proxmap.core.samples import Sample, simple_sample, stratify
from proxmap.core.seeds import Stream, generator
from proxmap.core.threads import run_tasks, spans
from proxmap.distances.computed import ComputedDissimilarities

# A table is grouped whole while a pass over its pairs costs no more than for this shape: seconds.
_EXACT_ROWS, _EXACT_FEATURES = 20_000, 100
# Quick to group, and a cluster of a thousandth of the objects still has several members.
_SAMPLE_SIZE = 5000
# The matrix of so many objects, held to score one grouping after another, takes 32 MB.
_COMPARED_UP_TO = 2000
# Assigning costs a dissimilarity per object and prototype. A rare group keeps the second number.
_PROTOTYPES, _LEAST_PROTOTYPES = 1000, 10


class Proposal(NamedTuple):
    """What one clusterer makes of some objects."""

    #: Its answer under the given options, which is taken if the user selects this clusterer.
    grouping: Grouping
    #: The groupings that stand beside those of the other clusterers, whichever is taken.
    compared: tuple[Grouping, ...]
    #: What they were read from, such as a tree, if figures need it.
    model: Result | None = None


@dataclass(frozen=True, kw_only=True)
class Clusterer:
    """A method of grouping, as `find_groups` sees it."""

    name: str
    #: Called with a `GroupingTask` and, by name, those of its options that the user gave.
    candidates: Callable[..., Proposal]
    #: The options that select it where no method is named, and the others that it reads.
    selected_by: tuple[str, ...] = ()
    also_reads: tuple[str, ...] = ()
    #: How the verdict on its requested grouping opens, and what it advises against outliers.
    opening: str
    remedy: str = ""

    @property
    def options(self) -> tuple[str, ...]:
        """Every option that it reads."""
        return *self.selected_by, *self.also_reads

    def propose(self, task: "GroupingTask", given: Mapping[str, Any]) -> Proposal:
        """Group the objects under its share of the user's options."""
        return self.candidates(task, **{name: given[name] for name in given.keys() & self.options})


@dataclass(frozen=True)
class GroupingTask:
    """The objects that clusterers work on, `d`: all of `whole`, or a sample of a large table."""

    whole: Dissimilarities
    sample: Sample
    d: Dissimilarities
    seed: int

    @classmethod
    def of(cls, d: Dissimilarities, seed: int) -> Self:
        """Draw a sample with every distant cluster in it, if one is needed."""
        if isinstance(d, ComputedDissimilarities):
            limit = _EXACT_ROWS * min(1, _EXACT_FEATURES / d.features.shape[1]) ** 0.5
            if len(d) > max(limit, _SAMPLE_SIZE):
                random = generator(seed, Stream.GROUP_SAMPLE)
                sample = stratify(d, None, random).draw(_SAMPLE_SIZE, random)
                return cls(d, sample, d.take(sample.positions), seed)
        return cls(d, Sample(np.arange(len(d)), np.ones(len(d)), len(d)), d, seed)

    def silhouette(self, membership: Integers) -> float:
        """Return the mean silhouette of a grouping of `d`; NaN for a single group."""
        present, own = np.unique(membership[self._compared.positions], return_inverse=True)
        if len(present) < 2:
            return np.nan
        means = mean_distances(self._square, own, own, len(present))
        return float(silhouettes(means, own)[0].mean())

    @property
    def notes(self) -> tuple[Note, ...]:
        """Say so if `silhouette` rests on a sample."""
        text = f"The methods' silhouettes are compared on a random {len(self._compared):,} objects."
        return self._compared.notes("comparison", text)

    def extended(self, grouping: Grouping) -> Grouping:
        """Give each object outside the sample the group of its nearest prototype."""
        if not self.sample.is_partial:
            return grouping
        whole, prototypes = self.whole, _prototypes(grouping)
        positions, groups = self.sample.positions[prototypes], grouping.membership[prototypes]
        membership = np.zeros(len(whole), dtype=np.int64)

        def assign(span: tuple[int, int]) -> None:
            tile = whole.block(positions, np.arange(*span))
            nearest = tile <= np.fmin.reduce(tile, axis=0) * SLACK
            membership[slice(*span)] = groups[nearest.argmax(axis=0)]

        if len(grouping.names) > 1:
            bands = spans(len(whole), TILE_CELLS // len(prototypes))
            run_tasks(assign, bands, task="Assigning to groups")
        membership[self.sample.positions] = grouping.membership
        text = (
            f"The table is large, so groups were found in a sample of {len(self.sample):,} of its "
            f"{len(whole):,} objects, drawn to include distant ones. Each other object joined the "
            f"nearest of {len(prototypes):,} of those. "
            "`dendrite` and `balls` are exact at any size."
        )
        return Grouping(
            labels=whole.labels,
            membership=by_size(membership, whole.labels),
            names=grouping.names,
            method=f"{grouping.method}, on a sample",
            notes=(*grouping.notes, *self.sample.notes("groups", text)),
        )

    @cached_property
    def _compared(self) -> Sample:
        return simple_sample(self.d.labels, _COMPARED_UP_TO, self.seed)

    @cached_property
    def _square(self) -> Floats:
        objects = self._compared.positions
        square = np.empty((len(objects), len(objects)))

        def fill(span: tuple[int, int]) -> None:
            square[slice(*span)] = self.d.block(objects[slice(*span)], objects)

        run_tasks(fill, spans(len(objects), TILE_CELLS // len(objects)))
        return square


def _prototypes(grouping: Grouping) -> Integers:
    """Take evenly spaced members of each group; the sample is in stratified order."""
    by_group = np.argsort(grouping.membership, kind="stable")
    chosen = []
    for members in np.split(by_group, np.cumsum(grouping.sizes)[:-1]):
        share = len(members) * _PROTOTYPES // len(by_group)
        count = min(len(members), max(_LEAST_PROTOTYPES, share))
        chosen.append(members[np.arange(count) * len(members) // count])
    return np.concatenate(chosen)
