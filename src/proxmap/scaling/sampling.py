"""Weighted samples that stand for all objects and miss no distant cluster.

Every object joins the nearest of some centres: evenly drawn ones, then the objects that lie
farthest from those. A systematic sample runs through these strata, with a minimum for each. An
object's mass is the number of objects that it stands for, so a rare cluster is present but pulls no
harder than it would in a fit of everything.
"""

from dataclasses import dataclass

import numpy as np

from proxmap.distances.computed import ComputedDissimilarities
from proxmap.model.arrays import Floats, Integers
from proxmap.model.dissimilarities import Dissimilarities
from proxmap.runtime.seeds import generator
from proxmap.runtime.threads import run_tasks, spans

_EVEN_CENTRES = 64
_FAR_ROUNDS, _FAR_CENTRES, _FAR_CANDIDATES = 4, 16, 1024
#: An object is far when its nearest centre is this many times farther than is usual.
_FAR = 2.5
#: The share of a sample that is drawn by squared distance from the centres, for long tails.
_BY_DISTANCE = 0.2
_LEAST_SHARE = 1 / 256
_BLOCK_ROWS = 4096


@dataclass(frozen=True)
class Sample:
    """Objects in stratified order, their masses, and their claims to be drawn."""

    positions: Integers
    masses: Floats
    claims: Floats

    def chances(self, size: int) -> Floats:
        """Return each object's chance, in proportion to its claim, to be in a draw of `size`."""
        certain = np.full(len(self.claims), size >= len(self.claims))
        while not certain.all():
            chances = self.claims * ((size - certain.sum()) / self.claims[~certain].sum())
            if not (chances[~certain] >= 1).any():
                return np.where(certain, 1.0, chances)
            certain |= chances >= 1
        return np.ones(len(self.claims))

    def draw(self, size: int, random: np.random.Generator) -> "Sample":
        """Return a systematic sample of these objects, which stands for the same mass."""
        chances = self.chances(size)
        passed = np.floor(np.cumsum(chances) + random.uniform(0.001, 0.999))
        drawn = np.flatnonzero((np.diff(passed, prepend=0) > 0) | (chances == 1))
        chances = chances[drawn]
        return Sample(
            self.positions[drawn], self.masses[drawn] / chances, self.claims[drawn] / chances
        )


class Representatives(ComputedDissimilarities):
    """The dissimilarities of rows that stand for a larger table, each for `masses` of its rows."""

    masses: Floats


def stratify(d: Dissimilarities, masses: Floats | None, random: np.random.Generator) -> Sample:
    """Return all objects, ready to be drawn from. Costs 64 to 128 dissimilarities for each."""
    order = canonical_order(d)
    masses = np.ones(len(d)) if masses is None else masses
    centres = Sample(order, masses[order], masses[order]).draw(_EVEN_CENTRES, random).positions
    strata, gaps = _nearest(d, centres)
    count = len(centres)
    for _ in range(_FAR_ROUNDS):
        centres = _far_centres(d, order, gaps, _FAR * _usual(gaps, masses))
        if not len(centres):
            break
        nearest, distances = _nearest(d, centres)
        closer = distances < gaps * (1 - 1e-6)
        strata[closer], gaps[closer] = count + nearest[closer], distances[closer]
        count += len(centres)
    order = order[np.argsort(strata[order], kind="stable")]
    strata, gaps, masses = strata[order], gaps[order], masses[order]
    claims = masses * (1 - _BY_DISTANCE + _BY_DISTANCE * (gaps / (_usual(gaps, masses) or 1)) ** 2)
    shares = np.bincount(strata, claims) / claims.sum()
    return Sample(order, masses, claims * np.maximum(1, _LEAST_SHARE / shares[strata]))


def canonical_order(d: Dissimilarities) -> Integers:
    """Order objects by their contents where they are rows, since labels may merely count them."""
    if not isinstance(d, ComputedDissimilarities):
        return d.labels.order
    rows = d.features
    direction = generator(0).uniform(1, 2, rows.shape[1])
    # The codes of categories have 53 bits, and would drown the other features.
    direction[len(direction) - len(d.recipe.text_columns) :] *= 2.0**-53

    def project(span: tuple[int, int]) -> Floats:
        block = rows[span[0] : span[1]]
        if isinstance(block, np.ndarray):
            # Unlike a matrix product, this rounds equal rows alike wherever they stand.
            return np.einsum("ij,j->i", np.where(np.isnan(block), -0.5, block), direction)
        return np.asarray(block @ direction)

    size = max(1, 2**18 // rows.shape[1]) if isinstance(rows, np.ndarray) else _BLOCK_ROWS
    return np.argsort(np.concatenate(run_tasks(project, spans(len(d), size))), kind="stable")


def _usual(gaps: Floats, masses: Floats) -> float:
    """Return the root mean square, without overflow."""
    top = gaps.max()
    return float(top * np.sqrt(np.average((gaps / top) ** 2, weights=masses))) if top else 0.0


def _nearest(d: Dissimilarities, centres: Integers) -> tuple[np.ndarray, Floats]:
    """Return each object's nearest centre, the first among tied ones, and its distance."""
    nearest, gaps = np.empty(len(d), dtype=np.uint8), np.empty(len(d))

    def search(span: tuple[int, int]) -> None:
        block = d.block(centres, np.arange(*span))
        lowest = gaps[slice(*span)] = np.fmin.reduce(block, axis=0)
        nearest[slice(*span)] = (block <= lowest * (1 + 1e-6)).argmax(axis=0)

    run_tasks(search, spans(len(d), _BLOCK_ROWS), task="Choosing a sample")
    return nearest, np.nan_to_num(gaps, copy=False)


def _far_centres(d: Dissimilarities, order: Integers, gaps: Floats, far: float) -> Integers:
    """Take the farthest object again and again, so that each distant cluster gets one centre."""
    candidates = order[gaps[order] > far]
    if not len(candidates):
        return candidates
    # Rounding keeps tied distances in canonical order, in any unit.
    left = np.round(gaps[candidates] / far, 6)
    farthest = np.argsort(-left, kind="stable")[:_FAR_CANDIDATES]
    candidates, left = candidates[farthest], left[farthest]
    centres: list[int] = []
    while len(centres) < _FAR_CENTRES and left.max() > 1:
        centres.append(candidates[left.argmax()])
        left = np.fmin(left, np.round(d.block(np.array(centres[-1:]), candidates)[0] / far, 6))
    return np.array(centres, dtype=np.int64)
