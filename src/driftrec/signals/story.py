"""How one user's taste has moved: a few sentences, and a table by period."""

from collections.abc import Callable

import numpy as np
import polars as pl

from driftrec.data.clock import DAY, FIRST_TICK, SECOND, Clock
from driftrec.kernels.arrays import Array
from driftrec.signals.memory import EVER, FIRST, HABITS, LAST, PER_UNIT, TIMES, VISITS
from driftrec.signals.pace import REPEATS
from driftrec.signals.state import Signals

_MOST_PERIODS, _NAMED = 8, 3
_ENOUGH_REPEATS, _ENOUGH_VISITS = 10, 4
_LATELY = 2  # the lane of memory that stands for the present


def story(
    signals: Signals, user: int, clock: Clock, name: Callable[[int], str]
) -> tuple[str, pl.DataFrame]:
    """The table has a row for each period in which the user took up or left off an item: its
    start, how many were new, how many were had for the last time so far, how like the earlier
    items the new ones are in taste (a cosine), and the new items that they had most."""
    user = signals.user_count if user < 0 else user
    pairs, scale = signals.memory.pairs, signals.scale
    items, counts = pairs.row(user), pairs.arrays.values[pairs.span(user)].astype(float)
    now = scale.moment(scale.latest).time
    length = max(1, np.ceil((now - counts[:, FIRST].min(initial=now)) / _MOST_PERIODS))
    first, last = (((now - counts[:, lane]).clip(0) / length).astype(int) for lane in (FIRST, LAST))

    def named(rows: Array, by: Array) -> str:
        best = rows[np.argsort(-by[rows], kind="stable")]
        return ", ".join(list(dict.fromkeys(map(name, items[best[:20]].tolist())))[:_NAMED])

    def likeness(age: int) -> float | None:
        if signals.taste is None:
            return None
        vectors = signals.taste.items[items] * counts[:, EVER, None]
        new, old = vectors[first == age].sum(axis=0), vectors[first > age].sum(axis=0)
        size = float(np.linalg.norm(new) * np.linalg.norm(old))
        return round(float(new @ old) / size, 2) if size else None

    ages = np.union1d(first, last)[::-1].tolist()
    starts = np.array([scale.tick(now - (age + 1) * length) + 1 for age in ages], np.int64)
    starts[:1] = scale.tick(counts[:, FIRST].min(initial=now))
    if clock is Clock.INSTANTS:
        starts -= starts % (DAY if length * scale.unit >= 7 * DAY else SECOND)
        starts = starts.clip(FIRST_TICK)  # rounding may take the year 1 into the year 0
    newest = [
        named(np.flatnonzero((first == age) & (counts[:, EVER] > 0)), counts[:, EVER])
        for age in ages
    ]
    history = pl.DataFrame(
        [
            clock.series(starts, "from"),
            pl.Series("new items", [(first == age).sum() for age in ages], pl.Int64),
            pl.Series("last had", [(last == age).sum() for age in ages], pl.Int64),
            pl.Series("like before", [likeness(age) for age in ages], pl.Float64),
            pl.Series("took up", newest, pl.String),
        ]
    )
    if not len(items):
        return "This user has no events yet, so the list follows what newcomers take.", history

    habits = signals.memory.users[user, HABITS]
    visits = "one visit" if habits[VISITS] == 1 else f"{habits[VISITS]:,.0f} visits"
    words = [f"This user has had {len(items):,} item{'s' * (len(items) > 1)} in {visits}."]
    if habits[REPEATS] >= _ENOUGH_REPEATS and habits[VISITS] >= _ENOUGH_VISITS:
        paces = (signals.half_lives[user], 2 ** signals.pace_prior[0])
        own, usual = (clock.show_length(float(units) * scale.unit) for units in paces)
        words.append(f"Their taste turns over by half in about {own}; the usual is {usual}.")
    else:
        words.append("They repeat too little to show a pace of their own.")
    # An item's share of the user's present, against its share of their whole history.
    present = counts[:, _LATELY] * np.exp2(
        (counts[:, LAST] - counts[:, LAST].max()) * PER_UNIT[_LATELY]
    )
    change = present / max(present.sum(), 1e-9) - counts[:, EVER] / max(counts[:, EVER].sum(), 1e-9)
    repeated = counts[:, TIMES] > 1
    for label, sign in (("More of late", 1), ("Less than before", -1)):
        if moved := named(np.flatnonzero(repeated & (sign * change > 1e-3)), sign * change):
            words.append(f"{label}: {moved}.")
    return " ".join(words), history
