"""Streams: for each item, the items that lie within ten events of it in people's histories.

A link's strength is the cosine of the two items' occurrences. Each item keeps its strongest.
"""

import numpy as np

from driftrec.kernels.arrays import Codes, Floats, Longs, offsets, runs
from driftrec.kernels.executor import Executor, balanced_spans
from driftrec.kernels.grouping import grouped
from driftrec.kernels.jit import inlined, kernel, lean_kernel
from driftrec.kernels.rows import RowArrays, Rows
from driftrec.kernels.tiles import prefetch
from driftrec.signals.queues import LENGTH
from driftrec.signals.trend import EVER
from driftrec.signals.votes import strongest

WINDOW = 10
LINKS = 64
_OCCURRENCES = 256  # an item's latest, which stand for all of them
_SHRINKAGE = 3
_BLOCKS = 8


def link(
    users: Codes, items: Codes, shape: tuple[int, int], wanted: Codes | None, executor: Executor
) -> Rows:
    """The links of the wanted items, or of all. `users` and `items` are occasions in time order."""
    sides = executor.map(lambda side: grouped(*side), zip((users, items), shape, strict=True))
    (_, by_user), (starts, by_item) = sides
    # All histories end to end, with a window of a stand-in item around each.
    places = np.empty(len(users), np.int64)
    places[by_user] = np.arange(len(users))
    places += WINDOW * (users.astype(np.int64) + 1)
    stream = np.full(len(users) + WINDOW * (shape[0] + 1), shape[1], np.int32)
    stream[places] = items
    counts = np.diff(starts)
    rarity = np.append((counts + _SHRINKAGE) ** -0.5, 0).astype(np.float32)
    room = np.minimum(2 * WINDOW * counts, LINKS)
    if wanted is not None:
        room *= np.bincount(wanted, minlength=len(room)) > 0
    links, places = Rows.with_room(room, 1), places[by_item]
    executor.map(
        lambda span: _link(*span, starts, places, stream, rarity, links.arrays),
        balanced_spans(offsets(np.where(room, counts.clip(max=_OCCURRENCES) + 10, 0)), _BLOCKS),
    )
    return links


def relink(links: Rows, users: Codes, queues: Rows, trend: Floats) -> None:
    """Add the links that new occasions make. `users` has each one's user; the queues hold them."""
    users, fresh = np.unique(users, return_counts=True)
    sizes = queues.arrays.size[users]
    reach = np.minimum(sizes, fresh + WINDOW)
    ends = queues.arrays.start[users] + sizes
    involved = runs(ends - reach, reach)
    links.reserve(queues.arrays.keys[involved], each=2 * WINDOW, most=LINKS)
    _relink(ends, np.minimum(fresh, LENGTH), reach, queues.arrays.keys, trend, links.arrays)


@kernel
def _link(
    first: int,
    stop: int,
    starts: Longs,
    places: Longs,
    stream: Codes,
    rarity: Floats,
    links: RowArrays,
) -> None:
    counts = np.zeros(len(rarity), np.uint16)
    touched = np.empty(_OCCURRENCES * (2 * WINDOW + 1) + 1, np.int32)
    strengths = np.empty(len(touched), np.float32)
    for item in range(first, stop):
        start, room, end = links.start[item], links.room[item], starts[item + 1]
        if room == 0:
            continue
        count, sampled = np.uint64(0), min(end - starts[item], _OCCURRENCES)
        for at in range(end - sampled, end):
            coming = places[min(at + 4, len(places) - 1)]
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
        links.size[item] = strongest(touched[:count], strengths, links.keys[start : start + room])
        scale = rarity[item] * (end - starts[item]) / sampled
        for at in range(start, start + links.size[item]):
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
