"""Making a table of objects by features from a layout."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import compress
from typing import Any

import numpy as np

from proxmap.core import totals, vocabulary
from proxmap.core.arrays import Floats, Integers
from proxmap.core.columns import GLANCED_ROWS, JUDGED_ROWS, Column, repeats
from proxmap.core.labels import (
    choose_many,
    is_mentioned,
    loosely,
    matches,
    name_list,
    unknown,
)
from proxmap.core.long import Pivot, find_pivot, panel_notes
from proxmap.core.missing_codes import MissingCodes
from proxmap.core.result import Note
from proxmap.core.roles import (
    CHOSEN,
    CHOSEN_LABEL,
    KEY,
    MOTHUR_LABEL,
    NO_VALUE,
    SHARED_KEY,
    TURNED,
    Roles,
)
from proxmap.core.rules import Decision, Evidence, Role
from proxmap.core.table import Extremes, Table, Unshared
from proxmap.core.taxa import name_taxa
from proxmap.errors import InputError, counted, listed
from proxmap.io.cells import AFFIXED, EMPTY, NUMBER, TEXT
from proxmap.io.layout import QUOTED_CELL, Layout, take_rows
from proxmap.io.numbers import as_index, has_bad_cell, holds_numbers, read_numbers
from proxmap.io.options import Options
from proxmap.io.rows import with_whole_names

_TICKS = ({"x", ""}, {"X", ""})
# Groups that are numbered are few, and their numbers small.
_FEW_GROUPS, _HIGHEST_GROUP = 12, 99


@dataclass
class _Draft:
    values: Floats
    labels: Sequence[str] | None
    names: Sequence[str] | None
    metadata: dict[str, list[str]] = field(default_factory=dict)
    extremes: Extremes | None = None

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


@dataclass
class _Log:
    """What was decided on the way: for people, and for programs."""

    notes: list[Note]
    decisions: list[Decision] = field(default_factory=list)

    def note(self, code: str, text: str) -> None:
        self.notes.append(Note(code, text))


def build_table(
    layout: Layout,
    options: Options,
    as_metadata: bool = False,
    key: int | None = None,
    needed: Collection[str] | None = None,
) -> Table:
    """Return the table, with a note on every row and column that is not in it.

    Metadata keeps its rows without values, may name groups by numbers and words alike, and is
    labelled by its `key` if it has one. A bad cell outside the `needed` columns costs its column.
    """
    log = _Log([*layout.grid.notes, *layout.notes()])
    layout = with_whole_names(layout, log.notes)
    judged = _rows_with_values(layout)
    _refuse_overlong_rows(layout, judged)
    columns = describe_columns(layout, judged, layout.columns, as_metadata)
    roles = find_roles(layout, columns, options, key)
    if needed is not None:
        _drop_bad_columns(layout, roles, needed, log)
    if pivot := _find_pivot(layout, roles, options):
        draft = _pivoted(layout, judged, pivot, options, log)
        places = []
    else:
        if options.keys and options.label_column is None and not options.transpose:
            options = replace(options, transpose=roles.meet(options.keys) and not options.features)
            if options.transpose:
                roles = find_roles(layout, columns, options, key)
                log.notes.append(TURNED)
        if options.label_column is None and key is None:
            log.notes += _label_notes(layout, roles)
        draft = _as_it_stands(layout, roles, options, as_metadata, log)
        places = roles.of(Role.FEATURE)
    if not options.keep_totals:
        draft = _drop_totals(draft, roles, places, options, log)
    if layout.names[layout.columns[0]].lower() == "#otu id" and not (options.transpose or pivot):
        log.note("orientation", "The objects are OTUs; `transpose` makes them samples.")
    return Table(
        Unshared(draft.values, draft.extremes),
        draft.labels,
        draft.names,
        metadata=draft.metadata,
        orders=layout.grid.orders,
        nominal=layout.grid.nominal,
        notes=log.notes,
        roles=roles.decisions() + log.decisions,
    )


def _drop_bad_columns(layout: Layout, roles: Roles, needed: Collection[str], log: _Log) -> None:
    """Leave out spare columns with a bad cell. The note quotes none, as they may be private."""
    spare = [at for at in roles.of(Role.FEATURE) if not is_mentioned(layout.names[at], needed)]
    if bad := [at for at in spare if has_bad_cell(layout, layout.body, at)]:
        roles.rules = {at: rule for at, rule in roles.rules.items() if at not in bad}
        text = f"Left out, for a cell that is no number among numbers: {layout.listed(bad)}."
        log.note("bad-columns", f"{text} Name one in `variables` to be shown the cell.")


def _as_it_stands(
    layout: Layout, roles: Roles, options: Options, as_metadata: bool, log: _Log
) -> _Draft:
    """Take a row for each object or, with `transpose`, a column."""
    rows = _select(layout, roles, options)
    numeric = roles.of(Role.FEATURE)
    texts = sorted(roles.of(Role.TEXT) + roles.of(Role.IDENTIFIER))
    if not as_metadata:
        rows = _drop_empty_rows(layout, rows, roles, log)
        log.notes += panel_notes(roles)
    log.notes += _column_notes(layout, roles)
    if not (numeric or texts) or not len(rows):
        raise InputError(
            f"No feature is left beside labels such as {layout.grid.quote(layout.body[0])}. "
            "Check `separator`, `header` and `exclude`."
        )
    values, extremes = _numbers(layout, rows, numeric, options, log)
    names = _headings(layout, numeric) if layout.header else None
    labels = _labels(layout, rows, roles.label, log)
    headings = zip(_headings(layout, texts, distinct=True), texts, strict=True)
    metadata = {name: _metadata(layout, rows, at) for name, at in headings}
    if not options.transpose:
        return _Draft(values, labels, names, metadata, extremes)
    if labels:
        labels, said = name_taxa(labels, metadata)
        log.notes += said
    return _Draft(values.T.copy(), names, labels)


def _numbers(
    layout: Layout, rows: Integers, columns: list[int], options: Options, log: _Log
) -> tuple[Floats, Extremes | None]:
    """Return the values with gaps for their codes, and their extremes unless those have changed."""
    values, notes = read_numbers(layout, rows, columns, options.decimal)
    extremes, codes = Extremes.of_rows(values), MissingCodes(options.na_values)
    blanked = codes.blank(values, _headings(layout, columns), extremes.lowest)
    log.notes += notes + blanked
    return values, None if blanked else extremes


def _find_pivot(layout: Layout, roles: Roles, options: Options) -> Pivot | None:
    if options.label_column is not None and roles.label is None and options.kind != "long":
        return None
    # To name columns of the file as features is to say that they are so already.
    names = [name for name in layout.names if name]
    chosen = matches(name_list(options.features or [], names), names)
    if any(chosen.values()) and options.kind != "long":
        return None
    value = next((layout.names.index(names[at[0]]) for at in chosen.values() if at), None)
    return find_pivot(roles, options.kind, roles.label if options.label_column else None, value)


def _pivoted(layout: Layout, rows: Integers, pivot: Pivot, options: Options, log: _Log) -> _Draft:
    """Spread a long table. `features` and `exclude` then speak of the wide one."""
    cells, _ = _numbers(layout, rows, [pivot.value.place], options, log)
    values, notes = pivot.spread(cells[:, 0])
    log.notes += notes
    labels, names = pivot.labels, pivot.names
    draft = _Draft(values, labels, names, pivot.metadata)
    if options.transpose:
        draft, labels, names = _Draft(values.T.copy(), names, labels), names, labels
    gone_rows, gone_columns = _excluded(options.exclude, labels, names)
    wanted = name_list(options.features or [], names)
    if wanted := [name for name in wanted if loosely(name) != loosely(pivot.value.name)]:
        kept = choose_many("features", wanted, names, "feature")
        gone_columns += [at for at in range(len(names)) if at not in kept]
    return draft.without(gone_rows, gone_columns)


def _excluded(exclude: Any, labels: list[str], names: list[str]) -> tuple[list[int], list[int]]:
    """Return the rows and the columns that `exclude` names. A name that both have is a row's."""
    wanted = [] if exclude is None else name_list(exclude, [*labels, *names])
    in_rows, in_columns = matches(wanted, labels), matches(wanted, names)
    if absent := [name for name in wanted if not in_rows[name] and not in_columns[name]]:
        raise unknown("exclude", absent, [*labels, *names], "row or column")
    rows = [at for name in wanted for at in in_rows[name]]
    return rows, [at for name in wanted if not in_rows[name] for at in in_columns[name]]


def describe_columns(
    layout: Layout, rows: Integers, places: list[int], as_metadata: bool
) -> list[Column]:
    """Describe some columns for the rules, judging by some rows of the body."""
    grid, kinds = layout.grid, take_rows(layout.grid.kinds, rows)

    def cells(place: int, some: slice) -> list[str]:
        return layout.cells(place, rows[some])

    def numbers(place: int) -> Floats:
        return take_rows(grid.values[:, place], rows)

    highest, has_words = kinds.max(axis=0).tolist(), (kinds == TEXT).any(axis=0).tolist()
    columns, types = [], _declared_types(layout)
    for place in places:
        column = Column(
            name=layout.names[place],
            place=place,
            holds="numbers",
            length=len(rows),
            cells=partial(cells, place),
            numbers=partial(numbers, place),
            is_typed=False,
            is_index=place < grid.index_columns,
            has_words=has_words[place],
        )
        columns.append(column)
        if not column.name:
            filled = int(np.count_nonzero(layout.kinds[:, place]))
            column.is_mostly_blank = 2 * filled < len(layout.body)
        if types.get(place) == "categorical":
            column.holds, column.is_category = "text", True
            continue
        if NUMBER <= highest[place] < AFFIXED and not column.has_words:
            continue
        if not holds_numbers(layout, rows, place):
            is_empty = _is_empty(column, highest[place], place == layout.columns[0])
            column.holds = "nothing" if is_empty else "text"
        elif as_metadata and _names_groups(column):
            column.holds = "text"
    return columns


def _declared_types(layout: Layout) -> dict[int, str]:
    """Return the types that QIIME 2's metadata give their columns, in a row under the header."""
    for row in [*layout.header, *layout.skipped[:1]]:
        if (cells := layout.grid.row(row))[0].lower() == "#q2:types":
            return dict(enumerate(map(str.lower, cells)))
    return {}


def _is_empty(column: Column, highest_kind: int, is_first: bool) -> bool:
    """Whether there are only gaps. Labels may look like signs for missing, and crosses be ticks."""
    if highest_kind == EMPTY or highest_kind >= TEXT or is_first:
        return highest_kind == EMPTY
    return set(column.cells(slice(GLANCED_ROWS))) not in _TICKS


def _names_groups(column: Column) -> bool:
    """Whether the numbers beside a column's words are few and whole, as in 1, 2 and 2b."""
    numbers = np.unique(column.given)
    return column.is_whole and len(numbers) <= _FEW_GROUPS and numbers[-1] <= _HIGHEST_GROUP


def find_roles(layout: Layout, columns: list[Column], options: Options, key: int | None) -> Roles:
    """Give each column its role, with the labels where the options or a `key` put them."""
    first, wanted = layout.columns[0], options.label_column
    label = key if wanted is None else layout.label_column(wanted)
    # To ask for no labels is to say that the first column is data, unless it is headed as codes.
    is_data = wanted is not None and label is None
    is_data &= not vocabulary.CODE.fullmatch(layout.names[first])
    roles = Roles(columns, Evidence.WEAK, [first] if is_data else [], options.transpose)
    if wanted is not None or key is not None:
        roles.set_label(label, KEY if wanted is None else CHOSEN_LABEL)
    else:
        roles.find_label()
    return roles


def _label_notes(layout: Layout, roles: Roles) -> list[Note]:
    """Say where the labels were found, unless that is where anyone would look."""
    if (label := roles.label) is None:
        text = "No column names the objects, so they are numbered; see `label_column`."
        return [Note("label-column", text)] if layout.header else []
    is_number = roles.columns[label].holds == "numbers"
    is_unheaded = layout.header and not layout.names[label]
    is_usual = label == layout.columns[0] and (not is_number or is_unheaded)
    if is_usual or roles.rules[label] is MOTHUR_LABEL:
        return []
    what = ", whose numbers are no feature" if is_number else ""
    what = ", which the metadata has too" if roles.rules[label] is SHARED_KEY else what
    return [
        Note("label-column", f"The labels are {layout.title(label)}{what}; see `label_column`.")
    ]


def _rows_with_values(layout: Layout) -> Integers:
    """Return the body without its section titles, which would blur what the first column is."""
    if len(layout.columns) == 1:
        return layout.body
    beside = layout.beside > EMPTY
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


def _select(layout: Layout, roles: Roles, options: Options) -> Integers:
    """Apply `features` and `exclude` to the roles, before any cell that they leave out is refused.

    Return the rows that are left.
    """
    rows = layout.body
    if options.features is None and options.exclude is None:
        return rows
    columns = [column for column in roles.rules if column != roles.label]
    names = [layout.names[column] for column in columns]
    if not layout.header:
        numbered = {c: f"X{number}" for number, c in enumerate(roles.of(Role.FEATURE), 1)}
        names = [numbered.get(column, "") for column in columns]
    if roles.label is None:
        labels = [str(number) for number in range(1, len(rows) + 1)]
    else:
        labels = layout.cells(roles.label, rows)
    kept = np.ones(len(rows), dtype=bool)
    if options.features is not None and options.transpose:
        kept[:] = False
        kept[choose_many("features", options.features, labels, "row")] = True
    elif options.features is not None:
        chosen = choose_many("features", options.features, names, "column")
        _keep_features(layout, roles, [columns[at] for at in chosen])
    gone_rows, gone_columns = _excluded(options.exclude, labels, names)
    kept[gone_rows] = False
    for at in gone_columns:
        roles.rules.pop(columns[at], None)
    return rows[kept]


def _keep_features(layout: Layout, roles: Roles, chosen: list[int]) -> None:
    """Keep the chosen columns in their order, with the codes and, if none is text, all the text."""
    if blank := [column for column in chosen if roles.rules[column].role is Role.EMPTY]:
        raise InputError(f"`features` names {layout.listed(blank)}, which has no value.")
    picked = {c: roles.rules[c] if c in roles.texts else CHOSEN for c in chosen}
    stay = {Role.LABEL, Role.IDENTIFIER, *([] if roles.texts & set(chosen) else [Role.TEXT])}
    others = {c: rule for c, rule in roles.rules.items() if rule.role in stay and c not in picked}
    roles.rules = others | picked


def _drop_empty_rows(layout: Layout, rows: Integers, roles: Roles, log: _Log) -> Integers:
    """Leave out the rows with no value. A category counts as a value; a code does not."""
    grid, texts = layout.grid, roles.of(Role.TEXT)
    kinds = take_rows(grid.kinds, rows)
    valued = kinds[:, as_index(roles.of(Role.FEATURE) or texts)].max(axis=1, initial=EMPTY) >= TEXT
    if valued.all() or not valued.any():
        return rows
    for column in texts:
        cells = grid.column(column, rows[valued][:JUDGED_ROWS])
        if len(set(cells)) > 1 and repeats(cells) and layout.names[column] and all(cells):
            valued |= np.isin(grid.column(column, rows), cells)
    if len(dropped := rows[~valued]):
        cells = grid.column(layout.columns[0] if roles.label is None else roles.label, dropped)
        names = [x[:QUOTED_CELL] or grid.line(row) for x, row in zip(cells, dropped, strict=True)]
        text = f"Left out {counted(len(names), 'row')} with no number: {listed(names)}."
        log.note("empty-rows", text)
        log.decisions += [NO_VALUE.decided("row", name) for name in names]
    return rows[valued]


def _column_notes(layout: Layout, roles: Roles) -> list[Note]:
    """Say which columns are no features."""
    notes = []
    for role, code, text in [
        (Role.EMPTY, "empty-columns", "Left out for having no value: {}."),
        (Role.STRAY, "stray-columns", "Left out, with no heading and only flags or remarks: {}."),
        (Role.IDENTIFIER, "code-columns", "Taken as codes and kept as text: {}; see `features`."),
        (Role.TEXT, "text-columns", "Kept as text, beside the numeric features: {}."),
    ]:
        columns = roles.of(role)
        if role is Role.EMPTY and layout.header:
            columns = [column for column in columns if layout.names[column]]
        if columns:
            notes.append(Note(code, text.format(layout.listed(columns))))
    return notes


def _headings(layout: Layout, columns: list[int], distinct: bool = False) -> list[str]:
    names = [layout.heading(column) for column in columns]
    if distinct and len(set(names)) < len(names):
        return [f"{name} ({column + 1})" for name, column in zip(names, columns, strict=True)]
    return names


def _labels(layout: Layout, rows: Integers, column: int | None, log: _Log) -> Sequence[str] | None:
    if column is None:
        return None
    blank = np.flatnonzero(take_rows(layout.grid.kinds[:, column], rows) == EMPTY)
    if column in layout.grid.distinct_columns and not (len(blank) or layout.renamed):
        return layout.grid.distinct_columns[column](rows)
    labels = layout.cells(column, rows)
    if len(blank):
        for at in blank.tolist():
            labels[at] = labels[at] or layout.grid.line(rows[at])
        text = (
            f"Rows without a label are named by their place: {listed([labels[k] for k in blank])}."
        )
        log.note("blank-labels", text)
    return labels


def _metadata(layout: Layout, rows: Integers, column: int) -> list[str]:
    """Return a text column. Among words, "none" and "-" may be categories, but NA is a gap."""
    return ["" if cell in vocabulary.GAPS else cell for cell in layout.grid.column(column, rows)]


def _drop_totals(
    draft: _Draft, roles: Roles, places: list[int], options: Options, log: _Log
) -> _Draft:
    """Leave out the totals. `places` are those of the features in the file, if they have any."""
    names = draft.names if options.features is None else None
    found = totals.find_totals(draft.values, draft.labels, names)
    log.notes += found.notes
    # The record speaks of the file's rows and columns, which `transpose` has exchanged.
    in_rows, in_columns = found.in_rows, found.in_columns
    if options.transpose:
        in_rows, in_columns = in_columns, in_rows
    log.decisions += [rule.decided("row", name) for name, rule in in_rows.values()]
    roles.rules |= {places[at]: rule for at, (_, rule) in in_columns.items() if places}
    return draft.without(found.rows, list(found.in_columns))
