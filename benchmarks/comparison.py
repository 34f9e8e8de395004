"""The comparison models beside their peers, on one thread each.

python -m benchmarks.comparison [timesvd++] [tf] [srec]

Our times are whole fits from a log in memory. A peer's leave out building its input.
"""

import sys
from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl

import driftrec as dr
from benchmarks.common import best_time, best_times, data_path, hardware, print_table, timed
from driftrec.data.clock import SECOND
from driftrec.data.datasets import load_dataset
from driftrec.data.log import EventLog
from driftrec.kernels.executor import single_threaded_blas
from driftrec.models.targets import damped
from driftrec.tensor.cells import Cells

RANK = 20
Row = dict[str, object]


def movies(name: str) -> EventLog:
    return load_dataset(name, data_path(f"{name}.zip")).ordered()


def rmse(predicted: object, truth: np.ndarray) -> float:
    return float(np.sqrt(np.mean((np.asarray(predicted) - truth) ** 2)))


def row(job: str, ours: float, theirs: float, **rest: object) -> Row:
    return {"job": job, "driftrec, s": ours, "peer, s": theirs, "ratio": theirs / ours, **rest}


def against_surprise(epochs: int = 20) -> Iterator[Row]:
    import surprise

    log = movies("ml-100k")
    tested = np.random.default_rng(0).random(len(log)) < 0.2
    past, test = log.take(~tested), log.take(tested)
    frame = past.to_frame().select("user", "item", "rating").to_pandas()
    trainset = surprise.Dataset.load_from_df(frame, surprise.Reader()).build_full_trainset()
    peer = surprise.SVDpp(n_factors=RANK, n_epochs=epochs, cache_ratings=True, random_state=0)
    model = dr.create("timesvd++", rank=RANK, epochs=epochs, patience=0)
    ours = best_time(lambda: model.fit(past, threads=1))
    theirs, _ = timed(lambda: peer.fit(trainset))
    pairs = test.to_frame().select("user", "item", "time")
    guesses = [peer.predict(user, item).est for user, item, _ in pairs.iter_rows()]
    errors = {"RMSE": rmse(model.predict(pairs)["rating"], test.rating)}
    errors["peer's RMSE"] = rmse(guesses, test.rating)
    yield row(f"ml-100k, {epochs} epochs", ours, theirs, **errors)


def against_pyttb() -> Iterator[Row]:
    import pyttb

    for name, rounds in (("ml-100k", 50), ("ml-1m", 20)):
        log, model = movies(name), dr.create("tf", rank=RANK, iterations=rounds, tolerance=0)
        cells = Cells.of(log, model.settings.periods(log))
        places = np.column_stack([cells.user, cells.item, cells.period]).astype(np.int64)
        tensor = pyttb.sptensor(places, damped(cells.value)[:, None], cells.shape)
        # The same start and the same order of steps, so the two fits should agree.
        random = np.random.default_rng(model.settings.seed)
        start = [random.random((size, RANK)) for size in cells.shape[1:]]
        start = pyttb.ktensor([np.ones((cells.shape[0], RANK)), *start])
        options = {"maxiters": rounds, "stoptol": 0, "printitn": 0, "dimorder": [0, 2, 1]}
        ours = best_time(partial(model.fit, log, threads=1))
        with single_threaded_blas():
            theirs, found = timed(partial(pyttb.cp_als, tensor, RANK, init=start, **options))
        fits = {"fit": model.describe()["fit"], "peer's fit": float(found[2]["fit"])}
        yield row(f"{name}, {rounds} iterations", ours, theirs, **fits)


def against_river() -> Iterator[Row]:
    from river import optim, reco

    log = movies("ml-100k")
    events = log.to_frame().select("user", "item", pl.Series(log.time // SECOND), "rating").rows()
    said: dict[str, object] = {}

    def river() -> None:
        peer = reco.BiasedMF(
            n_factors=10,
            bias_optimizer=optim.SGD(0.025),
            latent_optimizer=optim.SGD(0.05),
            latent_initializer=optim.initializers.Normal(0, 0.1, seed=0),
            l2_bias=0.02,
            l2_latent=0.02,
        )
        said["river"] = guesses = []
        for user, item, _, rating in events:
            guesses.append(peer.predict_one(user, item))
            peer.learn_one(user, item, rating)

    def one_by_one() -> None:
        model = dr.create("srec")
        said["predict_one and learn_one"] = guesses = []
        for user, item, time, rating in events:
            guesses.append(model.predict_one(user, item, time))
            model.learn_one(user, item, time, rating)

    def at_once() -> None:
        said["predict_then_learn"] = dr.create("srec").predict_then_learn(log)["rating"]

    ours = {"predict_then_learn": at_once, "predict_one and learn_one": one_by_one}
    seconds = best_times({"river": river, **ours})
    last = slice(len(log) * 4 // 5, None)
    errors = {job: rmse(guesses[last], log.rating[last]) for job, guesses in said.items()}
    for job in ours:
        rest = {"events/s": len(log) / seconds[job], "peer's": len(log) / seconds["river"]}
        rest |= {"RMSE": errors[job], "peer's RMSE": errors["river"]}
        yield row(f"ml-100k, {job}", seconds[job], seconds["river"], **rest)


RACES = {
    "timesvd++": ("Surprise's SVDpp", against_surprise),
    "tf": ("pyttb's cp_als", against_pyttb),
    "srec": ("river's BiasedMF", against_river),
}


def main() -> None:
    print(hardware())
    for name in sys.argv[1:] or RACES:
        peer, race = RACES[name]
        print_table(race(), f"{name} against {peer}")


if __name__ == "__main__":
    main()
