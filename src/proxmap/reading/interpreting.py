"""Deciding what a file's cells are, and which of a workbook's sheets count."""

import numpy as np

from proxmap.errors import InputError, counted, listed
from proxmap.model.notes import Note
from proxmap.model.table import Table
from proxmap.reading.cells import NUMBER
from proxmap.reading.formats import Contents
from proxmap.reading.grid import Grid
from proxmap.reading.layout import Layout, find_layout
from proxmap.reading.matrix import RawMatrix, find_matrices
from proxmap.reading.options import Options
from proxmap.reading.pairs import find_pairs
from proxmap.reading.table import build_table
from proxmap.reading.triangles import with_labels_in_front


def interpret(contents: Contents, options: Options) -> Table | list[RawMatrix]:
    """Return the file's table, or its matrices."""
    if contents.matrix:
        return [contents.matrix]
    name = main_sheet(contents)
    grid = contents.grids[name]
    choice = []
    if len(contents.sheets) > 1 and options.sheet is None:
        others = listed([sheet for sheet in contents.sheets if sheet != name])
        choice = [Note("sheet", f"Read the sheet {name!r}; `sheet` chooses another: {others}.")]
    try:
        layout = _layout(grid, options)
        matrices = _matrices(layout, options)
        if not matrices:
            layout.grid.notes += choice
            return _table(layout, options)
    except InputError as error:
        raise InputError(f"Sheet {name!r}: {error}") if choice else error from None
    if len(matrices) == 1 and len(alike := _sheets_alike(contents, name, matrices[0], options)) > 1:
        return alike
    for matrix in matrices:
        matrix.notes[:0] = choice
    return matrices


def main_sheet(contents: Contents) -> str:
    """Return the first sheet that has at least half as many numbers as the fullest."""
    if len(contents.grids) == 1:
        return next(iter(contents.grids))
    counts = {name: _numbers(grid) for name, grid in contents.grids.items()}
    if not any(counts.values()):
        counts = {name: int(np.count_nonzero(grid.kinds)) for name, grid in contents.grids.items()}
    if not counts:
        raise InputError("The workbook has no visible sheet. Name a hidden one with `sheet`.")
    return next(name for name, count in counts.items() if 2 * count >= max(counts.values()))


def _layout(grid: Grid, options: Options) -> Layout:
    return find_layout(
        grid if options.kind == "table" else with_labels_in_front(grid), options.header
    )


def _numbers(grid: Grid) -> int:
    return int(np.count_nonzero(grid.kinds >= NUMBER))


def _matrices(layout: Layout, options: Options) -> list[RawMatrix]:
    if options.kind == "table":
        return []
    found = [] if options.kind == "pairs" else find_matrices(layout, options)
    return found or ([] if options.transpose else find_pairs(layout, options))


def _table(layout: Layout, options: Options) -> Table:
    if options.expects_pairs:
        size = f"{counted(len(layout.body), 'row')} of {counted(len(layout.columns), 'column')}"
        option = "`kind`" if options.kind in ("matrix", "pairs") else "`similarity`"
        raise InputError(
            f"{option} needs a square, a triangle or a list of pairs (a, b, value), but there are "
            f"{size} that are none of these. Check `header` and `label_column`."
        )
    return build_table(layout, options)


def _sheets_alike(
    contents: Contents, name: str, main: RawMatrix, options: Options
) -> list[RawMatrix]:
    """Return the matrices of all sheets that are about the main sheet's objects."""
    found = {}
    for sheet, grid in contents.grids.items():
        others = [main] if sheet == name else []
        try:
            if not others and _numbers(grid):
                others = _matrices(_layout(grid, options), options)
        except InputError as error:
            # A slip in one respondent's sheet must not drop that respondent.
            if _mentions(grid, main):
                raise InputError(f"Sheet {sheet!r}: {error}") from None
        if len(others) == 1 and _share_objects(others[0], main):
            found[sheet] = others[0]
    if len(found) > 1:
        rest = [sheet for sheet in contents.sheets if sheet not in found]
        left = f" (not {listed(rest)})" if rest else ""
        text = f"Each of {len(found)} sheets{left} is one source's matrix; `sheet` reads one alone."
        for sheet, matrix in found.items():
            matrix.source = sheet
            matrix.notes.insert(0, Note("sheet", text))
    return list(found.values())


def _mentions(grid: Grid, matrix: RawMatrix) -> bool:
    cells = {cell for row in range(min(len(grid.kinds), 20)) for cell in grid.row(row)}
    return 2 * len(cells.intersection(matrix.labels or ())) > len(matrix.square)


def _share_objects(one: RawMatrix, other: RawMatrix) -> bool:
    if one.labels is None or other.labels is None:
        return one.labels == other.labels and len(one.square) == len(other.square)
    return len(set(one.labels) & set(other.labels)) >= 2
