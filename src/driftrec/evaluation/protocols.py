"""`evaluate`: the one way in to every protocol."""

import inspect
from collections.abc import Iterable, Mapping
from dataclasses import replace
from importlib import import_module
from typing import Any, NamedTuple

from driftrec.data.reading import Source, read_events
from driftrec.errors import InputError
from driftrec.evaluation.entrants import Entrant, entrants
from driftrec.evaluation.result import Evaluation
from driftrec.evaluation.search import Search, candidates


class Protocol(NamedTuple):
    """`module` has a function of the protocol's name, whose keywords are the protocol's options.

    It is called as `name(log, models, variants, **options)`, with `Entrants` and `Candidates`.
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
    **options: Any,
) -> Evaluation:
    """Compare models on a log, and say which wins and whether that is significant.

    `models` are models or their names, or a mapping from labels to those. They are left as they
    are. `rolling` and `periods` test lists, and `stream`, `random` and `ordered` test ratings.
    `search` chooses settings on data before the test: True tries each model's own search space,
    and `{"rank": [16, 64]}` tries those values. The other options are the protocol's own.
    """
    name = protocol_name(protocol)
    run = getattr(import_module(f"driftrec.evaluation.{PROTOCOLS[name].module}"), name)
    taken = [p.name for p in inspect.signature(run).parameters.values() if p.kind is p.KEYWORD_ONLY]
    if unknown := [option for option in options if option not in taken]:
        raise InputError(
            f"The protocol {name} has no option {unknown[0]!r}. It has {', '.join(taken)}."
        )
    field = entrants(PROTOCOLS[name].default_models if models is None else models)
    variants = candidates(field, search)
    log = read_events(log, users=users, items=items)
    result: Evaluation = run(log, field, variants, **options)
    return replace(result, log=log) if result.log is None else result


def protocol_name(given: str) -> str:
    if (name := str(given).strip().lower()) not in PROTOCOLS:
        raise InputError(
            f"There is no protocol {given!r}. The protocols are {', '.join(PROTOCOLS)}."
        )
    return name
