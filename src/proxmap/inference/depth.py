"""Whether unequal totals, such as sequencing depths, explain what a test has found.

A deeper sample has larger counts and more rare species, so that almost any measure sets it apart.
Rarefied to one total, samples of one community are exchangeable again, whatever their depths.
"""

from typing import NamedTuple

import numpy as np

from proxmap.core.arrays import TIE, Floats, Integers
from proxmap.core.dissimilarities import Dissimilarities
from proxmap.core.table import Table
from proxmap.distances.columns import stored_cells
from proxmap.distances.computed import ComputedDissimilarities, dissimilarities
from proxmap.distances.transforms import LARGEST_TOTAL, Chain, Rarefy, Sampling, Shares, row_totals
from proxmap.errors import InputError
from proxmap.inference.model import Model
from proxmap.inference.permanova import Permanova, Problem, Term
from proxmap.inference.permutations import SIGNIFICANT, Runs

# A row with less than this share of a shallow group's usual total has failed. Rarefying the others
# to its depth would discard nearly all that they show.
_FAILED = 0.25
# Totals are suspect up to this p. A difference too slight to be significant can still tip a test.
_SUSPECT = 0.2


class DepthCheck(NamedTuple):
    """A model tested again on rows of one total, since their totals vary with its terms.

    Attributes
    ----------
    uneven : tuple of str
        The terms with which the totals seem to vary.
    explained : tuple of str
        Those of them that were significant, and are so no longer.
    depth : int or None
        The total to which counts were rarefied; None for other amounts, which became shares.
    table : Table
        The rows of one total.
    test : Permanova or None
        The test on them; None if they leave nothing to test.
    """

    uneven: tuple[str, ...]
    explained: tuple[str, ...]
    depth: int | None
    table: Table
    test: Permanova | None


def check_depth(
    d: ComputedDissimilarities, problem: Problem, found: Permanova, runs: Runs, paired: range
) -> DepthCheck | None:
    """Repeat a test on rows of one total, if the totals vary with any of its terms."""
    if Rarefy.name in d.recipe.transform.names:
        return None
    table = d.table.take(problem.positions)
    totals, cells = row_totals(table.values), np.nan_to_num(stored_cells(table.values))
    # The total of presences is no effort, but the richness that the test is about.
    if not (cells >= 0).all() or np.isin(cells, (0, 1)).all():
        return None
    if np.ptp(totals) <= TIE * totals.max():
        return None

    def again(measured: Dissimilarities, rows: Integers) -> Problem:
        model, design = problem.model.take(rows), problem.design.take(rows)
        return Problem.of(measured, model, design, None, runs.seed)

    sizes = Table(np.log(np.maximum(totals, totals[totals > 0].min() / 2)), table.labels)
    of_totals = again(dissimilarities(sizes), np.arange(len(table)))
    terms = of_totals.test(found.tests, runs, spreads=False).terms
    if not (uneven := tuple(name for name, x in terms.items() if (x.p_value or 1) <= _SUSPECT)):
        return None
    rows, depth = np.flatnonzero(totals), None
    if not (cells % 1).any() and totals.max() < LARGEST_TOTAL:
        rows = np.flatnonzero(totals >= max(1, _FAILED * _shallow(totals, problem.model)))
        depth = int(totals[rows].min())
    elif d.recipe.transform.names[:1] == (Shares.name,):
        return None  # the test was on shares already
    even = table.take(rows)
    if not even.is_sparse:
        even = even.replace(values=cells[rows])
    even = _evened(even, depth, runs.seed)
    try:
        measured = ComputedDissimilarities(even, d.recipe, d.recipe.prepare(even), ())
        test = again(measured, rows).test(found.tests, runs, paired=paired)
    except InputError:  # such as rows that were multiples of each other, and are now identical
        test = None
    explained = tuple(
        name
        for name in uneven
        if is_significant(found.terms[name]) and not (test and is_significant(test.terms[name]))
    )
    return DepthCheck(uneven, explained, depth, even, test)


def is_significant(term: Term) -> bool:
    """Whether a term was tested, and found to matter."""
    return term.p_value is not None and term.p_value <= SIGNIFICANT


def _shallow(totals: Floats, model: Model) -> float:
    """Return the lower quartile of the totals, or the median of a group if that is less."""
    groups = (x.codes == code for x in model.variables for code in range(len(x.levels)))
    medians = [np.median(totals[group]) for group in groups if group.sum() > 1]
    return float(min([np.quantile(totals, 0.25), *medians]))


def _evened(table: Table, depth: int | None, seed: int) -> Table:
    """Rarefy each row to a depth or, without one, scale it to the mean total."""
    kind, sampling = Rarefy if depth else Shares, Sampling(depth or 0, seed)
    values = Chain.fit([kind], table.values, table.labels, table.columns, sampling)[1]
    return table.replace(values=values if depth else values * row_totals(table.values).mean())
