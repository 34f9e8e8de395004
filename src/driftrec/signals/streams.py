"""Streams: for each item, the items that lie within ten events of it in people's histories.

A link's strength is the cosine of the two items' occurrences. Each item keeps its strongest.
"""

import numpy as np

from driftrec.kernels.arrays import Codes, Floats, Longs, offsets
from driftrec.kernels.executor import Executor, balanced_spans
from driftrec.kernels.grouping import grouped
from driftrec.kernels.jit import inlined, kernel, lean_kernel
from driftrec.kernels.rows import RowArrays, Rows
from driftrec.signals.queues import LENGTH
from driftrec.signals.trend import EVER
from driftrec.signals.votes import strongest

WINDOW = 10
LINKS = 64
_OCCURRENCES = 256  # an item's latest, which stand for all of them
_SHRINKAGE = 3
_BLOCKS = 8


class StreamsFit:
    """The histories of a whole log, from which the links of any first part can be drawn."""

    def __init__(
        self, users: Codes, items: Codes, shape: tuple[int, int], executor: Executor
    ) -> None:
        """`users` and `items` are the log's occasions, in time order."""
        self._users, self._items, self._executor = users, items, executor
        sides = executor.map(lambda side: grouped(*side), zip((users, items), shape, strict=True))
        (self._user_starts, by_user), (self._item_starts, self._by_item) = sides
        self._stream = items[by_user]
        self._places = np.empty_like(by_user)
        self._places[by_user] = np.arange(len(by_user), dtype=np.int32)

    def links(self, occasions: int, wanted: Codes | None = None) -> Rows:
        """The links among the first so many occasions: those of the wanted items, or of all."""
        user_starts, item_starts = self._user_starts[:-1], self._item_starts[:-1]
        user_stops = user_starts + np.bincount(self._users[:occasions], minlength=len(user_starts))
        counts = np.bincount(self._items[:occasions], minlength=len(item_starts))
        room = np.minimum(2 * WINDOW * counts, LINKS)
        if wanted is not None:
            room *= np.bincount(wanted, minlength=len(room)) > 0
        links = Rows.with_room(room, 1)
        rarity = ((counts + _SHRINKAGE) ** -0.5).astype(np.float32)
        occurrences = (item_starts, counts, self._by_item, self._users, self._places)
        histories = (user_starts, user_stops, self._stream)
        self._executor.map(
            lambda items: _link(*items, *occurrences, *histories, rarity, links.arrays),
            balanced_spans(offsets(np.where(room, counts.clip(max=_OCCURRENCES) + 10, 0)), _BLOCKS),
        )
        return links


def relink(links: Rows, users: Codes, queues: Rows, trend: Floats) -> None:
    """Add the links that new occasions make. `users` has each one's user; the queues hold them."""
    users, fresh = np.unique(users, return_counts=True)
    sizes = queues.arrays.size[users]
    reach = np.minimum(sizes, fresh + WINDOW)
    ends = queues.arrays.start[users] + sizes
    involved = np.repeat(ends - np.cumsum(reach), reach) + np.arange(reach.sum())
    links.reserve(queues.arrays.keys[involved], each=2 * WINDOW, most=LINKS)
    _relink(ends, np.minimum(fresh, LENGTH), reach, queues.arrays.keys, trend, links.arrays)


@kernel
def _link(
    first: int,
    stop: int,
    item_starts: Longs,
    counts: Longs,
    by_item: Codes,
    users: Codes,
    places: Codes,
    user_starts: Longs,
    user_stops: Longs,
    stream: Codes,
    rarity: Floats,
    links: RowArrays,
) -> None:
    sums = np.zeros(len(rarity), np.float32)
    touched = np.empty(_OCCURRENCES * (2 * WINDOW + 1) + 1, np.int32)
    strengths = np.empty(len(touched), np.float32)
    for item in range(first, stop):
        start, room = links.start[item], links.room[item]
        if room == 0:
            continue
        count, sampled = np.uint64(0), min(counts[item], _OCCURRENCES)
        for occasion in by_item[item_starts[item] + counts[item] - sampled :][:sampled]:
            user, place = users[occasion], places[occasion]
            low, high = (
                max(place - WINDOW, user_starts[user]),
                min(place + WINDOW + 1, user_stops[user]),
            )
            for other in range(np.uint64(low), np.uint64(high)):
                key = np.uint32(stream[other])
                touched[count] = key
                count += np.uint64(sums[key] == 0)
                sums[key] += rarity[key]
        sums[item] = 0
        for at in range(count):
            strengths[at] = sums[np.uint32(touched[at])]
        links.size[item] = strongest(touched[:count], strengths, links.keys[start : start + room])
        for at in range(start, start + links.size[item]):
            links.values[at, 0] = sums[links.keys[at]] * rarity[item] * counts[item] / sampled
        for at in range(count):
            sums[np.uint32(touched[at])] = 0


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
    weakest = start
    for at in range(start, end):
        if links.keys[at] == key:
            links.values[at, 0] += strength
            return
        if links.values[at, 0] < links.values[weakest, 0]:
            weakest = at
    if links.size[item] < LINKS:
        links.size[item] += 1
        weakest = end
    elif links.values[weakest, 0] >= strength:
        return
    links.keys[weakest], links.values[weakest, 0] = key, strength
