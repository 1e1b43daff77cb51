"""Further facts about the objects, from a file or a frame, joined by label."""

import os
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np

from proxmap.core.columns import KEY_COLUMNS, Keys, find_key, key_matches
from proxmap.core.factors import as_variables, with_one_spelling
from proxmap.core.frames import Frame, held_column, is_frame
from proxmap.core.labels import Labels, is_mentioned
from proxmap.core.result import Note, withdrawn
from proxmap.core.table import Table
from proxmap.errors import InputError, counted, listed
from proxmap.io.formats import STANDARD_INPUT, FileName, open_file
from proxmap.io.layout import Layout, find_layout
from proxmap.io.numbers import OR_EXCLUDE
from proxmap.io.options import Options
from proxmap.io.read import main_sheet, reading
from proxmap.io.table import build_table, describe_columns

_BY_ORDER = Note("joined-by-order", "With no labels in common, rows were joined in order.")


def read_metadata(
    source: Any, labels: Iterable[str], needed: Collection[str] | None = None
) -> Table:
    """Return a table with one row for each label, in their order.

    `source` is a path, a `Table` or a data frame. Unless it has labels of its own, the column
    that has most of these is the one joined by.
    Labels match exactly or else regardless of letter case and of how a whole number is written.
    If the `needed` columns are named, any other with a bad cell is left out instead of refused.
    """
    wanted = labels if isinstance(labels, Labels) else Labels(map(str, labels))
    if not isinstance(source, str | os.PathLike):
        return _joined(as_variables(source, wanted), wanted, needed or ())
    with reading(source):
        try:
            return _joined(_read_table(source, wanted, needed), wanted, needed or ())
        except InputError as error:
            # That option is the main table's.
            raise InputError(str(error).replace(OR_EXCLUDE, "")) from None


def keys_of(source: Any) -> Keys | None:
    """Return what the main table could be joined by. Standard input can be read only once."""
    if is_frame(source):
        return Keys(Frame(source).described())
    if isinstance(source, Table):
        return None if source.labels.numbered else Keys([held_column("", 0, source.labels)])
    if not isinstance(source, str | os.PathLike) or source == STANDARD_INPUT:
        return None
    with reading(source):
        contents = open_file(source, Options(kind="table"))
        layout = find_layout(contents.grids[main_sheet(contents)])
    return Keys(describe_columns(layout, layout.body, layout.columns[:KEY_COLUMNS], True))


def keyed_layout(path: FileName, labels: Labels) -> tuple[Layout, int | None]:
    """Find the sheet and the column that have the labels; or else the main sheet, and None."""
    contents = open_file(path, Options(kind="table"))
    main = contents.grids[main_sheet(contents)]
    others = (grid for grid in contents.grids.values() if grid is not main and grid.kinds.any())
    for grid in main, *others:
        layout = find_layout(grid)
        columns = describe_columns(layout, layout.body, layout.columns[:KEY_COLUMNS], True)
        if key := find_key(columns, labels):
            # Where every cell is text, only the labels tell that the first row is no header.
            if key.name in labels.positions and not all(
                key_matches(labels, key.cells(slice(None))).values()
            ):
                layout = find_layout(grid, 0)
            return layout, key.place
    return find_layout(main), None


def _read_table(path: FileName, labels: Labels, needed: Collection[str] | None) -> Table:
    layout, key = keyed_layout(path, labels)
    options = Options(kind="table", keep_totals=True)
    table = build_table(layout, options, as_metadata=True, key=key, needed=needed)
    is_by_order = key is None and table.labels.numbered and labels.numbered
    return table.with_notes(_BY_ORDER) if is_by_order else table


def _joined(table: Table, labels: Labels, needed: Collection[str]) -> Table:
    named = [name for name in table.metadata if is_mentioned(name, needed)]
    table = with_one_spelling(table, named)
    # The other columns may be private, so no note quotes their cells.
    texts = with_one_spelling(table, table.metadata).metadata
    if changed := [name for name in texts if texts[name] != table.metadata[name]]:
        text = f"Names that differ in case, width or a final point are one in: {listed(changed)}."
        table = table.replace(metadata=texts).with_notes(Note("spellings", text))
    notes = withdrawn(table.notes, "text-columns", "label-column")
    spelled = _spelled_alike(table, labels)
    rows = labels.rows_in(spelled, "The metadata")
    if not set(labels) & set(spelled):
        notes.append(_BY_ORDER)
    if len(rows) < len(table):
        spare = [table.labels[row] for row in np.setdiff1d(np.arange(len(table)), rows)]
        text = f"No object for {counted(len(spare), 'row')} of the metadata: {listed(spare)}."
        notes.append(Note("unmatched-rows", text))
    part = table.take(rows)
    notes = [Note(note.code, f"Metadata: {note}") for note in notes]
    return part.replace(labels=labels, notes=notes)


def _spelled_alike(table: Table, labels: Labels) -> Labels:
    """Return the table's labels, in the objects' spelling where they are the same keys."""
    found, spelled = key_matches(labels, table.labels), list(table.labels)
    for label, positions in found.items():
        if positions and spelled[positions[0]] not in labels.positions:
            spelled[positions[0]] = label
    absent = (label for label, positions in found.items() if not positions)
    if twice := [label for label in absent if f"{label} (2)" in table.labels.positions]:
        raise InputError(f"The metadata has several rows for {listed(twice)}. Keep one of each.")
    return table.labels if table.labels == spelled else Labels(spelled)
