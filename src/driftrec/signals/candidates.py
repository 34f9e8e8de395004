"""Gathers each signal's best items for some users, with what neighbours and streams say of each."""

from typing import NamedTuple

import numpy as np

from driftrec.kernels.arrays import Codes, Floats, Longs
from driftrec.kernels.jit import kernel, typed_int
from driftrec.kernels.powers import log2
from driftrec.kernels.rows import RowArrays
from driftrec.kernels.vectors import load, splat, store
from driftrec.signals.lanes import AWAY, SIZE, Slate
from driftrec.signals.memory import TIMES
from driftrec.signals.queues import LENGTH
from driftrec.signals.taste import dot
from driftrec.signals.votes import Voters, strongest, tally

LATEST_FOR_STREAMS = 32
_LEADERS_FOR_TASTE = 512


class Request(NamedTuple):
    """Which items to gather."""

    each: int
    """How many items that the user never had to take from each signal."""
    had: bool
    """Whether to take every item that the user has had."""
    given: Codes
    """If there are any, these are every user's candidates instead."""


@kernel
def gather(
    users: Codes,
    request: Request,
    pairs: RowArrays,
    neighbours: Voters,
    queues: RowArrays,
    own: Voters,
    links: RowArrays,
    leaders: Codes,
    tastes: Floats,
    item_vectors: Floats,
    sums: tuple[Floats, Floats],
    marks: Floats,
) -> tuple[Longs, Codes, Longs, Floats, Floats]:
    """Returns a slate's starts, items and places, each candidate's four sums of votes as shares of
    the best among items never had, and each user's best taste score among the leaders."""
    each, given, room = request.each, request.given, 0
    for user in users:
        room += len(given) if len(given) else 4 * each + (pairs.size[user] if request.had else 0)
    starts, peaks = np.zeros(len(users) + 1, np.int64), np.zeros(len(users), np.float32)
    items, places = np.empty(room, np.int32), np.empty(room, np.int64)
    votes, best = np.empty((room, 4), np.float32), np.empty(4, np.float32)
    touched, counts = np.empty((2, LENGTH * LENGTH + 1), np.int32), np.zeros(2, np.int64)
    strengths = np.empty(touched.shape[1], np.float32)
    # An item's mark is its place in the user's row of pairs, from 1, or -1 once it is a candidate.
    mark, end = marks.view(np.int32)[:, 0], typed_int(0)
    for row in range(len(users)):
        first_pair, pair_count = pairs.start[users[row]], pairs.size[users[row]]
        for pair in range(first_pair, first_pair + pair_count):
            if pairs.values[pair, TIMES] > 0:
                mark[pairs.keys[pair]] = pair - first_pair + 1
                if request.had and not len(given):
                    items[end] = pairs.keys[pair]
                    end += 1
        counts[0] = tally(
            neighbours.rows[row], neighbours.weights[row], queues, LENGTH, sums[0], touched[0]
        )
        counts[1] = tally(
            own.rows[row, :LATEST_FOR_STREAMS], own.weights[row], links, LENGTH, sums[1], touched[1]
        )

        for signal in range(3):  # neighbours, streams and taste
            keys = touched[signal, : counts[signal]] if signal < 2 else leaders[:_LEADERS_FOR_TASTE]
            if signal < 2:
                table, sharp, gentle = sums[signal], np.float32(1e-30), np.float32(1e-30)
                for at in range(len(keys)):
                    item = np.uint32(keys[at])
                    new = np.float32(mark[item] <= 0)
                    sharp, gentle = (
                        max(sharp, table[item, 0] * new),
                        max(gentle, table[item, 1] * new),
                    )
                    strengths[at] = (table[item, 0] + table[item, 1]) * np.float32(mark[item] == 0)
                best[2 * signal], best[2 * signal + 1] = sharp, gentle
            else:
                keys = keys if len(item_vectors) else keys[:0]
                for at in range(len(keys)):
                    score = max(dot(tastes, row, item_vectors, keys[at]), np.float32(0))
                    peaks[row] = max(peaks[row], score)
                    strengths[at] = score * np.float32(mark[keys[at]] == 0)
            if not len(given):
                for _ in range(
                    strongest(
                        keys, strengths, items[end : end + (each if signal < 2 else each // 2)]
                    )
                ):
                    mark[items[end]] = -1
                    end += 1

        wanted = 3 * each // 2
        for item in given if len(given) else leaders:
            if len(given) or mark[item] == 0:
                items[end] = item
                end += 1
            wanted -= mark[item] <= 0
            if wanted == 0 and not len(given):
                break
        for at in range(starts[row], end):
            item = items[at]
            places[at] = first_pair + mark[item] - 1 if mark[item] > 0 else -1
            mark[item] = 0
            for column in range(4):
                votes[at, column] = min(sums[column >> 1][item, column & 1] / best[column], 4)
        starts[row + 1] = end
        for pair in range(first_pair, first_pair + pair_count):
            mark[pairs.keys[pair]] = 0
        for signal in range(2):
            table = sums[signal]
            for item in touched[signal, : counts[signal]]:
                table[np.uint32(item), 0], table[np.uint32(item), 1] = 0, 0
    return starts, items[:end], places[:end], votes[:end], peaks


NEIGHBOUR_FEATURES, STREAM_FEATURES = (
    tuple(f"{signal}{form}" for form in (", sharp", "", ", linear", " × size", " × away"))
    for signal in ("neighbours", "streams")
)


@kernel
def describe(slate: Slate, votes: Floats, features: Floats, lane: int) -> None:
    """Write the features of neighbours and then of streams, from column `lane` on."""
    logs = np.empty(4, np.float32)
    for row in range(len(slate.users)):
        size, away = slate.traits[row, SIZE], slate.traits[row, AWAY]
        for at in range(slate.starts[row], slate.starts[row + 1]):
            store(logs, 0, log2(splat(1, 4) + splat(20, 4) * load(votes, at * 4, 4)))
            for signal in range(2):
                first, gentle = lane + 5 * signal, logs[2 * signal + 1]
                features[at, first], features[at, first + 1] = logs[2 * signal], gentle
                features[at, first + 2] = 2 * votes[at, 2 * signal + 1]
                features[at, first + 3], features[at, first + 4] = gentle * size, gentle * away
