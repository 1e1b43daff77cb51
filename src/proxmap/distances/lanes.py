"""Turning a formula into vector instructions, with one pair of objects in each lane.

A formula is plain Python. It runs once, at compile time, on `Lanes`, whose operators write LLVM
instructions in place of computing. Each lane adds its features from first to last and rounds as
written, so a pair's value does not depend on its neighbours, its block or the processor's width.
"""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.lib.mixins import NDArrayOperatorsMixin

from proxmap.core.arrays import Floats, Integers, read_only
from proxmap.core.compiling import strict_kernel
from proxmap.distances import formulas

#: Of a feature's value x in one object, y in the other, and its weight w.
Term = Callable[[Any, Any, Any], Any]

_DOUBLE = ir.DoubleType()
_LANE, _WORD = ir.IntType(32), ir.IntType(64)
_ARITHMETIC = {"add": "fadd", "subtract": "fsub", "multiply": "fmul", "divide": "fdiv"}
_INTRINSICS = {"absolute": "fabs", "sqrt": "sqrt"}
_COMPARISONS = {"not_equal": "!=", "greater": ">"}
_EXTREMES = {"minimum": "<", "maximum": ">"}
# Whole powers are multiplied out, in twenty steps at most, which is quicker than `pow`.
_MULTIPLIED_POWERS = range(1, 1025)
# The sums of a tile of 4 by 8 pairs fill half of AVX2's registers.
_HEIGHT, _WIDTH = 4, 8
# So many cells of the second rows stay in the cache while the first rows pass by.
_STRIP_CELLS = 2**13


class Lanes(NDArrayOperatorsMixin):
    """A vector of numbers in the code being written. Comparisons give 0 or 1."""

    def __init__(self, builder: Any, value: Any) -> None:
        self.builder, self.value = builder, value

    def __array_ufunc__(self, ufunc: np.ufunc, _method: str, *operands: Any) -> "Lanes":
        name, builder = ufunc.__name__, self.builder
        if name == "power" and operands[1] in _MULTIPLIED_POWERS:
            return self._whole_power(int(operands[1]))
        values = [x.value if isinstance(x, Lanes) else self._constant(x) for x in operands]
        if name in _ARITHMETIC:
            value = getattr(builder, _ARITHMETIC[name])(*values)
        elif name in _INTRINSICS:
            value = self._intrinsic(_INTRINSICS[name], *values)
        elif name in _COMPARISONS:
            holds = builder.fcmp_ordered(_COMPARISONS[name], *values)
            value = builder.select(holds, self._constant(1), self._constant(0))
        elif name in _EXTREMES:
            # A NaN in the first operand survives.
            second_wins = builder.fcmp_ordered(_EXTREMES[name], values[1], values[0])
            value = builder.select(second_wins, values[1], values[0])
        else:
            value = self._lane_by_lane({"power": "pow", "arctan": "atan"}[name], values)
        return Lanes(builder, value)

    def plus_square(self, root: "Lanes") -> "Lanes":
        """Return self + root², in one instruction where the processor has it."""
        return Lanes(self.builder, self._intrinsic("fmuladd", root.value, root.value, self.value))

    def plus_set_bits(self, words: "Lanes") -> "Lanes":
        """Return self, read as integers, plus the number of bits that are set in `words`."""
        counts = _call(self.builder, f"llvm.ctpop.v{self.value.type.count}i64", [words._integers])
        return self._of_integers(self.builder.add(self._integers, counts))

    def unlike_bits(self, other: "Lanes") -> "Lanes":
        """Return the bits in which two words differ."""
        return self._of_integers(self.builder.xor(self._integers, other._integers))

    def counted(self) -> "Lanes":
        """Turn the integers of `plus_set_bits` into numbers."""
        return Lanes(self.builder, self.builder.sitofp(self._integers, self.value.type))

    def where_filled(self, x: "Lanes", y: "Lanes") -> "Lanes":
        """Return these numbers, with 0 in the lanes where x or y is missing."""
        filled = self.builder.fcmp_ordered("ord", x.value, y.value)
        return Lanes(self.builder, self.builder.select(filled, self.value, self._constant(0)))

    def store(self, targets: Sequence[Any]) -> None:
        """Write equal runs of lanes to each of some addresses."""
        length = self.value.type.count // len(targets)
        for position, target in enumerate(targets):
            run = _pick(self.builder, self.value, range(position * length, (position + 1) * length))
            self.builder.store(run, self.builder.bitcast(target, run.type.as_pointer()), align=8)

    @property
    def _integers(self) -> Any:
        return self.builder.bitcast(self.value, ir.VectorType(_WORD, self.value.type.count))

    def _of_integers(self, integers: Any) -> "Lanes":
        return Lanes(self.builder, self.builder.bitcast(integers, self.value.type))

    def _constant(self, number: float) -> Any:
        return ir.Constant(self.value.type, [float(number)] * self.value.type.count)

    def _whole_power(self, exponent: int) -> "Lanes":
        if exponent == 1:
            return self
        half = self._whole_power(exponent // 2)
        return half * half * self if exponent % 2 else half * half

    def _intrinsic(self, name: str, *values: Any) -> Any:
        return _call(self.builder, f"llvm.{name}.v{self.value.type.count}f64", values)

    def _lane_by_lane(self, name: str, values: Sequence[Any]) -> Any:
        builder = self.builder
        results = [
            _call(builder, name, [builder.extract_element(x, _LANE(lane)) for x in values])
            for lane in range(self.value.type.count)
        ]
        return _vector(builder, results)


class Tile:
    """Every pair of a few rows with a few others: the reductions that a formula can ask for.

    `firsts` and `seconds` are the addresses of the rows; the features of the second ones lie
    `stride` apart. With `gaps`, a reduction skips the features that either row lacks.
    """

    def __init__(
        self,
        builder: Any,
        firsts: Sequence[Any],
        seconds: Sequence[Any],
        stride: int,
        weights: Any,
        gaps: bool,
    ) -> None:
        self._builder, self._firsts, self._seconds = builder, firsts, seconds
        self._weights, self._features = weights.data, weights.nitems
        self._stride, self.gaps = stride, gaps
        self._count = len(firsts) * len(seconds)

    def sum(self, term: Term) -> Lanes:
        """Add a term over the features."""
        return self._reduce(term, np.add)

    def largest(self, term: Term) -> Lanes:
        """Take the largest value of a term that is not negative."""
        return self._reduce(term, np.maximum)

    def differences(self) -> Lanes:
        """Return Σ |x − y|."""
        return self.sum(lambda x, y, w: abs(x - y))

    def squares(self, term: Term = lambda x, y, w: x - y) -> Lanes:
        """Return Σ (x − y)², or the sum of the squares of another term."""
        return self._reduce(term, Lanes.plus_square)

    def totals(self) -> Lanes:
        """Return Σ (x + y). A row without gaps carries its own sum, after its features."""
        if self.gaps:
            return self.sum(lambda x, y, w: x + y)
        x, y = self._cells(self._features)
        return x + y

    def shared_weight(self) -> Lanes:
        """Return Σ w over the features that both rows have."""
        return self.sum(lambda x, y, w: w)

    def stretch(self) -> Lanes | float:
        """Return the weight of all features over that of the shared ones."""
        if not self.gaps:
            return 1.0
        return self._reduce(lambda x, y, w: w, np.add, every=True) / self.shared_weight()

    def spread(self, number: Any) -> Lanes:
        """Put one number in every lane."""
        return self._lanes([number], [0] * self._count)

    def _reduce(self, term: Term, combine: Callable[..., Any], every: bool = False) -> Lanes:
        builder = self._builder
        total = cgutils.alloca_once_value(builder, self.spread(_DOUBLE(0)).value)
        with cgutils.for_range(builder, self._features) as loop:
            x, y = self._cells(loop.index)
            value = term(x, y, self.spread(element(builder, self._weights, loop.index)))
            if self.gaps and not every:
                value = value.where_filled(x, y)
            builder.store(combine(Lanes(builder, builder.load(total)), value).value, total)
        return Lanes(builder, builder.load(total))

    def _cells(self, feature: Any) -> tuple[Lanes, Lanes]:
        xs = [element(self._builder, row, feature) for row in self._firsts]
        strided = self._builder.mul(feature, feature.type(self._stride))
        ys = [element(self._builder, row, strided) for row in self._seconds]
        of_x, of_y = zip(*(divmod(lane, len(ys)) for lane in range(self._count)), strict=True)
        return self._lanes(xs, of_x), self._lanes(ys, of_y)

    def _lanes(self, numbers: Sequence[Any], picks: Sequence[int]) -> Lanes:
        return Lanes(self._builder, _pick(self._builder, _vector(self._builder, numbers), picks))


class BitTile(Tile):
    """A tile of 0/1 rows, each of whose cells holds the bits of 64 features."""

    def differences(self) -> Lanes:
        """Return Σ |x − y|, the number of bits that differ."""
        return self._reduce(lambda x, y, w: x.unlike_bits(y), Lanes.plus_set_bits).counted()


def element(builder: Any, address: Any, position: Any) -> Any:
    """Write the load of ``address[position]``."""
    return builder.load(builder.gep(address, [position]))


def _vector(builder: Any, numbers: Sequence[Any]) -> Any:
    vector = ir.Constant(ir.VectorType(_DOUBLE, len(numbers)), ir.Undefined)
    for lane, number in enumerate(numbers):
        vector = builder.insert_element(vector, number, _LANE(lane))
    return vector


def _pick(builder: Any, vector: Any, lanes: Sequence[int]) -> Any:
    picks = ir.Constant(ir.VectorType(_LANE, len(lanes)), list(lanes))
    return builder.shuffle_vector(vector, vector, picks)


def _call(builder: Any, name: str, values: Sequence[Any]) -> Any:
    kind = ir.FunctionType(values[0].type, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)


def formula_name(formula: str, cells: str = "full", p: float | None = None) -> str:
    """Name a function of `formulas` for cells that are "full", have "gaps" or hold "bits"."""
    return f"{formula}-{cells}" + ("" if p is None else f"-{p!r}")


def fill_dense(
    name: str,
    weights: Floats,
    unit: float,
    a: Floats,
    rows: Integers,
    b: Floats,
    columns: Integers,
    out: Floats,
    top: int = 0,
    left: int = 0,
) -> None:
    """Write `unit` times a formula of ``a[rows]`` and ``b[columns]`` at ``out[top:, left:]``.

    Nothing is checked. Arrays are C-contiguous, and all but `out` are read-only.
    """
    if len(columns) < _WIDTH:
        padded = read_only(np.resize(rows, max(_WIDTH, len(rows))))
        turned = np.empty((len(columns), len(padded)))
        fill_dense(name, weights, unit, b, columns, a, padded, turned)
        out[top : top + len(rows), left : left + len(columns)] = turned.T[: len(rows)]
        return
    cells = _WIDTH * b.shape[1]
    strip = np.empty((max(2, _STRIP_CELLS // cells), cells if len(rows) >= _HEIGHT else 0))
    _compiled(name)(weights, unit, a, rows, b, columns, out, top, left, strip)


@cache
def _compiled(name: str) -> Callable[..., None]:
    def fill(
        weights: Floats,
        unit: float,
        a: Floats,
        rows: Integers,
        b: Floats,
        columns: Integers,
        out: Floats,
        top: int,
        left: int,
        strip: Floats,
    ) -> None:
        # Columns go in groups of _WIDTH, and the last group overlaps the one before it.
        last = len(columns) - _WIDTH
        tall_rows = len(rows) - len(rows) % _HEIGHT
        for start in range(0, len(columns), _WIDTH * len(strip)):
            groups = min(len(strip), (len(columns) - start - 1) // _WIDTH + 1)
            # Tall tiles read the groups interleaved, a feature to a vector.
            for group in range(groups if tall_rows else 0):
                c = min(start + _WIDTH * group, last)
                for lane in range(_WIDTH):
                    j = columns[c + lane]
                    for feature in range(b.shape[1]):
                        strip[group, _WIDTH * feature + lane] = b[j, feature]
            for r in range(0, tall_rows, _HEIGHT):
                for group in range(groups):
                    c = min(start + _WIDTH * group, last)
                    _tile(name, weights, unit, a, rows, r, strip, None, group, out, top, left + c)
            for r in range(tall_rows, len(rows)):
                for group in range(groups):
                    c = min(start + _WIDTH * group, last)
                    _tile(name, weights, unit, a, rows, r, b, columns, c, out, top, left + c)

    # The name keeps each formula's cache files and symbols apart.
    fill.__name__ = fill.__qualname__ = name.replace("-", "_").replace(".", "_")
    return strict_kernel(fill)


@intrinsic(prefer_literal=True)
def _tile(_typing: Any, *kinds: Any) -> Any:
    """Store a tile at ``out[top + r, left]``.

    Either one row, ``a[rows[r]]``, meets ``b[columns[c:c + _WIDTH]]``; or, where `columns` is None,
    _HEIGHT rows meet the interleaved group ``b[c]``.
    """
    formula, cells = _formula(kinds[0].literal_value)
    tall = types.none in kinds

    def write(context: Any, builder: Any, _signature: Any, packed: Any) -> None:
        values = (builder.extract_value(packed[0], position) for position in range(len(kinds)))
        _, weights, unit, a, rows, r, b, columns, c, out, top, left = (
            context.make_array(kind)(context, builder, x) if isinstance(kind, types.Array) else x
            for kind, x in zip(kinds, values, strict=True)
        )

        def row(matrix: Any, position: Any) -> Any:
            length = builder.extract_value(matrix.shape, 1)
            return builder.gep(matrix.data, [builder.mul(position, length)])

        down = [builder.add(r, r.type(step)) for step in range(_HEIGHT if tall else 1)]
        firsts = [row(a, element(builder, rows.data, position)) for position in down]
        across = [c.type(lane) for lane in range(_WIDTH)]
        if tall:
            seconds = [builder.gep(row(b, c), [lane]) for lane in across]
        else:
            seconds = [row(b, element(builder, columns.data, builder.add(c, x))) for x in across]
        tile = BitTile if cells == "bits" else Tile
        pairs = tile(builder, firsts, seconds, _WIDTH if tall else 1, weights, cells == "gaps")
        targets = [builder.gep(row(out, builder.add(top, i)), [left]) for i in down]
        (formula(pairs) * pairs.spread(unit)).store(targets)

    return types.void(types.StarArgTuple.from_types(kinds)), write


def _formula(name: str) -> tuple[formulas.Formula, str]:
    """Undo `formula_name`: return the formula, and the kind of its cells."""
    function, cells, *p = name.split("-", 2)
    formula = getattr(formulas, function)
    if p:
        formula = partial(formula, p=float(p[0]))
    if cells == "gaps":
        formula = partial(formulas.over_shared_features, formula=formula)
    return formula, cells
