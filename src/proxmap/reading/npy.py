"""NumPy's .npy files."""

import io
import math
from dataclasses import dataclass
from tokenize import TokenError

import numpy as np
from numpy.lib import format as npy

from proxmap.errors import InputError
from proxmap.model.arrays import Floats, Integers
from proxmap.model.matrices import object_count
from proxmap.reading import limits
from proxmap.reading.cells import NUMBER
from proxmap.reading.grid import Grid
from proxmap.reading.matrix import RawMatrix, empty_square
from proxmap.reading.options import Options


@dataclass
class _ArrayTexts:
    values: Floats

    def row(self, row: int) -> list[str]:
        return _spelled(self.values[row])

    def column(self, column: int, rows: Integers) -> list[str]:
        return _spelled(self.values[rows, column])


def _spelled(values: Floats) -> list[str]:
    return ["" if math.isnan(v) else repr(v).removesuffix(".0") for v in values.tolist()]


def npy_contents(data: bytes, options: Options) -> Grid | RawMatrix:
    """Return the cells of an array, or the matrix of a list such as SciPy's ``pdist`` gives."""
    values = _array(data)
    if values.ndim == 1 and options.kind != "table":
        square = empty_square(object_count(len(values)))
        upper = np.triu(np.ones(square.shape, dtype=bool), 1)
        square[upper] = square.T[upper] = values
        np.fill_diagonal(square, 0 if options.similarity is None else np.nan)
        return RawMatrix(square, None)
    values = values.reshape(len(values), -1)
    kinds = np.multiply(~np.isnan(values), NUMBER, dtype=np.uint8, order="F")
    return Grid(kinds, values, _ArrayTexts(values), np.arange(1, len(values) + 1), "row", header=0)


def _array(data: bytes) -> Floats:
    """Check the header against the file's size, since loading would trust it."""
    stream = io.BytesIO(data)
    try:
        is_first = npy.read_magic(stream) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0
        shape, by_columns, kind = read_header(stream)
    except (ValueError, SyntaxError, TokenError, TypeError) as error:
        raise InputError(f"The .npy file is damaged: {error!s:.100}") from None
    if kind.kind not in "biuf" or len(shape) not in (1, 2) or min(shape) < 1:
        raise InputError(
            f"The array has shape {shape} and type {kind}. Save real numbers in one or two "
            "dimensions, with at least one row and column."
        )
    if math.prod(shape) * kind.itemsize > len(data) - stream.tell():
        raise InputError(f"The .npy file is cut short: it should hold an array of shape {shape}.")
    limits.check_shape(shape[0], math.prod(shape[1:]), bytes_per_cell=20)
    flat = np.frombuffer(data, kind, math.prod(shape), stream.tell())
    return flat.reshape(shape, order="F" if by_columns else "C").astype(np.float64, copy=False)
