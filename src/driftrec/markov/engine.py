"""The whole of RT, on codes, ticks and levels."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple, cast

import numpy as np
from numba import typeof

from driftrec.kernels.arrays import Codes, Doubles, Floats, Longs, State, Ticks
from driftrec.kernels.executor import spans
from driftrec.kernels.vectors import LANES
from driftrec.markov import stream
from driftrec.markov.layout import (
    GAP,
    LEVEL,
    PARTNER,
    TIME,
    Scratch,
    Table,
    by_chain,
    in_lanes,
    zeros,
)
from driftrec.markov.population import Learning, Population
from driftrec.markov.ratings import tabulate
from driftrec.markov.start import Start

_SHORTEST_WAIT, _LONGEST_WAIT = 256, 16_384  # ratings between refreshes of π, ω, A and B
_ITEMS_IN_A_BLOCK = 1024
_SPREAD_PRIOR = 100.0


class Queue(NamedTuple):
    """A user's recent ratings, oldest first."""

    times: Ticks
    items: Longs
    levels: Longs
    types: Floats
    """The posterior at each rating given them all, by rating, chain and state."""
    usual_p: Doubles
    """How far up the scale those types would rate a new item."""


class Engine:
    """Every event goes through one kernel, and parameters are refreshed at fixed counts of
    ratings. So how the stream is cut into calls changes nothing, down to the last bit.
    """

    def __init__(
        self, start: Start, levels: int, queue: int, event_clock: bool, learning: Learning
    ) -> None:
        self.chains, users, items = start.p.shape
        self.queue, self.learning = queue, learning
        self.ratings, self._refreshed, self._due = 0, 0, _SHORTEST_WAIT
        self.users = Population(start.users, items, queue, (items, 1), event_clock)
        self.items = Population(start.items, users, queue, (1, items), event_clock)
        odds = start.p / (1 - start.p)
        # People are about as precise on a fine scale as on five stars, and a binomial is not.
        dispersion = max((levels - 1) / 4, 1) if self.chains > 1 else 1
        # Every chain corrects the same errors, so each must move that much more slowly.
        trials = learning.p_prior * self.chains * (levels - 1) / dispersion / (users * items)
        self.table = Table(
            logits=in_lanes(np.log(odds)),
            odds=in_lanes(odds, 1.0),
            chances=zeros(levels if self.chains == 1 else 0, users * items),
            trials=in_lanes(np.full(odds.shape, trials), trials),
            surplus=zeros(users, items),
            spread=np.array([dispersion, 1]) * _SPREAD_PRIOR,
            log_binomials=np.array(
                [math.log2(math.comb(levels - 1, level)) for level in range(levels)], np.float32
            ),
            chains=self.chains,
            least_trials=trials,
            keep=math.exp(-stream.RATINGS_BETWEEN_MOVES / learning.memory),
        )
        tabulate(self.table)
        self._scratch = Scratch.of(self.table, queue)

    @property
    def p(self) -> Doubles:
        """By chain, the user's state and the item's."""
        odds: Doubles = by_chain(self.table.odds, self.chains).astype(float)
        return odds / (1 + odds)

    def learn(
        self, users: Codes, items: Codes, times: Ticks, levels: Codes, chances: Doubles
    ) -> None:
        """Learn in this order. If `chances` has rows, first write each event's prediction there."""
        done = 0
        while done < len(users):
            part = slice(done, done + max(self._due - self.ratings, 1))
            events = np.column_stack([users[part], items[part], times[part], levels[part]])
            self._run(events, chances[part], self._scratch)
            self._count(len(events))
            done = part.stop

    def step(self, event: Longs, chances: Doubles) -> None:
        """Take one row of `stream.run`: a question if `chances` has a row, and else a rating."""
        sides = (self.users.side, self.items.side)
        self._run_one(self.table, sides, self._scratch, event, self.ratings, chances)
        if not len(chances):
            self._count(1)

    def chances(self, users: Codes, items: Codes, times: Ticks) -> Doubles:
        """A row of level probabilities for each pair. A code of -1 is unknown."""
        chances = np.empty((len(users), len(self.table.log_binomials)))
        events = np.column_stack([users, items, times, np.full(len(users), stream.ASKING)])
        self._run(events, chances, Scratch.of(self.table, 0))
        return chances

    def mean_p(self, users: Codes, item_count: int, time: int) -> Floats:
        """How far up the scale each user would rate each item, from 0 to 1."""
        scratch, means = Scratch.of(self.table, 0), np.empty((len(users), item_count), np.float32)
        theirs = self.users.look_ahead(users, time, scratch)
        for first, stop in spans(item_count, _ITEMS_IN_A_BLOCK):
            block = self.items.look_ahead(np.arange(first, stop, dtype=np.int32), time, scratch)
            means[:, first:stop] = self._mean_p(theirs, block, scratch)
        return means

    def look_back(self, user: int) -> Queue:
        """A user's queue, by a fresh forward–backward pass. It changes nothing."""
        had, scratch = self.users.count(user), Scratch.of(self.table, self.queue)
        side = self.users.alone(user)
        if had:
            stream.look_back(self.table, side, scratch)
        links = side.links[0, 1 + np.arange(max(had - self.queue, 0), had) % self.queue]
        later = np.cumsum(links[::-1, GAP])[::-1] - links[:, GAP]
        types = (scratch.cavities * scratch.evidence)[: len(links) * self.users.states].reshape(
            -1, self.users.states, LANES
        )
        types /= types.sum(axis=1, keepdims=True)
        return Queue(
            side.links[0, 0, TIME] - later,
            links[:, PARTNER],
            links[:, LEVEL],
            by_chain(types, self.chains).swapaxes(0, 1),
            self._mean_p(types, self.items.side.start[None], scratch)[:, 0].astype(float),
        )

    def forget(self, user: int) -> None:
        self.users.erase(user)
        self.items.unlink(user, self.users.start)

    def state(self, user_count: int, item_count: int) -> State:
        return {
            "ratings": self.ratings,
            "refreshed": self._refreshed,
            "due": self._due,
            "p": self._table_state(),
            "users": self.users.state(user_count),
            "items": self.items.state(item_count),
        }

    def restore(self, state: State) -> None:
        """Both populations must have room for their members."""
        self.ratings, self._refreshed, self._due = (
            state[n] for n in ("ratings", "refreshed", "due")
        )
        for name, view in self._table_state().items():
            view[...] = state["p"][name]
        tabulate(self.table)
        self.users.restore(state["users"])
        self.items.restore(state["items"])

    def _mean_p(self, users: Floats, items: Floats, scratch: Scratch) -> Floats:
        table = self.table._replace(logits=in_lanes(self.p)) if self.chains == 1 else self.table
        means = np.empty((len(users), len(items)), np.float32)
        stream.mean_p(table, self.users.side, scratch, users, items, means)
        return means

    def _table_state(self) -> State:
        names = ("logits", "odds", "trials", "surplus")
        cells = {name: by_chain(getattr(self.table, name), self.chains) for name in names}
        return {**cells, "spread": self.table.spread}

    def _run(self, events: Longs, chances: Doubles, scratch: Scratch) -> None:
        sides = (self.users.side, self.items.side)
        stream.run(self.table, sides, scratch, events, self.ratings, chances)

    @cached_property
    def _run_one(self) -> Callable[..., None]:
        """The kernel without Numba's check of its arguments' types, which takes longer than an
        event does. It is given only arrays of these types.
        """
        sides = (self.users.side, self.items.side)
        event, chances = np.zeros((1, 4), np.int64), np.zeros((1, 1))
        arguments = (self.table, sides, self._scratch, event, self.ratings, chances)
        unchecked: Callable[..., None] = cast(Any, stream.run).compile(typeof(arguments).types)
        return unchecked

    def _count(self, ratings: int) -> None:
        self.ratings += ratings
        if self.ratings >= self._due:
            keep = math.exp((self._refreshed - self.ratings) / self.learning.memory)
            self.users.refresh(self.learning, keep)
            self.items.refresh(self.learning, keep)
            self._refreshed = self.ratings
            self._due = self.ratings + min(max(self.ratings // 4, _SHORTEST_WAIT), _LONGEST_WAIT)
