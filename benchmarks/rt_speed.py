"""Events per second, predicting and then learning each: RT beside river's BiasedMF.

python -m benchmarks.rt_speed [ml-100k] [ml-1m]
"""

import sys
from typing import Any

from river import optim, reco

import driftrec as dr
from benchmarks.common import best_times, data_path, hardware, print_table
from driftrec.data.clock import SECOND
from driftrec.data.datasets import load_dataset

Event = tuple[str, str, int, float]


def tuned_river() -> Any:
    return reco.BiasedMF(
        n_factors=10,
        bias_optimizer=optim.SGD(0.025),
        latent_optimizer=optim.SGD(0.05),
        l2_latent=0.02,
        latent_initializer=optim.initializers.Normal(sigma=0.1, seed=0),
    )


def events_of(log: dr.EventLog) -> list[Event]:
    """Text ids, Unix seconds and ratings, as a program would have them."""
    frame = log.to_frame().select("user", "item", "time", "rating")
    return frame.with_columns(time=log.time // SECOND).rows()


def river_singly(events: list[Event]) -> None:
    model = tuned_river()
    for user, item, _, rating in events:
        model.predict_one(user, item)
        model.learn_one(user, item, rating)


def rt_singly(events: list[Event]) -> None:
    model = dr.RT()
    for user, item, time, rating in events:
        model.predict_one(user, item, time)
        model.learn_one(user, item, time, rating)


def compare(name: str) -> None:
    log = load_dataset(name, data_path("")).ordered()
    events = events_of(log)
    jobs = {
        "river, event by event": lambda: river_singly(events),
        "rt, event by event": lambda: rt_singly(events),
        "rt, predict_then_learn": lambda: dr.RT().predict_then_learn(log),
        "rt, update (no predictions)": lambda: dr.RT().update(log),
    }
    seconds = best_times(jobs, repeats=2 if len(log) > 500_000 else 3)
    river = seconds["river, event by event"]
    rows = [{"": k, "events/s": len(log) / s, "× river": river / s} for k, s in seconds.items()]
    print_table(rows, f"{name}, one thread of {hardware()}")


if __name__ == "__main__":
    for chosen in sys.argv[1:] or ["ml-100k", "ml-1m"]:
        compare(chosen)
