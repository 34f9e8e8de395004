"""One epoch of stochastic gradient descent for timeSVD++.

A user's vectors end with a bias, and an item's with a constant 1, so one inner product covers both
factors and user biases. Each lane has its own rate, and the constants have none.
"""

from typing import NamedTuple

import numpy as np

from driftrec.kernels.arrays import Codes, Floats, Longs
from driftrec.kernels.jit import inlined, lean_kernel
from driftrec.kernels.tiles import prefetch
from driftrec.kernels.vectors import LANES, load, splat, store, total

USER, DRIFT, DAY, ITEM, IMPLICIT = range(5)
"""The rows of `Steps.rates` and `Steps.penalties`."""

_AHEAD = 4  # targets between fetching a row and using it
_LARGEST_ERROR = 5.0  # standard deviations: one wild value must not throw the factors off


class Weights(NamedTuple):
    """p and bᵤ, their slopes α, their terms for each user's day, q, y, bᵢ, and bᵢ in each bin.

    `days` is most of a fit's memory, so its rows are not padded. The lanes that reach into the
    next row meet an item's zeros and a rate of zero, and so count for nothing and stay as they are.
    """

    users: Floats
    drifts: Floats
    days: Floats
    items: Floats
    implicit: Floats
    item_biases: Floats
    bin_biases: Floats


class Steps(NamedTuple):
    """The learning rate and the penalty of each lane of each kind of vector, and of item biases."""

    rates: Floats
    penalties: Floats
    bias_rate: float
    bin_rate: float
    bias_penalty: float

    def slowed(self, by: float) -> "Steps":
        rates = self.rates * np.float32(by)
        return self._replace(
            rates=rates, bias_rate=self.bias_rate * by, bin_rate=self.bin_rate * by
        )


class Examples(NamedTuple):
    """User u has the targets `[starts[u] : starts[u + 1]]`, and likewise the items `had`."""

    starts: Longs
    item: Codes
    value: Floats
    deviation: Floats
    day: Codes
    bin: Codes
    had_starts: Longs
    had: Codes


@lean_kernel
def epoch(order: Longs, examples: Examples, weights: Weights, steps: Steps, work: Floats) -> float:
    """Visit the users in this order, and return the mean squared error. `work` is three vectors.

    Every target of a user moves all of their y by the same step. So the kernel moves only their
    sum z, and settles with each y when the user is done: the same result in linear time.
    """
    users, drifts, days, items, implicit, item_biases, bin_biases = weights
    rates, penalties = steps.rates, steps.penalties
    width, day_width = users.shape[1], days.shape[1]
    z, z_before, taste = 0, width, 2 * width
    squares = 0.0
    for user in order:
        had = examples.had[examples.had_starts[user] : examples.had_starts[user + 1]]
        share = splat(max(len(had), 1) ** -0.5, LANES)
        for lane in range(0, width, LANES):
            summed = splat(0.0, LANES)
            for item in had:
                summed += load(implicit, item * width + lane, LANES)
            store(work, z + lane, summed * share)
            store(work, z_before + lane, summed * share)

        first, stop = examples.starts[user], examples.starts[user + 1]
        for at in range(first, stop):
            item, day, bin_ = examples.item[at], examples.day[at], examples.bin[at]
            soon = min(at + _AHEAD, stop - 1)
            prefetch(bin_biases, examples.item[soon] * bin_biases.shape[1] + examples.bin[soon])
            for lane in range(0, width, LANES):
                prefetch(days, examples.day[soon] * day_width + lane)
                prefetch(items, examples.item[soon] * width + lane)
            deviation = splat(examples.deviation[at], LANES)
            products = splat(0.0, LANES)
            for lane in range(0, width, LANES):
                now = load(users, user * width + lane, LANES) + load(work, z + lane, LANES)
                now += load(days, day * day_width + lane, LANES)
                now += deviation * load(drifts, user * width + lane, LANES)
                store(work, taste + lane, now)
                products += now * load(items, item * width + lane, LANES)
            bias, bin_bias = item_biases[item], bin_biases[item, bin_]
            error = examples.value[at] - bias - bin_bias - total(products)
            squares += error * error
            error = min(max(error, np.float32(-_LARGEST_ERROR)), np.float32(_LARGEST_ERROR))
            item_biases[item] += steps.bias_rate * (error - steps.bias_penalty * bias)
            bin_biases[item, bin_] += steps.bin_rate * (error - steps.bias_penalty * bin_bias)
            errors = splat(error, LANES)
            for lane in range(0, width, LANES):
                pull = errors * load(items, item * width + lane, LANES)
                push = errors * load(work, taste + lane, LANES)
                own = user * width + lane
                _step(users, own, pull, rates, penalties, USER * width + lane)
                _step(drifts, own, pull * deviation, rates, penalties, DRIFT * width + lane)
                _step(days, day * day_width + lane, pull, rates, penalties, DAY * width + lane)
                _step(items, item * width + lane, push, rates, penalties, ITEM * width + lane)
                _step(work, z + lane, pull, rates, penalties, IMPLICIT * width + lane)

        kept = splat((1.0 - rates[IMPLICIT, 0] * penalties[IMPLICIT, 0]) ** (stop - first), LANES)
        for lane in range(0, width, LANES):
            moved = load(work, z + lane, LANES) - kept * load(work, z_before + lane, LANES)
            for item in had:
                place = item * width + lane
                store(implicit, place, kept * load(implicit, place, LANES) + share * moved)
    return squares / len(examples.value)


@inlined
def _step(
    vectors: Floats, at: int, pull: Floats, rates: Floats, penalties: Floats, of: int
) -> None:
    old = load(vectors, at, LANES)
    store(vectors, at, old + load(rates, of, LANES) * (pull - load(penalties, of, LANES) * old))
