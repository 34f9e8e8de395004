"""Models of ratings and `tf` beside their peers on MovieLens, on one thread each.

python -m benchmarks.comparison [timesvd++] [tf] [srec] [rt]

Our times are whole fits from a log in memory. A peer's leave out building its input.
"""

import sys
from collections.abc import Iterator
from functools import partial

import numpy as np

import driftrec as dr
from benchmarks import peers
from benchmarks.common import best_time, best_times, data_path, hardware, print_table, timed

RANK = 20
Row = dict[str, object]


def movies(name: str) -> dr.EventLog:
    return dr.load_dataset(name, data_path(f"{name}.zip")).ordered()


def rmse(predicted: object, truth: np.ndarray) -> float:
    return float(np.sqrt(np.mean((np.asarray(predicted) - truth) ** 2)))


def row(job: str, ours: float, theirs: float, **rest: object) -> Row:
    return {"job": job, "driftrec, s": ours, "peer, s": theirs, "ratio": theirs / ours, **rest}


def against_surprise(epochs: int = 20) -> Iterator[Row]:
    log = movies("ml-100k")
    tested = np.random.default_rng(0).random(len(log)) < 0.2
    past, test = log.take(~tested), log.take(tested)
    model = dr.create("timesvd++", rank=RANK, epochs=epochs, patience=0)
    ours = best_time(lambda: model.fit(past, threads=1))
    theirs, peer = timed(peers.surprise_svdpp(past, RANK, epochs))
    pairs = test.to_frame().select("user", "item", "time")
    guesses = [peer.predict(user, item).est for user, item, _ in pairs.iter_rows()]
    errors = {"RMSE": rmse(model.predict(pairs)["rating"], test.rating)}
    errors["peer's RMSE"] = rmse(guesses, test.rating)
    yield row(f"ml-100k, {epochs} epochs", ours, theirs, **errors)


def against_pyttb() -> Iterator[Row]:
    for name, rounds in (("ml-100k", 50), ("ml-1m", 20)):
        log, model = movies(name), dr.create("tf", rank=RANK, iterations=rounds, tolerance=0)
        ours = best_time(partial(model.fit, log, threads=1))
        theirs, fit = timed(peers.pyttb_cp_als(log, model))
        fits = {"fit": model.describe()["fit"], "peer's fit": fit}
        yield row(f"{name}, {rounds} iterations", ours, theirs, **fits)


def against_river(model: str, name: str) -> Iterator[Row]:
    log, said = movies(name), {}
    events = peers.events_of(log)
    streams = {
        "river": lambda: peers.river_stream(events),
        "predict_one and learn_one": lambda: peers.our_stream(model, events),
        "predict_then_learn": lambda: dr.create(model).predict_then_learn(log)["rating"],
    }
    jobs = {job: lambda job=job: said.update({job: streams[job]()}) for job in streams}
    seconds = best_times(jobs, repeats=1 if len(log) > 500_000 else 3)
    last = slice(len(log) * 4 // 5, None)
    for job in streams:
        rest = {
            "events/s": len(log) / seconds[job],
            "RMSE": rmse(said[job][last], log.rating[last]),
        }
        yield row(f"{name}, {job}", seconds[job], seconds["river"], **rest)


RACES = {
    "timesvd++": ("Surprise's SVDpp", against_surprise),
    "tf": ("pyttb's cp_als", against_pyttb),
    "srec": ("river's BiasedMF", partial(against_river, "srec", "ml-100k")),
    "rt": (
        "river's BiasedMF",
        lambda: [*against_river("rt", "ml-100k"), *against_river("rt", "ml-1m")],
    ),
}


def main() -> None:
    print(hardware())
    for name in sys.argv[1:] or RACES:
        peer, race = RACES[name]
        print_table(race(), f"{name} against {peer}")


if __name__ == "__main__":
    main()
