"""Telling rows and columns of totals from objects and features."""

import warnings
from collections.abc import Sequence

import numpy as np

from proxmap.core.arrays import Floats, Integers
from proxmap.io import vocabulary
from proxmap.io.grid import Mask

# Published totals differ from the sum of their rounded parts by less than this share.
_ROUNDING = 0.002
# Where the name already says "total", this much is forgiven.
_LOOSE = 0.01
_LONGEST_SEARCH = 50_000
_MOST_NAMED = 200
_SUBTOTAL_ROUNDING = 0.0002
_SUBTOTAL_COLUMNS = 30
_DEEPEST_NESTING = 3


def total_rows(values: Floats, labels: Sequence[str] | None) -> tuple[list[int], list[int]]:
    """Return the rows that sum up others, and those that only might.

    A name alone is no proof: Total is also a company.
    """
    count = len(values)
    ends = [*range(5), *range(count - 5, count)]
    searched = list(range(count)) if count <= _LONGEST_SEARCH else ends
    sums, means, others, wholes = (
        [row for row in searched if labels and word.fullmatch(labels[row])]
        for word in (vocabulary.TOTAL, vocabulary.MEAN, vocabulary.STATISTIC, vocabulary.AGGREGATE)
    )
    # Max alone is somebody's name.
    summaries = sorted(sums + means + others) if len(sums + means + others) > 1 else sums + means
    if count - len(summaries) < 2 or not values.shape[1] or len(summaries) > _MOST_NAMED:
        return [], []
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        objects = np.delete(values, summaries, axis=0) if summaries else values
        found = [row for row in sums if _sums_up(values, row, summaries, objects)]
        found += [row for row in summaries if row not in sums and _describes(values[row], objects)]
        if len(found) > 1:
            # A grand total that counts the other candidates shows them to be objects.
            half = np.nansum(values, axis=0) / 2
            grand = [row for row in found if np.allclose(values[row], half, rtol=1e-9, atol=0)]
            found = grand if len(grand) == 1 else found
        doubtful: list[int] = []
        if not found:
            found, doubtful = _unnamed_total(values, np.array(searched))
        if count <= _LONGEST_SEARCH:
            doubtful += _subtotals(values, np.setdiff1d(np.arange(count), found))
    return sorted(found), sorted({*sums, *means, *wholes, *doubtful} - set(found))


def _subtotals(values: Floats, rows: Integers) -> list[int]:
    """Return the rows that add up the next or the last few, as a province does its districts."""
    found: list[int] = []
    for _ in range(_DEEPEST_NESTING):
        part = np.nan_to_num(values[rows, :_SUBTOTAL_COLUMNS], posinf=0, neginf=0)
        part = part[:, (part >= 0).all(axis=0)]
        if part.shape[1] < 2:
            break
        sums = _sums_next(part) | _sums_next(part[::-1])[::-1]
        if not sums.any():
            break
        found, rows = found + rows[sums].tolist(), rows[~sums]
    return found


def _sums_next(values: Floats) -> Mask:
    """Tell which rows are the sum of two or more rows right below, in half their columns."""
    running, rows = np.cumsum(values, axis=0), np.arange(len(values))
    found = np.zeros(len(values), dtype=bool)
    for key in np.argsort(-running[-1])[:2]:
        reach = running[:, key] + values[:, key] * (1 - _SUBTOTAL_ROUNDING)
        ends = np.minimum(np.searchsorted(running[:, key], reach), len(values) - 1)
        gaps = np.where(values >= 30, np.abs(running[ends] - running - values), np.inf)
        exact, close = ((gaps <= s * values).sum(axis=1) for s in (1e-9, _SUBTOTAL_ROUNDING))
        found |= (ends > rows + 1) & (2 * close >= values.shape[1]) & ((exact > 1) | (close > 3))
    return found


def _describes(row: Floats, objects: Floats) -> bool:
    """Whether a row is the mean, median, least, greatest, spread or count of every column."""
    given, counts = ~np.isnan(row), np.count_nonzero(~np.isnan(objects), axis=0)
    spread = np.nanstd(objects, axis=0)
    statistics = [f(objects, axis=0) for f in (np.nanmean, np.nanmedian, np.nanmin, np.nanmax)]
    statistics += [counts, spread, spread * np.sqrt(counts / (counts - 1))]
    slack = _LOOSE * np.abs(row) + np.minimum(0.5, 0.05 * spread)
    return bool(given.any() and any((np.abs(row - s) <= slack)[given].all() for s in statistics))


def _sums_up(values: Floats, row: int, summaries: list[int], objects: Floats) -> bool:
    """Whether a row is the sum of all objects, or of its section, in the columns that add up."""
    before = max((other for other in summaries if other < row), default=-1)
    after = min((other for other in summaries if other > row), default=len(values))
    sections = [values[before + 1 : row], values[row + 1 : after], np.delete(values, row, axis=0)]
    telling = np.nan_to_num(values[row]) != 0
    # One small number is often the sum of a few of its neighbours by chance.
    if telling.sum() == 1 and np.nanmax(np.abs(values[row])) < 100:
        sections = sections[2:]
    for part in [objects, *sections] if len(summaries) > 1 else [objects]:
        fits = np.isclose(values[row], np.nansum(part, axis=0), rtol=_LOOSE, atol=0)[telling]
        # The fewer the rows, the likelier that one column adds up by chance.
        is_long = part is objects and len(part) >= 5
        needed = 1 if is_long else len(fits) / 2 if len(part) > 1 else len(fits)
        if (
            fits.any()
            and fits.sum() >= needed
            and (is_long or _lies_among(values[row], part)[telling][~fits].all())
        ):
            return True
    # The total of rates is their mean.
    means = np.isclose(values[row], np.nanmean(objects, axis=0), rtol=_LOOSE, atol=0)
    return bool(telling.sum() > 2 and means[telling].all())


def _lies_among(row: Floats, others: Floats) -> np.ndarray:
    """Tell where a row is within the others' range, as a whole's rates are among its parts'."""
    return (row >= np.nanmin(others, axis=0)) & (row <= np.nanmax(others, axis=0))


def _unnamed_total(values: Floats, searched: np.ndarray) -> tuple[list[int], list[int]]:
    """Find a row that is the sum of the others too often to be chance, or else nearly so."""
    sums = np.ones(len(values)) @ values
    if np.isnan(sums).any():
        sums = np.nansum(values, axis=0)
    some = values[searched]
    halves = np.isclose(2 * some, sums, rtol=_ROUNDING / 2, atol=0) & (some != 0)
    row = int(searched[halves.sum(axis=1).argmax()])
    if not halves.any():
        return [], []
    total, others = values[row], np.delete(values, row, axis=0)
    given = ~np.isnan(total)
    gaps = np.abs(total - np.nansum(others, axis=0))
    exact, close = (gaps <= share * np.abs(total) for share in (1e-9, _ROUNDING))
    # The far corner of a rectangle is the sum of the other three, but adds one term at a time.
    additions = np.maximum(np.count_nonzero(np.nan_to_num(others), axis=0) - 1, 0)
    evidence, large = int(additions[close].sum()), bool(np.nanmax(np.abs(total)) >= 100)
    if given.sum() == 1:
        at_end = row in (0, len(values) - 1) or abs(total[given][0]) >= 1000
        tight = (gaps <= _ROUNDING / 20 * np.abs(total))[given].all()
        certain = at_end and tight and evidence >= (3 if large and exact[given].all() else 8)
    elif exact[given].all():
        certain = evidence >= (2 if large else 4)
    else:
        among = _lies_among(total, others)
        certain = (close | among)[given].all() and np.count_nonzero(additions[close] >= 4) > 1
    if certain:
        return [row], []
    return [], [row] if large and additions[close].max(initial=0) >= 6 else []


def total_columns(values: Floats, names: Sequence[str]) -> list[int]:
    """Return the columns that are called a total and are the sum of all the others."""
    named = [column for column, name in enumerate(names) if vocabulary.TOTAL.fullmatch(name)]
    if not named or len(names) - len(named) < 2:
        return []
    sums = np.nansum(np.delete(values, named, axis=1), axis=1)
    close = np.isclose(values[:, named], sums[:, None], rtol=_LOOSE, atol=0)
    fits = (close | np.isnan(values[:, named])).all(axis=0)
    return [column for column, is_total in zip(named, fits, strict=True) if is_total]
