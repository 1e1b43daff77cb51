"""Further facts about the objects, from a file or a frame, joined by label."""

import os
from collections.abc import Iterable
from typing import Any

import numpy as np

from proxmap.core.labels import Labels, matches
from proxmap.core.result import Note
from proxmap.core.table import Table, as_table
from proxmap.errors import InputError, counted, listed
from proxmap.io.formats import Source, open_source
from proxmap.io.layout import Layout, find_layout
from proxmap.io.options import Options
from proxmap.io.read import main_sheet, reading
from proxmap.io.table import build_table

# The labels are looked for in so many of the first columns.
_KEYS = 30
_KEY_HEADING = "(labels)"


def read_metadata(source: Any, labels: Iterable[str]) -> Table:
    """Return a table with one row for each label, in their order.

    `source` is a path, a `Table` or a data frame. In a file, the column that has most of the
    labels is the one joined by. Labels match exactly or else regardless of letter case.
    """
    wanted = labels if isinstance(labels, Labels) else Labels(map(str, labels))
    if not isinstance(source, str | os.PathLike):
        return _joined(as_table(source), wanted)
    with reading(source):
        return _joined(_read_table(source, wanted), wanted)


def _read_table(path: Source, labels: Labels) -> Table:
    contents = open_source(path, Options(kind="table"))
    main = contents.grids[main_sheet(contents)]
    others = (grid for grid in contents.grids.values() if grid is not main and grid.kinds.any())
    for grid in main, *others:
        layout = find_layout(grid)
        counts = {c: _found(labels, grid.column(c, layout.body)) for c in layout.columns[:_KEYS]}
        column = max(counts, key=counts.__getitem__)
        # A feature may share a few numbers with numbered objects by chance.
        if 2 * counts[column] > len(labels) and _could_be_key(layout, column):
            # Where every cell is text, only the labels tell that the first row is no header.
            if layout.names[column] in labels.positions and counts[column] < len(labels):
                layout = find_layout(grid, 0)
            layout.names[column] = _KEY_HEADING
            options = Options(label_column=_KEY_HEADING, keep_totals=True)
            return build_table(layout, options, as_metadata=True)
    return build_table(find_layout(main), Options(keep_totals=True), as_metadata=True)


def _could_be_key(layout: Layout, column: int) -> bool:
    return 4 * len(set(layout.grid.column(column, layout.body))) >= 3 * len(layout.body)


def _found(labels: Labels, cells: list[str]) -> int:
    return sum(map(bool, matches(labels, cells).values()))


def _joined(table: Table, labels: Labels) -> Table:
    notes = [note for note in table.notes if note.code not in ("text-columns", "label-column")]
    spelled = _spelled_alike(table, labels)
    rows = labels.rows_in(spelled, "The metadata")
    if not set(labels) & set(spelled):
        text = "With no labels in common, rows were joined in order."
        notes.append(Note("joined-by-order", text))
    if len(rows) < len(table):
        spare = [table.labels[row] for row in np.setdiff1d(np.arange(len(table)), rows)]
        text = f"No object for {counted(len(spare), 'row')} of the metadata: {listed(spare)}."
        notes.append(Note("unmatched-rows", text))
    part = table.take(rows)
    notes = [Note(note.code, f"Metadata: {note}") for note in notes]
    return Table(part.values, labels, part.columns, metadata=part.metadata, notes=notes)


def _spelled_alike(table: Table, labels: Labels) -> Labels:
    """Return the table's labels, in the objects' spelling where only case or spacing differs."""
    found, spelled = matches(labels, table.labels), list(table.labels)
    for label, positions in found.items():
        if positions and spelled[positions[0]] not in labels.positions:
            spelled[positions[0]] = label
    absent = (label for label, positions in found.items() if not positions)
    if twice := [label for label in absent if f"{label} (2)" in table.labels.positions]:
        raise InputError(f"The metadata has several rows for {listed(twice)}. Keep one of each.")
    return table.labels if table.labels == spelled else Labels(spelled)
