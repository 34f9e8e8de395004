"""The other libraries, set up as the benchmarks race them. Each is imported when it is used."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    import driftrec as dr

Event = tuple[str, str, int, float]


def implicit_als(users: np.ndarray, items: np.ndarray, **settings: object) -> tuple[Any, Any]:
    """implicit's ALS, fitted to the counts of these pairs of codes, and those counts."""
    from implicit.als import AlternatingLeastSquares
    from scipy.sparse import csr_matrix
    from threadpoolctl import threadpool_limits

    counts = csr_matrix((np.ones(len(users), np.float32), (users, items)))
    with threadpool_limits(1, "blas"):  # as its documentation asks
        model = AlternatingLeastSquares(random_state=0, **settings)
        model.fit(counts, show_progress=False)
    return model, counts


def surprise_svdpp(log: "dr.EventLog", rank: int, epochs: int) -> Callable[[], Any]:
    """A call that fits Surprise's SVD++. Its input is built beforehand."""
    import surprise

    frame = log.to_frame().select("user", "item", "rating").to_pandas()
    trainset = surprise.Dataset.load_from_df(frame, surprise.Reader()).build_full_trainset()
    model = surprise.SVDpp(n_factors=rank, n_epochs=epochs, cache_ratings=True, random_state=0)
    return partial(model.fit, trainset)


def pyttb_cp_als(log: "dr.EventLog", like: "dr.TF") -> Callable[[], float]:
    """A call that runs pyttb's CP-ALS on one thread and gives its fit.

    It has the tensor, the start and the order of steps of `like`, so the two fits should agree.
    """
    import pyttb

    from driftrec.kernels.executor import single_threaded_blas
    from driftrec.models.targets import damped
    from driftrec.tensor.cells import Cells

    settings = like.settings
    cells = Cells.of(log, settings.periods(log))
    places = np.column_stack([cells.user, cells.item, cells.period]).astype(np.int64)
    tensor = pyttb.sptensor(places, damped(cells.value)[:, None], cells.shape)
    random = np.random.default_rng(settings.seed)
    start = [random.random((size, settings.rank)) for size in cells.shape[1:]]
    start = pyttb.ktensor([np.ones((cells.shape[0], settings.rank)), *start])
    options = {"maxiters": settings.iterations, "stoptol": 0, "printitn": 0, "dimorder": [0, 2, 1]}

    def fit() -> float:
        with single_threaded_blas():
            return float(pyttb.cp_als(tensor, settings.rank, init=start, **options)[2]["fit"])

    return fit


def events_of(log: "dr.EventLog") -> list[Event]:
    """Text ids, Unix seconds and ratings, as a program would have them."""
    frame = log.to_frame().select("user", "item", "time", "rating")
    return frame.with_columns(frame["time"].dt.epoch("s")).rows()


def river_stream(events: list[Event]) -> list[float]:
    """What river's BiasedMF, tuned for MovieLens, predicts for each event before it learns it."""
    from river import optim, reco

    model = reco.BiasedMF(
        n_factors=10,
        bias_optimizer=optim.SGD(0.025),
        latent_optimizer=optim.SGD(0.05),
        l2_latent=0.02,
        latent_initializer=optim.initializers.Normal(sigma=0.1, seed=0),
    )
    guesses = []
    for user, item, _, rating in events:
        guesses.append(model.predict_one(user, item))
        model.learn_one(user, item, rating)
    return guesses


def our_stream(name: str, events: list[Event]) -> list[float]:
    """The same loop as `river_stream`, around one of our models."""
    import driftrec as dr

    model, guesses = dr.create(name), []
    for user, item, time, rating in events:
        guesses.append(model.predict_one(user, item, time))
        model.learn_one(user, item, time, rating)
    return guesses
