"""Names for the array types that the layers exchange, and growth by doubling."""

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Codes: TypeAlias = NDArray[np.int32]
"""Positions in an id map. -1 stands for an unknown id."""
Ticks: TypeAlias = NDArray[np.int64]
"""Times on a log's clock: microseconds since 1970, or period numbers."""
Longs: TypeAlias = NDArray[np.int64]
Floats: TypeAlias = NDArray[np.float32]
Doubles: TypeAlias = NDArray[np.float64]
Mask: TypeAlias = NDArray[np.bool_]
State: TypeAlias = dict[str, Any]
"""What a model file stores: nested dictionaries whose leaves are arrays or JSON values."""

Scalar = TypeVar("Scalar", bound=np.generic)

_DRAWS_AT_ONCE = 1 << 18


def grown(array: NDArray[Scalar], rows: int, fill: Any = 0) -> NDArray[Scalar]:
    """`array` with room for `rows` rows. It doubles, so that appending costs constant time."""
    if rows <= len(array):
        return array
    larger = np.zeros((max(rows, 2 * len(array)), *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    if np.any(fill):
        larger[len(array) :] = fill
    return larger


def distinct(values: NDArray[Scalar]) -> NDArray[Scalar]:
    """The different values in order. On integers this is several times faster than `np.unique`."""
    values = np.sort(values)
    first = np.ones(len(values), bool)
    first[1:] = values[1:] != values[:-1]
    return values[first]


def drawn(draw: Callable[..., Array], skipped: int, count: int) -> Floats:
    """The float32 draws of a generator's method that follow the first `skipped`.

    A member of a team thereby gets the numbers that its rows would get on one machine.
    """
    for done in range(0, skipped, _DRAWS_AT_ONCE):
        draw(min(_DRAWS_AT_ONCE, skipped - done), np.float32)
    return draw(count, np.float32)


def offsets(sizes: Array) -> Longs:
    """Where each of these consecutive runs starts, and where the last one ends."""
    starts = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=starts[1:])
    return starts


def runs(firsts: Array, sizes: Array) -> Array:
    """The positions `firsts[r] : firsts[r] + sizes[r]` of every run, end to end."""
    positions: Array = np.repeat(firsts - np.cumsum(sizes) + sizes, sizes) + np.arange(sizes.sum())
    return positions
