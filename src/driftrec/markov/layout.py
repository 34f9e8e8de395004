"""The arrays that RT's kernels work on.

A type is a state of each of up to 16 independent chains. Every chain has one lane of a vector, so
the last axis of each float array is the chain, and a distribution over J states is J *rows*.
"""

import math
from collections.abc import Sized
from typing import Any, NamedTuple

import numpy as np

from driftrec.kernels.arrays import Array, Doubles, Floats, Longs
from driftrec.kernels.jit import inlined
from driftrec.kernels.tiles import aligned_zeros, prefetch
from driftrec.kernels.vectors import LANES, load, splat, store
from driftrec.markov.rates import RUNGS

USUAL_STATES = 5

Lanes = Any
"""A vector with one number for each chain."""

PRIOR, LATEST, MESSAGES = range(3)
"""The parts of a member's beliefs: φ at the oldest queued rating, x at the latest, and then the
other side's message for each slot of the queue. Rating number n has the slot n mod M."""
COUNT, TIME = range(2)
"""A member's first row of links: how many ratings it has had, and when the latest was."""
GAP, PARTNER, ORDINAL, LEVEL = range(4)
"""Its row for each slot: the ticks since its rating before, the code of the other party, which of
that party's ratings this is, and the level."""


class Side(NamedTuple):
    """The users or the items. Each of them is a *member*."""

    beliefs: Floats
    links: Longs
    start: Floats
    """π or ω."""
    starts: Floats
    """Expected counts of first types, since the last refresh."""
    ladder: Floats
    """Transition matrices less the identity. See `rates`."""
    flows: Floats
    """The gradient of the log-likelihood by each of those, since the last refresh."""
    unit: float
    """The ticks in the ladder's shortest gap."""
    event_clock: int
    """1 if each rating is a chance to jump, and 0 if only time is."""
    states: Sized
    partner_states: Sized
    """Their lengths are the two sides' states in a chain. See `sized`."""
    stride: int
    partner_stride: int
    """The table's cell for this side's state j and the other's k is at j and k times these."""


class Table(NamedTuple):
    """p for each chain's pairs of states. The log-odds of two types is the sum over the chains."""

    logits: Floats
    odds: Floats
    chances: Floats
    """With one chain, the probability of each level in each cell. With several it is empty."""
    trials: Floats
    """The running count that p is a share of."""
    surplus: Floats
    """Successes beyond those expected, since p was last moved."""
    spread: Doubles
    """Running sums of the squared residuals, and of those that a binomial would have."""
    log_binomials: Floats
    """log₂ of N − 1 choose each level."""
    chains: int
    least_trials: float
    keep: float
    """The share of the trials beyond `least_trials` that is left after each move of p."""


class Scratch(NamedTuple):
    """Room for one pass over one queue."""

    trail: Floats
    """α before each factor of a transition and before each rating."""
    evidence: Floats
    """Each rating's E, scaled so that α stays a distribution."""
    cavities: Floats
    """Each rating's γ without its own evidence."""
    back: Floats
    cells: Floats
    forecasts: Floats
    """The user's types and the item's, just before a rating."""

    @classmethod
    def of(cls, table: Table, queue: int) -> "Scratch":
        users, items = table.odds.shape[:2]
        states = max(users, items)
        window = (queue + 1) * states
        return cls(
            zeros(window * (RUNGS + 2)),
            zeros(window),
            zeros(window),
            zeros(4 * states),
            zeros(users * items),
            zeros(2, states),
        )


def sized(states: int, partner_states: int) -> tuple[Sized, Sized]:
    """Two things of these lengths. A tuple's length is part of its type, so loops over the usual
    sizes are unrolled, while arrays let all other sizes share one compiled kernel.
    """
    if states == partner_states == USUAL_STATES:
        return (0,) * states, (0,) * states
    return np.empty(states), np.empty(partner_states)


def zeros(*shape: int) -> Floats:
    """Rows of zeros that start on cache lines."""
    return aligned_zeros(math.prod(shape) * LANES).reshape(*shape, LANES)


def in_lanes(values: Array, fill: float = 0.0) -> Floats:
    """An array whose first axis is the chain, as rows."""
    rows = zeros(*values.shape[1:])
    rows[..., : len(values)] = np.moveaxis(values, 0, -1)
    rows[..., len(values) :] = fill
    return rows


def by_chain(rows: Floats, chains: int) -> Floats:
    """The inverse of `in_lanes`, as a view."""
    return np.moveaxis(rows[..., :chains], -1, 0)


@inlined
def get(rows: Floats, row: int) -> Lanes:
    return load(rows, row * LANES, LANES)


@inlined
def put(rows: Floats, row: int, values: Lanes) -> None:
    store(rows, row * LANES, values)


@inlined
def every(value: float) -> Lanes:
    return splat(value, LANES)


@inlined
def copy(source: Floats, first: int, target: Floats, at: int, count: int) -> None:
    for row in range(count):
        put(target, at + row, get(source, first + row))


@inlined
def belief_row(side: Side, member: int, part: int) -> int:
    """Where a part of a member's beliefs starts."""
    return int(member * side.beliefs.shape[1] + part * len(side.states))


@inlined
def fetch(side: Side, member: int) -> None:
    """Start to bring a member's state into the cache."""
    for row in range(side.beliefs.shape[1]):
        prefetch(side.beliefs, (belief_row(side, member, PRIOR) + row) * LANES)
    for row in range(side.links.shape[1]):
        prefetch(side.links, (member * side.links.shape[1] + row) * side.links.shape[2])
