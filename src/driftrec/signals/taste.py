"""Taste: the coupled factors' score for the current period, kept up as events arrive."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
import scipy  # which loads `sparse` on first use, and no list needs it

from driftrec.kernels.arrays import Array, Codes, Doubles, Floats, Mask, State, distinct, grown
from driftrec.kernels.executor import Executor, spans
from driftrec.kernels.jit import inlined, kernel
from driftrec.kernels.powers import fading
from driftrec.kernels.tiles import prefetch
from driftrec.kernels.vectors import LANES, load, padded, splat, store, total
from driftrec.signals.events import Events
from driftrec.signals.lanes import SIZE, Slate
from driftrec.signals.votes import Voters
from driftrec.tensor.features import Features
from driftrec.tensor.moments import gram, summed

_PLACEMENT_RIDGE = 20.0
_HALF_LIFE = 4.0  # of what a vector has learned, in units, as new events replace it
_SMALL = 0.02
_EVENTS_BETWEEN_GAINS, _ROWS_AT_ONCE = 256, 8192
_GRID = 2.0**14
_NO_ROWS = np.empty(0, np.int32)


@dataclass(frozen=True)
class Placement:
    """Where people with given attributes tend to lie: a ridge regression of vectors on them."""

    features: Features
    loadings: Floats
    centre: Floats

    @classmethod
    def fit(
        cls,
        features: Features,
        y: scipy.sparse.csr_array,
        users: Floats,
        active: Mask,
        executor: Executor,
    ) -> Self:
        """The regression over the `active` users."""

        def moments(span: slice) -> Doubles:
            rows = active[span]
            marks = scipy.sparse.hstack(
                [y[span][rows], np.ones((rows.sum(), 1))], "csr", np.float64
            )
            return np.hstack([(marks.T @ marks).toarray(), marks.T @ users[span][rows]])

        # The column of ones gives the count of users, and the sums of everything else.
        overlaps, products = np.hsplit(summed(moments, len(users), executor), [y.shape[1] + 1])
        count = overlaps[-1, -1]
        shares, centre = overlaps[-1, :-1] / max(1, count), products[-1] / max(1, count)
        spread = overlaps[:-1, :-1] - count * np.outer(shares, shares)
        spread += _PLACEMENT_RIDGE * min(1, count / 200 + 0.01) * np.eye(len(spread))
        loadings = np.linalg.solve(spread, products[:-1] - count * np.outer(shares, centre))
        return cls(
            features, loadings.astype(np.float32), (centre - shares @ loadings).astype(np.float32)
        )

    def of(self, y: scipy.sparse.csr_array) -> Floats:
        vectors: Floats = y @ self.loadings + self.centre
        return vectors

    def of_table(self, attributes: pl.DataFrame) -> Floats:
        return self.of(self.features.indicators(attributes).matrix)

    def state(self) -> State:
        return vars(self) | {"features": self.features.state()}

    @classmethod
    def restore(cls, state: State) -> Self:
        return cls(Features.restore(state["features"]), state["loadings"], state["centre"])


@dataclass
class Taste:
    """Vectors are padded for the kernels. `users` has a spare last row, for someone unknown."""

    rank: int
    users: Floats
    items: Floats
    user_times: Floats
    item_times: Floats
    gains: Floats
    """How far one event moves a user's vector and an item's: the inverses of the Gram matrices."""
    placement: Placement | None
    _grams: Doubles | None = None
    """Of the items and of the users, from the first update on."""

    @classmethod
    def of(
        cls,
        users: Floats,
        items: Floats,
        confidence: float,
        ridge: float,
        placement: Placement | None,
        executor: Executor,
    ) -> Self:
        """`users` is padded already, and is kept."""
        rank = items.shape[1]
        of_users = gram(users, executor)[:rank, :rank].astype(np.float32)
        gains = _gains(np.array([items.T @ items, of_users]), confidence, ridge)
        times = (np.zeros(len(side), np.float32) for side in (users, items))
        return cls(rank, users, padded(items), next(times), next(times), gains, placement)

    def place(self, attributes: pl.DataFrame) -> Floats:
        """A vector for each row of attributes. Without a placement they are zero."""
        if self.placement is None:
            return np.zeros((attributes.height, self.users.shape[1]), np.float32)
        return padded(self.placement.of_table(attributes))

    def make_room(self, user_count: int, item_count: int) -> None:
        self.users, self.user_times = (
            grown(self.users, user_count),
            grown(self.user_times, user_count),
        )
        self.items, self.item_times = (
            grown(self.items, item_count),
            grown(self.item_times, item_count),
        )

    def learn(self, events: Events, confidence: float, ridge: float) -> None:
        """Events only pull scores up. What holds them down is that gains fall as vectors grow."""
        if self._grams is None:
            self._grams = self._grams_of(slice(None), slice(None))
        for span in spans(len(events.user), _EVENTS_BETWEEN_GAINS):
            some = events.take(slice(*span))
            with self._changing(distinct(some.user), distinct(some.item)):
                _learn(some, self.users, self.items, self.user_times, self.item_times, self.gains)
            self.gains = _gains(self._grams, confidence, ridge)

    def move(self, users: Codes, vectors: Floats | float) -> None:
        with self._changing(users, _NO_ROWS):
            self.users[users] = vectors

    def forget(self, user: int) -> None:
        self.move(np.array([user], np.int32), 0)
        self.user_times[user] = 0

    @contextmanager
    def _changing(self, users: Codes, items: Codes) -> Iterator[None]:
        """Keeps the Gram matrices true while these distinct rows change."""
        before = self._grams_of(users, items)
        yield
        if self._grams is not None:
            self._grams += self._grams_of(users, items) - before

    def _grams_of(self, users: Codes | slice, items: Codes | slice) -> Doubles:
        """On a grid the sums are exact, so a loaded model finds what a running one has kept."""
        grams = np.zeros((2, self.rank, self.rank))
        for sums, rows in zip(grams, (self.items[items], self.users[users]), strict=True):
            for first, stop in spans(len(rows), _ROWS_AT_ONCE):
                rounded = np.rint(rows[first:stop, : self.rank] * _GRID, dtype=float)
                sums += rounded.T @ rounded
        return grams / _GRID**2

    def state(self, user_count: int, item_count: int) -> State:
        return {
            "users": self.users[:user_count, : self.rank],
            "items": self.items[:item_count, : self.rank],
            "user_times": self.user_times[:user_count],
            "item_times": self.item_times[:item_count],
            "gains": self.gains[:, : self.rank, : self.rank],
            "placement": self.placement and self.placement.state(),
        }

    @classmethod
    def restore(cls, state: State) -> Self:
        users, items, gains = (padded(state[name]) for name in ("users", "items", "gains"))
        placement = state["placement"] and Placement.restore(state["placement"])
        times = state["user_times"], state["item_times"]
        return cls(state["users"].shape[1], users, items, *times, gains, placement)


def _gains(grams: Array, confidence: float, ridge: float) -> Floats:
    return padded(confidence * np.linalg.inv(grams + ridge * np.eye(grams.shape[1])))


@inlined
def dot(left: Floats, left_row: int, right: Floats, right_row: int) -> float:
    width, sums = left.shape[1], splat(0, LANES)
    for lane in range(0, width, LANES):
        sums += load(left, left_row * width + lane, LANES) * load(
            right, right_row * width + lane, LANES
        )
    product: float = total(sums)
    return product


@inlined
def _add(target: Floats, row: int, scale: float, source: Floats, source_row: int) -> None:
    width = target.shape[1]
    for lane in range(0, width, LANES):
        more = splat(scale, LANES) * load(source, source_row * width + lane, LANES)
        store(target, row * width + lane, load(target, row * width + lane, LANES) + more)


@kernel
def _learn(
    events: Events,
    users: Floats,
    items: Floats,
    user_times: Floats,
    item_times: Floats,
    gains: Floats,
) -> None:
    """One step of recursive least squares for the user and then the item, toward a score of 1."""
    step = np.empty((1, users.shape[1]), np.float32)
    for event in range(len(events.user)):
        user, item, time = events.user[event], events.item[event], events.crowd_time[event]
        sides = ((users, user_times, user, items, item), (items, item_times, item, users, user))
        for side, (own, times, row, others, other) in enumerate(sides):
            if time > times[row]:
                _add(own, row, fading(min((time - times[row]) / _HALF_LIFE, 2)) - 1, own, row)
                times[row] = time
            step[:] = 0
            gain = gains[side]
            for lane in range(len(gain)):
                _add(step, 0, others[other, lane] * events.liking[event], gain, lane)
            miss = max(1 - dot(own, row, others, other), 0)
            _add(own, row, miss / (1 + dot(step, 0, others, other)), step, 0)


FEATURES = (
    "taste",
    "taste × size",
    "taste, relative",
    "taste, cosine",
    "like the very last",
    "like the latest",
)


@kernel
def describe(
    slate: Slate,
    own: Voters,
    tastes: Floats,
    peaks: Floats,
    items: Floats,
    features: Floats,
    lane: int,
) -> None:
    """Write `FEATURES` from column `lane` on. `peaks` are each user's best scores among leaders."""
    latest = np.empty((2, items.shape[1]), np.float32)
    for row in range(len(slate.users)):
        latest[:] = 0
        for at in range(own.rows.shape[1]):
            for part in range(0, items.shape[1], LANES):
                prefetch(items, own.rows[row, at] * items.shape[1] + part)
        for at in range(own.rows.shape[1]):
            item = own.rows[row, at]
            if item >= 0:
                shrink = 1 / (np.sqrt(dot(items, item, items, item)) + _SMALL)
                for lean in range(2):
                    _add(latest, lean, own.weights[row, at, lean] * shrink, items, item)
        per_length = np.float32(4 / (np.sqrt(dot(tastes, row, tastes, row)) + 1e-6))
        per_peak = np.float32(2 / (peaks[row] + 1e-3))
        for at in range(slate.starts[row], slate.starts[row + 1]):
            item, coming = slate.items[at], slate.items[min(at + 6, len(slate.items) - 1)]
            for part in range(0, items.shape[1], LANES):
                prefetch(items, coming * items.shape[1] + part)
            score = dot(tastes, row, items, item)
            shrink = np.float32(1) / (np.sqrt(dot(items, item, items, item)) + np.float32(_SMALL))
            features[at, lane] = 3 * score
            features[at, lane + 1] = 3 * score * slate.traits[row, SIZE]
            features[at, lane + 2] = min(max(float(score * per_peak), -2.0), 4.0)
            features[at, lane + 3] = score * per_length * shrink
            features[at, lane + 4] = 8 * dot(latest, 0, items, item) * shrink
            features[at, lane + 5] = 8 * dot(latest, 1, items, item) * shrink
