"""Gathers each signal's best items for some users, with what neighbours and streams say of each."""

from typing import NamedTuple

import numpy as np

from driftrec.kernels.arrays import Codes, Floats, Longs
from driftrec.kernels.jit import inlined, kernel, typed_int
from driftrec.kernels.powers import log2
from driftrec.kernels.rows import RowArrays
from driftrec.kernels.vectors import load, splat, store
from driftrec.signals.lanes import AWAY, SIZE, Slate
from driftrec.signals.memory import TIMES
from driftrec.signals.queues import LENGTH
from driftrec.signals.taste import dot
from driftrec.signals.votes import Voters, strongest, tally

LATEST_FOR_STREAMS = 32
_LEADERS_FOR_TASTE = 384


class Request(NamedTuple):
    """Which items to gather."""

    each: int
    """How many items that the user never had to take from each signal."""
    had: bool
    """Whether to take every item that the user has had."""
    given: Codes
    """If there are any, these are every user's candidates instead."""


class Ballot(NamedTuple):
    """One signal's votes: who votes, the rows that they vote with, and a blank table for sums."""

    voters: Voters
    most_voters: int
    matrix: RowArrays
    sums: Floats


@kernel
def gather(
    users: Codes,
    request: Request,
    pairs: RowArrays,
    ballots: tuple[Ballot, Ballot],
    leaders: Codes,
    tastes: Floats,
    item_vectors: Floats,
    marks: Codes,
) -> tuple[Longs, Codes, Longs, Floats, Floats]:
    """Returns a slate's starts, items and places; each candidate's four sums of votes, as shares of
    the best among items never had; and each user's best taste score among the leaders.

    While a user is in hand, `marks` holds the place of each item in their row of pairs, from 1,
    and -1 for any other item that is a candidate already.
    """
    each, given, room = request.each, request.given, 0
    for user in users:
        room += len(given) if len(given) else 4 * each + (pairs.size[user] if request.had else 0)
    starts, peaks = np.zeros(len(users) + 1, np.int64), np.zeros(len(users), np.float32)
    items, places = np.empty(room, np.int32), np.empty(room, np.int64)
    votes, best = np.empty((room, 4), np.float32), np.empty((2, 2), np.float32)
    touched, counts = np.empty((2, LENGTH * LENGTH + 1), np.int32), np.zeros(2, np.int64)
    strengths = np.empty(touched.shape[1], np.float32)
    each, end = 0 if len(given) else each, typed_int(0)
    for row in range(len(users)):
        first_pair, pair_count = pairs.start[users[row]], pairs.size[users[row]]
        for pair in range(first_pair, first_pair + pair_count):
            if pairs.values[pair, TIMES] > 0:
                marks[pairs.keys[pair]] = pair - first_pair + 1
                if request.had and each:
                    items[end] = pairs.keys[pair]
                    end += 1
        for signal in range(2):
            voters, most, matrix, sums = ballots[signal]
            rows, weights = voters.rows[row, :most], voters.weights[row]
            counts[signal] = tally(rows, weights, matrix, LENGTH, sums, touched[signal])
            keys = touched[signal, : counts[signal]]
            _weigh_votes(keys, sums, marks, strengths, best[signal])
            end += _take(keys, strengths, marks, items[end : end + each])
        if len(item_vectors):
            keys = leaders[:_LEADERS_FOR_TASTE]
            for at in range(len(keys)):
                score = max(dot(tastes, row, item_vectors, keys[at]), 0.0)
                peaks[row] = max(peaks[row], score)
                strengths[at] = score * (marks[keys[at]] == 0)
            end += _take(keys, strengths, marks, items[end : end + each // 2])
        wanted = 3 * each // 2
        for item in leaders:
            if wanted == 0:
                break
            wanted -= marks[item] <= 0
            if marks[item] == 0:
                items[end] = item
                end += 1
        for item in given:
            items[end] = item
            end += 1

        starts[row + 1] = end
        for signal in range(2):
            sums = ballots[signal].sums
            for at in range(starts[row], end):
                for lean in range(2):
                    votes[at, 2 * signal + lean] = min(
                        sums[items[at], lean] / best[signal, lean], 4
                    )
            for item in touched[signal, : counts[signal]]:
                sums[np.uint32(item), 0], sums[np.uint32(item), 1] = 0, 0
        for at in range(starts[row], end):
            places[at] = first_pair + marks[items[at]] - 1 if marks[items[at]] > 0 else -1
            marks[items[at]] = 0
        for pair in range(first_pair, first_pair + pair_count):
            marks[pairs.keys[pair]] = 0
    return starts, items[:end], places[:end], votes[:end], peaks


@inlined
def _weigh_votes(keys: Codes, sums: Floats, marks: Codes, strengths: Floats, best: Floats) -> None:
    """Each item's claim to be a candidate, and the best sums among items never had."""
    sharp, gentle = np.float32(1e-30), np.float32(1e-30)
    for at in range(len(keys)):
        item = np.uint32(keys[at])
        new = np.float32(marks[item] <= 0)
        sharp, gentle = max(sharp, sums[item, 0] * new), max(gentle, sums[item, 1] * new)
        strengths[at] = (sums[item, 0] + sums[item, 1]) * np.float32(marks[item] == 0)
    best[0], best[1] = sharp, gentle


@inlined
def _take(keys: Codes, strengths: Floats, marks: Codes, found: Codes) -> int:
    count = strongest(keys, strengths, found)
    for at in range(count):
        marks[found[at]] = -1
    return count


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
