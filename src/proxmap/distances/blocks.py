"""From prepared rows to blocks of dissimilarities, in tiles and on threads."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from proxmap.core.arrays import Floats, Integers, read_only
from proxmap.core.labels import Labels
from proxmap.core.matrices import condensed_offsets, pair_count
from proxmap.core.threads import run_tasks, spans, using_threads
from proxmap.distances.lanes import fill_dense, formula_name
from proxmap.distances.sparse import sparse_block
from proxmap.errors import InputError

if TYPE_CHECKING:
    from proxmap.distances.recipe import Recipe

_TASK = "Computing dissimilarities"
# Sizes of a tile: a millisecond or so of terms, and no more dense cells than the caches hold.
_TILE_TERMS = 2**23
_SPARSE_TILE_PAIRS = 2**18
_DENSIFIED_CELLS = 2**20
# The last step of a pair costs about as much as this many terms.
_LAST_STEP = 8
_BAND = 64
Function = Callable[[Floats, Floats], Any]

_TRIED_ROWS = 6
_SLACK = 1e-4
_ROUNDED_ZERO = 1e-12


class Comparer:
    """Applies a recipe's formula. A pair gets the same bits from every method and every tile."""

    def __init__(self, recipe: "Recipe") -> None:
        self._recipe, self._preparer = recipe, recipe.preparer
        self._formula = formula = recipe.definition.formula or ""
        p = recipe.p if formula == "minkowski" else None
        self._name = formula_name(formula, self._preparer.gaps, p)
        self._weights = read_only(np.resize(recipe.weights, self._preparer.features))
        self._longest = 2**62
        self._tile_pairs = max(_BAND**2, _TILE_TERMS // (self._preparer.width + _LAST_STEP))
        if self._preparer.stays_sparse:
            self._tile_pairs = _SPARSE_TILE_PAIRS
        elif recipe.sparse:
            self._longest = max(_BAND // 2, _DENSIFIED_CELLS // self._preparer.width)
            self._tile_pairs = min(self._longest**2, 32 * self._tile_pairs)
        # Threads gain nothing for Python code, and a user's function need not expect them.
        self._n_jobs = None if recipe.function is None else 1

    def checked(self, rows: Any) -> Any:
        """Return prepared rows in the form that the kernels read, which check nothing."""
        sparse = self._recipe.sparse
        width = len(self._recipe.weights) if sparse else self._preparer.width
        if isinstance(rows, np.ndarray) == sparse or rows.ndim != 2 or rows.shape[1] != width:
            raise InputError(
                "These rows were not made by this recipe. Pass them through `prepare`."
            )
        return rows if sparse else read_only(np.ascontiguousarray(rows, dtype=np.float64))

    def block(self, a: Any, rows: Integers, b: Any, columns: Integers) -> Floats:
        """Return the dissimilarities of ``a[rows]`` to ``b[columns]``, for valid positions."""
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

        with using_threads(self._n_jobs):
            run_tasks(fill_tile, tiles)
        return out

    def condensed(self, features: Any) -> Floats:
        """Return the upper triangle, row by row."""
        n = features.shape[0]
        cells, offsets = np.empty(pair_count(n)), condensed_offsets(n).tolist()
        every = read_only(np.arange(n))
        height = min(_BAND if self._recipe.function is None else 1, self._longest)
        width = min(self._tile_pairs // height, self._longest)
        bands = spans(n - 1, height)
        tiles = [(*band, left) for band in bands for left in range(band[0] + 1, n, width)]

        def fill_tile(tile: tuple[int, int, int]) -> None:
            top, bottom, left = tile
            right = min(left + width, n)
            block = np.empty((bottom - top, right - left))
            self._fill(features, every[top:bottom], features, every[left:right], block, 0, 0)
            for i, row in enumerate(block, top):
                first = max(left, i + 1)
                cells[offsets[i] + first : offsets[i] + right] = row[first - left :]

        with using_threads(self._n_jobs):
            run_tasks(fill_tile, tiles, task=_TASK)
        return cells

    def square(self, features: Any) -> Floats:
        """Return the square matrix, computing each pair once."""
        n = features.shape[0]
        out, every = np.empty((n, n)), read_only(np.arange(n))
        sides = spans(n, min(self._longest, int(self._tile_pairs**0.5) // 8 * 8, 512))
        tiles = [(r, c) for position, r in enumerate(sides) for c in sides[position:]]

        def fill_tile(tile: tuple[tuple[int, int], tuple[int, int]]) -> None:
            rows, columns = slice(*tile[0]), slice(*tile[1])
            self._fill(
                features, every[rows], features, every[columns], out, rows.start, columns.start
            )
            if rows != columns:
                out[columns, rows] = out[rows, columns].T

        with using_threads(self._n_jobs):
            run_tasks(fill_tile, tiles, task=_TASK)
        return out

    def _fill(
        self, a: Any, rows: Integers, b: Any, columns: Integers, out: Floats, top: int, left: int
    ) -> None:
        recipe = self._recipe
        if recipe.sparse and not self._preparer.stays_sparse:
            a, b = (self._preparer.transform(x.toarray()) for x in (a[rows], b[columns]))
            rows, columns = read_only(np.arange(len(a))), read_only(np.arange(len(b)))
        tile = np.s_[top : top + len(rows), left : left + len(columns)]
        if self._preparer.stays_sparse:
            np.multiply(
                sparse_block(self._formula, a[rows], b[columns]), recipe.unit, out=out[tile]
            )
        elif recipe.function is not None:
            out[tile] = custom_block(recipe.function, a[rows], b[columns])
        else:
            fill_dense(self._name, self._weights, recipe.unit, a, rows, b, columns, out, top, left)


def custom_block(function: Function, a: Floats, b: Floats) -> Floats:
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
    rows = read_only(rows[:_TRIED_ROWS])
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
