"""What people put together: card sorts, long or wide, and counts of co-occurrence."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from proxmap.core.arrays import dense
from proxmap.core.dissimilarities import Dissimilarities, labelled_matrix
from proxmap.core.frames import cell_text, is_frame
from proxmap.core.labels import Labels, choose_many, chosen_index, make_labels
from proxmap.core.matrices import pair_count, pair_name, reconcile
from proxmap.core.memory import require_memory
from proxmap.core.result import Note
from proxmap.core.sources import Sources
from proxmap.core.table import Extremes, Table, as_table
from proxmap.errors import InputError, counted, listed

# Headings of each role. The first word of each belongs to sorting alone.
_WORDS = {
    "card": "card|item|stimulus|statement|object|concept|term|word",
    "pile": "pile|category|group|cluster|stack",
    "sorter": "sorter|participant|respondent|user|subject|person|rater|judge",
}
_HEADING = r"({})s?[ _.-]?(?:id|name|label|title|text|code|index|number|no|nr)?"
_NUMBERED = r"({})[ _.#-]*\d+"
# Initials that head a column for each person.
_INITIALS = "|s|p|r|u"
_UNSORTED = frozenset(["", "na", "n/a", "nan", "unsorted"])
# Sorters share most of their cards, unlike the customers of a shop.
_LEAST_SHARED = 0.3
# Without headings, piles show in so many sorters with so many numbers of piles, none with fewer.
_UNHEADED_SORTERS, _UNHEADED_COUNTS, _UNHEADED_PILES = 5, 3, 3
# A few ratings miss the top of their scale by chance, so the odds against that must be so high.
_UNHEADED_BITS = 16
# Nobody sorts more cards, so a longer table need not be looked at.
_MOST_CARDS = 500


@dataclass(frozen=True)
class TextColumns:
    """A table as texts, which are spelled out only for the columns that are asked for."""

    headings: Sequence[str]
    column: Callable[[int], list[str]]
    rows: int

    @classmethod
    def of(cls, data: Any) -> "TextColumns":
        """Read a frame, a mapping of columns, a `Table` or an array."""
        columns: list[tuple[Any, Any]]
        if is_frame(data):
            return cls._of_frame(data)
        if isinstance(data, Mapping):
            columns = list(data.items())
        elif isinstance(data, list | tuple | np.ndarray) and np.ndim(np.array(data, object)) == 2:
            columns = [(f"X{at}", cells) for at, cells in enumerate(np.array(data, object).T, 1)]
        else:
            table = as_table(data)
            columns = [*zip(table.columns, dense(table.values).T, strict=True)]
            columns += table.metadata.items()
            columns[:0] = [(_label_heading(table), table.labels)] * (not table.labels.numbered)
        if len(lengths := {len(cells) for _, cells in columns} or {0}) != 1:
            raise InputError("A table needs columns of equal length.")
        spelled = cache(lambda at: [cell_text(cell) for cell in columns[at][1]])
        return cls([str(name) for name, _ in columns], spelled, lengths.pop())

    @classmethod
    def _of_frame(cls, frame: Any) -> "TextColumns":
        """Take no column out before it is asked for, since every frame passes through here."""
        import narwhals as nw

        is_pandas = hasattr(frame, "iloc")
        frame = frame if is_pandas else nw.from_native(frame, eager_only=True)
        index = frame.index if is_pandas and frame.index.name else chosen_index(frame)
        levels = [] if index is None else [name or "" for name in index.names]

        @cache
        def spelled(at: int) -> list[str]:
            if (own := at - len(levels)) < 0:
                return list(map(cell_text, index.get_level_values(at)))
            cells = frame.iloc[:, own] if is_pandas else frame[:, own].to_list()
            return list(map(cell_text, cells))

        return cls([str(name) for name in (*levels, *frame.columns)], spelled, len(frame))


class Sort(NamedTuple):
    """Each sorter's pile for each card, and how they were found."""

    cards: Sequence[str]
    sorters: Sequence[str]
    #: A row for each sorter.
    piles: list[list[str]]
    layout: str
    #: Whether the table can hardly be anything else.
    is_certain: bool = True


class CardSorts(Sources):
    """The sources of a card sort."""

    def summary(self) -> str:
        """Give the numbers of cards and sorters."""
        return f"Card sort of {counted(len(self.labels), 'card')} by {counted(len(self), 'sorter')}"


def from_sorts(table: Any, *, transpose: bool = False) -> Sources:
    """Turn a card sort into dissimilarities, with each sorter as a source.

    A sorter's δ is 1 for two cards in different piles, and 0 for two in one. Their mean, which
    `mds` maps, is the share of the sorters of both cards who parted them. Costs 8 bytes for each
    pair and sorter.

    Parameters
    ----------
    table : data frame, mapping of columns, Table or array
        Long, with columns headed card, pile and sorter (or item, category and participant, and
        the like). Or wide, with a row for each card and a column for each sorter. Piles have
        numbers or names; a missing cell, or the pile "unsorted", is a card that was not sorted.
    transpose : bool
        A wide table has a row for each sorter. Headings that say so are enough.

    Returns
    -------
    Sources

    Examples
    --------
    >>> import proxmap as pm
    >>> sorts = {"card": ["cup", "mug", "mop"], "first": [1, 1, 2], "second": ["a", "b", "c"]}
    >>> pm.from_sorts(sorts).mean().condensed()
    array([0.5, 1. , 1. ])
    """
    return sorts_in(TextColumns.of(table), transpose)


def from_cooccurrences(
    counts: Any, *, labels: Iterable[object] | None = None, asymmetry: str | None = None
) -> Dissimilarities:
    """Turn counts of how often two objects occur together into dissimilarities.

    δ = 1 / (1 + s / e), where e = sᵢ sⱼ / Σ s is the count that the two objects' totals lead one to
    expect. So δ is 1 for a pair that never occurs, and 1/2 for one that occurs as often as by
    chance, however common its objects are. Costs O(n²).

    Parameters
    ----------
    counts : array or data frame of shape (n, n), or array of shape (n (n − 1) / 2,)
        The counts s. A pair without one never occurred, and the diagonal is not used.
    labels, asymmetry
        As in `from_similarities`.

    Returns
    -------
    Dissimilarities

    Examples
    --------
    >>> import proxmap as pm
    >>> pm.from_cooccurrences([3, 1, 0]).condensed()
    array([0.33333333, 0.33333333, 1.        ])
    """
    pairs, names, notes = labelled_matrix(counts, labels)
    require_memory(24 * len(names) ** 2, f"The counts of {len(names):,} objects", "Use fewer.")
    if pairs.ndim == 2:
        pairs, repairs = reconcile(pairs, names, asymmetry)
        notes += repairs
    lowest, highest, has_gaps = Extremes.of(pairs)
    if lowest < 0 or highest == np.inf:
        wrong = np.flatnonzero((pairs < 0) | np.isinf(pairs))
        raise InputError(
            f"The count of {pair_name(names, wrong[0])} is {pairs[wrong[0]]:g}. Give a finite "
            "number, 0 or more, or convert other similarities by another rule."
        )
    blank = "; a pair without a count never occurred" * has_gaps
    cells = np.nan_to_num(pairs) if has_gaps else pairs.copy()
    # A row of the triangle at a time stays in the cache, and needs no lists of the pairs' objects.
    rows = np.split(cells, np.cumsum(np.arange(len(names) - 1, 1, -1)))
    totals = np.zeros(len(names))
    for at, row in enumerate(rows):
        totals[at] += row.sum()
        totals[at + 1 :] += row
    if alone := names.take(np.flatnonzero(totals == 0)):
        raise InputError(
            f"No other object occurs with {listed(alone)}, so nothing says where to put them. "
            "Leave them out (in a file, with `exclude`)."
        )
    cells /= totals.sum()
    totals /= totals.sum()
    for at, row in enumerate(rows):
        row /= totals[at] * totals[at + 1 :]
    cells += 1
    text = f"Counts s became 1 / (1 + s / the count expected from the objects' totals){blank}."
    found = Dissimilarities(np.reciprocal(cells, out=cells), names)
    return found.replace(notes=(*notes, Note("similarities", text)))


def sorts_in(cells: TextColumns, transpose: bool = False, exclude: Any = None) -> Sources:
    """Return the sources of a table that is known to be a card sort."""
    return _sources(_long(cells, True) or _wide(cells, transpose), exclude)


def recognised_sorts(
    cells: TextColumns, transpose: bool = False, exclude: Any = None
) -> Sources | None:
    """Return the sources of what is surely a card sort, and refuse a table that may be one."""
    found = _long(cells, False) or _likely_wide(cells, transpose)
    if found and not found.is_certain:
        raise InputError(
            f"This may be a card sort ({found.layout}), whose piles are no measurements. If it is, "
            "set `kind` to sorts; if not, set `kind` to table."
        )
    return found and _sources(found, exclude)


def _label_heading(table: Table) -> str:
    named = (each.name for each in table.roles if each.axis == "column")
    return next((name for name in named if name not in (*table.columns, *table.metadata)), "")


def _word(role: str, heading: str, form: str = _HEADING, more: str = "") -> str | None:
    """Return the word of a role that a heading consists of, if it does."""
    found = re.fullmatch(form.format(_WORDS[role] + more), heading.strip(), re.IGNORECASE)
    return found and found[1].casefold()


def _is_sorted(pile: str) -> bool:
    return pile.casefold() not in _UNSORTED


def _long(cells: TextColumns, insists: bool) -> Sort | None:
    """Read a row for each sorter and card."""
    headed: dict[str, list[int]] = {}
    for role in _WORDS:
        headed[role] = [at for at, name in enumerate(cells.headings) if _word(role, name)]
        if not headed[role]:
            return None

    def detail(at: int) -> tuple[int, bool]:
        """Of a code and a name, take the one that tells more apart, and else the name."""
        distinct = set(cells.column(at))
        return len(distinct), not all(map(str.isdecimal, distinct))

    chosen = {role: max(columns, key=detail) for role, columns in headed.items()}
    rows = [row for row in zip(*map(cells.column, chosen.values()), strict=True) if all(row[::2])]
    if not rows:
        return None
    cards, sorters = (list(dict.fromkeys(row[at] for row in rows)) for at in (0, 2))
    is_own = any(_word(role, cells.headings[at]) == role for role, at in chosen.items())
    if not insists:
        placed, piles = {row[::2] for row in rows}, {row[1:] for row in rows}
        is_shared = len(placed) >= max(_LEAST_SHARED * len(cards) * len(sorters), len(cards) + 1)
        # A pile is no trait of the sorter, and a card has few: these are no repeated trials.
        is_sorting = len(sorters) < len(piles) < len(placed) > len(rows) / 2
        varies_by_card = len({row[:2] for row in rows}) > len(cards)
        is_bare = len(cells.headings) == sum(map(len, headed.values()))
        if not (is_shared and is_sorting and (is_bare or (is_own and varies_by_card))):
            return None
    pile_of: dict[tuple[str, str], str] = {}
    for card, pile, sorter in rows:
        if _is_sorted(pile) and pile_of.setdefault((card, sorter), pile) != pile:
            raise InputError(
                f"Sorter {sorter!r} has the card {card!r} in two piles, {pile_of[card, sorter]!r} "
                f"and {pile!r}. Keep one; if this is no card sort, set `kind` to table."
            )
    layout = ", ".join(f"{role}s in {cells.headings[at]!r}" for role, at in chosen.items())
    by_sorter = [[pile_of.get((card, sorter), "") for card in cards] for sorter in sorters]
    return Sort(cards, sorters, by_sorter, layout, is_own)


def _wide(cells: TextColumns, transpose: bool) -> Sort:
    """Read a row for each card or, if the headings or `transpose` say so, for each sorter."""
    corner, first = cells.headings[0], cells.column(0)
    is_distinct = len(set(first)) == len(first)
    is_headed = _word("card", corner) or _word("sorter", corner)
    is_blank = corner.casefold() in ("", "unnamed: 0", "id", "label", "name", "no", "nr", "#")
    has_names = bool(is_headed or is_blank or (is_distinct and not "".join(first).isdecimal()))
    if has_names and not is_distinct:
        raise InputError(
            f"The first column, {corner!r}, repeats its names. A wide card sort has one row for "
            "each card or sorter, and a long one has columns headed card, pile and sorter."
        )
    headings = cells.headings[has_names:]
    names = first if has_names else make_labels(None, cells.rows)[0]
    columns = [cells.column(at) for at in range(has_names, len(cells.headings))]
    if transpose or _word("sorter", corner) or _series("card", headings):
        by_row = [list(row) for row in zip(*columns, strict=True)]
        return Sort(headings, names, by_row, "a row for each sorter")
    return Sort(names, headings, columns, "a row for each card, unless `transpose` is set")


def _series(role: str, headings: Sequence[str], more: str = "") -> str | None:
    """Return the word with which headings count the cards or the sorters, if they all do."""
    word = _word(role, headings[0], _NUMBERED, more) if headings else None
    return word if word and all(_word(role, x, _NUMBERED, more) == word for x in headings) else None


def _bits_against_one_scale(answers: list[list[str]]) -> float:
    """Return log₂ of the odds against columns on one scale stopping so far short of its top."""
    counts = np.array([len(set(column)) for column in answers])
    return float(np.log2(counts.max() / counts) @ [len(column) for column in answers])


def _likely_wide(cells: TextColumns, transpose: bool) -> Sort | None:
    if not (2 < cells.rows <= _MOST_CARDS and 2 < len(cells.headings) <= _MOST_CARDS):
        return None
    # Most tables end here, having spelled out two columns.
    if len(set(cells.column(0))) < cells.rows or any("." in cell for cell in cells.column(1)):
        return None
    found, (corner, *rest) = _wide(cells, transpose), cells.headings
    used = [[pile for pile in row if _is_sorted(pile)] for row in found.piles]
    kinds = [set(row) for row in used]
    counts = {len(each) for each in kinds}
    if not sum(map(len, kinds)) < sum(map(len, used)):
        return None
    people = _word("sorter", corner) or _series("sorter", rest, _INITIALS)
    things = _word("card", corner) or _series("card", rest)
    are_numbers = all(pile[0] in "+-.0123456789" for each in kinds for pile in each)
    # Grades share a scale and leave gaps in it. Each sorter counts their own piles from 1.
    are_counted = all(each == {str(k + 1) for k in range(len(each))} for each in kinds)
    are_own = are_counted and len(counts) > 1
    if people == "sorter" or (people and things == "card" and (are_own or not are_numbers)):
        return found
    is_telling = (
        len(kinds) >= _UNHEADED_SORTERS
        and len(counts) >= _UNHEADED_COUNTS
        and min(counts) >= _UNHEADED_PILES
        and _bits_against_one_scale(used) >= _UNHEADED_BITS
    )
    is_named = people and (things or len(kinds) >= _UNHEADED_SORTERS)
    is_likely = (are_own and (is_telling or is_named)) or (
        things == "card" and (people or are_counted or "".join(rest).isdecimal())
    )
    return found._replace(is_certain=False) if is_likely else None


def _sources(sort: Sort, exclude: Any) -> Sources:
    cards, sorters = (make_labels(x, len(x))[0] for x in (sort.cards, sort.sorters))
    names = [*cards, *sorters]
    chosen = () if exclude is None else choose_many("exclude", exclude, names, "card or sorter")
    gone = {names[at] for at in chosen}
    if both := gone.intersection(cards, sorters):
        raise InputError(f"`exclude` names {listed(sorted(both))}, both a card and a sorter.")
    kept = [at for at, card in enumerate(cards) if card not in gone]
    what = f"The pairs of {len(kept):,} cards for {len(sorters):,} sorters"
    require_memory(24 * len(sorters) * pair_count(len(kept)), what, "Check `transpose`.")
    labels, (first, second) = Labels(cards.take(kept)), np.triu_indices(len(kept), 1)
    matrices, idle = {}, []
    for sorter, piles in zip(sorters, sort.piles, strict=True):
        codes = np.unique(piles, return_inverse=True)[1].astype(np.float64)
        codes = np.where(list(map(_is_sorted, piles)), codes, np.nan)[kept]
        if np.count_nonzero(~np.isnan(codes)) < 2:
            idle.append(sorter)
        elif sorter not in gone:
            parted = np.abs(np.sign(codes[first] - codes[second]))
            matrices[sorter] = Dissimilarities(parted, labels).replace(notes=())
    if not matrices:
        raise InputError("Nobody has sorted two cards. Check the table's layout and `exclude`.")
    text = (
        f"Read as a card sort of {counted(len(labels), 'card')} by "
        f"{counted(len(matrices), 'sorter')} ({sort.layout}); see `kind`. Two cards are as unlike "
        "as the share of their sorters who parted them."
    )
    left = Note("idle-sorters", f"Left out {listed(idle)}, who sorted fewer than two cards.")
    return CardSorts(matrices, notes=[Note("sorts", text), *[left] * bool(idle)])
