"""What a method of grouping is given, and what it gives back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from proxmap.clustering.census import Census
from proxmap.clustering.methods import Division
from proxmap.clustering.quality import mean_distances, silhouettes
from proxmap.clustering.rounding import unrounded
from proxmap.clustering.space import Space, renumbered
from proxmap.clustering.spanning import TILE_CELLS
from proxmap.core.arrays import Floats, Integers
from proxmap.core.dissimilarities import Dissimilarities
from proxmap.core.grouping import Grouping
from proxmap.core.result import Note, Result
from proxmap.core.samples import Sample, stratify
from proxmap.core.seeds import Stream, generator
from proxmap.core.threads import run_tasks, spans
from proxmap.distances.computed import ComputedDissimilarities

# The dendrite and the balls take a whole table while a pass over its pairs costs no more than for
# this shape: seconds.
_EXACT_ROWS, _EXACT_FEATURES = 20_000, 100
# Its matrix takes 200 MB, and a cluster of a thousandth of the objects still has several members.
SAMPLE_SIZE = 5000
# Groupings are compared by their silhouettes on so many objects.
_COMPARED_UP_TO = 2000


class Proposal(NamedTuple):
    """What one clusterer makes of some objects."""

    #: Its answer under the given options, which is taken if the user selects this clusterer.
    grouping: Grouping
    #: The groupings that stand beside those of the other clusterers, whichever is taken.
    compared: tuple[Grouping, ...] = ()
    #: What they were read from, such as a tree, if figures need it.
    model: Result | None = None
    #: The groups of a space, and that space, if the method works on one and other objects follow.
    division: tuple[Division, Space] | None = None
    #: Why it made these groups, if the options left a choice: a clause that follows "because".
    reason: str = ""


@dataclass(frozen=True, kw_only=True)
class Clusterer:
    """A method of grouping, as `cluster` sees it."""

    name: str
    #: Called with a `GroupingTask` and, by name, those of its options that the user gave.
    candidates: Callable[..., Proposal]
    #: The options that select it where no method is named, and the others that it reads.
    selected_by: tuple[str, ...] = ()
    also_reads: tuple[str, ...] = ()
    #: How the verdict on its requested grouping opens, and what it advises against outliers.
    opening: str
    remedy: str = ""
    #: What a paper's methods would call it: the objects were grouped by …
    full_name: str = ""
    #: Whether it takes every object, however many, and so may be refused for lack of memory.
    is_exact: bool = False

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
    def of(cls, d: Dissimilarities, seed: int, is_exact: bool = False) -> Self:
        """Draw a sample with every distant cluster in it, if one is needed."""
        if isinstance(d, ComputedDissimilarities) and not is_exact:
            limit = _EXACT_ROWS * min(1, _EXACT_FEATURES / d.features.shape[1]) ** 0.5
            if len(d) > max(limit, SAMPLE_SIZE):
                sample = _stratified_sample(d, seed)
                return cls(d, sample, d.take(sample.positions), seed)
        return cls(d, Sample(np.arange(len(d)), np.ones(len(d)), len(d)), d, seed)

    @cached_property
    def space(self) -> Space:
        """The objects of `d`, or a sample of them, with all their pairs at hand."""
        if len(self.d) <= SAMPLE_SIZE:
            return Space.of(self.d)
        return Space.of(self.d, _stratified_sample(self.d, self.seed).positions)

    @cached_property
    def kept(self) -> Space:
        """The `space` without its outliers."""
        return self.space.take(np.flatnonzero(~self.space.outliers))

    @cached_property
    def core(self) -> Space:
        """The `kept` objects as their density is judged: without the steps of coarse columns."""
        return unrounded(self.d, self.kept)

    @cached_property
    def census(self) -> Census | None:
        """A fair sample of all objects, if the `space` does not hold them all."""
        return Census(self.whole, self.core) if len(self.space) < len(self.whole) else None

    def silhouettes(self, memberships: Sequence[Integers]) -> Floats:
        """Return the mean silhouette of each grouping of `d`; NaN for a single group."""
        compared = self.space.positions[:_COMPARED_UP_TO]
        owns = [renumbered(membership[compared]) for membership in memberships]

        def add_up(span: tuple[int, int]) -> list[float]:
            band, sums = slice(*span), []
            tile = self.d.block(compared, compared[band])
            for own in owns:
                means = mean_distances(tile, own, own[band], own.max() + 1)
                sums.append(silhouettes(means, own[band])[0].sum() if own.any() else np.nan)
            return sums

        bands = spans(len(compared), TILE_CELLS // len(compared))
        return np.asarray(np.sum(run_tasks(add_up, bands), axis=0) / len(compared))

    @property
    def notes(self) -> tuple[Note, ...]:
        """Say so if `silhouettes` rest on a sample."""
        text = f"The methods' silhouettes are compared on a sample of {_COMPARED_UP_TO:,} objects."
        return (Note("sampled-comparison", text),) if len(self.d) > _COMPARED_UP_TO else ()


def _stratified_sample(d: Dissimilarities, seed: int) -> Sample:
    random = generator(seed, Stream.GROUP_SAMPLE)
    return stratify(d, None, random).draw(SAMPLE_SIZE, random)
