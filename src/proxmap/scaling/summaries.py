"""A large problem in brief: groups of near objects, each of which the search moves as one point.

With every group on one spot, ratio stress is, but for a constant, that of the groups' mean
dissimilarities, weighted by their numbers of pairs. So a summary has the large problem's basins,
and a descent on it costs a fraction. Outliers matter most to stress, and get groups of their own.
"""

from typing import NamedTuple

import numpy as np

from proxmap.core.arrays import Floats, Integers, read_only
from proxmap.core.compiling import bare_kernel
from proxmap.core.matrices import upper_triangle
from proxmap.core.threads import run_tasks, spans
from proxmap.scaling.monotone import Cells
from proxmap.scaling.pairs import WeightedPairs
from proxmap.scaling.problem import Problem, lay_out, square_rows
from proxmap.scaling.transformations import Transformation
from proxmap.scaling.vectors import as_written

# The centres are drawn in so many batches, each knowing what the earlier ones left uncovered.
_BATCHES = 8
# The cells that one task adds up, unless that would make more than so many tasks.
_TASK_CELLS, _MOST_TASKS = 2**20, 16


class Summary(NamedTuple):
    """The problem of the groups."""

    problem: Problem
    #: The group at each place of the larger problem, and the objects in each group.
    groups: Integers
    sizes: Floats


def summarize(
    problem: Problem,
    sizes: Floats,
    count: int,
    transformation: Transformation,
    random: np.random.Generator,
) -> Summary | None:
    """Form about `count` groups of a complete problem's places, which hold `sizes` objects each.

    Returns None if the objects are of too few kinds to be worth it.
    """
    cells = problem.cells[0]
    groups = _groups(cells, sizes, count, random)
    totals = np.bincount(groups, sizes).astype(float)
    if (count := len(totals)) < _BATCHES:
        return None

    def add(span: tuple[int, int]) -> Floats:
        sums = np.zeros((count, count))
        _add_by_group(cells, *span, np.tile(groups.astype(np.uint32), 2), np.tile(sizes, 2), sums)
        return sums

    rows = max(_TASK_CELLS // len(sizes), -(-len(cells) // _MOST_TASKS))
    sums = np.sum(run_tasks(add, spans(len(cells), rows)), axis=0)
    weights = upper_triangle(np.outer(totals, totals))
    means = upper_triangle(sums + sums.T) / weights
    pairs = WeightedPairs(read_only(means), weights / weights.max())
    return Summary(lay_out(pairs, np.arange(count), transformation), groups, totals)


def _groups(cells: Cells, sizes: Floats, count: int, random: np.random.Generator) -> Integers:
    """Number each place by its nearest centre. Centres are drawn as k-means++ draws them."""
    n = len(sizes)
    nearest, groups = np.full(n, 2, cells.dtype), np.zeros(n, np.int64)
    for _ in range(_BATCHES):
        # The winners of an exponential race are a sample without replacement.
        speeds = sizes * nearest**2 / random.exponential(size=n)
        centres = np.argsort(-speeds, kind="stable")[: count // _BATCHES]
        rows = square_rows(cells, centres, n)
        least = rows.min(axis=0)
        nearer = np.flatnonzero(least < nearest)
        nearest[nearer], groups[nearer] = least[nearer], centres[rows[:, nearer].argmin(axis=0)]
    # In the order of their centres' places, which are shuffled.
    return np.unique(groups, return_inverse=True)[1]


@bare_kernel
def _add_by_group(
    cells: Cells, first: int, last: int, groups: Cells, sizes: Floats, sums: Floats
) -> None:
    """Add up some rows' δ by the groups at both ends. `groups` and `sizes` go round twice."""
    as_written()
    for row in range(first, last):
        cell, far_groups, far_sizes = cells[row], groups[row + 1 :], sizes[row + 1 :]
        for i in range(np.uint64(len(groups) // 2)):
            sums[groups[i], far_groups[i]] += sizes[i] * far_sizes[i] * cell[i]
