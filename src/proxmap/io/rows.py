"""Which rows of a file's body are read, and under what names: slices, keys and wrapped names."""

from dataclasses import replace
from typing import Any

import numpy as np

from proxmap.core import vocabulary
from proxmap.core.columns import Column
from proxmap.core.frames import held_column
from proxmap.core.long import chosen_rows
from proxmap.core.missing_codes import MissingCodes
from proxmap.core.result import Note
from proxmap.core.roles import MOTHUR_HEADINGS
from proxmap.errors import InputError, listed
from proxmap.io.cells import EMPTY, NUMBER, SIGN, TEXT, Grid
from proxmap.io.layout import Layout


def mark_missing(grid: Grid, codes: MissingCodes) -> None:
    """Turn the words that `na_values` gives into signs for missing."""
    for column in range(grid.kinds.shape[1] if codes.words else 0):
        rows = np.flatnonzero(grid.kinds[:, column] == TEXT)
        grid.kinds[rows[[cell in codes.words for cell in grid.column(column, rows)]], column] = SIGN


def sliced(layout: Layout, where: Any, keeps_units: bool = False) -> Layout:
    """Keep the rows that `where` chooses. Of mothur's cut-offs, that is the first by default."""
    parts = _key_parts(layout)
    if where is None and (cutoffs := _cutoffs(layout))[1:]:
        where = {"label": cutoffs[0]}
        text = f"Read the first of the cut-offs {listed(cutoffs)}; `where` takes another, such as"
        layout.grid.notes.append(Note("cut-off", f"{text} label={cutoffs[1]}."))
    kept = np.ones(len(layout.body), dtype=bool)
    if where is not None:
        kept = chosen_rows([_column(layout, place) for place in layout.columns] + parts, where)
    varying = {part.name: np.array(part.cells(slice(None)))[kept].tolist() for part in parts}
    varying = {name: cells for name, cells in varying.items() if len(set(cells)) > 1}
    if "unit" in varying and not keeps_units:
        units = list(dict.fromkeys(varying["unit"]))
        raise InputError(
            f"The rows are in different units: {listed(units)}. Choose one with `where`, such as "
            f"unit={units[0]}. To keep them all, set `kind` to table."
        )
    if where is None:
        return layout
    rows = layout.body[kept]
    names = map(",".join, zip(*varying.values(), strict=True))
    return replace(layout, body=rows, renamed=dict(zip(rows.tolist(), names, strict=False)))


def _column(layout: Layout, place: int) -> Column:
    return Column(
        name=layout.names[place],
        place=place,
        holds="text",
        length=len(layout.body),
        cells=lambda some: layout.cells(place, layout.body[some]),
    )


def _cutoffs(layout: Layout) -> list[str]:
    if [name.lower() for name in layout.names[:3]] != MOTHUR_HEADINGS:
        return []
    return [cell for cell in dict.fromkeys(layout.cells(0, layout.body)) if cell != "label"]


def _key_parts(layout: Layout) -> list[Column]:
    r"""Return the columns that Eurostat joins in its first, under a heading like unit,geo\time."""
    first = layout.columns[0]
    heading, slash, _ = layout.names[first].partition("\\")
    if not slash or len(names := heading.split(",")) < 2:
        return []
    rows = [cell.split(",") for cell in layout.cells(first, layout.body)]
    if any(len(row) != len(names) for row in rows):
        return []
    parts = zip(names, zip(*rows, strict=True), strict=True)
    return [held_column(name, first, cells) for name, cells in parts]


def with_whole_names(layout: Layout, notes: list[Note]) -> Layout:
    """Join each name that runs over two rows, one of which holds nothing else.

    The second half is known by its small first letter, after a first half with a capital.
    """
    grid, body, first = layout.grid, layout.body, layout.columns[0]
    if len(layout.columns) < 2:
        return layout
    is_bare, has_number = layout.beside == EMPTY, layout.beside >= NUMBER
    are_halves = (is_bare[1:] & has_number[:-1]) | (is_bare[:-1] & has_number[1:])
    whole, halves = {}, set()
    for at in np.flatnonzero(are_halves & (np.diff(body) == 1)).tolist():
        start, end = grid.column(first, body[at : at + 2])
        row, half = (at + 1, at) if is_bare[at] else (at, at + 1)
        is_heading = any(map(vocabulary.OF_WHICH.fullmatch, (start, end)))
        # A title with a capital may stand over a whole list of names in small letters.
        is_title = is_bare[at] and any(
            x[:1].islower() for x in grid.column(first, body[at + 2 :][:1])
        )
        if (
            start[:1].isupper()
            and end[:1].islower()
            and not (is_heading or is_title or at in halves)
        ):
            whole[int(body[row])] = f"{start} {end}"
            halves.add(half)
    if not whole:
        return layout
    notes.append(Note("wrapped-names", f"Names that run over two rows: {listed(whole.values())}."))
    return replace(layout, body=np.delete(body, list(halves)), renamed=layout.renamed | whole)
