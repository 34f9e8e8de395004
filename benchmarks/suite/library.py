"""The features through Python, with the default model, and with `rt` for ratings."""

from collections.abc import Iterator
from functools import partial
from itertools import count, cycle

import numpy as np
import polars as pl

import driftrec as dr
from benchmarks import peers
from benchmarks.suite.samples import BATCH, NEWCOMER, TOPIC, Sample
from benchmarks.suite.timing import Job, single


def reading(sample: Sample) -> Iterator[Job]:
    csv, scratch = sample / "log.csv", sample / "scratch"
    yield Job("simulate", lambda: dr.simulate(sample.events))
    yield Job("read_events, CSV", lambda: dr.read_events(csv))
    yield Job("read_events, Parquet", lambda: dr.read_events(sample / "log.parquet"))
    yield Job("convert", lambda: dr.read_events(csv).ordered().to_frame().write_parquet(scratch))
    yield Job("inspect", partial(dr.inspect, sample.log()))


def default_model(sample: Sample) -> Iterator[Job]:
    log, model, scratch = sample.log(), dr.Drift(), sample / "scratch"
    yield Job("fit", lambda: model.fit(log))
    yield Job("recommend, all users", model.recommend)
    yield Job("save", lambda: model.save(scratch))
    yield Job("load", lambda: dr.load(scratch))
    yield Job("describe", model.describe, whole=False)

    users, items = sample.users, sample.items
    yield single("recommend, one user", model.recommend, users)
    filters = {"seen": "exclude", "allow": items[:BATCH], "deny": items[:BATCH]}
    for name, value in {**filters, "where": {"topic": TOPIC}}.items():
        wish = {name: value}
        yield single(f"recommend, {name}", lambda user, w=wish: model.recommend(user, **w), users)
    yield single("recommend, a stranger", model.recommend, ["stranger"])
    newcomer = pl.DataFrame([{"user": "new", **NEWCOMER}])
    yield Job("recommend, from attributes", lambda: model.recommend(attributes=newcomer), False)
    yield single("explain", model.explain, users)
    yield single("similar, items", model.similar, items)
    yield single("similar, users", lambda user: model.similar(user=user), users)
    batches = cycle(_last_batches(log))
    yield Job(f"update, {BATCH} events", lambda: model.update(next(batches)), False)
    yield _forgetting(model, log)


def ratings(sample: Sample) -> Iterator[Job]:
    model, pairs = dr.load(sample / "rt"), pl.read_parquet(sample / "log.parquet", columns=[0, 1])
    yield Job(f"predict, {BATCH} pairs", lambda: model.predict(pairs.tail(BATCH)), False)
    yield Job("predict, the whole log", lambda: model.predict(pairs))


def evaluating(sample: Sample) -> Iterator[Job]:
    log = sample.log()
    yield Job("evaluate, ratings", lambda: dr.evaluate(log, ["srec", "item-mean"], "stream"))
    yield Job("evaluate, lists", lambda: dr.evaluate(log))


def _last_batches(log) -> list[pl.DataFrame]:
    return list(log.take(slice(-200 * BATCH, None)).to_frame().iter_slices(BATCH))


def _forgetting(model, log) -> Job:
    """A user can be forgotten only once, so each call is given a new one."""
    names = map("guest {}".format, count())
    events = log.take(slice(-10, None)).to_frame()

    def come_and_go() -> None:
        model.update(events.with_columns(user=pl.lit(name := next(names)))).forget(name)

    return Job("forget, after an update of 10 events", come_and_go, False)


def polars(sample: Sample) -> Iterator[Job]:
    """A bare parse, which numbers no ids, checks nothing and leaves times as text."""
    csv, scratch = sample / "log.csv", sample / "scratch"
    yield Job("read_events, CSV", lambda: pl.read_csv(csv))
    yield Job("read_events, Parquet", lambda: pl.read_parquet(sample / "log.parquet"))
    yield Job(
        "convert",
        lambda: pl.read_csv(csv, try_parse_dates=True).sort("time").write_parquet(scratch),
    )


def implicit(sample: Sample) -> Iterator[Job]:
    """The default ALS. It is given codes and gives codes, where we take ids and give a frame."""
    from threadpoolctl import threadpool_limits

    log, fitted, scratch = sample.log(), {}, sample / "scratch.npz"
    yield Job("fit", lambda: fitted.update(last=peers.implicit_als(log.user, log.item)))
    model, counts = fitted["last"]
    users, items = log.users.find(sample.users), log.items.find(sample.items)

    def recommend(user, **filters):
        return model.recommend(user, None, filter_already_liked_items=False, **filters)

    def update(batch: np.ndarray) -> None:
        model.partial_fit_users(batch, counts[batch])

    with threadpool_limits(1, "blas"):
        yield Job("recommend, all users", lambda: recommend(np.arange(counts.shape[0])))
        yield Job("save", lambda: model.save(scratch))
        yield Job("load", lambda: model.load(scratch))
        yield single("recommend, one user", recommend, users)
        yield single("recommend, seen", lambda user: model.recommend(user, counts[user]), users)
        few = np.unique(items[:BATCH])
        yield single("recommend, allow", lambda user: recommend(user, items=few), users)
        yield single("recommend, deny", lambda user: recommend(user, filter_items=few), users)
        yield single("similar, items", model.similar_items, items)
        yield single("similar, users", model.similar_users, users)
        batches = [np.unique(log.users.find(batch["user"])) for batch in _last_batches(log)]
        yield single(f"update, {BATCH} events", update, batches)
