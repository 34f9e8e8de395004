"""What a kernel needs beyond `vectors` to keep a tile of a matrix in registers."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features

from driftrec.kernels.arrays import Floats
from driftrec.kernels.jit import inlined
from driftrec.kernels.vectors import LANES, aligned, call_llvm, primitive

_INDEX = ir.IntType(32)
_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
WIDE = 64 if "+avx512f" in _FEATURES else 16
"""The lanes of a vector of which four fill half the registers, with AVX-512, AVX2 or NEON."""


@inlined
def aligned_zeros(size: int) -> Floats:
    """`vectors.zeros`, for use inside a kernel."""
    return aligned(np.zeros(size + LANES, np.float32))


@primitive
def where_positive(typing: Any, test: Any, vector: Any) -> Any:
    """`vector` in the lanes where `test` is above zero, and zero in the others."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        zeros = ir.Constant(values[0].type, None)
        return builder.select(builder.fcmp_ordered(">", values[0], zeros), values[1], zeros)

    return vector(test, vector), emit


@primitive
def add_products(typing: Any, sums: Any, left: Any, right: Any) -> Any:
    """`sums` plus `left * right`, whose lanes are folded onto the fewer lanes of `sums`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        result = values[0]
        for first in range(0, left.lanes, sums.lanes):
            lanes = list(range(first, first + sums.lanes))
            picks = ir.Constant(ir.VectorType(_INDEX, sums.lanes), lanes)
            parts = [builder.shuffle_vector(wide, wide, picks) for wide in values[1:]]
            result = builder.fadd(
                result, builder.fmul(*parts, flags=("contract",)), flags=("contract",)
            )
        return result

    return sums(sums, left, right), emit


@primitive
def prefetch(typing: Any, array: Any, position: Any) -> Any:
    """Start to fetch the cache line of a position. It is harmless past the end of the array."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        data = context.make_array(array)(context, builder, values[0]).data
        address = builder.bitcast(builder.gep(data, [values[1]]), cgutils.voidptr_t)
        read, second_level, as_data = (_INDEX(option) for option in (0, 2, 1))
        call_llvm(
            builder, "llvm.prefetch.p0", ir.VoidType(), [address, read, second_level, as_data]
        )

    return types.void(array, types.intp), emit
