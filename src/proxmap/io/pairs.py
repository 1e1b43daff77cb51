"""Recognising a long list of pairs: two objects and a value, perhaps with a weight or a source."""

from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import combinations, pairwise

import numpy as np

from proxmap.core import vocabulary
from proxmap.core.arrays import Floats, Integers
from proxmap.core.labels import choose_many, matches, name_list, slips_among, slips_note
from proxmap.core.matrices import pair_count
from proxmap.core.result import Note
from proxmap.core.similarities import sign_in_words
from proxmap.errors import InputError, counted
from proxmap.io.cells import EMPTY, TEXT
from proxmap.io.layout import Layout
from proxmap.io.matrix import RawMatrix, caption, empty_square, mirror_gaps
from proxmap.io.numbers import has_stars, holds_numbers, read_numbers
from proxmap.io.options import Options

# A list of pairs has few columns. In a wider one, the objects come first and have telling headings.
_MOST_COLUMNS, _LEADING_COLUMNS = 8, 4
# So many rows show whether they are pairs.
_SAMPLE_ROWS = 20_000
# One row in so many may repeat a pair by mistake; more, and the rows are something else.
_REPEATS_ONE_IN = 20
# Two columns of numbers list all pairs of fewer objects by chance.
_FEWEST_NUMBERED = 5
# The objects' values with themselves may differ by this share of the largest value.
_SELF_ROUNDING = 1e-3
# A list with less than this share of all pairs is likely a graph's edges.
_THIN = 0.25
_OFFER = "Set `lengths`, or call `shortest_paths`, to measure along a graph's edges."


@dataclass
class _Columns:
    first: int
    second: int
    value: int
    weight: int | None
    source: int | None
    unused: list[int]
    #: Further columns of values, in a list that gives each source a column.
    more: list[int] = field(default_factory=list)


def find_pairs(layout: Layout, options: Options) -> list[RawMatrix]:
    """Return a matrix for each source, or none if the cells are no list of pairs."""
    insists = bool(options.for_matrices)
    if len(layout.columns) == 2 and options.lengths:
        return [_adjacency(layout, options)]
    if len(layout.columns) < 3:
        return _unless_edges(layout, options)
    candidates = _object_columns(layout, insists)
    if not candidates:
        return []
    rows = layout.body[layout.kinds[:, layout.columns[1] :].max(axis=1) >= TEXT]
    if len(rows) and _is_total(layout, rows[-1]):
        layout = replace(layout, below=np.append(rows[-1], layout.below))
        rows = rows[:-1]
    sample = rows[:_SAMPLE_ROWS]
    numeric = [column for column in layout.columns if holds_numbers(layout, sample, column)]
    for first, second in candidates:
        columns = _assign(layout, first, second, numeric, options)
        if columns and first not in numeric and options.header is None:
            _refuse_pair_as_header(layout, sample, columns)
        if columns and _lists_pairs(layout, sample, columns, first in numeric, insists):
            return _matrices(layout, rows, columns, options)
    is_told = options.kind == "pairs" or options.lengths
    if is_told and (columns := _assign(layout, *candidates[0], numeric, options)):
        return _matrices(layout, rows, columns, options)
    return _unless_edges(layout, options)


def _adjacency(layout: Layout, options: Options) -> RawMatrix:
    """Return the matrix of a graph whose edges are listed without values."""
    ends = [list(layout.grid.column(column, layout.body)) for column in layout.columns]
    headings, notes = [layout.names[column] for column in layout.columns], layout.notes()
    # Among nothing but names, the first edge passes for a header.
    if layout.header and options.header is None and {*ends[0], *ends[1]} & {*headings} - {""}:
        ends, notes = [[name, *names] for name, names in zip(headings, ends, strict=True)], []
    labels = list(dict.fromkeys(ends[0] + ends[1]))
    if "" in labels:
        raise InputError("An edge lacks one of its nodes. Name both of each.")
    square = empty_square(len(labels), 1)
    square[_positions(ends[0], labels), _positions(ends[1], labels)] = 1
    return RawMatrix(square, labels, [*layout.grid.notes, *notes])


def _unless_edges(layout: Layout, options: Options) -> list[RawMatrix]:
    """Find no pairs, but refuse a graph's edges, whose nodes' numbers would become features."""
    names = [layout.names[column].lower() for column in layout.columns]
    if options.kind is None and len(names) <= 3 and names[:2] == ["source", "target"]:
        raise InputError(
            f"Columns source and target list a graph's edges, with no distances. {_OFFER} If "
            "they are features, set `kind` to table."
        )
    return []


def _object_columns(layout: Layout, insists: bool) -> list[tuple[int, int]]:
    """Return the columns that may hold the two objects, those headed so first."""
    leading = layout.columns[:_MOST_COLUMNS]
    is_wide = len(layout.columns) > _MOST_COLUMNS and not insists
    adjacent = list(pairwise(leading[:_LEADING_COLUMNS] if is_wide else leading))
    # Facts about the first object may stand between the two, if the values are named.
    is_valued = any(map(vocabulary.VALUE.fullmatch, layout.names[: 3 * _MOST_COLUMNS]))
    near = combinations(leading, 2) if is_valued else adjacent
    headed = [two for two in near if _headed_as_pair(layout, *two)]
    return list(dict.fromkeys(headed + adjacent)) if headed or not is_wide else []


def _is_total(layout: Layout, row: int) -> bool:
    """Whether a row has gaps, and a word such as "Total" in place of its two objects."""
    cells, kinds = layout.grid.row(row), layout.grid.kinds[row, layout.columns]
    words = [cells[layout.columns[at]] for at in np.flatnonzero(kinds == TEXT)]
    return len(words) == 1 and EMPTY in kinds and vocabulary.names_margin(words[0])


def _headed_as_pair(layout: Layout, first: int, second: int) -> bool:
    return bool(vocabulary.PAIR.fullmatch(f"{layout.names[first]}\n{layout.names[second]}"))


def _refuse_pair_as_header(layout: Layout, rows: Integers, columns: _Columns) -> None:
    """Refuse a first pair that has a word for its value, and so looks like a header."""
    if not layout.header or layout.grid.header is not None:
        return
    row, two = layout.header[-1], (columns.first, columns.second)
    one, other = (layout.grid.cell(row, column) for column in two)
    pairs = set(map(frozenset, zip(*(layout.grid.column(c, rows) for c in two), strict=True)))
    is_left_out = one != other and {one, other} not in pairs
    is_headed = vocabulary.PAIR.fullmatch(f"{one}\n{other}")
    if is_left_out and not is_headed and {one, other} <= set().union(*pairs):
        cell = layout.grid.cell(row, columns.value)
        raise InputError(
            f"{cell[:60]!r} in {layout.grid.line(row)}, column {columns.value + 1} is not a "
            f"number, though {one} – {other} is a pair. Correct the cell or write NA; if that line "
            "is the header, set `header`."
        )


def _assign(
    layout: Layout, first: int, second: int, numeric: list[int], options: Options
) -> _Columns | None:
    """Give the columns beside the two of objects their parts, by heading or else by place."""
    names = layout.names
    rest = [column for column in layout.columns if column not in (first, second)]
    source = next((c for c in rest if vocabulary.SOURCE.fullmatch(names[c])), None)
    values = [column for column in rest if column in numeric and column != source]
    values.sort(key=lambda c: (not vocabulary.VALUE.fullmatch(names[c]), c < first))
    if options.features is not None:
        found = matches(name_list(options.features, names), names)
        values.sort(key=lambda column: [column] not in found.values())
    if not values:
        return None
    value, *others = values
    # Without headings, one number after the value is its weight; more are a program's details.
    after = [column for column in rest if column > value]
    if not layout.header and (len(after) > 1 or not set(after) <= set(numeric)):
        others = []
    weights = (c for c in others if vocabulary.WEIGHT.fullmatch(names[c]) or not names[c])
    weight = next((column for column in weights if column > second), None)
    unused = [column for column in rest if column not in (source, value, weight)]
    if source is None:
        sample = layout.body[:_SAMPLE_ROWS]
        for column in (c for c in unused if c < first or c not in numeric):
            cells = layout.grid.column(column, sample)
            if 2 * len(set(cells)) <= len(cells) and _repeats(layout, sample, [first, second]):
                source = column
                unused.remove(column)
                break
    columns = _Columns(first, second, value, weight, source, unused)
    is_named = vocabulary.VALUE.fullmatch(names[value]) or options.features is not None
    if source is None and weight is None and first not in numeric and not is_named:
        columns.more = [column for column in unused if column in others and column > second]
        columns.unused = [column for column in unused if column not in columns.more]
    return columns


def _repeats(layout: Layout, rows: Integers, columns: list[int]) -> int:
    """Count the rows that repeat an earlier one in some columns."""
    return len(rows) - len(set(zip(*(layout.grid.column(c, rows) for c in columns), strict=True)))


def _objects(
    layout: Layout, rows: Integers, columns: _Columns
) -> tuple[list[str], list[str], dict[str, str]]:
    """Return each pair's two objects in their usual spelling, and the slips that were mended."""
    firsts, seconds = (layout.grid.column(c, rows) for c in (columns.first, columns.second))
    if not (slips := slips_among(Counter(firsts + seconds))):
        return firsts, seconds, slips
    mended = [[slips.get(name, name) for name in names] for names in (firsts, seconds)]
    values = np.nan_to_num(layout.grid.values[rows, columns.value])
    # Two spellings with a value between them are two objects.
    pairs = zip(firsts, seconds, *mended, values, strict=True)
    if any(a != b and one == other and value for a, b, one, other, value in pairs):
        return firsts, seconds, {}
    return mended[0], mended[1], slips


def _lists_pairs(
    layout: Layout, rows: Integers, columns: _Columns, by_number: bool, insists: bool
) -> bool:
    """Whether two columns draw on one set of objects, and name each pair once."""
    two = [columns.first, columns.second]
    values = layout.grid.numbers(rows, two)
    if by_number and not (values == np.round(values)).all():
        return False
    firsts, seconds, _ = _objects(layout, rows, columns)
    objects, shared = {*firsts, *seconds}, set(firsts) & set(seconds)
    headed = _headed_as_pair(layout, *two)
    valued = bool(vocabulary.VALUE.fullmatch(layout.names[columns.value]))
    if len(objects) < 3 or "" in objects:
        return False
    if by_number and not insists and any(layout.names[column] for column in columns.unused):
        return False
    if (insists and shared) or (headed and (shared or valued) and (valued or not by_number)):
        return True
    if not shared:
        return False
    keys = two if columns.source is None else [columns.source, *two]
    # Columns that have headings of their own make a table of any list that is not full.
    spare = [c for c in columns.unused if c != layout.columns[0] and (layout.header or by_number)]
    same = np.array([a == b for a, b in zip(firsts, seconds, strict=True)])
    is_square = len(objects) ** 2 in (len(rows), len(layout.body)) and not by_number
    if _repeats(layout, rows, keys) > len(rows) // _REPEATS_ONE_IN or (
        len(spare) > valued and not is_square
    ):
        return False
    given = np.nan_to_num(layout.grid.values[rows, columns.value])
    if same.any() and np.ptp(given[same]) > _SELF_ROUNDING * np.abs(given).max():
        return False
    pairs = {frozenset(pair) for pair in zip(firsts, seconds, strict=True) if pair[0] != pair[1]}
    complete = 2 * len(pairs) == len(objects) * (len(objects) - 1)
    if columns.more:
        return complete
    if by_number:
        return complete and len(objects) >= _FEWEST_NUMBERED - (headed or valued)
    return complete or (
        len(pairs) >= len(objects) and 2 * len(shared) >= min(len(set(firsts)), len(set(seconds)))
    )


def _matrices(
    layout: Layout, rows: Integers, columns: _Columns, options: Options
) -> list[RawMatrix]:
    grid = layout.grid
    if options.features is not None:
        choose_many("features", options.features, layout.names, "column")
    for column in columns.first, columns.second:
        if (blank := grid.kinds[rows, column] == EMPTY).any():
            where = f"{grid.line(rows[blank.argmax()])}, {layout.title(column)}"
            raise InputError(f"The name of an object is missing in {where}.")
    firsts, seconds, slips = _objects(layout, rows, columns)
    labels = list(
        dict.fromkeys(name for pair in zip(firsts, seconds, strict=True) for name in pair)
    )
    cells = _positions(firsts, labels) * len(labels) + _positions(seconds, labels)
    numeric = [columns.value, *columns.more, *([] if columns.weight is None else [columns.weight])]
    numbers, notes = read_numbers(layout, rows, numeric, options.decimal)
    notes = [*grid.notes, *layout.notes(), _note(layout, columns, len(rows)), *notes]
    notes += slips_note(slips)
    if len(rows) < _THIN * pair_count(len(labels)) and not options.lengths:
        notes.append(Note("few-pairs-listed", f"Most pairs are not listed, so missing. {_OFFER}"))
    shares = _by_source(layout, rows, columns, numbers)
    blank_square = empty_square(len(labels), len(shares))
    titles = caption(replace(layout, header=[]), labels)
    words = titles if sign_in_words(titles) or columns.more else layout.names[columns.value]
    found, starred = [], has_stars(layout, rows, numeric)
    for source, own, values in shares:
        given = ~np.isnan(values[:, 0])
        found.append(
            RawMatrix(blank_square.copy(), labels, list(notes), None, source, words, starred)
        )
        _fill(found[-1], layout, rows[own[given]], cells[own[given]], values[given], options)
    return found


def _by_source(
    layout: Layout, rows: Integers, columns: _Columns, numbers: Floats
) -> list[tuple[str | None, Integers, Floats]]:
    """Return each source's name, its positions among the rows, and its numbers."""
    everything = np.arange(len(rows))
    if columns.more:
        names = [layout.names[column] for column in (columns.value, *columns.more)]
        return [(name, everything, numbers[:, [at]]) for at, name in enumerate(names)]
    if columns.source is None:
        return [(None, everything, numbers)]
    owners = layout.grid.column(columns.source, rows)
    # A source may be named on its first row only.
    for at in range(1, len(owners)):
        owners[at] = owners[at] or owners[at - 1]
    names = list(dict.fromkeys(owners))
    owner = _positions(owners, names)
    parts = np.split(np.argsort(owner, kind="stable"), np.cumsum(np.bincount(owner))[:-1])
    return [(name, own, numbers[own]) for name, own in zip(names, parts, strict=True)]


def _positions(names: list[str], distinct: list[str]) -> Integers:
    where = {name: position for position, name in enumerate(distinct)}
    return np.fromiter(map(where.__getitem__, names), dtype=np.int64, count=len(names))


def _fill(
    matrix: RawMatrix,
    layout: Layout,
    rows: Integers,
    cells: Integers,
    numbers: Floats,
    options: Options,
) -> None:
    """Write the values into the square. A pair listed one way round stands for both."""
    square, values = matrix.square, numbers[:, 0]
    square.flat[cells] = values
    if (differs := square.flat[cells] != values).any():
        if options.asymmetry != "mean":
            twice = rows[cells == cells[differs.argmax()]]
            raise InputError(
                f"One pair has different values in {layout.grid.line(twice[0])} "
                f"({layout.grid.quote(twice[0])}) and {layout.grid.line(twice[-1])}. Add a column "
                "named source, set `asymmetry` to mean, or set `kind` to table."
            )
        _, pair = np.unique(cells, return_inverse=True)
        square.flat[cells] = (np.bincount(pair, values) / np.bincount(pair))[pair]
        matrix.notes.append(Note("repeated-pairs", "Repeated pairs were averaged."))
    mirror_gaps(square)
    if numbers.shape[1] > 1:
        weights = np.full_like(square, np.nan)
        weights.flat[cells] = np.nan_to_num(numbers[:, 1], nan=1)
        mirror_gaps(weights)
        matrix.weights = np.where(np.isnan(weights.T), 0, weights / 2 + weights.T / 2)


def _note(layout: Layout, columns: _Columns, count: int) -> Note:
    parts = [
        f"{what} {layout.listed(chosen)}"
        for what, chosen in [
            ("objects in", [columns.first, columns.second]),
            ("values in", [columns.value, *columns.more]),
            ("weights in", [] if columns.weight is None else [columns.weight]),
            ("sources in", [] if columns.source is None else [columns.source]),
            ("no use for", columns.unused),
        ]
        if chosen
    ]
    text = f"Read as a list of {counted(count, 'pair')}: {'; '.join(parts)}."
    return Note("pairs", f"{text} See `kind` and `features`.")
