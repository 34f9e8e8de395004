"""Moves a distribution across a gap, forwards or backwards, one rung of the ladder at a time."""

import numpy as np
from numba.cpython.unsafe.numbers import leading_zeros, trailing_zeros

from driftrec.kernels.arrays import Floats
from driftrec.kernels.jit import inlined, typed_int
from driftrec.markov.layout import (
    COUNT,
    LATEST,
    TIME,
    Scratch,
    Side,
    belief_row,
    copy,
    every,
    get,
    put,
)
from driftrec.markov.rates import BITS, FIRST_BIT, REST

_MOST_UNITS = 2.0**BITS - 1


@inlined
def factors(side: Side, gap: int) -> tuple[int, float]:
    """A bit for each rung that a rating after this gap needs, and the share of the rung `REST`."""
    units = min(gap / side.unit, _MOST_UNITS)
    whole = np.int64(units)
    return int(side.event_clock | (units > whole) << REST | whole << FIRST_BIT), units - whole


@inlined
def advance(side: Side, gap: int, trail: Floats, at: int) -> int:
    """Carry α on from row `at` of the trail, leaving it before each factor. Returns its new row."""
    states = len(side.states)
    rungs, rest = factors(side, gap)
    while rungs:
        rung = trailing_zeros(rungs)
        rungs &= rungs - 1
        share = every(rest if rung == REST else 1.0)
        for to in range(states):
            change = every(0.0)
            for j in range(states):
                change += get(trail, at + j) * get(side.ladder, (rung * states + j) * states + to)
            put(trail, at + states + to, get(trail, at + to) + share * change)
        at += states
    return at


@inlined
def retreat(side: Side, gap: int, trail: Floats, at: int, back: Floats) -> int:
    """Undo `advance` for β and its news, the first two parts of `back`, and sum the flows."""
    states = len(side.states)
    rungs, rest = factors(side, gap)
    while rungs:
        rung = 63 - leading_zeros(rungs)
        rungs ^= 1 << rung
        share = every(rest if rung == REST else 1.0)
        at -= states
        copy(back, typed_int(0), back, 2 * states, 2 * states)
        for j in range(states):
            alpha, beta, news = share * get(trail, at + j), every(0.0), every(0.0)
            for to in range(states):
                cell = (rung * states + j) * states + to
                move, later = get(side.ladder, cell), get(back, 3 * states + to)
                beta += move * get(back, 2 * states + to)
                news += move * later
                put(side.flows, cell, get(side.flows, cell) + alpha * later)
            put(back, j, get(back, j) + share * beta)
            put(back, states + j, get(back, states + j) + share * news)
    return at


@inlined
def forecast(side: Side, member: int, time: int, scratch: Scratch, out: Floats, row: int) -> None:
    """Write the types that a member would have in a rating at this time."""
    states, at = len(side.states), typed_int(0)
    if member < 0 or side.links[member, 0, COUNT] == 0:
        copy(side.start, at, out, row, states)
    else:
        copy(side.beliefs, belief_row(side, member, LATEST), scratch.trail, at, states)
        at = advance(side, max(time - side.links[member, 0, TIME], 0), scratch.trail, at)
        copy(scratch.trail, at, out, row, states)
