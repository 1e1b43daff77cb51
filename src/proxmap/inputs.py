"""The boundary: what a user passes to a method is interpreted here, once."""

from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from proxmap.core import matrices
from proxmap.core.arrays import as_floats
from proxmap.core.columns import Keys
from proxmap.core.dissimilarities import Dissimilarities, is_distance_matrix
from proxmap.core.frames import Frame, is_frame, is_series, rows_where
from proxmap.core.graphs import shortest_paths, with_integer_nodes
from proxmap.core.labels import chosen_index
from proxmap.core.questionnaires import from_answers
from proxmap.core.result import Note, Result
from proxmap.core.rules import Evidence
from proxmap.core.similarities import refuse_adjacency, sign_in_numbers, unless_adjacency
from proxmap.core.sorts import TextColumns, recognised_sorts, sorts_in
from proxmap.core.sources import Sources
from proxmap.core.table import Table, as_table
from proxmap.errors import InputError, counted, listed

Data = Table | Dissimilarities | Sources

# The options of `read` that also apply to a bare array or frame.
_IN_MEMORY_OPTIONS = ("kind", "asymmetry", "ignore_diagonal", "zero_negatives", "similarity", "top")
# Those that apply to a frame of features, besides `where`.
_FRAME_OPTIONS = {"kind", "label_column", "features", "na_values"}


def load(
    source: Any,
    *,
    needs_table: bool = False,
    metadata: Any = None,
    named: Iterable[Any] = (),
    **read_options: Any,
) -> Data:
    """Read one or more files, or interpret data that are already in memory.

    Parameters
    ----------
    source : path, list of paths, or data
        A bare array or frame is a table, unless it is flat, looks like a matrix or lists pairs.
        A mapping or a list of matrices holds several sources.
    needs_table : bool
        Whether the caller's options are for features, so that bare data are taken as a table.
    metadata : path, Table or data frame, optional
        What the table will be joined to. A key that both have gives the labels.
    named : sequence
        The values of the options that name features, which a frame's columns then are.
    **read_options
        Those of `read`. None and False count as not given.
    """
    options = {name: x for name, x in read_options.items() if x is not None and x is not False}
    if paths_in(source):
        from proxmap.io.options import Options
        from proxmap.io.read import read_files

        return read_files(source, Options(**options, keys=_keys(metadata)))
    if lengths := options.pop("lengths", None):
        _refuse(list(options), "other data than a graph in memory")
        return shortest_paths(source, lengths=lengths)
    if (survey := _survey(source, options, needs_table)) is not None:
        return survey
    if isinstance(source, Result):
        _refuse(list(options), "files, and these data are not one")
        return source if isinstance(source, Data) else as_table(source)
    if is_frame(source) and "where" in options:
        source = rows_where(source, options.pop("where"))
    if not needs_table and (listed_matrices := _listed_pairs(source, options)) is not None:
        return listed_matrices
    is_table = options.get("kind", "table") in ("table", "long")
    if is_frame(source) and is_table and options.keys() <= _FRAME_OPTIONS:
        return _from_frame(source, needs_table, _keys(metadata), named, **options)
    for_files = [name for name in options if name not in _IN_MEMORY_OPTIONS]
    _refuse(for_files, "files, and these data are not one")
    if _is_several(source):
        _refuse(list(options), "one matrix, and these are several")
        return Sources(source)
    kind = options.get("kind")
    if kind == "matrix" or options.keys() - {"kind"}:
        from proxmap.io.options import Options

        d = Options(**options).dissimilarities(source)
        return d if "similarity" in options else _unless_similarities(d)
    if kind not in (None, "table"):
        raise InputError(
            f"These data are not of `kind` {kind!r}. It is table, matrix or, for a data frame "
            "with two columns of objects and one of values, pairs."
        )
    return Table(source) if needs_table or kind else _table_or_matrix(source)


def as_dissimilarities(data: Any) -> Dissimilarities:
    """Accept any data in memory: sources give their mean, and a table its default measure."""
    from proxmap.distances.computed import dissimilarities  # loads the compiler

    if isinstance(data, list | tuple) and data and isinstance(data[0], Dissimilarities):
        data = Sources(data)
    elif paths_in(data) or _is_several(data):
        # A method opens no files, and a mapping or a stack need not hold sources: these refuse.
        data = as_table(data) if isinstance(data, str | PathLike) else _table_or_matrix(data)
    else:
        data = load(data)
    if isinstance(data, Sources):
        return data.mean()
    return dissimilarities(data) if isinstance(data, Table) else data


def as_sources(data: Any) -> Sources:
    """Accept `Sources`, a sequence or mapping of matrices, or a frame that lists their pairs."""
    if isinstance(data, Iterable) and not isinstance(data, Result | str) and not is_frame(data):
        return Sources(data)
    sources = (
        data if isinstance(data, Result) else _survey(data, {}, False) or _listed_pairs(data, {})
    )
    if not isinstance(sources, Sources):
        raise InputError(
            "This needs several sources: give a list of matrices, one from each, or a list of "
            "pairs with a column for the source."
        )
    return sources


def paths_in(source: Any) -> tuple[Path, ...]:
    """Return the files that a source names; none if it is data."""
    names = source if isinstance(source, list | tuple) else [source]
    is_named = all(isinstance(name, str | PathLike) for name in names)
    return tuple(map(Path, names)) if is_named else ()


def _survey(data: Any, options: dict[str, Any], needs_table: bool) -> Data | None:
    """Return the items of a questionnaire, or the sources of a card sort, if these data are one."""
    kind, rest = options.get("kind"), {name: x for name, x in options.items() if name != "kind"}
    if kind == "questionnaire":
        items = rest.pop("features", None)
        is_read = isinstance(data, Table) and not rest
        return from_answers(data if is_read else load(data, kind="table", **rest), features=items)
    if kind == "sorts":
        _refuse(list(rest.keys() - {"transpose", "exclude"}), "files, and these data are not one")
        return sorts_in(TextColumns.of(data), **rest)
    is_open = is_frame(data) and not (options or needs_table)
    return recognised_sorts(TextColumns.of(data)) if is_open else None


def _listed_pairs(data: Any, options: dict[str, Any]) -> Dissimilarities | Sources | None:
    if not is_frame(data):
        return None
    from proxmap.io.read import listed_pairs

    found = listed_pairs(data, options)
    return with_integer_nodes(found, data) if isinstance(found, Dissimilarities) else found


def _is_several(data: Any) -> bool:
    if isinstance(data, list | tuple) and data:
        return isinstance(data[0], Dissimilarities) or len(getattr(data[0], "shape", ())) == 2
    return isinstance(data, Mapping) or (isinstance(data, np.ndarray) and data.ndim == 3)


def _table_or_matrix(data: Any) -> Table | Dissimilarities:
    """Take a bare array or frame as a table or, if flat or like one, as a matrix with a note."""
    if is_distance_matrix(data) or matrices.is_typed_triangle(data):
        return Dissimilarities(data)
    is_feature = is_series(data) and (data.name not in (None, "") or chosen_index(data) is not None)
    if is_feature or hasattr(data, "tocsr"):
        return unless_adjacency(Table(data))
    if is_frame(data):
        return _frame_table_or_matrix(Frame(data), None)
    values = data if isinstance(data, np.ndarray) else as_floats(data, "A table or matrix")
    if values.ndim == 1 and len(values):
        count = counted(len(values), "number")
        return _as_matrix(values, f"A flat list of {count} was taken as a matrix's triangle")
    if _is_square(values) and matrices.looks_like_matrix(values):
        return _as_matrix(values)
    return unless_adjacency(Table(values))


def _keys(metadata: Any) -> Keys | None:
    if metadata is None:
        return None
    from proxmap.io.metadata import keys_of

    return keys_of(metadata)


def _from_frame(
    data: Any,
    needs_table: bool,
    keys: Keys | None,
    named: Iterable[Any],
    na_values: Any = None,
    **options: Any,
) -> Table | Dissimilarities:
    if needs_table or options:
        return Table(Frame(data, na_values, named).table(**options, keys=keys))
    return _frame_table_or_matrix(Frame(data, na_values), keys)


def _frame_table_or_matrix(frame: Frame, keys: Keys | None) -> Table | Dissimilarities:
    # A matrix may have a column of labels.
    if frame.shape[1] - frame.shape[0] in (0, 1):
        parts = frame.split(Evidence.PLAIN)
        if _is_square(parts.values) and (
            parts.has_matrix_labels() or matrices.looks_like_matrix(parts.values)
        ):
            return _as_matrix(parts)
    return unless_adjacency(Table(frame.table(keys=keys)))


def _is_square(values: np.ndarray) -> bool:
    return values.ndim == 2 and 1 < values.shape[0] == values.shape[1]


def _as_matrix(
    data: Any, found: str = "The square of numbers was taken as a matrix of dissimilarities"
) -> Dissimilarities:
    note = Note("taken-as-matrix", f"{found}. If it holds features, pass it as a `Table`.")
    return _unless_similarities(Dissimilarities(data, notes=[note]))


def _unless_similarities(d: Dissimilarities) -> Dissimilarities:
    refuse_adjacency(d)
    if sign := sign_in_numbers(d):
        raise InputError(
            f"The values seem to be similarities, which would be mapped inside out: {sign[0]}. "
            f"Either {matrices.CONVERT} {sign[1]}, or pass them as `Dissimilarities` if large "
            "values do mean unlike."
        )
    return d


def _refuse(options: list[str], purpose: str) -> None:
    if options:
        names = listed([f"`{name}`" for name in options])
        raise InputError(f"{names} {'is' if len(options) == 1 else 'are'} for {purpose}.")
