"""`evaluate`: the one way in to every protocol."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from importlib import import_module
from typing import Any, NamedTuple

from driftrec.cluster import Cluster
from driftrec.data.log import EventLog
from driftrec.data.reader_settings import ReaderSettings
from driftrec.data.reading import Source, paths_of, read_events, read_share
from driftrec.errors import InputError
from driftrec.evaluation.entrants import Entrant, entrants
from driftrec.evaluation.result import Evaluation
from driftrec.evaluation.runs import Venue, tasks_on
from driftrec.evaluation.search import Search, candidates
from driftrec.kernels.executor import Executor


class Protocol(NamedTuple):
    """`module` has a function of the protocol's name, whose keywords are the protocol's options.

    It is called as `name(venue, models, variants, **options)`, with a `Venue`, `Entrants` and
    `Candidates`.
    """

    module: str
    default_models: tuple[str, ...]
    tables: tuple[str, ...]
    """Known beforehand, so that asking for a wrong one costs no run. Options can add more."""


_OF_LISTS = ("summary", "slices", "cuts", "metrics", "tests", "users")
_OF_RATINGS = ("summary", "order", "user_history", "item_history", "along", "calibration", "tests")
PROTOCOLS = {
    "rolling": Protocol("rolling", ("drift", "recent", "popular"), _OF_LISTS),
    "periods": Protocol("periods", ("drift", "recent", "popular"), (*_OF_LISTS, "splits")),
    **dict.fromkeys(
        ("stream", "random", "ordered"), Protocol("ratings", ("rt", "item-mean"), _OF_RATINGS)
    ),
}


def evaluate(
    log: Source,
    models: Entrant | Iterable[Entrant] | Mapping[str, Entrant] | None = None,
    protocol: str = "rolling",
    *,
    users: Source | None = None,
    items: Source | None = None,
    search: Search = False,
    cluster: "Cluster | None" = None,
    **options: Any,
) -> Evaluation:
    """Compare models on a log, and say which wins and whether that is significant.

    `models` are models or their names, or a mapping from labels to those. They are left as they
    are. `rolling` and `periods` test lists, and `stream`, `random` and `ordered` test ratings.
    `search` chooses settings on data before the test: True tries each model's own search space,
    and `{"rank": [16, 64]}` tries those values. With a `cluster`, which is "local", an address or
    a Dask `Client`, its workers read the log and do the runs. The other options are those of
    `read_events`, and the protocol's own.
    """
    name = protocol_name(protocol)
    reading = {key: options.pop(key) for key in ReaderSettings.model_fields if key in options}
    run = getattr(import_module(f"driftrec.evaluation.{PROTOCOLS[name].module}"), name)
    taken = [p.name for p in inspect.signature(run).parameters.values() if p.kind is p.KEYWORD_ONLY]
    if unknown := [option for option in options if option not in taken]:
        raise InputError(
            f"The protocol {name} has no option {unknown[0]!r}. It has {', '.join(taken)}."
        )
    field = entrants(PROTOCOLS[name].default_models if models is None else models)
    variants = candidates(field, search)
    read = _reading(log, cluster is not None, users=users, items=items, **reading)
    with tasks_on(cluster, options.get("threads")) as tasks:
        result: Evaluation = run(Venue(tasks, read), field, variants, **options)
    return result


def _reading(log: Source, travels: bool, **options: Any) -> Callable[[Executor], EventLog]:
    """The job that reads the log. If it `travels`, it must mean the same on another machine."""
    if travels:
        if (paths := paths_of(log)) is None:  # an EventLog is more compact than most frames
            return partial(read_share, read_events(log, **options))
        log = paths
        options |= {side: paths_of(options[side]) or options[side] for side in ("users", "items")}
    return partial(read_share, log, **options)


def protocol_name(given: str) -> str:
    if (name := str(given).strip().lower()) not in PROTOCOLS:
        raise InputError(
            f"There is no protocol {given!r}. The protocols are {', '.join(PROTOCOLS)}."
        )
    return name
