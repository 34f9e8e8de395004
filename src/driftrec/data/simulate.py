"""Seeded logs of any size, in which each user's taste drifts at a planted pace.

Items belong to topics and have long-tailed popularity. A user follows a few interests, each on one
topic, and keeps a few favourite items. Interests and favourites are replaced at random, at the
user's own rate, so the chance that one survives a time t is 2^(−t / half-life).
"""

import math
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
import polars as pl

from driftrec.data.attributes import ID, Attributes
from driftrec.data.clock import SECOND, Clock, Duration
from driftrec.data.ids import Ids
from driftrec.data.log import EventLog
from driftrec.errors import InputError
from driftrec.kernels.arrays import Array, Doubles, Longs, Ticks, offsets
from driftrec.kernels.memory import require_memory

_END = Clock.INSTANTS.tick(datetime(2025, 1, 1, tzinfo=UTC))
_INTERESTS, _FAVOURITES, _SEGMENTS = 3, 20, 6
_FASTEST, _SLOWEST = 1 / 40, 4  # users' half-lives, in spans of the log
_OFF_TASTE = 0.15  # the share of events that follow no interest
_BYTES_IN_AN_EVENT = 120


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
    require_memory((events + users + items) * _BYTES_IN_AN_EVENT, "This log", "Make it smaller.")
    random, length = np.random.default_rng(seed), Duration.parse(span).ticks(Clock.INSTANTS)
    topics = int(np.clip(items**0.5 / 2, 1, 200))
    segment = random.integers(_SEGMENTS, size=users)
    half_lives = length * np.exp(random.uniform(math.log(_FASTEST), math.log(_SLOWEST), users))
    user, time = _visits(random, events, users, length)

    def survivors(strands: int, among: Longs | slice) -> tuple[Longs, Longs]:
        return _survivors(random, user[among], time[among], strands, half_lives)

    # Topics differ in appeal. A new interest mostly lies in a topic of the user's segment.
    topic = (topics * random.random(events) ** 2).astype(np.int64)
    home = (topic // _SEGMENTS * _SEGMENTS + segment[user]) % topics
    topic = np.where(random.random(events) < 0.6, home, topic)
    followers, founders = survivors(_INTERESTS, slice(None))
    topic[followers] = topic[founders]
    off_taste = random.random(events) < _OFF_TASTE
    topic[off_taste] = random.integers(topics, size=np.count_nonzero(off_taste))

    # Item i is in topic i % topics, and its popularity there falls as a power of its rank.
    sizes = (items - topic + topics - 1) // topics
    ranks = (sizes + 2) ** random.random(events) ** 0.7 - 1
    item = topic + topics * np.minimum(ranks.astype(np.int64), sizes - 1)
    habitual = np.flatnonzero(random.random(events) < repeats)
    followers, founders = survivors(_FAVOURITES, habitual)
    item[habitual[followers]] = item[habitual[founders]]

    rating = None
    if ratings:
        mood = random.normal(0, 0.4, users)[user] + random.normal(0, 0.5, items)[item]
        rating = np.rint(3.8 + mood - off_taste + random.normal(0, 0.7, events)).clip(1, 5)
    user_ids, item_ids = _named("u", np.arange(users)), _named("i", random.permutation(items))
    log = EventLog(
        user_ids,
        item_ids,
        user.astype(np.int32),
        item.astype(np.int32),
        time,
        rating,
        user_attributes=_user_attributes(random, user_ids, segment),
        item_attributes=_item_attributes(item_ids, topics),
    )
    return Simulation(log.take(np.argsort(time)), half_lives)


def _visits(random: np.random.Generator, events: int, users: int, span: int) -> tuple[Longs, Ticks]:
    """Events grouped by user and in time order. A third of the users join along the way."""
    activity = random.lognormal(0, 0.9, users)
    present = np.minimum(1, 3 * random.random(users))
    counts = random.multinomial(events, activity * present / (activity @ present))
    user = np.repeat(np.arange(users), counts)
    along = np.sort(user + random.random(events)) - user
    return user, _END - np.ceil((1 - along) * present[user] * span / SECOND).astype(int) * SECOND


def _survivors(
    random: np.random.Generator, user: Longs, time: Ticks, strands: int, half_lives: Doubles
) -> tuple[Longs, Longs]:
    """Deal each user's events to strands that break at the user's rate.

    Returns every event's position, and that of the first event since its strand last broke.
    """
    strand = (strands * random.random(len(user)) ** 1.5).astype(np.uint8)
    order = np.argsort(strand, kind="stable")
    user, waits = user[order], np.diff(time[order], prepend=0).clip(0)
    broke = random.random(len(user)) > np.exp2(-waits / half_lives[user])
    broke |= (np.diff(user, prepend=-1) != 0) | (np.diff(strand[order], prepend=255) != 0)
    return order, order[broke][offsets(broke)[1:] - 1]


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
