"""Seeded logs of any size, in which each user's taste drifts at a planted pace.

Items belong to topics and have long-tailed popularity. A user follows a few interests, each on one
topic, and keeps a few favourite items. Interests and favourites are replaced at random, at the
user's own rate, so the chance that one survives a time t is 2^(−t / half-life).
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
import polars as pl

from driftrec.data.attributes import ID, Attributes
from driftrec.data.clock import SECOND, Clock, Duration
from driftrec.data.ids import Ids
from driftrec.data.log import EventLog
from driftrec.errors import InputError
from driftrec.kernels.arrays import Array, Codes, Doubles, Ticks
from driftrec.kernels.executor import spans
from driftrec.kernels.memory import require_memory

_END = Clock.INSTANTS.tick(datetime(2025, 1, 1, tzinfo=UTC))
_INTERESTS, _FAVOURITES, _SEGMENTS = 3, 20, 6
_FASTEST, _SLOWEST = 1 / 40, 4  # users' half-lives, in spans of the log
_OFF_TASTE = 0.15  # the share of events that follow no interest
_CHUNK = 1 << 15
_BYTES_IN_AN_EVENT, _BYTES_IN_AN_ID = 50, 120


@dataclass(frozen=True)
class Simulation:
    log: EventLog
    half_lives: Doubles
    """The planted half-life of each user's taste, in ticks, by the log's user codes."""


def simulate(
    events: int = 100_000,
    users: int | None = None,
    items: int | None = None,
    *,
    span: str = "2y",
    repeats: float = 0.4,
    ratings: bool = True,
    seed: int = 0,
) -> EventLog:
    """A simulated log in time order, with attributes of users and items.

    `repeats` is the share of events that go to a user's current favourites.

    >>> len(simulate(1000, seed=1))
    1000
    """
    return plant(events, users, items, span=span, repeats=repeats, ratings=ratings, seed=seed).log


def plant(
    events: int,
    users: int | None = None,
    items: int | None = None,
    *,
    span: str = "2y",
    repeats: float = 0.4,
    ratings: bool = True,
    seed: int = 0,
) -> Simulation:
    """`simulate`, together with the drift that was planted."""
    users = max(3, events // 60) if users is None else users
    items = max(5, int(4 * max(events, 0) ** 0.5)) if items is None else items
    if min(events, users, items) < 1 or seed < 0 or not 0 <= repeats <= 1:
        raise InputError(
            "events, users and items must be at least 1, seed at least 0, and repeats from 0 to 1."
        )
    needed = events * _BYTES_IN_AN_EVENT + (users + items) * _BYTES_IN_AN_ID
    require_memory(needed, "This log", "Make it smaller.")
    random, length = np.random.default_rng(seed), Duration.parse(span).ticks(Clock.INSTANTS)
    topics = int(np.clip(items**0.5 / 2, 1, 200))
    segment = random.integers(_SEGMENTS, size=users)
    half_lives = length * np.exp(random.uniform(math.log(_FASTEST), math.log(_SLOWEST), users))
    user, time = _visits(random, events, users, length)

    def follow(values: Array, among: Codes, strands: int) -> None:
        _inherit(random, values, among, (user, time), strands, half_lives)

    # Topics differ in appeal. A new interest mostly lies in a topic of the user's segment.
    topic = _drawn(random, events, np.int32, lambda at, chance: topics * chance**2)
    for at, chance in _chances(random, events):
        home = (topic[at] // _SEGMENTS * _SEGMENTS + segment[user[at]]) % topics
        topic[at] = np.where(chance < 0.6, home, topic[at])
    follow(topic, np.arange(events, dtype=np.int32), _INTERESTS)
    off_taste = _drawn(random, events, bool, lambda at, chance: chance < _OFF_TASTE)
    topic[off_taste] = random.integers(topics, size=np.count_nonzero(off_taste))

    # Item i is in topic i % topics, and its popularity there falls as a power of its rank.
    item = topic.copy()
    for at, chance in _chances(random, events):
        sizes = (items - topic[at].astype(np.int64) + topics - 1) // topics
        ranks = (sizes + 2) ** chance**0.7 - 1
        item[at] += topics * np.minimum(ranks.astype(np.int64), sizes - 1)
    del topic
    habitual = _drawn(random, events, bool, lambda at, chance: chance < repeats)
    follow(item, np.flatnonzero(habitual).astype(np.int32), _FAVOURITES)

    rating = None
    if ratings:
        kindness, merit = random.normal(0, 0.4, users), random.normal(0, 0.5, items)
        rating = random.normal(0, 0.7, events)
        for at in _chunks(events):
            mood = kindness[user[at]] + merit[item[at]]
            rating[at] = np.rint(3.8 + mood - off_taste[at] + rating[at]).clip(1, 5)
    order = np.argsort(time)  # applied to one column at a time, so that the log is never held twice
    time = time[order]
    rating = None if rating is None else rating[order]
    user, item = user[order], item[order]
    del order
    user_ids, item_ids = _named("u", np.arange(users)), _named("i", random.permutation(items))
    log = EventLog(
        user_ids,
        item_ids,
        user,
        item,
        time,
        rating,
        user_attributes=_user_attributes(random, user_ids, segment),
        item_attributes=_item_attributes(item_ids, topics),
    )
    return Simulation(log, half_lives)


def _chunks(size: int) -> Iterator[slice]:
    """Formulas run on chunks, whose temporary arrays stay small. That changes no random draw."""
    return (slice(*span) for span in spans(size, _CHUNK))


def _chances(random: np.random.Generator, size: int) -> Iterator[tuple[slice, Doubles]]:
    """Each chunk, with a uniform number for each of its places."""
    return ((at, random.random(at.stop - at.start)) for at in _chunks(size))


def _drawn(
    random: np.random.Generator, size: int, kind: type, formula: Callable[[slice, Doubles], Array]
) -> Array:
    values: Array = np.empty(size, kind)
    for at, chance in _chances(random, size):
        values[at] = formula(at, chance)
    return values


def _visits(random: np.random.Generator, events: int, users: int, span: int) -> tuple[Codes, Ticks]:
    """Events grouped by user and in time order. A third of the users join along the way."""
    activity = random.lognormal(0, 0.9, users)
    present = np.minimum(1, 3 * random.random(users))
    counts = random.multinomial(events, activity * present / (activity @ present))
    user = np.repeat(np.arange(users, dtype=np.int32), counts)
    places = _drawn(random, events, np.float64, lambda at, chance: user[at] + chance)
    places.sort()
    time = np.empty(events, np.int64)
    for at in _chunks(events):
        before = (1 - (places[at] - user[at])) * present[user[at]] * span
        time[at] = _END - np.ceil(before / SECOND).astype(int) * SECOND
    return user, time


def _inherit(
    random: np.random.Generator,
    values: Array,
    among: Codes,
    events: tuple[Codes, Ticks],
    strands: int,
    half_lives: Doubles,
) -> None:
    """Deal some of each user's events to strands that break at the user's rate.

    Each takes the value of the first event since its strand last broke.
    """
    strand = _drawn(random, len(among), np.uint8, lambda at, chance: strands * chance**1.5)
    for number in range(strands):
        order = among[strand == number]
        for at, chance in _chances(random, len(order)):
            rows = order[max(at.start - 1, 0) : at.stop]
            rows = rows if at.start else np.r_[rows[0], rows]  # the event before each, and then it
            user, time = (column[rows] for column in events)
            broke = chance > np.exp2(-np.diff(time).clip(0) / half_lives[user[1:]])
            broke |= np.diff(user) != 0
            broke[0] |= not at.start
            values[rows[1:]] = values[rows[np.r_[True, broke]][np.cumsum(broke)]]


def _named(prefix: str, numbers: Array) -> Ids:
    return Ids(prefix + pl.Series(numbers + 1).cast(pl.String).str.zfill(len(str(len(numbers)))))


def _user_attributes(random: np.random.Generator, users: Ids, segment: Array) -> Attributes:
    """The segment shapes taste, age hints at the segment, and the region means nothing."""
    regions = np.array(["north", "east", "south", "west"])
    table = {
        ID: users.column,
        "segment": np.array(list("ABCDEF"))[segment],
        "age": np.rint(25 + 7 * segment + random.normal(0, 6, len(users))).clip(16),
        "region": random.choice(regions, len(users)),
    }
    return Attributes(pl.DataFrame(table))


def _item_attributes(items: Ids, topics: int) -> Attributes:
    number = pl.int_range(len(items))
    topic = pl.format("Topic {}", number % topics + 1)
    title = pl.format("{}, no. {}", topic, number // topics + 1)
    return Attributes(items.column.to_frame(ID).with_columns(title=title, topic=topic))
