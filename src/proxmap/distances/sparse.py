"""Formulas over sparse rows, at a cost that follows the features which two rows share."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from proxmap.core.arrays import Floats, Integers
from proxmap.core.compiling import strict_kernel
from proxmap.distances import formulas

# A sum that is a smaller share of its rows' sizes has lost digits, and is added up afresh.
_CANCELLED = 1e-3


def sparse_block(formula: str, a: Any, b: Any) -> Floats:
    """Apply a sparse `Measure`'s formula to every pair of two CSR arrays with sorted indices."""
    if a.shape[0] < b.shape[0]:
        return getattr(formulas, formula)(_SparseTile(b, a)).T
    return getattr(formulas, formula)(_SparseTile(a, b))


@dataclass
class _SparseTile:
    """Stands in for `lanes.Tile`, with NumPy arrays. `b` is the smaller side."""

    a: Any
    b: Any
    gaps = False

    def differences(self) -> Floats:
        return self._sums(squared=False)

    def squares(self) -> Floats:
        return self._sums(squared=True)

    def totals(self) -> Floats:
        return np.add.outer(_sizes(self.a, squared=False), _sizes(self.b, squared=False))

    def stretch(self) -> float:
        return 1.0

    def _sums(self, squared: bool) -> Floats:
        a, b = self.a, self.b
        out = np.zeros((a.shape[0], b.shape[0]))
        sizes = _sizes(a, squared), _sizes(b, squared)
        _add_differences(*_parts(a), *_parts(b), *_parts(b.tocsc()), *sizes, squared, out)
        return out


def _parts(matrix: Any) -> tuple[Integers, Integers, Floats]:
    return matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64), matrix.data.copy()


def _sizes(rows: Any, squared: bool) -> Floats:
    owners = np.repeat(np.arange(rows.shape[0]), np.diff(rows.indptr))
    cells = rows.data * rows.data if squared else np.abs(rows.data)
    return np.bincount(owners, cells, rows.shape[0]).astype(np.float64)


@strict_kernel
def _add_differences(
    a_starts: Integers,
    a_features: Integers,
    a_cells: Floats,
    b_starts: Integers,
    b_features: Integers,
    b_cells: Floats,
    feature_starts: Integers,
    feature_rows: Integers,
    feature_cells: Floats,
    a_sizes: Floats,
    b_sizes: Floats,
    squared: bool,
    out: Floats,
) -> None:
    """Write Σ |x − y| or Σ (x − y)² as the two rows' sizes less twice their overlap."""
    for i in range(len(a_sizes)):
        for cell in range(a_starts[i], a_starts[i + 1]):
            x, feature = a_cells[cell], a_features[cell]
            for other in range(feature_starts[feature], feature_starts[feature + 1]):
                y = feature_cells[other]
                if squared:
                    out[i, feature_rows[other]] += x * y
                elif (x > 0) == (y > 0):
                    out[i, feature_rows[other]] += abs(x) if abs(x) < abs(y) else abs(y)
        for j in range(len(b_sizes)):
            size = a_sizes[i] + b_sizes[j]
            total = size - 2 * out[i, j]
            if total < _CANCELLED * size:
                total = 0.0
                s, t = a_starts[i], b_starts[j]
                while s < a_starts[i + 1] or t < b_starts[j + 1]:
                    first = a_features[s] if s < a_starts[i + 1] else len(feature_starts)
                    second = b_features[t] if t < b_starts[j + 1] else len(feature_starts)
                    x = a_cells[s] if first <= second else 0.0
                    y = b_cells[t] if second <= first else 0.0
                    total += (x - y) * (x - y) if squared else abs(x - y)
                    s += first <= second
                    t += second <= first
            out[i, j] = total
