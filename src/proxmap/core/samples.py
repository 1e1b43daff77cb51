"""Samples of objects: simple random ones, and stratified ones that miss no distant cluster.

To stratify, every object joins the nearest of some centres: evenly drawn ones, then the objects
that lie farthest from those. A systematic sample runs through these strata, with a minimum for
each. An object's weight is the number of objects that it stands for, so a rare cluster is present
but counts no more than it would in a fit of everything.
"""

from dataclasses import dataclass

import numpy as np

from proxmap.core.arrays import Floats, Integers
from proxmap.core.dissimilarities import Dissimilarities
from proxmap.core.labels import Labels
from proxmap.core.result import Note
from proxmap.core.seeds import Stream, generator
from proxmap.core.threads import run_tasks, spans

# Every object is measured against every centre, so these bound the cost at 128 for each.
_EVEN_CENTRES, _FAR_ROUNDS, _FAR_CENTRES = 64, 4, 16
# A round picks its centres among so many of the farthest objects, to keep its cost fixed.
_FAR_CANDIDATES = 1024
#: An object is far when its nearest centre is this many times farther than is usual.
_FAR = 2.5
#: The share of a sample that is drawn by squared distance from the centres, for long tails.
_BY_DISTANCE = 0.2
#: The least share of a stratum, which leaves it an object or more in a sample of a few hundred.
_LEAST_SHARE = 1 / 256
# The distances of so many objects to the centres stay in the cache.
_BLOCK_ROWS = 4096
# Distances that agree to so many digits are tied, so that the unit breaks no tie.
_TIED_DIGITS = 6
# A systematic draw starts this far from 0 and 1, lest rounding add or lose an object.
_START_MARGIN = 0.001


@dataclass(frozen=True)
class Sample:
    """Some objects that stand for all."""

    positions: Integers
    #: The number of objects that each stands for.
    weights: Floats
    #: The number of objects that it was drawn from.
    population: int

    def __len__(self) -> int:
        return len(self.positions)

    @property
    def is_partial(self) -> bool:
        """Whether any object was left out."""
        return len(self) < self.population

    def notes(self, topic: str, text: str) -> tuple[Note, ...]:
        """Return the note that a result rests on this sample; none if it holds every object."""
        return (Note(f"sampled-{topic}", text),) if self.is_partial else ()


@dataclass(frozen=True)
class StratifiedSample(Sample):
    """A sample in the order of its strata, from which smaller ones can be drawn."""

    #: The size measures, to which inclusion probabilities are proportional.
    sizes: Floats

    def inclusion_probabilities(self, count: int) -> Floats:
        """Return each object's probability to be in a draw of `count`."""
        certain = np.full(len(self), count >= len(self))
        while not certain.all():
            probabilities = self.sizes * ((count - certain.sum()) / self.sizes[~certain].sum())
            if not (probabilities[~certain] >= 1).any():
                return np.where(certain, 1.0, probabilities)
            certain |= probabilities >= 1
        return np.ones(len(self))

    def draw(self, count: int, random: np.random.Generator) -> "StratifiedSample":
        """Return a systematic sample of these objects, with the same expected total weight."""
        probabilities = self.inclusion_probabilities(count)
        passed = np.floor(
            np.cumsum(probabilities) + random.uniform(_START_MARGIN, 1 - _START_MARGIN)
        )
        drawn = np.flatnonzero((np.diff(passed, prepend=0) > 0) | (probabilities == 1))
        return self.part(drawn, probabilities[drawn])

    def part(self, kept: np.ndarray, probabilities: Floats) -> "StratifiedSample":
        """Return some of these objects, weighted by the inverse of their probabilities."""
        weights, sizes = self.weights[kept] / probabilities, self.sizes[kept] / probabilities
        return StratifiedSample(self.positions[kept], weights, self.population, sizes)


def random_sample(population: int, most: int, random: np.random.Generator) -> Sample:
    """Return all positions, or `most` drawn without replacement, in ascending order."""
    if population <= most:
        return Sample(np.arange(population), np.ones(population), population)
    drawn = np.sort(random.choice(population, most, replace=False))
    return Sample(drawn, np.full(most, population / most), population)


def simple_sample(labels: Labels | int, most: int, seed: int) -> Sample:
    """Return all objects, or `most` drawn at random, in canonical order.

    A count stands for objects that are merely numbered.
    """
    count = labels if isinstance(labels, int) else len(labels)
    drawn = random_sample(count, most, generator(seed, Stream.SIMPLE_SAMPLE))
    if isinstance(labels, int):
        return drawn
    return Sample(labels.order[drawn.positions], drawn.weights, count)


def stratify(
    d: Dissimilarities, weights: Floats | None, random: np.random.Generator
) -> StratifiedSample:
    """Return all objects, ready to be drawn from. Costs 64 to 128 dissimilarities for each."""
    order = d.canonical_order()
    weights = np.ones(len(d)) if weights is None else weights
    even = StratifiedSample(order, weights[order], len(d), weights[order])
    centres = even.draw(_EVEN_CENTRES, random).positions
    strata, gaps = _nearest(d, centres)
    count = len(centres)
    for _ in range(_FAR_ROUNDS):
        centres = _far_centres(d, order, gaps, _FAR * _usual(gaps, weights))
        if not len(centres):
            break
        nearest, distances = _nearest(d, centres)
        closer = distances < gaps * (1 - 10.0**-_TIED_DIGITS)
        strata[closer], gaps[closer] = count + nearest[closer], distances[closer]
        count += len(centres)
    order = order[np.argsort(strata[order], kind="stable")]
    strata, gaps, weights = strata[order], gaps[order], weights[order]
    sizes = weights * (1 - _BY_DISTANCE + _BY_DISTANCE * (gaps / (_usual(gaps, weights) or 1)) ** 2)
    shares = np.bincount(strata, sizes) / sizes.sum()
    return StratifiedSample(
        order, weights, len(d), sizes * np.maximum(1, _LEAST_SHARE / shares[strata])
    )


def _usual(gaps: Floats, weights: Floats) -> float:
    """Return the root mean square, without overflow."""
    top = gaps.max()
    return float(top * np.sqrt(np.average((gaps / top) ** 2, weights=weights))) if top else 0.0


def _nearest(d: Dissimilarities, centres: Integers) -> tuple[np.ndarray, Floats]:
    """Return each object's nearest centre, the first among tied ones, and its distance."""
    nearest, gaps = np.empty(len(d), dtype=np.uint8), np.empty(len(d))
    countdown = np.arange(len(centres), 0, -1, dtype=np.uint8)[:, None]

    def search(span: tuple[int, int]) -> None:
        block = d.block(centres, np.arange(*span))
        lowest = gaps[slice(*span)] = np.fmin.reduce(block, axis=0)
        # Unlike `argmax` across rows, this vectorises. A row of gaps gets the first centre.
        tied = block <= lowest * (1 + 10.0**-_TIED_DIGITS)
        nearest[slice(*span)] = (len(centres) - (tied * countdown).max(axis=0)) % len(centres)

    run_tasks(search, spans(len(d), _BLOCK_ROWS), task="Choosing a sample")
    return nearest, np.nan_to_num(gaps, copy=False)


def _far_centres(d: Dissimilarities, order: Integers, gaps: Floats, far: float) -> Integers:
    """Take the farthest object again and again, so that each distant cluster gets one centre."""
    candidates = order[gaps[order] > far]
    if not len(candidates):
        return candidates
    # Rounding keeps tied distances in canonical order, in any unit.
    left = np.round(gaps[candidates] / far, _TIED_DIGITS)
    farthest = np.argsort(-left, kind="stable")[:_FAR_CANDIDATES]
    candidates, left = candidates[farthest], left[farthest]
    centres: list[int] = []
    while len(centres) < _FAR_CENTRES and left.max() > 1:
        centres.append(candidates[left.argmax()])
        left = np.fmin(
            left, np.round(d.block(np.array(centres[-1:]), candidates)[0] / far, _TIED_DIGITS)
        )
    return np.array(centres, dtype=np.int64)
