"""RT's kernels: run through events, look ahead, score pairs, and look back along a queue."""

from driftrec.kernels.arrays import Codes, Doubles, Floats, Longs
from driftrec.kernels.jit import lean_kernel, typed_int
from driftrec.kernels.vectors import total
from driftrec.markov.layout import COUNT, Scratch, Side, Table, copy, every, fetch, get, put
from driftrec.markov.queues import Arrival, backward, forward, publish, queue_length
from driftrec.markov.ratings import (
    Pair,
    chance_of,
    count,
    given,
    mixture,
    move_p,
    nodes,
)
from driftrec.markov.transitions import forecast

ASKING = -1
"""The level of an event that is only a question."""
RATINGS_BETWEEN_MOVES = 32
"""Of p. Every chain corrects the same error, so they must see each other's moves soon."""


@lean_kernel
def run(
    table: Table,
    sides: tuple[Side, Side],
    scratch: Scratch,
    events: Longs,
    learned: int,
    chances: Doubles,
) -> None:
    """Predict each event if `chances` has rows, and then learn from it unless it is `ASKING`.

    An event is a row of user, item, time and level. `learned` counts the ratings before these.
    """
    forecasts, half = scratch.forecasts, scratch.forecasts.shape[1]
    for event in range(len(events)):
        time, level = events[event, 2], events[event, 3]
        for own in range(2):  # after a lone question, its rating is likely to come next
            fetch(sides[own], max(events[min(event + 1, len(events) - 1), own], 0))
        for own in range(0 if len(chances) else 1, 2):
            forecast(sides[own], events[event, own], time, scratch, forecasts, own * half)
        if len(chances):
            pair = Pair(forecasts, typed_int(0), forecasts, half)
            mixture(table, sides[0], pair, scratch.cells, chances, event)
        if level == ASKING:
            continue
        for own in range(2):
            side, other = sides[own], sides[1 - own]
            member, partner = events[event, own], events[event, 1 - own]
            theirs = other.links[partner, 0, COUNT] - own  # the user has already counted it
            arrival = Arrival(partner, theirs, time, level, (1 - own) * half)
            had, states = side.links[member, 0, COUNT], len(side.states)
            first = max(had - queue_length(side), 0)
            at = forward(table, side, member, had + 1, arrival, scratch)
            backward(side, member, first, at, scratch)
            publish(side, other, member, first, scratch)
            copy(scratch.cavities, (had - first) * states, forecasts, own * half, states)
        count(table, sides[1], Pair(forecasts, half, forecasts, typed_int(0)), level, scratch.cells)
        learned += 1
        if learned % RATINGS_BETWEEN_MOVES == 0:
            move_p(table, len(scratch.cells))


@lean_kernel
def look_ahead(side: Side, scratch: Scratch, members: Codes, time: int, out: Floats) -> None:
    """Write each member's types at this time."""
    for place in range(len(members)):
        forecast(side, typed_int(members[place]), time, scratch, out, place * len(side.states))


@lean_kernel
def mean_p(
    table: Table, side: Side, scratch: Scratch, users: Floats, items: Floats, out: Floats
) -> None:
    """Write the mean of p over the types of each user and each item.

    With one chain, the table's `logits` must hold p itself.
    """
    states, of_item = len(side.states), scratch.back
    for item in range(len(items)):
        for j in range(states):  # most of `moments` is the same for every user
            first, second = given(table, side, j, items, item * items.shape[1])
            put(of_item, j, first)
            put(of_item, states + j, second)
        for user in range(len(users)):
            mean = square = every(0.0)
            for j in range(states):
                chance = get(users, user * states + j)
                mean += get(of_item, j) * chance
                square += get(of_item, states + j) * chance
            if table.chains == 1:
                out[user, item] = total(mean)
            else:
                odds, weights = nodes(table, mean, square - mean * mean)
                out[user, item] = total(weights * chance_of(odds))


@lean_kernel
def look_back(table: Table, side: Side, scratch: Scratch) -> None:
    """Leave the cavities and evidence of member 0's queue. It changes `side`, so give a copy."""
    nobody = typed_int(0)
    had = side.links[nobody, 0, COUNT]
    at = forward(table, side, nobody, had, Arrival(nobody, nobody, nobody, nobody, nobody), scratch)
    backward(side, nobody, max(had - queue_length(side), 0), at, scratch)
