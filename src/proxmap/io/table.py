"""Making a table of objects by features from a layout."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations, compress

import numpy as np

from proxmap.core.arrays import Floats, Integers
from proxmap.core.labels import Labels, matches
from proxmap.core.result import Note
from proxmap.core.table import Table
from proxmap.errors import InputError, counted, listed
from proxmap.io import totals, vocabulary
from proxmap.io.cells import EMPTY, NUMBER, TEXT
from proxmap.io.layout import Layout, take_rows
from proxmap.io.numbers import read_numbers
from proxmap.io.options import Options, choose_many, name_list, unknown
from proxmap.io.roles import Roles, are_crossed, column_list, find_roles, names_groups

_MISSING_CODES = (-999, -999.9, -999.99, -9999, -9999.9, -99999)


@dataclass
class _Draft:
    values: Floats
    labels: Sequence[str] | None
    names: Sequence[str] | None
    metadata: dict[str, list[str]] = field(default_factory=dict)

    def without(self, rows: list[int], columns: list[int]) -> "_Draft":
        if not rows and not columns:
            return self
        kept = np.ones(len(self.values), dtype=bool)
        kept[rows] = False
        return _Draft(
            np.delete(self.values[kept], columns, axis=1),
            self.labels and list(compress(self.labels, kept)),
            self.names and [name for at, name in enumerate(self.names) if at not in columns],
            {name: list(compress(cells, kept)) for name, cells in self.metadata.items()},
        )


def build_table(layout: Layout, options: Options, as_metadata: bool = False) -> Table:
    """Return the table, with a note on every row and column that is not in it.

    Metadata keeps its rows without values, and may name groups by numbers and words alike.
    """
    notes = [*layout.grid.notes, *layout.notes()]
    judged = _rows_with_values(layout)
    _refuse_overlong_rows(layout, judged)
    roles = find_roles(layout, judged, options.label_column)
    notes += roles.notes
    rows, roles = _select(layout, roles, options)
    if as_metadata:
        groups = [column for column in roles.numeric if names_groups(layout, rows, column)]
        roles.numeric = [column for column in roles.numeric if column not in groups]
        roles.text += groups
    else:
        rows = _drop_empty_rows(layout, rows, roles, notes)
        notes += _long_form_notes(layout, rows, roles)
    notes += _column_notes(layout, roles)
    if not (roles.numeric or roles.text or roles.codes) or not len(rows):
        raise InputError(
            f"No feature is left beside labels such as {layout.grid.quote(layout.body[0])}. "
            "Check `separator`, `header` and `exclude`."
        )
    values, number_notes = read_numbers(layout, rows, roles.numeric, options.decimal)
    notes += [*number_notes, *_blank_missing_codes(layout, values, roles.numeric)]
    names = _headings(layout, roles.numeric) if layout.header else None
    draft = _Draft(values, _labels(layout, rows, roles.label, notes), names)
    if options.transpose:
        draft = _Draft(values.T.copy(), names, draft.labels)
    else:
        texts = sorted([*roles.text, *roles.codes])
        for name, column in zip(_headings(layout, texts, distinct=True), texts, strict=True):
            draft.metadata[name] = _metadata(layout, rows, column)
    if not options.keep_totals:
        draft = _drop_totals(draft, options, notes)
    if layout.names[layout.columns[0]].lower() == "#otu id" and not options.transpose:
        notes.append(Note("orientation", "The objects are OTUs; `transpose` makes them samples."))
    # Table copies a caller's array, but not a buffer, and nobody else holds this one.
    cells = draft.values.data if draft.values.size else draft.values
    return Table(
        cells,
        draft.labels,
        draft.names,
        metadata=draft.metadata,
        notes=notes,
    )


def _rows_with_values(layout: Layout) -> Integers:
    """Return the body without its section titles, which would blur what the first column is."""
    if len(layout.columns) == 1:
        return layout.body
    beside = layout.kinds[:, layout.columns[1] :].max(axis=1) > EMPTY
    return layout.body if beside.all() or not beside.any() else layout.body[beside]


def _refuse_overlong_rows(layout: Layout, rows: Integers) -> None:
    """Refuse numbers beyond the header's end: a separator inside a cell has shifted them."""
    grid = layout.grid
    if not layout.header or grid.line_noun != "line":
        return
    length = max(len(grid.texts.row(row)) for row in layout.header)
    length = max(length, *(column + 1 for column in layout.columns if layout.names[column]), 0)
    beyond = (take_rows(grid.kinds, rows)[:, length:] >= NUMBER).any(axis=1)
    if beyond.any():
        row = rows[beyond.argmax()]
        raise InputError(
            f"The header has {counted(length, 'cell')}, but {grid.line(row)} ({grid.quote(row)}) "
            "has more. Quote any cell that holds the separator, or see `separator` and `header`."
        )


def _select(layout: Layout, roles: Roles, options: Options) -> tuple[Integers, Roles]:
    """Apply `features` and `exclude`, before any cell that they leave out can be refused."""
    rows = layout.body
    if options.features is None and options.exclude is None:
        return rows, roles
    columns = sorted([*roles.numeric, *roles.codes, *roles.text, *roles.empty])
    names = [layout.names[column] for column in columns]
    if not layout.header:
        numbers = dict(zip(roles.numeric, range(1, len(columns) + 1), strict=False))
        names = [f"X{numbers[column]}" if column in numbers else "" for column in columns]
    if roles.label is None:
        labels = [str(number) for number in range(1, len(rows) + 1)]
    else:
        labels = layout.grid.column(roles.label, rows)
    kept_rows, kept = np.ones(len(rows), dtype=bool), set(columns)
    if options.features is not None and options.transpose:
        kept_rows[:] = False
        kept_rows[choose_many("features", options.features, labels, "row")] = True
    elif options.features is not None:
        chosen = [columns[at] for at in choose_many("features", options.features, names, "column")]
        if blank := [column for column in chosen if column in roles.empty]:
            raise InputError(f"`features` names {column_list(layout, blank)}, which has no value.")
        codes = [column for column in roles.codes if column not in chosen]
        numeric = [column for column in chosen if column not in roles.text]
        text = [column for column in chosen if column in roles.text] or roles.text
        roles = replace(roles, numeric=numeric, codes=codes, text=text, empty=[])
    if options.exclude is not None:
        wanted = name_list(options.exclude, [*labels, *names])
        in_rows, in_columns = matches(wanted, labels), matches(wanted, names)
        if absent := [name for name in wanted if not in_rows[name] and not in_columns[name]]:
            raise unknown("exclude", absent, [*labels, *names], "row or column")
        for name in wanted:
            kept_rows[in_rows[name]] = False
            kept -= {columns[at] for at in in_columns[name] if not in_rows[name]}
    parts = (roles.numeric, roles.codes, roles.text, roles.empty)
    numeric, codes, text, empty = ([c for c in part if c in kept] for part in parts)
    return rows[kept_rows], replace(roles, numeric=numeric, codes=codes, text=text, empty=empty)


def _drop_empty_rows(layout: Layout, rows: Integers, roles: Roles, notes: list[Note]) -> Integers:
    """Leave out the rows with no value. A category counts as a value; a code does not."""
    grid = layout.grid
    kinds = take_rows(grid.kinds, rows)
    valued = kinds[:, roles.numeric or roles.text].max(axis=1, initial=EMPTY) >= TEXT
    if valued.all() or not valued.any():
        return rows
    for column in roles.text:
        cells = grid.column(column, rows[valued][:5000])
        if 1 < len(set(cells)) <= len(cells) / 2 and layout.names[column] and all(cells):
            valued |= np.isin(grid.column(column, rows), cells)
    if len(dropped := rows[~valued]):
        cells = grid.column(layout.columns[0] if roles.label is None else roles.label, dropped)
        names = [cell[:60] or grid.line(row) for cell, row in zip(cells, dropped, strict=True)]
        text = f"Left out {counted(len(names), 'row')} with no number: {listed(names)}."
        notes.append(Note("empty-rows", text))
    return rows[valued]


def _column_notes(layout: Layout, roles: Roles) -> list[Note]:
    """Say which columns are no features, and drop unnamed ones that hold only stray cells."""
    stray = []
    if any(layout.names):
        unnamed = [c for c in [*roles.numeric, *roles.text] if not layout.names[c]]
        stray = [column for column in unnamed if _is_stray(layout, column)]
        gone = set(stray)
        roles.numeric = [column for column in roles.numeric if column not in gone]
        roles.text = [column for column in roles.text if column not in gone]
    empty = [column for column in roles.empty if layout.names[column] or not layout.header]
    return [
        Note(code, text.format(column_list(layout, columns)))
        for code, columns, text in [
            ("empty-columns", empty, "Left out for having no value: {}."),
            ("stray-columns", stray, "Left out, with no heading and only flags or remarks: {}."),
            ("code-columns", roles.codes, "Taken as codes and kept as text: {}; see `features`."),
            ("text-columns", roles.text, "Kept as text, beside the numeric features: {}."),
        ]
        if columns
    ]


def _long_form_notes(layout: Layout, rows: Integers, roles: Roles) -> list[Note]:
    """Point out a table that has a row for each value, rather than for each object."""
    if len(roles.numeric) != 1:
        return []
    keys = [column for column in (roles.label, *roles.text, *roles.codes) if column is not None]
    for two in combinations(sorted(keys)[:10], 2):
        if are_crossed(layout, rows, *two):
            one, other = map(layout.title, two)
            text = (
                f"Each row is an object, but holds one value, for {one} and {other} together. To "
                "compare either, pivot the table so that the other becomes the columns."
            )
            return [Note("long-table", text)]
    return []


def _blank_missing_codes(layout: Layout, values: Floats, columns: list[int]) -> list[Note]:
    """Make gaps of -999 and its like, in columns where nothing else comes near them."""
    if not np.fmin.reduce(values, axis=None, initial=0) <= _MISSING_CODES[0]:
        return []
    coded = []
    for at in np.flatnonzero(np.isin(np.fmin.reduce(values), _MISSING_CODES)).tolist():
        cells = values[:, at]
        is_code = np.isin(cells, _MISSING_CODES)
        if not (cells[~is_code] < _MISSING_CODES[0] / 10).any():
            cells[is_code] = np.nan
            coded.append(columns[at])
    text = f"Codes such as -999 were read as missing in {column_list(layout, coded)}."
    return [Note("missing-codes", text)] if coded else []


def _is_stray(layout: Layout, column: int) -> bool:
    filled = layout.body[layout.kinds[:, column] != EMPTY]
    if 2 * len(filled) < len(layout.body):
        return True
    cells = layout.grid.column(column, filled[:200])
    return all(vocabulary.FLAG.fullmatch(cell) for cell in cells)


def _headings(layout: Layout, columns: list[int], distinct: bool = False) -> list[str]:
    names = [layout.names[column] or f"column {column + 1}" for column in columns]
    if distinct and len(set(names)) < len(names):
        return [f"{name} ({column + 1})" for name, column in zip(names, columns, strict=True)]
    return names


def _labels(
    layout: Layout, rows: Integers, column: int | None, notes: list[Note]
) -> Sequence[str] | None:
    if column is None:
        return None
    labels = layout.grid.column(column, rows)
    if len(blank := np.flatnonzero(take_rows(layout.grid.kinds[:, column], rows) == EMPTY)):
        for at in blank.tolist():
            labels[at] = labels[at] or layout.grid.line(rows[at])
        text = (
            f"Rows without a label are named by their place: {listed([labels[k] for k in blank])}."
        )
        notes.append(Note("blank-labels", text))
    elif column in layout.grid.distinct_columns:
        return Labels(labels)
    return labels


def _metadata(layout: Layout, rows: Integers, column: int) -> list[str]:
    """Return a text column. Among words, "none" and "-" may be categories, but NA is a gap."""
    gaps = {"NA", "N/A", "n/a", "NaN", "nan", "NULL", "#N/A", "<NA>"}
    return ["" if cell in gaps else cell for cell in layout.grid.column(column, rows)]


def _drop_totals(draft: _Draft, options: Options, notes: list[Note]) -> _Draft:
    rows, doubtful = totals.total_rows(draft.values, draft.labels)
    chosen = options.features is not None
    columns = [] if chosen else totals.total_columns(draft.values, draft.names or [])
    for noun, found, names in ("row", rows, draft.labels), ("column", columns, draft.names):
        if found:
            text = (
                f"Left out {counted(len(found), noun)} of totals: "
                f"{listed([names[at] if names else at + 1 for at in found])}; see `keep_totals`."
            )
            notes.append(Note(f"totals-{noun}s", text))
    if doubtful:
        shown = listed([draft.labels[row] if draft.labels else row + 1 for row in doubtful])
        text = f"Kept as an object, though it may be a total or an average: {shown}; see `exclude`."
        notes.append(Note("possible-totals", text))
    return draft.without(rows, columns)
