"""Array types, the conversion of users' numbers to them, and when two values are tied."""

from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from proxmap.errors import InputError

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Mask = NDArray[np.bool_]
Array = TypeVar("Array", bound=np.ndarray)
#: Two values are tied when they agree to this relative difference.
TIE = 1e-9


def read_only(array: Array) -> Array:
    """Return a view that cannot be written through."""
    view = array.view()
    view.flags.writeable = False
    return view


def sealed(value: Any) -> Any:
    """Return a value for a frozen record: an array as a read-only view, a CSR array locked."""
    if isinstance(value, np.ndarray):
        return read_only(value) if value.flags.writeable else value
    if hasattr(value, "indptr"):
        value.sum_duplicates()  # SciPy would otherwise do this in place, when it is first read
        value.data, value.indices, value.indptr = map(
            read_only, (value.data, value.indices, value.indptr)
        )
    return value


def dense(values: Any) -> Floats:
    """Return a dense or sparse matrix as an array."""
    return values if isinstance(values, np.ndarray) else values.toarray()


def axis_columns(points: Floats) -> dict[str, Floats]:
    """Return the columns of some coordinates under their headings: dim1, dim2, …."""
    return {f"dim{axis}": values for axis, values in enumerate(points.T, 1)}


def power_of_two(sizes: Any) -> Any:
    """Return the power of two at or below each size: dividing by it keeps every digit."""
    return np.ldexp(0.5, np.frexp(sizes)[1])


def as_floats(values: Any, what: str) -> Floats:
    """Convert to float64, without a copy where none is needed. None and masked cells become NaN."""
    if isinstance(values, np.ma.MaskedArray):
        values = np.ma.filled(values.astype(np.float64), np.nan)
    try:
        if not np.iscomplexobj(values):
            return np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError, OverflowError):
        pass
    if isinstance(values, Mapping):
        raise InputError(f"{what} cannot be a mapping. Make a data frame or an array of it.")
    raise InputError(f"{what} must hold real numbers, in rows of equal length{_culprit(values)}.")


def _culprit(values: Any) -> str:
    try:
        cells = np.asarray(values, dtype=object)
    except ValueError:
        return ""
    if cells.ndim == 1 and all(isinstance(row, list | tuple | np.ndarray) for row in cells):
        for number, row in enumerate(cells, 1):
            if len(row) != len(cells[0]):
                return f", but row {number} has length {len(row)} and row 1 has {len(cells[0])}"
    for position, cell in np.ndenumerate(cells):
        try:
            float(np.nan if cell is None else cell)
        except (TypeError, ValueError, OverflowError):
            axes = zip(("row", "column"), position, strict=False)
            where = ", ".join(f"{axis} {index + 1}" for axis, index in axes)
            return f", but {where or 'it'} is {cell!r:.60}"
    return ""


def tie_ranks(values: Floats) -> Integers:
    """Number the distinct values from 0 upwards. A value tied with the next shares its number."""
    order = np.argsort(values)
    ascending = values[order]
    rises = np.diff(ascending) > TIE * np.maximum(np.abs(ascending[1:]), np.abs(ascending[:-1]))
    ranks = np.zeros(len(values), dtype=np.int64)
    ranks[order[1:]] = np.cumsum(rises)
    return ranks
