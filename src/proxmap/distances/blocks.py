"""From prepared rows, dense or sparse, to blocks of dissimilarities, in tiles and on threads."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from proxmap.core.arrays import Floats, Integers, read_only
from proxmap.core.compiling import strict_kernel
from proxmap.core.labels import Labels
from proxmap.core.matrices import condensed_offsets, pair_count
from proxmap.core.threads import run_tasks, spans, using_threads
from proxmap.distances import formulas
from proxmap.distances.lanes import fill_dense, formula_name
from proxmap.errors import InputError

Function = Callable[[Floats, Floats], Any]

_TASK = "Computing dissimilarities"
# Sizes of a tile: a millisecond or so of terms, and no more dense cells than the caches hold.
_TILE_TERMS, _SPARSE_TILE_PAIRS, DENSIFIED_CELLS = 2**23, 2**18, 2**20
# Rows that must be made dense first repay that in a tile so many times as large.
_DENSIFIED_TILES = 32
# The last step of a pair costs about as much as this many terms.
_LAST_STEP = 8
# Rows of a triangle that are computed together; the band's corner below the diagonal is wasted.
_BAND = 64
# A square's tile is mirrored while it is in the cache; its side is a multiple of the lanes'.
_LONGEST_SIDE, _SIDE_STEP = 512, 8
#: A user's function is tried on the pairs of so many rows, which costs little even if it is slow.
TRIED_ROWS = 6
# It may be asymmetric by this share of its largest value, as in single precision.
_SLACK = 1e-4
# 1 − cos and the like can come out below 0 by this much.
_ROUNDED_ZERO = 1e-12
# A sum that is a smaller share of its rows' sizes has lost digits, and is added up afresh.
_CANCELLED = 1e-3
# These read only Σ |x − y| and the rows' sums, which for 0/1 rows are counts of bits.
_BITWISE = ("jaccard", "braycurtis", "manhattan")
# Packing repays itself from so many features and rows on each side, and its kernel from so many
# terms. Rows are packed in pieces that stay in the cache.
_PACKED_FEATURES, _PACKED_SIDE, _PACKED_TERMS, _PACKED_CELLS = 64, 32, 2**24, 2**17


@dataclass(frozen=True, eq=False, kw_only=True)
class Comparer:
    """Applies a formula or a function. A pair gets the same bits from every method and tile."""

    formula: str
    p: float
    function: Function | None
    unit: float
    #: One for each cell that the formula reduces.
    weights: Floats
    gaps: bool
    #: The length of a dense prepared row.
    width: int
    #: The length of the rows, if they are held sparse.
    sparse_width: int | None
    #: Prepares sparse rows that have been made dense, if the formula cannot read them sparse.
    densify: Callable[[Floats], Floats] | None
    #: Whether each cell holds the bits of 64 features.
    bits: bool = False

    @cached_property
    def _name(self) -> str:
        cells = "gaps" if self.gaps else "bits" if self.bits else "full"
        return formula_name(self.formula, cells, self.p if self.formula == "minkowski" else None)

    @cached_property
    def _bitwise(self) -> "Comparer":
        """The comparer of packed rows, which gives the very same values."""
        words = -(-len(self.weights) // 64)
        width = words + self.width - len(self.weights)
        return replace(self, bits=True, weights=read_only(np.ones(words)), width=width)

    def _packed(self, *sides: tuple[Any, Integers]) -> list[Floats] | None:
        """Return the chosen rows of one side or two as bits, if they are 0/1 and it pays."""
        features, counts = len(self.weights), (len(sides[0][1]), len(sides[-1][1]))
        if self.formula not in _BITWISE or self.gaps or self.bits or self.sparse_width:
            return None
        if features < _PACKED_FEATURES or min(counts) < _PACKED_SIDE:
            return None
        if features * counts[0] * counts[1] < _PACKED_TERMS:
            return None
        packed = []
        for rows, chosen in sides:
            if (words := _as_bits(rows, chosen, features, self._bitwise.width)) is None:
                return None
            packed.append(words)
        return packed

    @cached_property
    def _longest(self) -> int:
        """The longest side of a tile."""
        return max(_BAND // 2, DENSIFIED_CELLS // self.width) if self.densify else sys.maxsize

    @cached_property
    def _tile_pairs(self) -> int:
        pairs = max(_BAND**2, _TILE_TERMS // (self.width + _LAST_STEP))
        if self.densify:
            return min(self._longest**2, _DENSIFIED_TILES * pairs)
        return _SPARSE_TILE_PAIRS if self.sparse_width else pairs

    def checked(self, rows: Any) -> Any:
        """Return prepared rows in the form that the kernels read, which check nothing."""
        sparse, width = bool(self.sparse_width), self.sparse_width or self.width
        if isinstance(rows, np.ndarray) == sparse or rows.ndim != 2 or rows.shape[1] != width:
            raise InputError(
                "These rows were not made by this recipe. Pass them through `prepare`."
            )
        return rows if sparse else read_only(np.ascontiguousarray(rows, dtype=np.float64))

    def block(self, a: Any, rows: Integers, b: Any, columns: Integers) -> Floats:
        """Return the dissimilarities of ``a[rows]`` to ``b[columns]``, for valid positions."""
        if packed := self._packed((a, rows), (b, columns)):
            rows, columns = np.arange(len(rows)), np.arange(len(columns))
            return self._bitwise.block(packed[0], rows, packed[1], columns)
        out = np.empty((len(rows), len(columns)))
        if not out.size:
            return out
        rows, columns = read_only(rows), read_only(columns)
        if out.size <= self._tile_pairs and max(out.shape) <= self._longest:
            self._fill(a, rows, b, columns, out, 0, 0)
            return out
        side = int(self._tile_pairs**0.5)
        height = min(len(rows), max(side, self._tile_pairs // len(columns)), self._longest)
        width = min(self._tile_pairs // height, self._longest)
        tiles = [(r, c) for r in spans(len(rows), height) for c in spans(len(columns), width)]

        def fill_tile(tile: tuple[tuple[int, int], tuple[int, int]]) -> None:
            (top, bottom), (left, right) = tile
            self._fill(a, rows[top:bottom], b, columns[left:right], out, top, left)

        self._run(fill_tile, tiles, None)
        return out

    def condensed(self, features: Any) -> Floats:
        """Return the upper triangle, row by row."""
        n = features.shape[0]
        if packed := self._packed((features, np.arange(n))):
            return self._bitwise.condensed(*packed)
        cells, offsets = np.empty(pair_count(n)), condensed_offsets(n).tolist()
        every = read_only(np.arange(n))
        height = min(_BAND if self.function is None else 1, self._longest)
        width = min(self._tile_pairs // height, self._longest)
        bands = spans(n - 1, height)
        tiles = [(*band, left) for band in bands for left in range(band[0] + 1, n, width)]

        def fill_tile(tile: tuple[int, int, int]) -> None:
            top, bottom, left = tile
            right = min(left + width, n)
            block = np.empty((bottom - top, right - left))
            self._fill(features, every[top:bottom], features, every[left:right], block, 0, 0)
            for i, row in enumerate(block, top):
                first = left if left > i else i + 1
                cells[offsets[i] + first : offsets[i] + right] = row[first - left :]

        self._run(fill_tile, tiles, _TASK)
        return cells

    def square(self, features: Any) -> Floats:
        """Return the square matrix, computing each pair once."""
        n = features.shape[0]
        if packed := self._packed((features, np.arange(n))):
            return self._bitwise.square(*packed)
        out, every = np.empty((n, n)), read_only(np.arange(n))
        side = int(self._tile_pairs**0.5) // _SIDE_STEP * _SIDE_STEP
        sides = spans(n, min(self._longest, side, _LONGEST_SIDE))
        tiles = [(r, c) for position, r in enumerate(sides) for c in sides[position:]]

        def fill_tile(tile: tuple[tuple[int, int], tuple[int, int]]) -> None:
            rows, columns = slice(*tile[0]), slice(*tile[1])
            self._fill(
                features, every[rows], features, every[columns], out, rows.start, columns.start
            )
            if rows != columns:
                out[columns, rows] = out[rows, columns].T

        self._run(fill_tile, tiles, _TASK)
        return out

    def _run(self, fill_tile: Callable[[Any], None], tiles: list[Any], task: str | None) -> None:
        # Threads gain nothing for Python code, and a user's function need not expect them.
        with using_threads(None if self.function is None else 1):
            run_tasks(fill_tile, tiles, task=task)

    def _fill(
        self, a: Any, rows: Integers, b: Any, columns: Integers, out: Floats, top: int, left: int
    ) -> None:
        if self.densify:
            a, b = (self.densify(x.toarray()) for x in (a[rows], b[columns]))
            rows, columns = read_only(np.arange(len(a))), read_only(np.arange(len(b)))
        tile = np.s_[top : top + len(rows), left : left + len(columns)]
        if self.function is not None:
            out[tile] = _custom_block(self.function, a[rows], b[columns])
        elif isinstance(a, np.ndarray):
            fill_dense(self._name, self.weights, self.unit, a, rows, b, columns, out, top, left)
        else:
            np.multiply(_sparse_block(self.formula, a[rows], b[columns]), self.unit, out=out[tile])


def _as_bits(rows: Floats, chosen: Integers, features: int, width: int) -> Floats | None:
    """Pack the features of some rows, keeping any sum that follows them; None unless all 0/1."""
    words = np.zeros((len(chosen), width))

    def pack(span: tuple[int, int]) -> bool:
        piece, packed = rows[chosen[slice(*span)]], words[slice(*span)]
        ones, zeros = piece[:, :features] == 1, piece[:, :features] == 0
        packed.view(np.uint8)[:, : -(-features // 8)] = np.packbits(ones, axis=1)
        packed[:, -(-features // 64) :] = piece[:, features:]
        return bool((ones | zeros).all())

    # The first row gives most other tables away.
    is_binary = pack((0, 1)) and all(run_tasks(pack, spans(len(chosen), _PACKED_CELLS // features)))
    return read_only(words) if is_binary else None


def _custom_block(function: Function, a: Floats, b: Floats) -> Floats:
    """Call a function on every pair of unequal rows, in an order that their values decide."""
    out = np.zeros((len(a), len(b)))
    firsts, seconds = ([(row.tobytes(), row) for row in read_only(x + 0.0)] for x in (a, b))
    for i, (x_key, x) in enumerate(firsts):
        for j, (y_key, y) in enumerate(seconds):
            if x_key != y_key:
                out[i, j] = _called(function, x, y) if x_key < y_key else _called(function, y, x)
    return out


def check_function(function: Function, rows: Floats, labels: Labels) -> None:
    """Try a function on a few rows, and refuse one that is not symmetric or is a similarity."""
    rows = read_only(rows[:TRIED_ROWS])
    square = np.zeros((len(rows), len(rows)))
    for i, j in np.argwhere((rows[:, None] != rows).any(axis=2)):
        square[i, j] = _called(function, rows[i], rows[j])
    slack = _SLACK * square.max()
    # An arc cosine may give NaN here, which does no harm: equal rows are never passed again.
    if slack and (itself := function(rows[0], rows[0])) > slack:
        raise InputError(
            f"`measure` gives {itself:g} for {labels[0]!r} and itself, where a dissimilarity is 0. "
            "If it is a similarity, subtract it from its highest value."
        )
    i, j = np.unravel_index(np.abs(square - square.T).argmax(), square.shape)
    if abs(square[i, j] - square[j, i]) > slack:
        raise InputError(
            f"`measure` gives {square[i, j]:g} from {labels[i]!r} to {labels[j]!r}, but "
            f"{square[j, i]:g} the other way. Make it symmetric, as by the mean of the two."
        )


def _called(function: Function, x: Floats, y: Floats) -> float:
    """Return the function's value. One that rounding took just below 0 is 0."""
    result = function(x, y)
    try:
        if -_ROUNDED_ZERO <= (value := float(result)) < np.inf:
            return max(value, 0.0)
    except (TypeError, ValueError):
        pass
    raise InputError(
        f"`measure` gave {result!r:.60} for the rows {x!s:.60} and {y!s:.60}. "
        "It must return one finite number that is not negative."
    )


def _sparse_block(formula: str, a: Any, b: Any) -> Floats:
    """Apply a sparse `Measure`'s formula to every pair of two CSR arrays with sorted indices."""
    if a.shape[0] < b.shape[0]:
        return getattr(formulas, formula)(_SparseTile(b, a)).T
    return getattr(formulas, formula)(_SparseTile(a, b))


@dataclass
class _SparseTile:
    """Stands in for `lanes.Tile`, at a cost that follows the features which two rows share.

    `b` is the smaller side.
    """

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
