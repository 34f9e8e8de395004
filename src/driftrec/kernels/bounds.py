"""Bounds and quotients of vectors, lane by lane."""

from typing import Any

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
