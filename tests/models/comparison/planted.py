"""Small logs with a known structure, and two ways to score a model on them."""

import numpy as np
import polars as pl


def events(user, item, time, rating=None):
    columns = {"user": user, "item": item, "time": time}
    return pl.DataFrame(columns if rating is None else columns | {"rating": rating})


def grid(users, items, periods, each, random):
    """In each period, each user has `each` different items at random."""
    user, time = np.divmod(np.repeat(np.arange(users * periods), each), periods)
    item = random.random((users * periods, items)).argsort(axis=1)[:, :each].ravel()
    return user, item, time + 1


def rmse(model, past, test):
    predicted = model.fit(past, threads=1).predict(test.drop("rating"))["rating"]
    return float(((predicted - test["rating"]) ** 2).mean() ** 0.5)


def next_period_rmse(model, log):
    last = pl.col("time") == pl.col("time").max()
    return rmse(model, log.filter(~last), log.filter(last))


def hit_share(model, log, wanted, users=None, k=1, seen="allow"):
    """The share of listed items for which `wanted(user, item)` holds."""
    lists = model.fit(log, threads=1).recommend(users, k=k, seen=seen)
    user, item = (lists[side].cast(int).to_numpy() for side in ("user", "item"))
    return float(np.mean(wanted(user, item)))


def flipping_tastes(seed, users=60, periods=13):
    """Half of the users keep their taste, and the others reverse it in every period."""
    random = np.random.default_rng(seed)
    user, item, time = grid(users, 40, periods, 20, random)
    taste, trait = random.choice([-1, 1], users), random.choice([-1, 1], 40)
    sign = np.where(user % 2, (-1) ** time, 1)
    rating = 3 + sign * taste[user] * trait[item] + random.normal(0, 0.2, len(user))
    return events(user, item, time, rating)
