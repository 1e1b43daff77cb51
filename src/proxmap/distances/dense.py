"""A formula over dense rows, compiled on first use and cached on disk under its own name."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from proxmap.distances import formulas
from proxmap.distances.lanes import Pairs, element
from proxmap.model.arrays import Floats, Integers, read_only
from proxmap.runtime.compiling import strict_kernel

# The sums of a tile of 4 by 8 pairs fill half of AVX2's registers.
_HEIGHT, _WIDTH = 4, 8
# So many cells of the second rows stay in the cache while the first rows pass by.
_STRIP_CELLS = 2**14


def formula_name(formula: str, gaps: bool = False, p: float | None = None) -> str:
    """Name a function of `formulas` with its options, as `fill_dense` takes it."""
    return f"{formula}-{'gaps' if gaps else 'full'}" + ("" if p is None else f"-{p!r}")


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
    if len(columns) >= _WIDTH:
        _compiled(name)(weights, unit, a, rows, b, columns, out, top, left)
        return
    padded = read_only(np.resize(rows, max(_WIDTH, len(rows))))
    turned = np.empty((len(columns), len(padded)))
    _compiled(name)(weights, unit, b, columns, a, padded, turned, 0, 0)
    out[top : top + len(rows), left : left + len(columns)] = turned.T[: len(rows)]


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
    ) -> None:
        strip = (_STRIP_CELLS // (_WIDTH * b.shape[1]) + 1) * _WIDTH
        last = len(columns) - _WIDTH
        start = 0
        while start < len(columns):
            r = 0
            while r < len(rows):
                tall = r + _HEIGHT <= len(rows)
                c = start
                while c < start + strip and c < len(columns):
                    # The last tile overlaps the one before it.
                    at = c if c < last else last
                    if tall:
                        _tile(
                            name, _HEIGHT, weights, unit, a, rows, r, b, columns, at, out, top, left
                        )
                    else:
                        _tile(name, 1, weights, unit, a, rows, r, b, columns, at, out, top, left)
                    c += _WIDTH
                r += _HEIGHT if tall else 1
            start += strip

    # The name keeps each formula's cache files and symbols apart.
    fill.__name__ = fill.__qualname__ = name.replace("-", "_").replace(".", "_")
    return strict_kernel(fill)


@intrinsic(prefer_literal=True)
def _tile(_typing: Any, *arguments: Any) -> Any:
    """Compute ``rows[r:r + height]`` against ``columns[c:c + _WIDTH]``, and store the tile."""
    name, height = arguments[0].literal_value, arguments[1].literal_value
    function, variant, *p = name.split("-", 2)
    formula = getattr(formulas, function)
    if p:
        formula = partial(formula, p=float(p[0]))
    if variant == "gaps":
        formula = partial(formulas.over_shared_features, formula=formula)

    def write(context: Any, builder: Any, _signature: Any, packed: Any) -> None:
        weights, unit, a, rows, r, b, columns, c, out, top, left = (
            context.make_array(kind)(context, builder, builder.extract_value(packed[0], position))
            if isinstance(kind, types.Array)
            else builder.extract_value(packed[0], position)
            for position, kind in list(enumerate(arguments))[2:]
        )

        def row(matrix: Any, position: Any) -> Any:
            length = builder.extract_value(matrix.shape, 1)
            return builder.gep(matrix.data, [builder.mul(position, length)])

        down = [builder.add(r, r.type(step)) for step in range(height)]
        across = [builder.add(c, c.type(step)) for step in range(_WIDTH)]
        firsts = [row(a, element(builder, rows.data, position)) for position in down]
        seconds = [row(b, element(builder, columns.data, position)) for position in across]
        pairs = Pairs(builder, firsts, seconds, weights.data, weights.nitems, variant == "gaps")
        targets = [builder.gep(row(out, builder.add(top, i)), [builder.add(left, c)]) for i in down]
        (formula(pairs) * pairs.spread(unit)).store(targets)

    return types.void(types.StarArgTuple.from_types(arguments)), write
