"""Whether unequal totals, such as sequencing depths, explain what a test has found.

A deeper sample has larger counts and more rare species, so that almost any measure sets it apart.
Rarefied to one total, samples of one community are exchangeable again, whatever their depths.
"""

import numpy as np

from proxmap.core.arrays import TIE, Floats
from proxmap.core.dissimilarities import Dissimilarities
from proxmap.core.samples import simple_sample
from proxmap.core.table import Table
from proxmap.distances.abundances import recognise
from proxmap.distances.columns import stored_cells
from proxmap.distances.computed import ComputedDissimilarities, dissimilarities
from proxmap.distances.transforms import LARGEST_TOTAL, Chain, Rarefy, Sampling, Shares, row_totals
from proxmap.inference import partition
from proxmap.inference.anova import DepthCheck
from proxmap.inference.design import Design
from proxmap.inference.model import Model
from proxmap.inference.permutations import Runs, SquaredPairs

# A row with less than this share of a shallow group's usual total has failed. Rarefying the others
# to its depth would discard nearly all that they show.
_FAILED = 0.25
# Totals are suspect up to this p. A difference too slight to be significant can still tip a test.
_SUSPECT = 0.2
# So many rows and permutations settle that, at a fraction of the cost of the test itself.
_JUDGED_ROWS, _JUDGED_PERMUTATIONS = 5000, 199


def feels_totals(d: Dissimilarities) -> bool:
    """Whether these are measured on abundances, whose totals no transform has taken out."""
    if not isinstance(d, ComputedDissimilarities):
        return False
    table, first = d.table, d.recipe.transform.names[:1]
    # Shares still leave small counts noisier than large ones.
    if first == (Rarefy.name,) or (first == (Shares.name,) and not _are_counts(table)):
        return False
    if d.recipe.definition.ecological:
        return True
    filled = np.flatnonzero((table.values != 0).sum(axis=1))
    found = recognise(table.take(filled)) if len(filled) else None
    return found is not None and not found.doubt


def even_totals(
    table: Table, model: Model, design: Design, tests: str, runs: Runs
) -> DepthCheck | None:
    """Bring abundances to one total, if their totals vary with any term. Nothing is tested yet.

    The rows are those of the model and the design, in canonical order.
    """
    totals, cells = row_totals(table.values), np.nan_to_num(stored_cells(table.values))
    # The total of presences is no effort, but the richness that the test is about.
    if not (cells >= 0).all() or np.isin(cells, (0, 1)).all():
        return None
    if not (uneven := _uneven(totals, model, design, tests, runs)):
        return None
    rows, depth = np.flatnonzero(totals), None
    if _are_counts(table):
        rows = np.flatnonzero(totals >= max(1, _FAILED * _shallow(totals, model)))
        depth = int(totals[rows].min())
    even = table.take(rows)
    if not even.is_sparse:
        even = even.replace(values=cells[rows])
    return DepthCheck(uneven, (), depth, _evened(even, depth, runs.seed), None)


def _are_counts(table: Table) -> bool:
    """Whether the cells count things, so that some can be drawn. Classes of cover do not."""
    cells = stored_cells(table.values)
    if (cells % 1 > 0).any() or row_totals(table.values).max() >= LARGEST_TOTAL:
        return False
    # Small counts have as few different values as classes do, but are most often 1.
    if np.count_nonzero(cells == 1) >= np.count_nonzero(cells == 2):
        return True
    found = recognise(table)
    return not (found and found.is_cover)


def _uneven(
    totals: Floats, model: Model, design: Design, tests: str, runs: Runs
) -> tuple[str, ...]:
    """Name the terms that the logarithms of the totals seem to follow."""
    rows = simple_sample(len(totals), _JUDGED_ROWS, runs.seed).positions
    if np.ptp(totals[rows]) <= TIE * totals.max():
        return ()
    sizes = Table(np.log(np.maximum(totals, totals[totals > 0].min() / 2)))
    pairs = SquaredPairs(dissimilarities(sizes), rows)
    model, design = model.take(rows), design.take(rows)
    runs = runs._replace(permutations=_JUDGED_PERMUTATIONS)
    found = partition.test(pairs, model, design, partition.hypotheses(model, design, tests), runs)
    names = model.names[model.conditions :]
    return tuple(name for name, x in zip(names, found, strict=True) if x and x.p_value <= _SUSPECT)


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
