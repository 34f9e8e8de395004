"""Every model's fit and lists, and the races in which a peer does the same work."""

from collections.abc import Iterator
from functools import partial

from benchmarks import peers
from benchmarks.suite.samples import Sample
from benchmarks.suite.timing import Job

_ONE_EPOCH = {"epochs": 1, "patience": 0, "batches": 32}
CAPS = {
    "eupd-ctf2": {"iterations": 20, "neighbours": 50},
    "eupd-ctf1": {"iterations": 20},
    "upd-ctf": {"iterations": 20},
    "btmf": {"burn_in": 4, "samples": 6},
    "rrn": _ONE_EPOCH,
    "deeprec": _ONE_EPOCH,
    "gru4rec": _ONE_EPOCH,
}
"""Settings that shorten the slow fits. The table names them."""

_STREAM, _MOST_FOR_SLOW_PEERS = 50_000, 200_000  # events
_ALS = {"rank": 64, "iterations": 10}
_CP = {"rank": 20, "iterations": 5, "tolerance": 0}
_SGD = {"rank": 20, "epochs": 2, "patience": 0}


def _named(name: str, settings: dict[str, object]) -> str:
    return name + (f" ({', '.join(f'{k}={v}' for k, v in settings.items())})" if settings else "")


def fit_and_list(name: str, capped: bool, sample: Sample) -> Iterator[Job]:
    import driftrec as dr

    settings = CAPS.get(name, {}) if capped else {}
    log, model = sample.log(), dr.create(name, **settings)
    yield Job(f"{_named(name, settings)}: fit", partial(model.fit, log))
    if hasattr(model, "ledger"):  # or else the fit was refused
        yield Job(f"{name}: all lists", model.recommend)


def _fit(
    name: str, settings: dict[str, object], threads: int | None, sample: Sample
) -> Iterator[Job]:
    import driftrec as dr

    model = dr.create(name, **settings)
    yield Job(_named(name, settings), partial(model.fit, sample.log(), threads=threads))


def _implicit(sample: Sample) -> Iterator[Job]:
    log, settings = sample.log(), {"factors": _ALS["rank"], "iterations": _ALS["iterations"]}
    yield Job(_named("ctf-als", _ALS), partial(peers.implicit_als, log.user, log.item, **settings))


def _pyttb(sample: Sample) -> Iterator[Job]:
    import driftrec as dr

    if sample.events <= _MOST_FOR_SLOW_PEERS:
        yield Job(_named("tf", _CP), peers.pyttb_cp_als(sample.log().ordered(), dr.TF(**_CP)))


def _surprise(sample: Sample) -> Iterator[Job]:
    if sample.events <= _MOST_FOR_SLOW_PEERS:
        fit = peers.surprise_svdpp(sample.log(), _SGD["rank"], _SGD["epochs"])
        yield Job(_named("timesvd++", _SGD), fit)


def _stream(name: str, by_river: bool, sample: Sample) -> Iterator[Job]:
    import driftrec as dr

    log = sample.log().take(slice(_STREAM))
    events = peers.events_of(log)
    ours = {
        "predict_one and learn_one": lambda: peers.our_stream(name, events),
        "predict_then_learn": lambda: dr.create(name).predict_then_learn(log),
    }
    for how, run in ours.items():
        run = partial(peers.river_stream, events) if by_river else run
        yield Job(f"{name}: {how}, the first {_STREAM:,} events", run, whole=False)


RACES = {
    "ctf-als": (partial(_fit, "ctf-als", _ALS, None), {"implicit": _implicit}),
    "tf": (partial(_fit, "tf", _CP, 1), {"pyttb": _pyttb}),
    "timesvd++": (partial(_fit, "timesvd++", _SGD, 1), {"surprise": _surprise}),
    **{
        name: (partial(_stream, name, False), {"river": partial(_stream, name, True)})
        for name in ("rt", "srec")
    },
}
