"""A formula over dense rows, compiled on first use and cached on disk under its own name."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any
from zlib import crc32

import numpy as np
from numba import types
from numba.extending import intrinsic

from proxmap.distances import formulas, lanes
from proxmap.distances.lanes import Pairs, element
from proxmap.model.arrays import Floats, Integers, read_only
from proxmap.runtime.compiling import strict_kernel

# The sums of a tile of 4 by 8 pairs fill half of AVX2's registers.
_HEIGHT, _WIDTH = 4, 8
# So many cells of the second rows stay in the cache while the first rows pass by.
_STRIP_CELLS = 2**13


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

    # The name keeps each formula's cache files and symbols apart. numba watches only this file for
    # changes, so a checksum of the other two is part of it.
    source = b"".join(Path(str(module.__file__)).read_bytes() for module in (formulas, lanes))
    fill.__name__ = name.replace("-", "_").replace(".", "_")
    fill.__qualname__ = f"{fill.__name__}_{crc32(source):x}"
    return strict_kernel(fill)


@intrinsic(prefer_literal=True)
def _tile(_typing: Any, *kinds: Any) -> Any:
    """Store a tile at ``out[top + r, left]``.

    Either one row, ``a[rows[r]]``, meets ``b[columns[c:c + _WIDTH]]``; or, where `columns` is None,
    _HEIGHT rows meet the interleaved group ``b[c]``.
    """
    formula, gaps = _formula(kinds[0].literal_value)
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
        pairs = Pairs(builder, firsts, seconds, _WIDTH if tall else 1, weights, gaps)
        targets = [builder.gep(row(out, builder.add(top, i)), [left]) for i in down]
        (formula(pairs) * pairs.spread(unit)).store(targets)

    return types.void(types.StarArgTuple.from_types(kinds)), write


def _formula(name: str) -> tuple[formulas.Formula, bool]:
    """Undo `formula_name`: return the formula, and whether its rows have gaps."""
    function, variant, *p = name.split("-", 2)
    formula = getattr(formulas, function)
    if p:
        formula = partial(formula, p=float(p[0]))
    if variant == "gaps":
        return partial(formulas.over_shared_features, formula=formula), True
    return formula, False
