"""The experiments of the EUPD-CTF paper: its logs and settings, and the caps on each fit."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from driftrec.cluster.tasks import Tasks
from driftrec.data.datasets import load_dataset
from driftrec.data.log import EventLog
from driftrec.evaluation.entrants import Entrants
from driftrec.evaluation.papers.eupd_ctf_claims import COUPLED, PAPERS_MODELS, claims
from driftrec.evaluation.papers.plan import Caps, Plan
from driftrec.evaluation.periods import periods
from driftrec.evaluation.result import Evaluation
from driftrec.evaluation.runs import Venue
from driftrec.evaluation.studies import SHARES
from driftrec.kernels.executor import Executor

__all__ = ["DATASETS", "MODELS", "TABLES", "claims", "entrants", "experiments", "unavailable"]


class _Setup(NamedTuple):
    ks: tuple[int, ...]
    omega: int
    embedding: int
    items: Literal["genres"] | None = None
    end: str | None = None


_ARTISTS = _Setup((100, 5, 10, 20, 50), omega=50, embedding=200)
DATASETS = {
    "ml-1m": _Setup((3, 1, 2), omega=3, embedding=150, items="genres"),
    # The paper's 54 months end here. A few plays are dated years later.
    "lastfm-1k": _ARTISTS._replace(end="2009-07-01"),
    "lastfm-2k": _ARTISTS,
}
MODELS = (*PAPERS_MODELS, "drift", "recent", "popular")
TABLES = ("summary", "slices", "cuts", "metrics", "splits", "tests", "users", "sparsity")
unavailable: tuple[()] = ()

_SPLITS, _QUICK_SPLITS, _QUICK_SHARES = 9, 3, (0.6,)
_CAPS: Caps = {
    **{name: {"iterations": 300} for name in COUPLED},
    "btmf": {"burn_in": 20, "samples": 30},
    "rrn": {"epochs": 4},
    "deeprec": {"epochs": 4},
}
_QUICK_CAPS: Caps = {
    **{name: {"iterations": 50} for name in COUPLED},
    "btmf": {"burn_in": 5, "samples": 10},
    **{name: {"epochs": 2} for name in ("rrn", "deeprec")},
    "timesvd++": {"epochs": 10},
}


def entrants(plan: Plan, name: str) -> Entrants:
    setup = DATASETS[name]
    published: Caps = {
        "eupd-ctf2": {"omega": setup.omega},
        "timesvd++": {"rate": 0.001, "penalty": 0.01},
        "deeprec": {"embedding": setup.embedding},
    }
    return plan.entrants(published, _QUICK_CAPS if plan.quick else _CAPS)


def experiments(tasks: Tasks, plan: Plan, name: str) -> Iterator[tuple[str, Evaluation]]:
    setup = DATASETS[name]

    def read(executor: Executor) -> EventLog:
        log = load_dataset(name, plan.data, items=setup.items)
        return plan.sampled(log.take(log.time < log.clock.tick(setup.end)) if setup.end else log)

    result = periods(
        Venue(tasks, read),
        entrants(plan, name),
        {},
        k=setup.ks,
        period="6mo",
        cuts=_QUICK_SPLITS if plan.quick else _SPLITS,
        seen="allow",
        sparsity=plan.sparsity and (_QUICK_SHARES if plan.quick else SHARES),
        keep=plan.keep,
        seed=plan.seed,
        threads=plan.threads,
    )
    yield name, result
