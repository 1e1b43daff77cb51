"""The boundary: what a user passes to a method is interpreted here, once."""

from collections.abc import Iterable
from os import PathLike
from typing import Any

import numpy as np

from proxmap.core import matrices
from proxmap.core.arrays import as_floats
from proxmap.core.dissimilarities import Dissimilarities, is_distance_matrix
from proxmap.core.frames import is_frame, is_series, split_frame
from proxmap.core.labels import chosen_index
from proxmap.core.result import Note, Result
from proxmap.core.sources import Sources
from proxmap.core.table import Table, as_table
from proxmap.distances.computed import dissimilarities
from proxmap.errors import InputError, counted


def as_dissimilarities(data: Any) -> Dissimilarities:
    """Accept anything that a method can work on.

    Sources give their mean, a frame that lists pairs gives their matrix, and a table gets the
    defaults of `dissimilarities`.
    """
    if isinstance(data, list | tuple) and data and isinstance(data[0], Dissimilarities):
        data = Sources(data)
    data = _with_pairs_read(data)
    if isinstance(data, Sources):
        return data.mean()
    data = as_data(data)
    return dissimilarities(data) if isinstance(data, Table) else data


def as_sources(data: Any) -> Sources:
    """Accept `Sources`, a sequence or mapping of matrices, or a frame that lists their pairs."""
    data = _with_pairs_read(data)
    if isinstance(data, Sources):
        return data
    if isinstance(data, Result | str) or is_frame(data) or not isinstance(data, Iterable):
        raise InputError(
            "This needs several sources: give a list of matrices, one from each, or a list of "
            "pairs with a column for the source."
        )
    return Sources(data)


def as_data(data: Any) -> Table | Dissimilarities:
    """Take a bare array or frame as a table or, if flat or like one, as a matrix with a note."""
    if isinstance(data, Dissimilarities):
        return data
    if isinstance(data, Result | str | PathLike) or hasattr(data, "tocsr"):
        return as_table(data)
    if is_distance_matrix(data) or matrices.is_typed_triangle(data):
        return Dissimilarities(data)
    if is_series(data) and (data.name not in (None, "") or chosen_index(data) is not None):
        return Table(data)
    if not is_frame(data) and not isinstance(data, np.ndarray):
        data = as_floats(data, "A table or matrix")
    if data.shape != (0,) and len(data.shape) == 1:
        found = f"A flat list of {counted(len(data), 'number')} was taken as a matrix's triangle"
    elif _is_matrix(data):
        found = "The square of numbers was taken as a matrix of dissimilarities"
    else:
        return Table(data)
    note = Note("taken-as-matrix", f"{found}. If it holds features, pass it as a `Table`.")
    return Dissimilarities(data, notes=[note])


def _with_pairs_read(data: Any) -> Any:
    if not is_frame(data):
        return data
    from proxmap.io.long_frames import listed_pairs

    return data if (found := listed_pairs(data, {})) is None else found


def _is_matrix(data: Any) -> bool:
    if not is_frame(data):
        is_square = data.ndim == 2 and data.shape[0] == data.shape[1] > 1
        return is_square and matrices.looks_like_matrix(as_floats(data, "A table or matrix"))
    # A frame may have a column of labels.
    if not 0 <= data.shape[1] - data.shape[0] <= 1 or data.shape[0] < 2:
        return False
    parts = split_frame(data)
    same_names = parts.labels is not None and set(map(str, parts.labels)) == set(parts.columns)
    return same_names or matrices.looks_like_matrix(parts.values)
