"""Powers and logarithms of two on vectors, good to five digits."""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numpy.polynomial import Chebyshev, Polynomial

from driftrec.kernels.jit import inlined
from driftrec.kernels.vectors import call_llvm, primitive, splat, total

_MANTISSA_BITS, _BIAS = 23, 127


def _coefficients(function: Any, low: float, high: float, degree: int) -> list[float]:
    near_best = Chebyshev.interpolate(function, degree, (low, high)).convert(kind=Polynomial)
    return [float(np.float32(coefficient)) for coefficient in near_best.coef]


# Both are written as x times a polynomial, so that 2^0 is exactly 1 and log2(1) exactly 0.
_EXP2 = _coefficients(lambda x: np.expm1(x * math.log(2)) / x, 0, 1, 4)
_LOG2 = _coefficients(lambda x: np.log1p(x) / math.log(2) / x, 0, 1, 6)


def _all(kind: Any, value: float) -> Any:
    return ir.Constant(kind, [kind.element(value)] * kind.count)


def _times_polynomial(builder: Any, x: Any, coefficients: list[float], plus: Any) -> Any:
    result = _all(x.type, coefficients[-1])
    for term in [*(_all(x.type, c) for c in coefficients[-2::-1]), plus]:
        result = builder.fadd(
            builder.fmul(result, x, flags=("contract",)), term, flags=("contract",)
        )
    return result


@primitive
def exp2(typing: Any, vector: Any) -> Any:
    """2^x for x below 127. Below 2^−60 it stays there, clear of slow subnormal numbers."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        floats, integers = values[0].type, ir.VectorType(ir.IntType(32), vector.lanes)
        least = _all(floats, -60.0)
        x = builder.select(builder.fcmp_ordered(">", values[0], least), values[0], least)
        whole = call_llvm(builder, f"llvm.floor.v{vector.lanes}f32", floats, [x])
        rest = _times_polynomial(builder, builder.fsub(x, whole), _EXP2, _all(floats, 1.0))
        exponent = builder.shl(builder.fptosi(whole, integers), _all(integers, _MANTISSA_BITS))
        return builder.bitcast(builder.add(builder.bitcast(rest, integers), exponent), floats)

    return vector(vector), emit


@primitive
def log2(typing: Any, vector: Any) -> Any:
    """The logarithm of positive numbers."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        floats, integers = values[0].type, ir.VectorType(ir.IntType(32), vector.lanes)
        bits, shift = builder.bitcast(values[0], integers), _all(integers, _MANTISSA_BITS)
        exponent = builder.sub(builder.ashr(bits, shift), _all(integers, _BIAS))
        mantissa = builder.bitcast(builder.sub(bits, builder.shl(exponent, shift)), floats)
        above_one = builder.fsub(mantissa, _all(floats, 1.0))
        return _times_polynomial(builder, above_one, _LOG2, builder.sitofp(exponent, floats))

    return vector(vector), emit


@inlined
def fading(halvings: float) -> float:
    """2^−halvings, for one number."""
    power: float = total(exp2(splat(-halvings, 1)))
    return power


@inlined
def doublings(number: float) -> float:
    """log2, for one positive number."""
    logarithm: float = total(log2(splat(number, 1)))
    return logarithm
