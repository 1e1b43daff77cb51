"""Telling rows and columns of totals from objects and features, by a table of named rules.

The first of `ROW_RULES` that finds a row gives its role. A name alone is no proof: Total is also a
company. Nor is a sum that comes out right, as small numbers often do: a row goes only if the odds
against a coincidence, counted in bits, are high enough for what its name says.
"""

import math
import warnings
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from proxmap.core import vocabulary
from proxmap.core.arrays import TIE, Floats, Integers, Mask
from proxmap.core.columns import JUDGED_ROWS
from proxmap.core.result import Note, withdrawn
from proxmap.core.rules import Decision, Role, Rule, rule
from proxmap.core.table import Table
from proxmap.core.threads import run_tasks, spans
from proxmap.errors import InputError, counted, listed

# Published totals differ from the sum of their rounded parts by less than this share. Where the
# name already says "total" more is forgiven; where many sums are tried, or only one column, less.
_ROUNDING, _LOOSE, _SUBTOTAL_ROUNDING, _LONE_ROUNDING = 0.002, 0.01, 0.0002, 0.0001
# A statistic may be rounded to a whole number, as long as that is a small share of the spread.
_HALF_UNIT, _SPREAD_SHARE = 0.5, 0.05
# Bounds on the time: in a longer table only so many rows at each end are searched, and a table
# with more names of totals is about something else.
_LONGEST_SEARCH, _END_ROWS, _MOST_NAMED = 50_000, 5, 200
# So many cells are worth a task of their own.
_SUMMED_CELLS = 2**18
# Subtotals and means are sought in so many columns; subtotals down to districts in provinces.
_SUBTOTAL_COLUMNS, _DEEPEST_NESTING = 30, 3
# Small numbers add up by chance. From these sizes on, a match counts towards a subtotal, counts
# double, and needs no place at an end of the table.
_TELLING, _LARGE, _VERY_LARGE = 30, 100, 1000
# A sum of so many rows, or a match in so many columns, is no chance by itself.
_LONG_SUM, _MANY_COLUMNS = 5, 4
# A mean under any name shows in this share of the columns, and by so many different numbers.
_MEAN_SHARE, _MEAN_NUMBERS = 0.75, 3
# So many additions in one column of large numbers raise a doubt, at odds of so many bits.
_DOUBT, _DOUBT_BITS = 6, 5
# The bits that prove a total: under the word itself, under a name that holds the word (or of a
# statistic, as several are tried), and under any name, besides those spent on finding the row.
_CALLED_PROOF, _NAMED_PROOF, _FULL_PROOF = 7, 11, 13
# Numbers are taken to be exact to so many decimals at most, judging by so many rows.
_MOST_DECIMALS, _DECIMALS_ROWS = 6, 50


class _Rows:
    """A table's rows, with those that are named like summaries."""

    def __init__(self, values: Floats, labels: Sequence[str] | None) -> None:
        self.values, count = values, len(values)
        ends = [*range(_END_ROWS), *range(count - _END_ROWS, count)]
        self.searched = list(range(count)) if count <= _LONGEST_SEARCH else ends
        words = vocabulary.TOTAL, vocabulary.MEAN, vocabulary.STATISTIC, vocabulary.AGGREGATE
        self.sums, self.means, others, self.wholes = (
            [row for row in self.searched if labels and word.fullmatch(labels[row])]
            for word in words
        )
        self.labels, self.named = labels or (), self.sums + self.means
        # Max alone is somebody's name.
        self.summaries = sorted(self.named + others) if len(self.named + others) > 1 else self.named

    def _proof(self, row: int) -> int:
        is_called = any(vocabulary.BARE_TOTAL.fullmatch(self.labels[at]) for at in self.sums)
        is_bare = vocabulary.BARE_TOTAL.fullmatch(self.labels[row])
        # Subtotals need the name of their section, and come several at a time.
        return _CALLED_PROOF if is_bare or len(self.sums) - is_called > 1 else _NAMED_PROOF

    @cached_property
    def proved(self) -> list[int]:
        """The named rows whose numbers bear their name out."""
        values, sums, summaries = self.values, self.sums, self.summaries
        objects = np.delete(values, summaries, axis=0) if summaries else values
        found = [r for r in sums if _sum_bits(values, r, summaries, objects) >= self._proof(r)]
        # Statistics stand together, above the objects or below them.
        inner = np.delete(np.arange(len(values)), summaries)[[0, -1]]
        outer = [row for row in summaries if row not in found and not inner[0] < row < inner[1]]
        statistics = [row for row in outer if _describes(values[row], objects, row in self.named)]
        if len(found + statistics) > 1 or set(statistics) <= set(self.named):
            found += statistics
        if len(found) < 2:
            return found
        # A grand total that counts the other candidates shows them to be objects.
        half = np.nansum(values, axis=0) / 2
        grand = [row for row in found if np.allclose(values[row], half, rtol=TIE, atol=0)]
        return grand if len(grand) == 1 else found

    @cached_property
    def unnamed(self) -> tuple[list[int], list[int]]:
        """Where no named row is a total: the row that is one for certain, and one that may be."""
        return ([], []) if self.proved else _unnamed_total(self.values, np.array(self.searched))


ROW_RULES: list[Rule] = []
TOTAL_COLUMN = Rule(
    "total-column", Role.TOTAL, "it is called a total, and is the sum of the others"
)


@rule(ROW_RULES, Role.TOTAL, "it is named as a summary of other rows, and its numbers are one")
def _named_summary(rows: _Rows) -> Iterable[int]:
    return rows.proved


@rule(ROW_RULES, Role.TOTAL, "it is the sum of the other rows, too often to be chance")
def _sum_of_others(rows: _Rows) -> Iterable[int]:
    return rows.unnamed[0]


@rule(ROW_RULES, Role.POSSIBLE_TOTAL, "it is the sum of the other rows in some columns")
def _partial_sum(rows: _Rows) -> Iterable[int]:
    return rows.unnamed[1]


@rule(ROW_RULES, Role.POSSIBLE_TOTAL, "it adds up the rows next to it")
def _subtotal(rows: _Rows) -> Iterable[int]:
    if len(rows.values) > _LONGEST_SEARCH:
        return []
    return _subtotals(rows.values, np.setdiff1d(rows.searched, rows.proved + rows.unnamed[0]))


@rule(ROW_RULES, Role.POSSIBLE_TOTAL, "it is the mean of the other rows, too closely to be chance")
def _mean_of_others(rows: _Rows) -> Iterable[int]:
    if not _LONG_SUM < len(rows.values) <= _LONGEST_SEARCH or rows.values.shape[1] < _MEAN_NUMBERS:
        return []
    kept = np.delete(np.arange(len(rows.values)), rows.proved + rows.unnamed[0])
    step = math.ceil(rows.values.shape[1] / _SUBTOTAL_COLUMNS)
    return kept[_unnamed_mean(rows.values[kept, ::step])].tolist()


@rule(ROW_RULES, Role.POSSIBLE_TOTAL, "it is named as a total, an average or an aggregate")
def _aggregate_name(rows: _Rows) -> Iterable[int]:
    # Where most rows are aggregates, those are the objects.
    wholes = rows.wholes if 3 * len(rows.wholes) <= 2 * len(rows.values) else []
    bare = [row for row in rows.sums if vocabulary.BARE_TOTAL.fullmatch(rows.labels[row])]
    return bare + rows.means + wholes


@rule(ROW_RULES, Role.POSSIBLE_TOTAL, "it stands first, right above a group of its regions")
def _whole_country(rows: _Rows) -> Iterable[int]:
    divisions = [row for row in rows.wholes if vocabulary.DIVISION.fullmatch(rows.labels[row])]
    return [0] if len(divisions) > 1 and divisions[0] == 1 else []


@rule(ROW_RULES, Role.POSSIBLE_TOTAL, "its name holds a word for totals")
def _word_in_name(rows: _Rows) -> Iterable[int]:
    return rows.sums


def without_aggregates(table: Table) -> Table:
    """Leave out the rows that stand for several others, which are no rivals of those."""
    if all(each.role != Role.POSSIBLE_TOTAL for each in table.roles):
        return table
    owners = table.panel.to_dict()["object"] if table.panel else table.labels
    if not (gone := dict.fromkeys(_aggregates_among(table.roles, set(owners)))):
        return table
    text = (
        f"Left out {counted(len(gone), 'aggregate')}, so that none is ranked among its own "
        f"members: {listed(list(gone), 30)}; see `keep_totals`."
    )
    kept = table.take(np.flatnonzero([owner not in gone for owner in owners]))
    return kept.replace(notes=(*withdrawn(kept.notes, "possible-totals"), Note("aggregates", text)))


def _aggregates_among(roles: Iterable[Decision], objects: Collection[str]) -> list[str]:
    """Name the objects, such as World, that a ranking must not set against their own members."""
    likely = [x for x in roles if x.role == Role.POSSIBLE_TOTAL and x.rule != _word_in_name.name]
    rules = {each.name: each.rule for each in likely if each.name in objects}
    # Subtotals come several at a time. One alone is a double model of two like it, or chance.
    if list(rules.values()) in ([], [_subtotal.name]):
        return []
    is_doubtful = _partial_sum.name in rules.values() or any(map(vocabulary.names_margin, rules))
    if is_doubtful or 2 * len(rules) >= len(objects):
        raise InputError(
            "These rows may be totals or averages of others, and would be ranked among their "
            f"own members: {listed(list(rules), _MOST_NAMED)}. Leave them out (in a file, with "
            "`exclude`), or set `keep_totals` to rank them all the same."
        )
    return list(rules)


class Totals(NamedTuple):
    """The name and the rule of each row and column that is or may be a total, by position."""

    in_rows: dict[int, tuple[str, Rule]]
    in_columns: dict[int, tuple[str, Rule]]
    #: The rows that are proved to be totals.
    rows: list[int]
    notes: list[Note]


def find_totals(
    values: Floats, labels: Sequence[str] | None, names: Sequence[str] | None
) -> Totals:
    """Judge a table's rows and, if they have `names`, its columns."""
    judged = judge_rows(values, labels).items()
    in_rows = {row: (labels[row] if labels else str(row + 1), rule) for row, rule in judged}
    names = names or []
    in_columns = {at: (names[at], TOTAL_COLUMN) for at in total_columns(values, names)}
    notes = []
    for noun, found in ("row", in_rows), ("column", in_columns):
        if gone := [name for name, rule in found.values() if rule.role is Role.TOTAL]:
            text = f"Left out {counted(len(gone), noun)} of totals: {listed(gone)}"
            notes.append(Note(f"totals-{noun}s", f"{text}; see `keep_totals`."))
    if doubtful := [name for name, rule in in_rows.values() if rule.role is not Role.TOTAL]:
        text = f"Kept as an object, though it may be a total or an average: {listed(doubtful)}"
        notes.append(Note("possible-totals", f"{text}; in a file, see `exclude`."))
    proved = [row for row, rule in judged if rule.role is Role.TOTAL]
    return Totals(in_rows, in_columns, proved, notes)


def without_totals(table: Table) -> Table:
    """Leave out the totals of a table that was made of a frame, as its file's would be."""
    labels = None if table.is_numbered else table.labels.given or table.labels
    if not (found := find_totals(table.values, labels, table.columns)).notes:
        return table
    gone = dict(found.in_columns.values())
    roles = [gone[x.name].decided(x.axis, x.name) if x.name in gone else x for x in table.roles]
    roles += [rule.decided("row", name) for name, rule in found.in_rows.values()]
    if found.rows:
        table = table.take(np.delete(np.arange(len(table)), found.rows))
    return table.without(gone).replace(roles=roles, notes=(*table.notes, *found.notes))


def judge_rows(values: Floats, labels: Sequence[str] | None) -> dict[int, Rule]:
    """Return the rule for each row that is or may be a total, by ascending position."""
    rows = _Rows(values, labels)
    named = len(rows.summaries)
    if len(values) - named < 2 or not values.shape[1] or named > _MOST_NAMED:
        return {}
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        found = {row: rule for rule in reversed(ROW_RULES) for row in rule.applies(rows)}
    return dict(sorted(found.items()))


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
        gaps = np.where(values >= _TELLING, np.abs(running[ends] - running - values), np.inf)
        exact, close = ((gaps <= s * values).sum(axis=1) for s in (TIE, _SUBTOTAL_ROUNDING))
        fits = (2 * close >= values.shape[1]) & ((exact > 1) | (close >= _MANY_COLUMNS))
        for row in np.flatnonzero(fits & (ends > rows + 1) & ~found).tolist():
            bits = _bits(values[row], values[row + 1 : ends[row] + 1], _SUBTOTAL_ROUNDING)
            found[row] = bits >= _FULL_PROOF + math.log2(len(values))
    return found


def _units(row: Floats, others: Floats) -> Floats:
    """Return the last decimal place that each column uses."""
    some = np.nan_to_num(np.vstack([row, others[:_DECIMALS_ROWS]]))
    units = np.full(len(row), 10.0**-_MOST_DECIMALS)
    for decimals in reversed(range(_MOST_DECIMALS)):
        units[(np.round(some, decimals) == some).all(axis=0)] = 10.0**-decimals
    return units


def _bits(total: Floats, parts: Floats, tolerance: float, per_addition: int = 1) -> float:
    """Return log₂ of the odds against a row's being so close to the sum of others by chance.

    A column that adds up gives the bits of the values that its total could have had, and some for
    each addition. One whose total is but a copy of its largest part gives none.
    """
    gaps, size = np.abs(total - np.nansum(parts, axis=0)), np.abs(total)
    parts = np.nan_to_num(parts)
    additions = np.count_nonzero(parts, axis=0) - 1
    is_copy = np.abs(parts - total).min(axis=0, initial=np.inf) <= _LOOSE * size
    tried = (size > 0) & (additions > 0)
    fits = tried & ~is_copy & (gaps <= tolerance * size)
    bits = np.log2(1 + size / np.maximum(_units(total, parts), 2 * gaps))
    # Gains and losses cancel, so that their sum looks like any one of them.
    cancels = (parts < 0).any(axis=0) & (parts > 0).any(axis=0)
    bits = np.where(cancels, bits / 2, bits + per_addition * additions)
    return float(bits[fits].sum()) - math.log2(math.comb(int(tried.sum()), int(fits.sum())))


def _describes(row: Floats, objects: Floats, is_mean: bool) -> bool:
    """Whether a row is the mean, or else another statistic, of every column, beyond chance."""
    given, counts = ~np.isnan(row), np.count_nonzero(~np.isnan(objects), axis=0)
    spread, lowest, highest = (f(objects, axis=0) for f in (np.nanstd, np.nanmin, np.nanmax))
    statistics = [np.nanmean(objects, axis=0)]
    if not is_mean:
        statistics = [np.nanmedian(objects, axis=0), lowest, highest, counts, spread]
        statistics.append(spread * np.sqrt(counts / (counts - 1)))
    slack = _LOOSE * np.abs(row) + np.minimum(_HALF_UNIT, _SPREAD_SHARE * spread)
    units, proof = _units(row, objects), _NAMED_PROOF if is_mean else _CALLED_PROOF
    for gaps in (np.abs(row - statistic) for statistic in statistics):
        bits = np.log2(1 + (highest - lowest) / np.maximum(units, 2 * gaps))
        if (gaps <= slack)[given].all() and np.nansum(bits[given]) >= proof:
            return True
    return False


def _sum_bits(values: Floats, row: int, summaries: list[int], objects: Floats) -> float:
    """Return the evidence that a row is the sum of all objects or of its section, beside rates."""
    before = max((other for other in summaries if other < row), default=-1)
    after = min((other for other in summaries if other > row), default=len(values))
    sections = [values[before + 1 : row], values[row + 1 : after], np.delete(values, row, axis=0)]
    telling, bits = np.nan_to_num(values[row]) != 0, [0.0]
    for part in [objects, *sections] if len(summaries) > 1 else [objects]:
        fits = np.isclose(values[row], np.nansum(part, axis=0), rtol=_LOOSE, atol=0)[telling]
        is_long = part is objects and len(part) >= _LONG_SUM
        if fits.any() and (
            is_long
            or (
                2 * fits.sum() >= len(fits) and _lies_among(values[row], part)[telling][~fits].all()
            )
        ):
            # Several sections are tried, and one of them often fits in some columns.
            doubt = 0 if part is objects or fits.all() else _NAMED_PROOF - _CALLED_PROOF
            bits.append(_bits(values[row], part, _LOOSE) - doubt)
    return max(bits)


def _lies_among(row: Floats, others: Floats) -> np.ndarray:
    """Tell where a row is within the others' range, as a whole's rates are among its parts'."""
    return (row >= np.nanmin(others, axis=0)) & (row <= np.nanmax(others, axis=0))


def _unnamed_total(values: Floats, searched: np.ndarray) -> tuple[list[int], list[int]]:
    """Find a row that is the sum of the others too often to be chance, or else nearly so."""
    size = _SUMMED_CELLS // values.shape[1]
    pieces = [values[slice(*span)] for span in spans(len(values), size)]
    sums = sum(run_tasks(lambda piece: np.ones(len(piece)) @ piece, pieces))
    if np.isnan(sums).any():
        sums = np.nansum(values, axis=0)

    def count_halves(span: tuple[int, int]) -> Integers:
        some = values[searched[slice(*span)]]
        return (np.isclose(2 * some, sums, rtol=_ROUNDING / 2, atol=0) & (some != 0)).sum(axis=1)

    halves = np.concatenate(run_tasks(count_halves, spans(len(searched), size)))
    row = int(searched[halves.argmax()])
    if not halves.any():
        return [], []
    total, others = values[row], np.delete(values, row, axis=0)
    given = ~np.isnan(total)
    gaps = np.abs(total - np.nansum(others, axis=0))
    exact, close = (gaps <= share * np.abs(total) for share in (TIE, _ROUNDING))
    # The far corner of a rectangle is the sum of the other three, but adds one term at a time.
    additions = np.maximum(np.count_nonzero(np.nan_to_num(others), axis=0) - 1, 0)
    large = bool(np.nanmax(np.abs(total)) >= _LARGE)
    if given.sum() == 1:
        at_end = row in (0, len(values) - 1) or abs(total[given][0]) >= _VERY_LARGE
        certain = at_end and (gaps <= _LONE_ROUNDING * np.abs(total))[given].all()
    elif exact[given].all():
        certain = True
    else:
        among = _lies_among(total, others)
        certain = (close | among)[given].all() and np.count_nonzero(
            additions[close] + 1 >= _LONG_SUM
        ) > 1
    if certain and _bits(total, others, _ROUNDING) >= _FULL_PROOF + math.log2(len(searched)):
        return [row], []
    # In skewed columns one row often holds about half, however many the others are. So only the
    # digits that agree count, against the number of columns in which they might have.
    is_long = large and additions[close].max(initial=0) >= _DOUBT
    return [], [row] if is_long and _bits(total, others, _ROUNDING, 0) >= _DOUBT_BITS else []


def _unnamed_mean(values: Floats) -> list[int]:
    """Find a row that is the mean of the others, to the decimals shown, too often to be chance."""
    offsets = np.abs(values - _means(values))
    # Capped, so that a column in which the row is no mean does not hide it.
    row = int(np.fmin(offsets / _means(offsets), 1).sum(axis=1).argmin())
    cells, others = values[row], np.delete(values, row, axis=0)
    means, tried = _means(others), np.isfinite(cells)
    gaps, needed = np.abs(cells - means), _MEAN_SHARE * tried.sum()
    # The mean is rounded, and may have been taken before the others were.
    slack = _units(cells, others[:0]) / 2 + TIE * np.abs(cells)
    slack += _units(others[0], others) / math.sqrt(len(others))
    if (fits := gaps <= slack).sum() < needed or len(others) < _LONG_SUM:
        return []
    scaled = np.nan_to_num((others - means) / slack, posinf=0, neginf=0)
    # A design's centre is its mean by symmetry, and zeros or one answer throughout are habits.
    ascending = np.sort(scaled, axis=0)
    telling = np.flatnonzero(
        fits & (cells != 0) & (abs(ascending + ascending[::-1]) > 2).any(axis=0)
    )
    if len(telling := telling[np.unique(cells[telling], return_index=True)[1]]) < _MEAN_NUMBERS:
        return []
    # Correlated columns repeat their evidence, so it is counted along the principal axes.
    axes, lengths, _ = np.linalg.svd(scaled[:, telling], full_matrices=False)
    bits = np.log2(np.maximum(1, lengths * np.median(np.abs(axes), axis=0))).sum()
    tries = len(values) * math.comb(int(tried.sum()), int(fits.sum()))
    return [row] if bits >= _FULL_PROOF + math.log2(tries) else []


def _means(values: Floats) -> Floats:
    """Return what `nanmean` does, more quickly where there are no gaps."""
    means = values.mean(axis=0)
    return np.nanmean(values, axis=0) if np.isnan(means).any() else means


def total_columns(values: Floats, names: Sequence[str]) -> list[int]:
    """Return the columns that are called a total and are the sum of all the others."""
    named = [column for column, name in enumerate(names) if vocabulary.TOTAL.fullmatch(name)]
    if not named or len(names) - len(named) < 2:
        return []
    others = np.delete(values, named, axis=1)
    close = np.isclose(values[:, named], np.nansum(others, axis=1)[:, None], rtol=_LOOSE, atol=0)
    fits = (close | np.isnan(values[:, named])).all(axis=0)
    return [
        column
        for column in np.compress(fits, named).tolist()
        if _bits(values[:JUDGED_ROWS, column], others[:JUDGED_ROWS].T, _LOOSE) >= _CALLED_PROOF
    ]
