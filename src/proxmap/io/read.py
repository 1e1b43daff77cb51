"""Reading a table, a matrix or several matrices from the files that people have."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from proxmap.core.dissimilarities import Dissimilarities
from proxmap.core.result import Note
from proxmap.core.sources import Sources
from proxmap.core.table import Table
from proxmap.errors import InputError, counted, listed
from proxmap.io.cells import NUMBER
from proxmap.io.conversion import convert
from proxmap.io.formats import STANDARD_INPUT, Contents, Source, open_source
from proxmap.io.grid import Grid
from proxmap.io.layout import Layout, find_layout
from proxmap.io.matrix import RawMatrix, find_matrices, with_labels_in_front
from proxmap.io.options import Options
from proxmap.io.pairs import find_pairs
from proxmap.io.table import build_table


def read(
    source: Source | Sequence[Source],
    *,
    kind: str | None = None,
    sheet: str | int | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    header: int | None = None,
    label_column: str | int | None = None,
    features: str | Iterable[str] | None = None,
    exclude: str | Iterable[str] | None = None,
    keep_totals: bool = False,
    transpose: bool = False,
    asymmetry: str | None = None,
    similarity: str | None = None,
    top: float | None = None,
) -> Table | Dissimilarities | Sources:
    r"""Read a file, finding its format and the data in it.

    Every guess is a note on the result, which names the option that overrides it. Time and
    memory grow in proportion to the number of cells.

    Parameters
    ----------
    source : path, "-" or list of paths
        Delimited or aligned text, a PHYLIP, mothur, QIIME or Orange matrix, a workbook (xlsx, xls,
        ods), Parquet or .npy. "-" is standard input. Several files each hold one source's matrix.
    kind : {"table", "matrix", "pairs"}, optional
        Objects by features, a square or triangle, or a list of (a, b, value).
    sheet : str or int, optional
        A workbook's sheet, by name or by number from 1.
    encoding : str, optional
        The text's encoding, such as "cp1250".
    separator : str, optional
        The character between cells, or "tab", or "space" for runs of blanks.
    decimal : {".", ","}, optional
        The decimal mark. The other one then parts thousands.
    header : int, optional
        The line of the header, counted from 1; 0 if there is none.
    label_column : str or int, optional
        The column that names the objects, by heading or by number from 1; 0 if there is none.
    features : list of str, optional
        The columns to use; in a list of pairs, the column of values.
    exclude : list of str, optional
        Rows, columns, objects or sources to leave out, by name.
    keep_totals : bool, default False
        Keep rows and columns that are the sums of others.
    transpose : bool, default False
        Take the columns as the objects.
    asymmetry : {"mean", "lower", "upper"}, optional
        What to take where the two cells of a pair differ by more than 2%.
    similarity : {"subtract", "sqrt", "correlation", "reciprocal", "log"}, optional
        The values are similarities: the rule of `from_similarities` that converts them.
    top : float, optional
        The similarity of identical objects.

    Returns
    -------
    Table, Dissimilarities or Sources
        Whichever the file holds.

    Raises
    ------
    InputError
        If the file is ambiguous, has a cell that is no number among numbers, or is past a limit.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import proxmap as pm
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "regions.csv")
    ...     _ = path.write_text("region;jobs;pay\nNorth;1,5;2 100\nSouth;3,5;1 900\n")
    ...     pm.read(path).values
    array([[1.5e+00, 2.1e+03],
           [3.5e+00, 1.9e+03]])
    """
    options = Options(
        kind=kind,
        sheet=sheet,
        encoding=encoding,
        separator=separator,
        decimal=decimal,
        header=header,
        label_column=label_column,
        features=features,
        exclude=exclude,
        keep_totals=keep_totals,
        transpose=transpose,
        asymmetry=asymmetry,
        similarity=similarity,
        top=top,
    )
    paths: list[Any] = list(source) if isinstance(source, list | tuple) else [source]
    if not paths or not all(isinstance(path, str | os.PathLike) for path in paths):
        raise InputError(
            "`read` needs a path or a list of paths. For data in memory, use `Table` or "
            "`Dissimilarities`."
        )
    if len(paths) > 1:
        return convert(
            [matrix for path in paths for matrix in _one_of_many(path, options)], options
        )
    with reading(paths[0]):
        found = interpret(open_source(paths[0], options), options)
        return found if isinstance(found, Table) else convert(found, options)


def _one_of_many(path: Source, options: Options) -> list[RawMatrix]:
    with reading(path):
        found = interpret(open_source(path, options), options)
        if isinstance(found, Table):
            raise InputError(
                "This is a table of objects by features. Several files are read together only "
                "if each holds a matrix of the same objects; see `kind`."
            )
    stem = Path(path).stem
    for matrix in found:
        matrix.source = f"{stem} {matrix.source}" if len(found) > 1 else stem
    return found


@contextmanager
def reading(path: Source) -> Iterator[None]:
    """Name the file in any refusal. Infinite cells are refused later, so they warn of nothing."""
    name = "Standard input" if path == STANDARD_INPUT else os.fspath(path)
    try:
        with np.errstate(all="ignore"):
            yield
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    except MemoryError:
        raise InputError(
            f"{name}: There is not enough memory to read it. Use fewer rows."
        ) from None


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
