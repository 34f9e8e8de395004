"""Trains timeSVD++ on some targets, and gives what it has learned as plain arrays."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from driftrec.kernels.arrays import Codes, Floats, Ticks
from driftrec.kernels.memory import require_memory
from driftrec.kernels.rows import SortedRows
from driftrec.kernels.vectors import LANES, padded
from driftrec.models.targets import Targets, shuffled_within
from driftrec.models.timesvd import sgd
from driftrec.models.timesvd.calendar import Calendar

if TYPE_CHECKING:
    from driftrec.models.timesvd import TimeSVDppSettings

_FIRST_SPREAD = 0.01
_BIAS_PENALTY = 0.02
_SLOWING = 0.95  # what each epoch leaves of the rates


@dataclass(frozen=True, eq=False)
class Terms:
    """The learned terms. The last column of `users`, `drifts` and `days` is the user's bias."""

    calendar: Calendar
    users: Floats
    """With the implicit term added in."""
    stranger: Floats
    drifts: Floats
    days: Floats
    items: Floats
    item_biases: Floats
    """A column for each bin."""

    def tastes(self, users: Codes, times: Ticks) -> Floats:
        """Each user's factors and bias at a time: `stranger` for an unknown user."""
        days = self.calendar.user_day(users, times)
        tastes = (
            self.users[users] + self.drifts[users] * self.calendar.deviation(users, times)[:, None]
        )
        tastes[days >= 0] += self.days[days[days >= 0]]
        tastes[users < 0] = self.stranger
        return tastes

    def values(self, users: Codes, items: Codes, times: Ticks) -> Floats:
        tastes = self.tastes(users, times)
        of_item = (tastes[:, :-1] * self.items[items]).sum(axis=1)
        of_item += self.item_biases[items, self.calendar.bin(times)]
        values: Floats = tastes[:, -1] + np.where(items < 0, 0, of_item)
        return values


class Learner:
    """A run of gradient descent from a fresh start."""

    def __init__(self, targets: Targets, settings: "TimeSVDppSettings") -> None:
        self._random = np.random.default_rng(settings.seed)
        self._rank = rank = settings.rank
        self._calendar = calendar = Calendar.of(targets, settings.bins)
        user_count, item_count = targets.user_count, targets.item_count
        rows = 2 * user_count + len(calendar.days) + 2 * item_count
        needed = 8 * (rows * (rank + LANES) + item_count * settings.bins)
        require_memory(needed, "This timesvd++ fit", "Lower rank or bins.")

        # The zeros among counts stand for items that the user did not have.
        units = targets.units
        real = (
            slice(None)
            if units.kind == "ratings"
            else targets.value > (1e-4 - units.mean / units.spread)
        )
        had = SortedRows.of_pairs(targets.user[real], targets.item[real], user_count)
        had_starts, had_items = np.append(had.arrays.start, len(had.arrays.keys)), had.arrays.keys
        shares = np.repeat(np.maximum(had.arrays.size, 1) ** -0.5, had.arrays.size)
        self._had = sparse.csr_array(
            (shares.astype(np.float32), had_items, had_starts), (user_count, item_count)
        )
        starts = targets.starts()
        order = shuffled_within(starts, self._random)
        self.examples = sgd.Examples(
            starts,
            targets.item[order],
            targets.value[order],
            calendar.deviation(targets.user, targets.time)[order],
            calendar.user_day(targets.user, targets.time)[order],
            calendar.bin(targets.time)[order],
            had_starts,
            had_items,
        )
        self.steps = _steps(settings)
        self.weights = sgd.Weights(
            self._vectors(user_count, _FIRST_SPREAD),
            self._vectors(user_count),
            _unpadded(len(calendar.days), rank + 1),
            self._vectors(item_count, _FIRST_SPREAD, last=1),
            self._vectors(item_count),
            np.zeros(item_count, np.float32),
            np.zeros((item_count, settings.bins), np.float32),
        )

    def epoch(self) -> float:
        order = self._random.permutation(len(self.weights.users))
        work = np.empty_like(self.steps.rates)
        steps, self.steps = self.steps, self.steps.slowed(_SLOWING)
        return sgd.epoch(order, self.examples, self.weights, steps, work)

    def terms(self) -> Terms:
        weights, width = self.weights, self._rank + 1
        users = weights.users[:, :width] + self._had @ weights.implicit[:, :width]
        active = np.diff(self.examples.starts) > 0
        users[~active] = stranger = users[active].mean(axis=0)
        return Terms(
            self._calendar,
            users,
            stranger,
            weights.drifts[:, :width],
            weights.days,
            weights.items[:, : self._rank],
            weights.item_biases[:, None] + weights.bin_biases,
        )

    def _vectors(self, count: int, spread: float = 0, last: float = 0) -> Floats:
        vectors = np.zeros((count, self.steps.rates.shape[1]), np.float32)
        if spread:
            vectors[:, : self._rank] = self._random.normal(0, spread, (count, self._rank))
            vectors[:, self._rank] = last
        return vectors


def _unpadded(count: int, width: int) -> Floats:
    """Rows of zeros, with room after the last for a vector that starts in it."""
    return np.zeros(count * width + LANES, np.float32)[:-LANES].reshape(count, width)


def _steps(settings: "TimeSVDppSettings") -> sgd.Steps:
    """A bias gets the whole error and a factor only a part, so biases have lower rates."""
    rate, timed = settings.rate, settings.rate * settings.temporal
    lasting, passing = settings.penalty, settings.day_penalty
    rates, penalties = np.zeros((2, 5, settings.rank + 1))
    for row, of_factors, of_bias in (
        (sgd.USER, (rate, lasting), (rate / 8, _BIAS_PENALTY)),
        (sgd.DRIFT, (timed, lasting), (timed / 4, _BIAS_PENALTY)),
        (sgd.DAY, (timed, passing), (timed / 16, passing / 5)),
        (sgd.ITEM, (rate, lasting), (0, 0)),
        (sgd.IMPLICIT, (rate, lasting / 5), (0, 0)),
    ):
        rates[row, :-1], penalties[row, :-1] = of_factors
        rates[row, -1], penalties[row, -1] = of_bias
    return sgd.Steps(padded(rates), padded(penalties), rate / 8, timed / 16, _BIAS_PENALTY)
