"""Runs of `LANES` numbers that a kernel handles as one value, with +, −, × and ÷.

A loop that the compiler vectorises checks its arrays for overlap and ends in a scalar remainder,
which in a row of fifty pairs takes longer than the pairs do. The layout's rows are padded to whole
vectors, so loops written with these need neither. Nothing here checks a bound.
"""

import operator
from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

#: A cache line of float32. A narrower processor splits a vector among its registers.
LANES = 16

_LINE_BYTES = 64
_INDEX = ir.IntType(32)
_FAST = ("fast",)
_INSTRUCTIONS = {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}


def aligned(rows: int, columns: int, dtype: Any) -> np.ndarray:
    """Return zeros with at least so many columns, each row starting a cache line."""
    width = -(-columns // LANES) * LANES
    room = np.zeros(rows * width + LANES, dtype)
    start = -room.__array_interface__["data"][0] % _LINE_BYTES // room.itemsize
    return room[start : start + rows * width].reshape(rows, width)


class Vector(types.Type):
    """The type of `LANES` floating-point numbers."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Vector({dtype})")

    def of(self, context: Any, builder: Any, value: Any, kind: Any) -> Any:
        """Return a vector as it is, and a number in every lane."""
        if isinstance(kind, Vector):
            return value
        empty = ir.Constant(context.get_value_type(self), ir.Undefined)
        number = context.cast(builder, value, kind, self.dtype)
        first = builder.insert_element(empty, number, _INDEX(0))
        return builder.shuffle_vector(first, empty, ir.Constant(ir.VectorType(_INDEX, LANES), None))

    def call(self, builder: Any, name: str, result: Any, *values: Any) -> Any:
        """Write a call of one of LLVM's functions of such vectors."""
        kind = ir.FunctionType(result, [value.type for value in values])
        name = f"llvm.{name}.v{LANES}f{self.dtype.bitwidth}"
        function = cgutils.get_or_insert_function(builder.module, kind, name)
        return builder.call(function, values, fastmath=_FAST)

    # Within the class, so that the cache of kernels notices an edit.
    @staticmethod
    def teach(function: Callable[..., Any], name: str) -> None:
        """Let a function of two numbers take two vectors, or a vector and a number."""

        def result(a: Any, b: Any) -> Any:
            return a if isinstance(a, Vector) else b if isinstance(b, Vector) else None

        def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            kind, given = signature.return_type, zip(values, signature.args, strict=True)
            a, b = (kind.of(context, builder, *each) for each in given)
            if name in _INSTRUCTIONS.values():
                return getattr(builder, name)(a, b, flags=_FAST)
            return kind.call(builder, name, a.type, a, b)

        type_callable(function)(lambda _context: result)
        for kinds in (Vector, Vector), (Vector, types.Number), (types.Number, Vector):
            lower_builtin(function, *kinds)(write)


@register_model(Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector) -> None:
        number = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(number, LANES))


for _name, _instruction in _INSTRUCTIONS.items():
    Vector.teach(getattr(operator, _name), _instruction)
    Vector.teach(getattr(operator, f"i{_name}"), _instruction)
Vector.teach(min, "minnum")
Vector.teach(max, "maxnum")


def _operation(function: Callable[..., Any]) -> Callable[..., Any]:
    """Let kernels call a function that is given types, and returns a signature and its writer."""
    return cast(Callable[..., Any], intrinsic(function))


@_operation
def as_written(_typing: Any) -> Any:
    """Keep the compiler from unrolling the calling kernel, and from copying it into its callers.

    Loops over vectors gain nothing by either, and take several times as long to compile.
    """

    def write(_context: Any, builder: Any, _signature: Any, _values: Any) -> None:
        builder.function.attributes.add("optsize")
        builder.function.attributes.add("noinline")

    return types.void(), write


def _address(context: Any, builder: Any, kinds: Any, values: Any) -> Any:
    """Point at ``array[row, at]``, given these three."""
    array = context.make_array(kinds[0])(context, builder, values[0])
    row, at = (context.cast(builder, values[k], kinds[k], types.intp) for k in (1, 2))
    start = builder.mul(row, builder.extract_value(array.shape, 1))
    return builder.gep(array.data, [builder.add(start, at)])


def _is_matrix(kind: Any) -> bool:
    return isinstance(kind, types.Array) and (kind.ndim, kind.layout) == (2, "C")


@_operation
def load(_typing: Any, matrix: Any, row: Any, at: Any) -> Any:
    """Return ``matrix[row, at : at + LANES]``."""

    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = context.get_value_type(signature.return_type)
        address = _address(context, builder, signature.args, values)
        return builder.load(builder.bitcast(address, kind.as_pointer()), align=4)

    return (Vector(matrix.dtype)(matrix, row, at), write) if _is_matrix(matrix) else None


@_operation
def store(_typing: Any, matrix: Any, row: Any, at: Any, value: Any) -> Any:
    """Set ``matrix[row, at : at + LANES]`` to a vector or a number."""

    def write(context: Any, builder: Any, signature: Any, values: Any) -> None:
        vector = Vector(matrix.dtype).of(context, builder, values[3], value)
        address = _address(context, builder, signature.args, values)
        builder.store(vector, builder.bitcast(address, vector.type.as_pointer()), align=4)

    return (types.void(matrix, row, at, value), write) if _is_matrix(matrix) else None


@_operation
def prefetch(_typing: Any, matrix: Any, row: Any, at: Any) -> Any:
    """Ask for ``matrix[row, at]`` ahead of its use. It may lie outside the matrix."""

    def write(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, signature.args, values)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[_INDEX] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        # To be read, into the second cache, as data.
        builder.call(function, [builder.bitcast(address, kind.args[0]), *map(_INDEX, (0, 2, 1))])

    return types.void(matrix, row, at), write


@_operation
def looked_up(_typing: Any, codes: Any, row: Any, at: Any, table: Any) -> Any:
    """Return ``table[codes[row, at : at + LANES]]``."""

    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = _address(context, builder, signature.args, values)
        entries = context.make_array(table)(context, builder, values[3]).data
        vector = ir.Constant(context.get_value_type(signature.return_type), ir.Undefined)
        for lane in map(_INDEX, range(LANES)):
            entry = builder.gep(entries, [builder.load(builder.gep(first, [lane]))])
            vector = builder.insert_element(vector, builder.load(entry), lane)
        return vector

    return (Vector(table.dtype)(codes, row, at, table), write) if _is_matrix(codes) else None


@_operation
def filled(_typing: Any, like: Any, number: Any) -> Any:
    """Return a number in every lane, in the number type of an array."""

    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return signature.return_type.of(context, builder, values[1], number)

    return Vector(like.dtype)(like, number), write


@_operation
def root(_typing: Any, vector: Any) -> Any:
    """Return the square root of each lane."""

    def write(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return vector.call(builder, "sqrt", values[0].type, values[0])

    return vector(vector), write


@_operation
def total(_typing: Any, vector: Any) -> Any:
    """Add up the lanes."""

    def write(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        number = values[0].type.element
        return vector.call(builder, "vector.reduce.fadd", number, number(0), values[0])

    return vector.dtype(vector), write
