"""The logs of the conformance suite. None is square, and no id equals its position."""

from datetime import UTC, datetime, timedelta
from functools import cache

import numpy as np
import polars as pl

from driftrec import read_events

START = datetime(2024, 1, 1, tzinfo=UTC)
DAY, SECOND = timedelta(days=1), timedelta(seconds=1)
SHOP_ITEMS = 23


def day(number):
    return START + number * DAY


def events(rows, step=DAY):
    """A log from rows of user, item and the number of steps since `START`."""
    rows = [(user, item, START + steps * step) for user, item, steps in rows]
    return pl.DataFrame(rows, ["user", "item", "time"], orient="row")


def rated(log):
    """The same events with one to five stars, which follow from the user and the item alone."""
    pair = pl.concat_str("user", "item").str.encode("hex").str.extract_all(r"\d")
    stars = pair.list.eval(pl.element().cast(pl.Int64)).list.sum() % 5 + 1
    return log.with_columns(rating=stars.cast(pl.Float64))


def small(users=("u9", "u3", "u5"), items=("e", "b", "d", "a", "c")):
    """Three users and five items. User n has had items n, n + 1 and n + 2."""
    pairs = [(user, items[n + ahead]) for ahead in range(3) for n, user in enumerate(users)]
    return events((user, item, 3 * steps) for steps, (user, item) in enumerate(pairs))


@cache
def shop(users=14, items=SHOP_ITEMS, size=260):
    """Eight weeks of whole days, so that times tie. Each user keeps to a third of the items."""
    random = np.random.default_rng(0)
    user = random.permutation(size) % users
    item = (user * 5 + random.integers(0, items // 3, size)) % items
    days = np.sort(random.permutation(size) % 56)
    rows = zip(user.tolist(), item.tolist(), days.tolist(), strict=True)
    return events((f"u{u + 50}", f"i{i + 70}", d) for u, i, d in rows)


def shop_users():
    """The first user has no row, and `described` has no event."""
    names = [f"u{n}" for n in range(51, 64)] + ["described"]
    ages = [None if n == 4 else 20.0 + 3 * n for n in range(14)]
    return pl.DataFrame({"user": names, "age": ages, "town": ["Leeds", "York"] * 7})


def shop_items():
    names = [f"i{n + 70}" for n in range(SHOP_ITEMS)]
    aisles = [("fruit", "bread", "tools")[n % 3] for n in range(SHOP_ITEMS)]
    return pl.DataFrame({"item": names, "name": [f"The {n}" for n in names], "aisle": aisles})


def shop_later():
    """What comes after `shop`: with a new user, a new item and a late event."""
    return events(
        [("u50", "i80", 56), ("new", "i71", 56), ("u53", "novel", 57), ("u55", "i90", 40)]
        + [(f"u{50 + n}", f"i{70 + n}", 58) for n in range(8)]
    )


def moving_on(step):
    """Everyone has one item ten times and then, much later, another three times."""
    rows = []
    for user in range(12):
        rows += [(f"u{user}", f"A{user % 3}", 2 * n + user % 2) for n in range(10)]
        rows += [(f"u{user}", f"B{user % 3}", 114 + 2 * n + user % 2) for n in range(3)]
    return events(rows, step)


@cache
def long_tail(with_ratings):
    """One event for each of 100,000 items."""
    number = pl.int_range(100_000)
    log = pl.select(
        user=pl.format("u{}", number % 41),
        item=pl.format("i{}", number),
        time=START + pl.duration(minutes=number),
        rating=number % 5 + 1,
    )
    return read_events(log if with_ratings else log.drop("rating"))
