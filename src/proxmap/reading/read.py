"""Reading a table, a matrix or several matrices from the files that people have."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from proxmap.errors import InputError
from proxmap.model.dissimilarities import Dissimilarities
from proxmap.model.sources import Sources
from proxmap.model.table import Table
from proxmap.reading.conversion import convert
from proxmap.reading.formats import STANDARD_INPUT, Source, open_source
from proxmap.reading.interpreting import interpret
from proxmap.reading.matrix import RawMatrix
from proxmap.reading.options import Options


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
