"""Reading a table, a matrix or several matrices from the files that people have."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from proxmap.core.dissimilarities import Dissimilarities, largest_similarity
from proxmap.core.frames import cell_text
from proxmap.core.labels import choose_many, make_labels
from proxmap.core.matrices import worded_for_files
from proxmap.core.missing_codes import MissingCodes
from proxmap.core.periods import NONE
from proxmap.core.questionnaires import from_answers
from proxmap.core.result import Note, withdrawn
from proxmap.core.similarities import (
    refuse_adjacency,
    sign_in_numbers,
    sign_in_words,
    unless_adjacency,
)
from proxmap.core.sorts import TextColumns, recognised_sorts, sorts_in
from proxmap.core.sources import Sources
from proxmap.core.table import Table, as_table
from proxmap.core.vocabulary import PAIR
from proxmap.errors import InputError, counted, listed, located
from proxmap.io.cells import NUMBER, Grid, grid_of_rows
from proxmap.io.cover import with_cover_as_numbers
from proxmap.io.directions import mark_directions
from proxmap.io.formats import STANDARD_INPUT, Contents, FileName, open_file
from proxmap.io.layout import Layout, find_layout
from proxmap.io.matrix import RawMatrix, find_matrices, with_labels_in_front
from proxmap.io.options import Options
from proxmap.io.pairs import find_pairs
from proxmap.io.periods import from_sheets, period_sheets, table_or_panel
from proxmap.io.rows import mark_missing, sliced

# A sheet with a matrix names its objects within so many rows.
_TOP_ROWS = 20


def read(
    source: FileName | Sequence[FileName],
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
    where: Mapping[str, Any] | str | Sequence[str] | None = None,
    period: str | None = None,
    na_values: Any = None,
    keep_totals: bool = False,
    transpose: bool = False,
    asymmetry: str | None = None,
    ignore_diagonal: bool = False,
    zero_negatives: bool = False,
    similarity: str | None = None,
    top: float | None = None,
    lengths: str | None = None,
) -> Table | Dissimilarities | Sources:
    r"""Read a file, finding its format and the data in it.

    Every guess is a note on the result, which names the option that overrides it. Time and
    memory grow in proportion to the number of cells.

    Parameters
    ----------
    source : path, "-" or list of paths
        Text, a workbook, Parquet or another of the manual's formats, perhaps compressed. "-" is
        standard input. Several files each hold one source's matrix.
    kind : {"table", "long", "matrix", "pairs", "questionnaire", "sorts"}, optional
        Objects by features, a list of (object, feature, value) to pivot, a square or triangle,
        or a list of (a, b, value). A questionnaire is read as by `from_answers`, and a card sort
        as by `from_sorts`.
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
    where : mapping, or list of "column=value", optional
        Read only the rows that have these values, such as ``{"year": 2020, "zone": ["N", "S"]}``.
    period : str, optional
        Where a panel has its periods: a column's name, "columns" or "sheets". Years are found in
        all three places by default, and "none" leaves them as they are.
    na_values : list of numbers or texts, optional
        The codes for a missing cell, in place of −999 and its like. ``[]`` or "none" gives none.
    keep_totals : bool, default False
        Keep rows and columns that are the sums of others.
    transpose : bool, default False
        Take the columns as the objects.
    asymmetry : {"mean", "lower", "upper"}, optional
        What to take where the two cells of a pair differ by more than 2%.
    ignore_diagonal, zero_negatives : bool, default False
        Take dissimilarities whose diagonal is not 0; set negative ones to 0.
    similarity : str, optional
        The values are similarities: the rule of `from_similarities` that converts them, or
        "cooccurrence" for counts. "none" insists that they are dissimilarities, however they look.
    top : float, optional
        The similarity of identical objects.
    lengths : {"values", "reciprocal", "steps"}, optional
        The file is a graph's edges or adjacency matrix: return its `shortest_paths`.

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
    return read_files(source, Options(**{k: x for k, x in locals().items() if k != "source"}))


def read_files(source: Any, options: Options) -> Table | Dissimilarities | Sources:
    """Do the work of `read`."""
    paths: list[Any] = list(source) if isinstance(source, list | tuple) else [source]
    if not paths or not all(isinstance(path, str | os.PathLike) for path in paths):
        raise InputError(
            "`read` needs a path or a list of paths. For data in memory, use `Table` or "
            "`Dissimilarities`."
        )
    if options.kind == "questionnaire":
        table = as_table(read_files(source, replace(options, kind="table", period=NONE)))
        return from_answers(table, features=table.columns if options.features else None)
    if len(paths) > 1:
        return _convert(
            [matrix for path in paths for matrix in _one_of_many(path, options)], options
        )
    with reading(paths[0]):
        found = _interpret(open_file(paths[0], options), options)
        return _convert(found, options) if isinstance(found, list) else found


def _one_of_many(path: FileName, options: Options) -> list[RawMatrix]:
    with reading(path):
        found = _interpret(open_file(path, options), options)
        if not isinstance(found, list):
            what = "table of objects by features" if isinstance(found, Table) else "card sort"
            raise InputError(
                f"This is a {what}. Several files are read together only "
                "if each holds a matrix of the same objects; see `kind`."
            )
    stem = Path(path).stem
    for matrix in found:
        matrix.source = f"{stem} {matrix.source}" if len(found) > 1 else stem
    return found


@contextmanager
def reading(path: FileName) -> Iterator[None]:
    """Name the file in any refusal. Infinite cells are refused later, so they warn of nothing."""
    name = "Standard input" if path == STANDARD_INPUT else os.fspath(path)
    try:
        with located(name), np.errstate(all="ignore"):
            yield
    except MemoryError:
        raise InputError(
            f"{name}: There is not enough memory to read it. Use fewer rows."
        ) from None


def _interpret(contents: Contents, options: Options) -> Table | Sources | list[RawMatrix]:
    """Return the file's table, its card sort, or its matrices."""
    if contents.matrix:
        return [contents.matrix]
    name = main_sheet(contents)
    grid = contents.grids[name]
    choice = []
    if len(contents.sheets) > 1 and options.sheet is None:
        others = listed([sheet for sheet in contents.sheets if sheet != name])
        choice = [Note("sheet", f"Read the sheet {name!r}; `sheet` chooses another: {others}.")]
    with located(f"Sheet {name!r}") if choice else nullcontext():
        layout = layout_of(grid, options)
        if sorts := _sorts(layout, options, choice):
            return sorts
        matrices = _matrices(layout, options)
    if not matrices:
        return _tables(contents, name, layout, options, choice)
    if options.period is not None:
        raise InputError("`period` is for a table of features, and these data are dissimilarities.")
    if len(matrices) == 1 and len(alike := _sheets_alike(contents, name, matrices[0], options)) > 1:
        return alike
    for matrix in matrices:
        matrix.notes[:0] = choice
    return matrices


def _tables(
    contents: Contents, name: str, layout: Layout, options: Options, choice: list[Note]
) -> Table:
    """Return the panel of a sheet for each period, or else the main sheet's table."""
    single = replace(options, period=NONE)

    def table_of(sheet: str) -> Table:
        return _table(layout if sheet == name else layout_of(contents.grids[sheet], single), single)

    filled = [sheet for sheet, grid in contents.grids.items() if choice and _numbers(grid)]
    periods = period_sheets(filled, name, options)
    rest = [sheet for sheet in contents.sheets if sheet not in periods]
    if len(periods) > 1 and (panel := from_sheets(periods, table_of, rest)):
        return panel
    layout.grid.notes += choice
    with located(f"Sheet {name!r}") if choice else nullcontext():
        return _table(layout, options)


def main_sheet(contents: Contents) -> str:
    """Return the first sheet that has at least half as many numbers as the fullest."""
    name = next(iter(contents.grids)) if len(contents.grids) == 1 else _full_sheet(contents)
    if refusal := contents.grids[name].refusal:
        raise InputError(f"Sheet {name!r}: {refusal}")
    return name


def _full_sheet(contents: Contents) -> str:
    counts = {name: _numbers(grid) for name, grid in contents.grids.items()}
    if not any(counts.values()):
        counts = {name: int(np.count_nonzero(grid.kinds)) for name, grid in contents.grids.items()}
    if not counts:
        raise InputError("The workbook has no visible sheet. Name a hidden one with `sheet`.")
    return next(name for name, count in counts.items() if 2 * count >= max(counts.values()))


def layout_of(grid: Grid, options: Options) -> Layout:
    """Find the rows and columns of a sheet that are to be read."""
    if grid.refusal:
        raise InputError(grid.refusal)
    mark_missing(grid, MissingCodes(options.na_values))
    mark_directions(grid, options.transpose)
    grid = with_cover_as_numbers(grid)
    is_table = options.kind in ("table", "long")
    layout = find_layout(grid if is_table else with_labels_in_front(grid), options.header)
    return sliced(layout, options.where, keeps_units=is_table)


def _numbers(grid: Grid) -> int:
    return int(np.count_nonzero(grid.kinds >= NUMBER))


def _sorts(layout: Layout, options: Options, notes: list[Note]) -> Sources | None:
    if options.kind != "sorts" and (options.kind or options.for_matrices or options.features):
        return None
    if options.features or options.for_matrices:
        raise InputError(f"`{options.for_matrices or 'features'}` has no effect on a card sort.")
    spelled = cache(lambda at: layout.grid.column(layout.columns[at], layout.body))
    cells = TextColumns([layout.names[at] for at in layout.columns], spelled, len(layout.body))
    find = sorts_in if options.kind else recognised_sorts
    found = find(cells, options.transpose, options.exclude)
    return found and found._with(notes=(*notes, *layout.notes(), *found.notes))


def _matrices(layout: Layout, options: Options) -> list[RawMatrix]:
    if options.kind in ("table", "long"):
        return []
    found = [] if options.kind == "pairs" else find_matrices(layout, options)
    return found or ([] if options.transpose else find_pairs(layout, options))


def _table(layout: Layout, options: Options) -> Table:
    if option := options.for_matrices:
        size = f"{counted(len(layout.body), 'row')} of {counted(len(layout.columns), 'column')}"
        raise InputError(
            f"`{option}` needs a square, a triangle or a list of pairs (a, b, value), but there "
            f"are {size} that are none of these. Check `header` and `label_column`."
        )
    table = table_or_panel(layout, options)
    return table if options.kind else unless_adjacency(table)


def _sheets_alike(
    contents: Contents, name: str, main: RawMatrix, options: Options
) -> list[RawMatrix]:
    """Return the matrices of all sheets that are about the main sheet's objects."""
    found = {}
    for sheet, grid in contents.grids.items():
        others = [main] if sheet == name else []
        try:
            if not others and _numbers(grid):
                others = _matrices(layout_of(grid, options), options)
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
    cells = {cell for row in range(min(len(grid.kinds), _TOP_ROWS)) for cell in grid.row(row)}
    return 2 * len(cells.intersection(matrix.labels or ())) > len(matrix.square)


def _share_objects(one: RawMatrix, other: RawMatrix) -> bool:
    if one.labels is None or other.labels is None:
        return one.labels == other.labels and len(one.square) == len(other.square)
    return len(set(one.labels) & set(other.labels)) >= 2


def listed_pairs(data: Any, given: dict[str, Any]) -> Dissimilarities | Sources | None:
    """Return the matrices that a frame lists under these options of `read`, if it lists any."""
    import narwhals as nw

    options = Options(**given)
    if options.kind not in (None, "pairs") or len(set(data.columns)) < len(data.columns):
        return None
    frame = nw.from_native(data, eager_only=True)
    if options.kind is None and not _has_two_columns_of_objects(frame):
        return None
    rows = [list(map(_spelled, row)) for row in (frame.columns, *frame.iter_rows())]
    grid = grid_of_rows(rows)
    grid.line_noun, grid.header, grid.usual_decimal = "row", 1, "."
    matrices = find_pairs(find_layout(grid), options)
    return _convert(matrices, options) if matrices else None


def _has_two_columns_of_objects(frame: Any) -> bool:
    """Whether adjacent columns are headed as a pair or share a text; it spares spelling out all."""
    texts = {name for name, kind in frame.schema.items() if not kind.is_numeric()}

    def names(column: Any) -> set[str]:
        return set(map(cell_text, frame.get_column(column).to_list()))

    return any(
        PAIR.fullmatch(f"{a}\n{b}") or ({a, b} <= texts and names(a) & names(b))
        for a, b in pairwise(frame.columns)
    )


def _spelled(cell: Any) -> str:
    text = cell_text(cell)
    # Seventeen digits keep a value as it is, where the name of a category needs fewer.
    return f"{cell:.17g}" if text and isinstance(cell, float) else text


def _convert(matrices: list[RawMatrix], options: Options) -> Dissimilarities | Sources:
    """Apply the options for matrices, to all sources alike."""
    matrices = _without_excluded(matrices, options)
    if codes := MissingCodes(options.na_values).numbers:
        for matrix in matrices:
            matrix.square = np.where(np.isin(matrix.square, codes), np.nan, matrix.square)
    first, is_unstated = matrices[0], not (options.similarity or options.lengths)
    _refuse_similarities(sign_in_words(first.caption) if is_unstated else None)
    if len(matrices) == 1:
        d = _dissimilarities(first, options, None)
        if is_unstated:
            refuse_adjacency(d)
            _refuse_similarities(sign_in_numbers(d, first.caption, first.has_stars))
        return d
    sources = _sources(matrices, options)
    _refuse_similarities(sign_in_numbers(sources.mean(), first.caption) if is_unstated else None)
    return sources


def _refuse_similarities(sign: tuple[str, str] | None) -> None:
    if sign:
        raise InputError(
            f"The values seem to be similarities, which would be mapped inside out: {sign[0]}. Set "
            f"`similarity` to {sign[1]}. If large values do mean unlike, set `similarity` to none."
        )


def _sources(matrices: list[RawMatrix], options: Options) -> Sources:
    notes = []
    top = options.top
    if options.similarity == "subtract" and top is None:
        # One scale for all: a respondent who never ticks the top must not be shifted.
        top = max(largest_similarity(matrix.square) for matrix in matrices)
        text = f"The top of the scale is taken as {top:g}, the largest rating; see `top`."
        notes.append(Note("top", text))
    if any(matrix.weights is not None for matrix in matrices):
        notes.append(Note("weights-unused", "With several sources, the weights are not used."))
    names, _ = make_labels([matrix.source for matrix in matrices], len(matrices))
    converted = {}
    for name, matrix in zip(names, matrices, strict=True):
        with located(f"Source {name}"):
            converted[name] = _dissimilarities(matrix, options, top)
    return Sources(converted, notes=notes)


def _dissimilarities(matrix: RawMatrix, options: Options, top: float | None) -> Dissimilarities:
    square = matrix.square.T if options.transpose else matrix.square
    try:
        found = options.dissimilarities(square, matrix.labels, top)
    except InputError as error:
        raise InputError(worded_for_files(str(error))) from None
    said = withdrawn(found.notes, "triangle-inequality") if options.similarity else found.notes
    own = [Note(note.code, worded_for_files(note)) for note in said]
    return found.replace(notes=(*matrix.notes, *own), weights=matrix.weights)


def _without_excluded(matrices: list[RawMatrix], options: Options) -> list[RawMatrix]:
    """Leave out the objects and the sources that `exclude` names."""
    if options.exclude is None:
        return matrices
    labelled = [m.labels or list(make_labels(None, len(m.square))[0]) for m in matrices]
    objects = list(dict.fromkeys(label for labels in labelled for label in labels))
    names = objects + [matrix.source for matrix in matrices if matrix.source]
    names += [name for matrix in matrices for name in matrix.excluded if name not in objects]
    chosen = choose_many("exclude", options.exclude, names, "object or source")
    gone = {names[at] for at in chosen}
    left = []
    for matrix, labels in zip(matrices, labelled, strict=True):
        kept = [at for at, label in enumerate(labels) if label not in gone]
        if kept and matrix.source not in gone - set(objects):
            cells = np.ix_(kept, kept)
            weights = None if matrix.weights is None else matrix.weights[cells]
            names = [labels[at] for at in kept]
            left.append(replace(matrix, square=matrix.square[cells], labels=names, weights=weights))
    if not left:
        raise InputError(f"`exclude` leaves nothing of {counted(len(objects), 'object')}.")
    return left
