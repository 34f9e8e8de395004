"""What a log says about itself, before any model is fitted."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from driftrec.backtest.cuts import packed, tallied, tidy_periods
from driftrec.data.clock import DAY, Clock, Duration
from driftrec.data.log import EventLog
from driftrec.data.periods import Periods
from driftrec.data.reading import Source, read_events
from driftrec.evaluation.result import printed
from driftrec.kernels.arrays import Array, Codes, Doubles, Longs
from driftrec.models.ledger import Ledger
from driftrec.models.settings import Settings
from driftrec.signals.memory import user_half_lives

_HITS = 20
_FEWEST_REPEATERS = 10


@dataclass(frozen=True, repr=False)
class Inspection:
    """A log's size, span and habits.

    `activity` has a row for each period with events: its start, events, users, items, new users
    and new items, the share of its events that are `repeats`, and its `turnover`, the share of
    its 20 most popular items that were not among the 20 of the period before. `half_lives` has
    each user's half-life of taste, if they repeat enough to tell.
    """

    facts: dict[str, Any]
    activity: pl.DataFrame
    half_lives: pl.DataFrame

    def __repr__(self) -> str:
        lines = [f"{name}: {value}" for name, value in self.facts.items()]
        return "\n".join([*lines, printed(self.activity)])


def inspect(
    log: Source,
    users: Source | None = None,
    items: Source | None = None,
    *,
    period: str | int | None = None,
) -> Inspection:
    """Describe a log as a fit would see it. `period`, such as `1mo`, sets the rows of activity."""
    log = read_events(log, users=users, items=items)
    ledger, log = Ledger.open(log, Settings.model_validate({"track_seen": False}))
    clock, first, last = log.clock, int(log.time[0]), int(log.time[-1])
    length = Duration.parse(period) if period is not None else _usual_period(clock, first, last)
    activity = _activity(log, _calendar(clock, last, length))
    ticks = user_half_lives(log, ledger.horizon)
    people = int(np.count_nonzero(np.bincount(log.user)))
    facts: dict[str, Any] = {
        "events": len(log),
        "users": people,
        "items": len(log.items),
        "start": clock.show(first),
        "end": clock.show(last),
        "span": clock.show_length(last - first),
        "horizon": clock.show_length(ledger.horizon),
        "events a user": _spread(np.bincount(log.user)),
        "events an item": _spread(np.bincount(log.item)),
        **_values(log),
        **{f"set aside: {reason}": count for reason, count in log.set_aside.items()},
        "repeats": f"{ledger.repeat_share:.0%} of what people take after their first visit",
        "people repeat": ledger.repeats,
        "taste drift": _pace(clock, ticks[~np.isnan(ticks)], people),
        "period": str(length),
    }
    if len(activity) > 1:
        turnover = np.median(activity["turnover"].to_numpy()[1:])
        facts["turnover"] = f"{turnover:.0%} of the top {_HITS} items change in a typical period"
    return Inspection(facts, activity, _half_lives(log, ticks))


def _usual_period(clock: Clock, first: int, last: int) -> Duration:
    """About a dozen rows: a model's periods, which for dates are those of a third of the log."""
    if clock is Clock.PERIODS:
        return Periods.covering(clock, first, last).length
    return Periods.covering(clock, last - (last - first) // 3, last).length


def _calendar(clock: Clock, last: int, length: Duration) -> Periods:
    """Weeks start on a Monday, and months, quarters and years on their first day."""
    length.ticks(clock)  # refuses a length that does not suit the clock
    if length.unit not in ("w", "mo", "y"):
        return tidy_periods(clock, last, length)
    end = clock.series(np.array([last])).dt.truncate(str(length)).dt.offset_by(str(length))
    return Periods(clock, length, end.cast(pl.Int64).item())


def _activity(log: EventLog, periods: Periods) -> pl.DataFrame:
    period, ages = periods.occupied(log.time)
    borders = np.searchsorted(period, np.arange(len(ages) + 1))
    events = np.diff(borders)
    (by_user, _), (by_item, counts) = (tallied(packed(c, period)) for c in (log.user, log.item))
    users, new_users = _distinct(by_user, len(ages))
    items, new_items = _distinct(by_item, len(ages))
    table = {
        "start": log.clock.series(periods.starts(ages)),
        "events": events,
        "users": users,
        "items": items,
        "new_users": new_users,
        "new_items": new_items,
        "repeats": 1 - _new_pairs(log, period, len(ages)) / events,
        "turnover": pl.Series(_turnover(by_item, counts), nan_to_null=True),
    }
    return pl.DataFrame(table)


def _distinct(keys: Longs, periods: int) -> tuple[Longs, Longs]:
    """From distinct (id, period) in order: how many ids each period has, and how many are new."""
    period, first = keys.astype(np.int32), np.diff(keys >> 32, prepend=-1) > 0
    return np.bincount(period, minlength=periods), np.bincount(period[first], minlength=periods)


def _new_pairs(log: EventLog, period: Codes, periods: int) -> Longs:
    """How many pairs of user and item occur for the first time in each period."""
    pairs = log.user.astype(np.int64) * len(log.items) + log.item
    if len(log.users) * len(log.items) * periods >= 2**63:
        pairs = np.unique(pairs, return_inverse=True)[1]
    pairs *= periods
    pairs += period
    pairs.sort()
    pairs, period = np.divmod(pairs, periods)
    return np.bincount(period[np.r_[True, pairs[1:] != pairs[:-1]]], minlength=periods)


def _turnover(keys: Longs, events: Longs) -> Doubles:
    """From distinct (item, period), and the events of each."""
    counts = pl.DataFrame({"period": keys.astype(np.int32), "item": keys >> 32, "len": events})
    hits = counts.group_by("period").agg(pl.col("item").top_k_by(["len", "item"], _HITS))
    now, before = pl.col("item"), pl.col("item").shift()
    changed = hits.sort("period").select(
        now.list.set_difference(before).list.len() / now.list.len()
    )
    return changed.to_series().to_numpy()


def _spread(counts: Array) -> str:
    return f"median {np.median(counts[counts > 0]):,.0f}, most {counts.max():,}"


def _values(log: EventLog) -> dict[str, str]:
    """What the log has apart from who, what and when."""
    facts = {}
    for name, values in (("ratings", log.rating), ("counts", log.count)):
        if values is not None and len(given := values[~np.isnan(values)]):
            facts[name] = f"{given.min():,.10g} to {given.max():,.10g}, mean {given.mean():.2f}"
    for side, attributes in (("user", log.user_attributes), ("item", log.item_attributes)):
        if attributes:
            active = getattr(log, f"{side}s").decode(
                np.flatnonzero(np.bincount(getattr(log, side)))
            )
            described = f"{len(attributes.only(active).table):,} of {len(active):,} {side}s"
            facts[f"{side} attributes"] = f"{', '.join(attributes.columns)} (for {described})"
    return facts


def _pace(clock: Clock, half_lives: Doubles, users: int) -> str:
    if len(half_lives) < _FEWEST_REPEATERS:
        return "unknown, since too few users come back to an item"
    quick, usual, slow = map(clock.show_length, np.percentile(half_lives, [10, 50, 90]))
    return (
        f"among the {len(half_lives):,} of {users:,} users who repeat enough to tell, taste "
        f"typically has a half-life of {usual} (for 8 in 10, {quick} to {slow})"
    )


def _half_lives(log: EventLog, ticks: Doubles) -> pl.DataFrame:
    known = np.flatnonzero(~np.isnan(ticks)).astype(np.int32)
    lengths = pl.Series("half_life", ticks[known])
    if log.clock is Clock.INSTANTS:
        lengths = (lengths / DAY).alias("half_life_days")
    return pl.DataFrame([log.users.decode(known, "user"), lengths])
