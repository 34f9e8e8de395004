"""Forward–backward over one member's queue of recent ratings.

Each rating, and the gap before it, enters the running counts once, when it arrives. While it stays
in the queue, each later rating adds only its *news*: the change that it makes to those expected
counts, which sums to nothing. So no count waits for a rating that may never come.
"""

from typing import NamedTuple

from driftrec.kernels.bounds import divided, maximum
from driftrec.kernels.jit import inlined, typed_int
from driftrec.markov.layout import (
    COUNT,
    GAP,
    LATEST,
    LEVEL,
    MESSAGES,
    ORDINAL,
    PARTNER,
    PRIOR,
    TIME,
    Scratch,
    Side,
    Table,
    belief_row,
    copy,
    every,
    get,
    put,
)
from driftrec.markov.ratings import Pair, weigh
from driftrec.markov.transitions import advance, retreat

_LEAST = 1e-10  # of a probability: no type is ruled out for good, and β stays below 1e10


class Arrival(NamedTuple):
    """A new rating, as one side sees it. Its message is at `message_row` of the forecasts."""

    partner: int
    ordinal: int
    time: int
    level: int
    message_row: int


@inlined
def queue_length(side: Side) -> int:
    return int(side.links.shape[1] - 1)


@inlined
def forward(
    table: Table, side: Side, member: int, end: int, arrival: Arrival, scratch: Scratch
) -> int:
    """Carry α from φ through the ratings before number `end`, and return its row in the trail.

    If that takes in one rating more than the member has had, `arrival` is pushed. It takes the
    slot of the oldest, which has by then been folded into φ.
    """
    states, partners, length = len(side.states), len(side.partner_states), queue_length(side)
    had, trail, at = side.links[member, 0, COUNT], scratch.trail, typed_int(0)
    first, prior = max(had - length, 0), belief_row(side, member, PRIOR)
    if had == 0:
        copy(side.start, at, side.beliefs, prior, states)
        side.links[member, 0, TIME] = arrival.time
    copy(side.beliefs, prior, trail, at, states)
    for ordinal in range(first, end):
        slot, place = ordinal % length, (ordinal - first) * states
        message = belief_row(side, member, MESSAGES) + slot * partners
        if ordinal == had:
            _push(side, member, 1 + slot, arrival)
            copy(scratch.forecasts, arrival.message_row, side.beliefs, message, partners)
        if ordinal > first:
            at = advance(side, side.links[member, 1 + slot, GAP], trail, at)
        if ordinal == end - length:
            copy(trail, at, side.beliefs, prior, states)
        for j in range(states):
            put(trail, at + j, maximum(get(trail, at + j), every(_LEAST)))
        pair, level = Pair(trail, at, side.beliefs, message), side.links[member, 1 + slot, LEVEL]
        weigh(table, side, pair, level, scratch.cells, scratch.evidence, place)
        whole = every(0.0)
        for j in range(states):
            whole += get(trail, at + j) * get(scratch.evidence, place + j)
        scale = divided(every(1.0), whole)
        for j in range(states):
            evidence = get(scratch.evidence, place + j) * scale
            put(scratch.evidence, place + j, evidence)
            put(trail, at + states + j, get(trail, at + j) * evidence)
        at += states
    copy(trail, at, side.beliefs, belief_row(side, member, LATEST), states)
    return at


@inlined
def _push(side: Side, member: int, row: int, arrival: Arrival) -> None:
    """A late rating counts as at the member's latest time."""
    gap = max(arrival.time - side.links[member, 0, TIME], 0)
    side.links[member, 0, COUNT] += 1
    side.links[member, 0, TIME] += gap
    side.links[member, row, GAP] = gap
    side.links[member, row, PARTNER] = arrival.partner
    side.links[member, row, ORDINAL] = arrival.ordinal
    side.links[member, row, LEVEL] = arrival.level


@inlined
def backward(side: Side, member: int, first: int, at: int, scratch: Scratch) -> None:
    """Carry β back to rating number `first`. Leaves the cavities, and counts the latest's news."""
    states, back = len(side.states), scratch.back
    last = side.links[member, 0, COUNT] - 1
    for row in range(2 * states):
        put(back, row, every(1.0))
    for ordinal in range(last, first - 1, -1):
        at -= states
        place, whole = (ordinal - first) * states, every(0.0)
        for j in range(states):
            cavity = maximum(get(scratch.trail, at + j) * get(back, j), every(_LEAST**2))
            put(scratch.cavities, place + j, cavity)
            whole += cavity
        scale = divided(every(1.0), whole)
        for j in range(states):
            evidence = get(scratch.evidence, place + j)
            put(scratch.cavities, place + j, get(scratch.cavities, place + j) * scale)
            put(back, j, get(back, j) * evidence)
            put(back, states + j, get(back, states + j) * evidence)
        if ordinal > first:
            gap = side.links[member, 1 + ordinal % queue_length(side), GAP]
            at = retreat(side, gap, scratch.trail, at, back)
            if ordinal == last:  # before the latest rating, β was 1 here
                for row in range(states, 2 * states):
                    put(back, row, get(back, row) - every(1.0))
    if first == 0:
        for j in range(states):
            news = get(scratch.trail, j) * get(back, states + j)
            put(side.starts, j, get(side.starts, j) + news)


@inlined
def publish(side: Side, other: Side, member: int, first: int, scratch: Scratch) -> None:
    """Send each queued rating's cavity to its other party, if that still has it queued."""
    states, length, had = len(side.states), queue_length(side), side.links[member, 0, COUNT]
    for ordinal in range(max(had - length, 0), had):
        row = 1 + ordinal % length
        partner, theirs = side.links[member, row, PARTNER], side.links[member, row, ORDINAL]
        if partner >= 0 and 0 < other.links[partner, 0, COUNT] - theirs <= length:
            message = belief_row(other, partner, MESSAGES) + theirs % length * states
            copy(scratch.cavities, (ordinal - first) * states, other.beliefs, message, states)
