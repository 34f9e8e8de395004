"""Streams: for each item, the items that lie within ten events of it in people's histories.

A link's strength is the cosine of the two items' occurrences. Each item keeps its strongest.
"""

from functools import partial
from itertools import pairwise
from operator import call

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from driftrec.kernels.arrays import Array, Codes, Floats, Longs, offsets, runs
from driftrec.kernels.executor import Executor, balanced_spans
from driftrec.kernels.jit import inlined, kernel, lean_kernel
from driftrec.kernels.rows import RowArrays, Rows
from driftrec.kernels.team import Team
from driftrec.kernels.tiles import prefetch
from driftrec.signals.queues import LENGTH
from driftrec.signals.trend import EVER
from driftrec.signals.votes import strongest

WINDOW = 10
LINKS = 64
_OCCURRENCES = 256  # an item's latest, which stand for all of them
_SHRINKAGE = 3
_BLOCKS = 8
_OCCURRENCES_IN_A_ROUND = 1 << 21  # which bounds the windows that a member fetches at once


class Streams:
    """Every history end to end, with a window of a stand-in item around each, and the places in
    that stream of each item's latest occurrences.

    A member of a team holds its own users' stream, and the places of its own range of items.
    """

    def __init__(self, of_users: Array, of_items: Array, borders: Longs, team: Team) -> None:
        """Room for so many events of each own user and item. `borders` split the items."""
        starts, self._team, self._borders = offsets(of_users + WINDOW) + WINDOW, team, borders
        self._stream, self._ends = np.full(starts[-1], borders[-1], np.int32), starts[:-1]
        self._stream_borders = team.borders(len(self._stream))
        self._starts = offsets(of_items.clip(max=_OCCURRENCES))
        self._places = np.zeros(self._starts[-1], np.int64)
        self._counts = np.zeros(len(of_items), np.int64)

    def extend(self, users: Codes, items: Codes, weights: Floats) -> Longs:
        """Add the events that have any weight, and return their places in the team's stream."""
        places = np.zeros(len(users), np.int64)
        _extend(users, items, weights, self._ends, self._stream, places)
        places += self._stream_borders[self._team.member]
        return places

    def note(self, items: Codes, weights: Floats, places: Longs) -> None:
        """Take occurrences of this member's items, which are numbered from 0, in time order."""
        _note(items, weights, places, self._starts, self._counts, self._places)

    def links(self, wanted: Array, executor: Executor) -> Rows:
        """The links of the wanted items."""
        team, counts = self._team, self._counts
        own = slice(*self._borders[team.member : team.member + 2].tolist())
        rarity = np.append((team.joined(counts) + _SHRINKAGE) ** -0.5, 0).astype(np.float32)
        needed = team.sum(np.bincount(wanted, minlength=self._borders[-1]) > 0)[own]
        links = Rows.with_room(np.minimum(2 * WINDOW * counts, LINKS) * needed, 1)
        sampled = counts.clip(max=_OCCURRENCES) * needed
        costs = offsets(sampled + 10 * needed)
        # Whichever is less travels: every member's stream, or the windows that are wanted of them.
        most = max(team.gather(int(sampled.sum())))
        whole = team.size == 1 or self._stream_borders[-1] <= most * (2 * WINDOW + 1)
        rounds = 1 if whole else most // _OCCURRENCES_IN_A_ROUND + 1
        ends = np.searchsorted(costs, costs[-1] * np.arange(rounds + 1) // rounds)
        for first, stop in pairwise(ends.tolist()):
            if whole:
                places, stream = self._places, team.joined(self._stream)
            else:
                places, stream = self._surroundings(first, sampled[first:stop])
            arrays = (own.start, self._starts, counts, places, stream, rarity, links.arrays)
            spans = balanced_spans(costs[first : stop + 1], _BLOCKS)
            executor.map(call, [partial(_link, first + a, first + b, *arrays) for a, b in spans])
        return links.pooled(team, self._borders, wanted)

    def _surroundings(self, first: int, sampled: Longs) -> tuple[Longs, Codes]:
        """`_places`, and a stream that they point into, for some items from `first` on.

        The windows that lie in other members' streams are fetched, and put after this one's.
        """
        team, width = self._team, 2 * WINDOW + 1
        start = self._stream_borders[team.member]
        places, slots = self._places - start, runs(self._starts[first:][: len(sampled)], sampled)
        slots = slots[(places[slots] < 0) | (places[slots] >= len(self._stream))]
        windows = sliding_window_view(self._stream, width)
        fetched = team.ask(
            self._stream_borders, lambda at: windows[at - start - WINDOW], self._places[slots]
        )
        places[slots] = len(self._stream) + WINDOW + width * np.arange(len(slots))
        return places, np.concatenate([self._stream, fetched.ravel()])


def relink(links: Rows, users: Codes, queues: Rows, trend: Floats) -> None:
    """Add the links that new occasions make. `users` has each one's user; the queues hold them."""
    users, fresh = np.unique(users, return_counts=True)
    sizes = queues.arrays.size[users]
    reach = np.minimum(sizes, fresh + WINDOW)
    ends = queues.arrays.start[users] + sizes
    involved = runs(ends - reach, reach)
    links.reserve(queues.arrays.keys[involved], each=2 * WINDOW, most=LINKS)
    _relink(ends, np.minimum(fresh, LENGTH), reach, queues.arrays.keys, trend, links.arrays)


@lean_kernel
def _extend(
    users: Codes, items: Codes, weights: Floats, ends: Longs, stream: Codes, places: Longs
) -> None:
    for event in range(len(users)):
        if weights[event] > 0:
            places[event] = ends[users[event]]
            stream[places[event]] = items[event]
            ends[users[event]] += 1


@lean_kernel
def _note(
    items: Codes, weights: Floats, places: Longs, starts: Longs, counts: Longs, latest: Longs
) -> None:
    """An item's slots are a ring, in which a new place overwrites the oldest."""
    for event in range(len(items)):
        if weights[event] > 0:
            item = items[event]
            latest[starts[item] + counts[item] % _OCCURRENCES] = places[event]
            counts[item] += 1


@kernel
def _link(
    first: int,
    stop: int,
    first_item: int,
    starts: Longs,
    occurrences: Longs,
    places: Longs,
    stream: Codes,
    rarity: Floats,
    links: RowArrays,
) -> None:
    counts = np.zeros(len(rarity), np.uint16)
    touched = np.empty(_OCCURRENCES * (2 * WINDOW + 1) + 1, np.int32)
    strengths = np.empty(len(touched), np.float32)
    for row in range(first, stop):
        item, start, room, end = (
            first_item + row,
            links.start[row],
            links.room[row],
            occurrences[row],
        )
        if room == 0:
            continue
        count, sampled = np.uint64(0), min(end, _OCCURRENCES)
        for turn in range(end - sampled, end):
            at = starts[row] + turn % _OCCURRENCES
            coming = places[min(at + 6, len(places) - 1)]
            prefetch(stream, coming - WINDOW)
            prefetch(stream, coming + WINDOW)
            low = np.uint64(places[at] - WINDOW)
            for offset in range(np.uint64(2 * WINDOW + 1)):
                key = np.uint32(stream[low + offset])
                touched[count] = key
                count += np.uint64(counts[key] == 0)
                counts[key] += 1
        counts[item] = 0
        for at in range(count):
            key = np.uint32(touched[at])
            strengths[at] = counts[key] * rarity[key]
        links.size[row] = strongest(touched[:count], strengths, links.keys[start : start + room])
        scale = rarity[item] * end / sampled
        for at in range(start, start + links.size[row]):
            links.values[at, 0] = counts[links.keys[at]] * rarity[links.keys[at]] * scale
        for at in range(count):
            counts[np.uint32(touched[at])] = 0


@lean_kernel
def _relink(
    ends: Longs, fresh: Longs, reach: Longs, stream: Codes, trend: Floats, links: RowArrays
) -> None:
    for user in range(len(ends)):
        oldest = ends[user] - reach[user]
        for place in range(ends[user] - fresh[user], ends[user]):
            for other in range(max(place - WINDOW, oldest), place):
                one, two = stream[place], stream[other]
                if one != two:
                    both = (trend[one, EVER] + _SHRINKAGE) * (trend[two, EVER] + _SHRINKAGE)
                    for item, key in ((one, two), (two, one)):
                        _strengthen(links, item, key, 1 / np.sqrt(both))


@inlined
def _strengthen(links: RowArrays, item: int, key: int, strength: float) -> None:
    """Add to a link. A new one takes a free place, or that of a weaker one."""
    start, end = links.start[item], links.start[item] + links.size[item]
    weakest, least = start, np.float32(np.inf)
    for at in range(start, end):
        value = links.values[np.uint64(at), 0]
        if links.keys[np.uint64(at)] == key:
            links.values[at, 0] += strength
            return
        weakest, least = at if value < least else weakest, min(value, least)
    if links.size[item] < LINKS:
        links.size[item] += 1
        weakest = end
    elif least >= strength:
        return
    links.keys[weakest], links.values[weakest, 0] = key, strength
