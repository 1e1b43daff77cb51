"""What people's answers show of themselves: rankings, and codes for no answer."""

import numpy as np

from proxmap.core.arrays import Floats, Mask
from proxmap.core.table import Table
from proxmap.errors import InputError, counted, listed

#: Fewer rows or items may be rankings by accident.
LEAST_ROWS, LEAST_ITEMS = 4, 3
#: This share of the rows must be rankings, since some people slip.
MOST = 0.8
# What surveys write for "refused", "does not know" and the like, besides small negative numbers.
_CODES = 9, 66, 77, 88, 97, 98, 99, 777, 888, 997, 998, 999, 9999, -66, -77, -88, -97, -98, -99
# A scale ends abruptly, with this share of the answers at its top. Counts thin out towards 9.
_AT_THE_TOP = 0.05
# Choices among equally liked items vary as counts do. A design stays under this share of that.
_DEALT = 0.1


def share_of_rankings(values: Floats, least_rows: int = 1) -> float:
    """Return the share of rows that number their items from 1 or 0, with gaps or ranks' ties."""
    rising = np.sort(np.where(_unranked(values), np.nan, values), axis=1)
    rising = rising[np.isfinite(rising[:, LEAST_ITEMS - 1])]
    if len(rising) < least_rows:
        return 0.0
    rising, places = rising + (np.median(rising[:, 0]) == 0), np.arange(1, rising.shape[1] + 1)
    gaps, differs = np.isnan(rising), np.diff(rising, axis=1) != 0
    starts, ends = (np.pad(differs, [(0, 0), side], constant_values=1) for side in [(1, 0), (0, 1)])
    first = np.maximum.accumulate(np.where(starts, places, 0), axis=1)
    last = np.minimum.accumulate(np.where(ends, places, len(places))[:, ::-1], axis=1)[:, ::-1]
    # Ties share their first or their mean place. Without ties, a gap may hide any place.
    forms = rising == first, rising == (first + last) / 2, (first == last) & np.isin(rising, places)
    is_ranking = np.any([(form | gaps).all(axis=1) for form in forms], axis=0)
    return float((is_ranking & (np.nanmax(rising, axis=1) > rising[:, 0])).mean())


def _unranked(values: Floats) -> Mask:
    """Mark the zeros of a table in which people number a few items from 1, and give the rest 0."""
    zeros, ranks = values == 0, np.sort(np.where(values == 0, np.nan, values), axis=1)
    is_counted = (np.isnan(ranks) | (ranks == np.arange(1, values.shape[1] + 1))).all(axis=1)
    # A lone 0 is the first of ranks that are counted from 0.
    is_top = is_counted & (zeros.sum(axis=1) > 1) & np.isfinite(ranks[:, LEAST_ITEMS - 1])
    answering = (np.isfinite(values).sum(axis=1) > 1).sum()
    return np.asarray(zeros & (is_top.sum() >= MOST * answering > 0))


def are_favourites(values: Floats, best: str) -> bool:
    """Whether people number only their first choices, so that their gaps can only come after.

    Balanced incomplete blocks are numbered alike, but have every item answered equally often.
    """
    deltas = (values if best == "low" else -values)[np.isfinite(values).any(axis=1)]
    gaps = np.isnan(deltas)
    if len(deltas) < LEAST_ROWS or not gaps.any():
        return False
    if gaps.sum(axis=0).var() < _DEALT * len(gaps) * gaps.var():
        return False
    places = deltas - np.median(np.nanmin(deltas, axis=1)) + 1
    after = (~gaps).sum(axis=1, keepdims=True) + gaps.cumsum(axis=1)
    whole = np.where(gaps, after, places)
    return min(share_of_rankings(whole), share_of_rankings(whole[gaps.any(axis=1)])) >= MOST


def with_gaps_last(values: Floats, best: str) -> Floats:
    """Give each row's gaps the mean of the places that follow its worst answer, if it has one."""
    gaps, sign = np.isnan(values), 1 if best == "low" else -1
    worst = np.fmax.reduce(sign * values, axis=1, keepdims=True)
    return np.where(gaps, sign * (worst + (gaps.sum(axis=1, keepdims=True) + 1) / 2), values)


def refuse_misread_rankings(table: Table, best: str) -> None:
    """Refuse rankings that run down the columns, or whose unranked items would count as best."""
    values = table.values
    if len(table) < LEAST_ROWS:
        return
    if best == "low" and _unranked(values).any():
        raise InputError(
            "People number some items from 1 and give the others 0, which would make those their "
            f"favourites. If 0 is unranked, write one worst rank, {np.nanmax(values) + 1:g}, in "
            "its place. If the numbers are points, set `best` to high."
        )
    if share_of_rankings(values.T, LEAST_ROWS) >= MOST > share_of_rankings(values):
        raise InputError(
            f"Each column is a ranking of the {len(table):,} rows, but an unfolding needs a row "
            "for each person. Transpose the table (for a file, set `transpose`)."
        )


def refuse_codes(table: Table, values: Floats) -> None:
    """Refuse codes such as 99 among answers on one scale, since one outweighs many answers.

    The scale is the unbroken run of whole numbers around the median. Nothing but codes may lie
    beyond it, which rules out counts and measurements.
    """
    given = values[np.isfinite(values)]
    if not given.size or (given % 1).any():
        return
    used, middle = np.unique(given), np.quantile(given, 0.5, method="lower")
    runs = np.split(used, np.flatnonzero(np.diff(used) > 1) + 1)
    low, high = next((run[0], run[-1]) for run in runs if run[-1] >= middle)
    on_scale = (values >= low) & (values <= high)
    # Columns such as age have a scale of their own.
    items = 2 * on_scale.sum(axis=0) > np.isfinite(values).sum(axis=0)
    strays = np.isfinite(values) & ~on_scale & items
    codes = np.unique(values[strays])
    are_codes = np.isin(codes, _CODES) | ((codes < 0) & (codes >= -9))
    if not (codes.size and are_codes.all() and low in (0, 1) and high > low):
        return
    if codes.max() == 9 and (values == high).sum() < _AT_THE_TOP * on_scale.sum():
        return
    named = ",".join(f"{code:g}" for code in codes)
    raise InputError(
        f"The answers run from {low:g} to {high:g}, but for {named} in "
        f"{counted(int(strays.sum()), 'cell')} of "
        f"{listed(table.columns.take(np.flatnonzero(strays.any(axis=0))))}. For a code that means "
        f"no answer, set `na_values` to {named}; correct any other such cell."
    )
