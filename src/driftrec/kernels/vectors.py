"""Explicit float32 vectors for kernels, because Numba does not vectorise short loops itself.

A vector is a value of a fixed number of lanes that supports `+`, `-` and `*`. It is plain LLVM
IR, which becomes AVX-512, AVX2 or NEON as the machine allows. Positions count elements from the
start of a C-contiguous array, whatever its shape, and are not checked.
"""

import math
import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from driftrec.kernels.arrays import Array, Floats
from driftrec.kernels.jit import inlined

LANES = 16
"""The usual width: one cache line. Pad rows of factors to a multiple of it."""

_FLOAT, _INDEX = ir.FloatType(), ir.IntType(32)


class Vector(types.Type):  # type: ignore[misc]
    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        super().__init__(name=f"float32x{lanes}")


class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(_FLOAT, vector.lanes))


register_model(Vector)(_VectorModel)


@inlined
def aligned(spare: Floats) -> Floats:
    """All but `LANES` of these floats, from the start of a cache line: no vector straddles two."""
    skip = -(np.int64(spare.ctypes.data) // 4) % LANES
    return spare[skip : skip + len(spare) - LANES]


def zeros(*shape: int) -> Floats:
    """Zeros that start on a cache line."""
    return aligned(np.zeros(math.prod(shape) + LANES, np.float32)).reshape(shape)


def padded(matrix: Array, lanes: int = LANES) -> Floats:
    """A float32 copy whose rows are filled up with zeros to a multiple of `lanes`."""
    *rows, width = matrix.shape
    wide = zeros(*rows, -(-width // lanes) * lanes)
    wide[..., :width] = matrix
    return wide


def primitive(typing: Any) -> Any:
    """Declare an operation that kernels can call, given as its type rule and its LLVM code."""
    return intrinsic(prefer_literal=True)(typing)


def _address(context: Any, builder: Any, signature: Any, values: Any, vector: Vector) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    position = context.cast(builder, values[1], signature.args[1], types.intp)
    pointer = context.get_value_type(vector).as_pointer()
    return builder.bitcast(builder.gep(data, [position]), pointer)


def _holds_floats(array: Any) -> bool:
    return bool(array.dtype == types.float32 and array.layout == "C")


def call_llvm(builder: Any, name: str, result: Any, values: Any, **options: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    function = cgutils.get_or_insert_function(builder.module, kind, name)
    return builder.call(function, values, **options)


@primitive
def load(typing: Any, array: Any, position: Any, lanes: Any) -> Any:
    """The `lanes` floats from `position` on. `lanes` must be a constant."""
    if not _holds_floats(array) or not isinstance(lanes, types.IntegerLiteral):
        return None
    vector = Vector(lanes.literal_value)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values, vector), align=4)

    return vector(array, position, lanes), emit


@primitive
def store(typing: Any, array: Any, position: Any, vector: Any) -> Any:
    """Write a vector from `position` on."""
    if not _holds_floats(array):
        return None

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values, vector), align=4)

    return types.void(array, position, vector), emit


@primitive
def splat(typing: Any, value: Any, lanes: Any) -> Any:
    """A vector with `value` in every lane. `lanes` must be a constant."""
    if not isinstance(lanes, types.IntegerLiteral):
        return None
    vector = Vector(lanes.literal_value)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        scalar = context.cast(builder, values[0], value, types.float32)
        empty = ir.Constant(context.get_value_type(vector), ir.Undefined)
        first = builder.insert_element(empty, scalar, _INDEX(0))
        zeros = ir.Constant(ir.VectorType(_INDEX, vector.lanes), None)
        return builder.shuffle_vector(first, empty, zeros)

    return vector(value, lanes), emit


@primitive
def total(typing: Any, vector: Any) -> Any:
    """The sum of a vector's lanes."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        name = f"llvm.vector.reduce.fadd.v{vector.lanes}f32"
        return call_llvm(builder, name, _FLOAT, [_FLOAT(-0.0), values[0]], fastmath=("reassoc",))

    return types.float32(vector), emit


def _lane_by_lane(operation: Any, instruction: str) -> None:
    """Not an `overload`, which Numba would compile as a function for each width and each caller."""

    def result(left: Any, right: Any) -> Any:
        return left if isinstance(left, Vector) and left == right else None

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        # `contract` fuses a * b + c into one instruction where the machine has it.
        return getattr(builder, instruction)(*values, flags=("contract",))

    type_callable(operation)(lambda context: result)
    lower_builtin(operation, Vector, Vector)(emit)


for _operations, _instruction in (
    ((operator.add, operator.iadd), "fadd"),
    ((operator.sub, operator.isub), "fsub"),
    ((operator.mul, operator.imul), "fmul"),
):
    for _operation in _operations:
        _lane_by_lane(_operation, _instruction)
