"""Which rows and columns of a table of counts take part: rare features, and the depth to draw."""

from numbers import Real
from typing import Any

import numpy as np

from proxmap.core.arrays import Floats
from proxmap.core.labels import Labels
from proxmap.core.result import Note
from proxmap.core.table import Table
from proxmap.distances.choosing import numeric_features
from proxmap.distances.transforms import Rarefy, check_cells, row_totals
from proxmap.errors import InputError, check_count, counted, listed

# So few rows may stay noisier than the rest: they share a group too often by chance to make it
# differ. Each is also one row in ten at most, and would have cost the rest over half their counts.
_SPARED_ROWS, _ROWS_FOR_EACH, _SPARED_BELOW = 2, 10, 0.5
# A sample has failed if it has under this share of a low usual total, and too few counts as well.
_FAILED_BELOW, _ENOUGH_COUNTS = 0.1, 1000


def without_rare(
    table: Table, chosen: dict[str, float], min_prevalence: Any
) -> tuple[dict[str, float], list[Note]]:
    """Leave out the numeric features that are non-zero in too few rows, or too small a share."""
    if min_prevalence is None:
        return chosen, []
    is_number = isinstance(min_prevalence, Real) and not isinstance(min_prevalence, bool)
    if not is_number or not 0 <= min_prevalence < np.inf:
        raise InputError(
            f"`min_prevalence` is a number of rows, or a share below 1, not {min_prevalence!r}."
        )
    least = min_prevalence if min_prevalence >= 1 else min_prevalence * len(table)
    least = int(np.ceil(round(least, 9)))
    found = (abs(table.values) > 0).sum(axis=0)
    rare = [x for x in table.columns.take(np.flatnonzero(found < least)) if x in chosen]
    if len(rare) == len(chosen):
        raise InputError(f"No feature occurs in {counted(least, 'row')}. Lower `min_prevalence`.")
    text = (
        f"Left out {counted(len(rare), 'feature')} found in fewer than {counted(least, 'row')} "
        f"(`min_prevalence`): {listed(rare)}."
    )
    left_out = set(rare)
    kept = {name: weight for name, weight in chosen.items() if name not in left_out}
    return kept, [Note("rare-features", text)] if rare else []


def at_depth(table: Table, columns: Labels, depth: Any) -> tuple[Table, int, list[Note]]:
    """Resolve `depth`. Return the rows to rarefy, the total to draw, and what to say of it."""
    values = numeric_features(table, columns, table.columns)
    totals, notes = row_totals(values), []
    is_chosen = depth is not None and depth != "auto"
    if is_chosen:
        depth = check_count("depth", depth)
        if (shallow := totals < depth).all():
            raise InputError(f"No row has {depth:,} counts. Lower `depth` to {totals.max():,.0f}.")
        if shallow.any():
            names = table.labels.take(np.flatnonzero(shallow))
            text = f"Left out {counted(len(names), 'row')} with fewer counts than `depth`: "
            notes.append(Note("shallow-rows", f"{text}{listed(names)}."))
            table, totals = table.take(np.flatnonzero(~shallow)), totals[~shallow]
    else:
        check_cells(Rarefy, values, table.labels, columns)
        depth = int(totals.min() if depth is None else _sparing_depth(totals, table.labels))
    text = (
        f"Rarefied: {depth:,} counts were drawn at random from each row's {totals.min():,.0f} to "
        f"{totals.max():,.0f}; see `depth` and `seed`."
    )
    if spared := table.labels.take(np.flatnonzero(totals < depth)):
        text += (
            f" Scaled up from fewer, and so noisier than the rest: {listed(spared)}. A `depth` of "
            f"{depth} leaves such rows out."
        )
    return table, depth, [*notes, Note("rarefied", text)]


def _sparing_depth(totals: Floats, labels: Labels) -> float:
    """Return the smallest total, but for a row or two that have far less than the rest."""
    rising, n = np.sort(totals), len(totals)
    spared = min(_SPARED_ROWS, round(n / _ROWS_FOR_EACH))
    depth = rising[rising >= _SPARED_BELOW * rising[spared]][0]
    failed = totals < min(_FAILED_BELOW * rising[n // _ROWS_FOR_EACH], _ENOUGH_COUNTS)
    if failed.sum() > _SPARED_ROWS:
        raise InputError(
            f"{counted(int(failed.sum()), 'row')} have far fewer counts than the rest: "
            f"{listed(labels.take(np.flatnonzero(failed)))}. Set `depth` to "
            f"{totals[~failed].min():.0f} to leave them out, or to {rising[0]:.0f} to draw that "
            "few from every row."
        )
    return float(depth)
