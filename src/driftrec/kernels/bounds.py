"""Bounds, quotients and comparisons of vectors, lane by lane."""

from typing import Any

from llvmlite import ir
from numba import types

from driftrec.kernels.vectors import primitive


def _choice(comparison: str) -> Any:
    def choose(typing: Any, left: Any, right: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return builder.select(builder.fcmp_ordered(comparison, *values), *values)

        return left(left, right), emit

    return primitive(choose)


maximum, minimum = _choice(">"), _choice("<")


@primitive
def divided(typing: Any, left: Any, right: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.fdiv(*values)

    return left(left, right), emit


@primitive
def at_least(typing: Any, left: Any, right: Any) -> Any:
    """Bit n says whether lane n of `left` is at least that of `right`. They have 64 lanes."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(builder.fcmp_ordered(">=", *values), ir.IntType(64))

    return types.int64(left, right), emit


@primitive
def lowest_bit(typing: Any, bits: Any) -> Any:
    """The place of the lowest bit that is set."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], ir.IntType(1)(0))

    return bits(bits), emit
