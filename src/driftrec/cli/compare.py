"""`driftrec evaluate`."""

import re
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import driftrec as dr
from driftrec.cli import arguments as given
from driftrec.cli.reading_options import Events, Items, Reading, Users, with_reading_options
from driftrec.cli.reporting import Outputs, Report, Results
from driftrec.errors import InputError


@with_reading_options
def evaluate(
    events: Events,
    reading: Reading,
    model: Annotated[
        list[str] | None,
        Option(
            metavar="NAME[:KEY=VALUE]...",
            help="A model to compare, with any settings of its own, as in ctf-als:rank=16. By "
            "default drift, recent and popular, or for ratings rt and item-mean.",
        ),
    ] = None,
    protocol: Annotated[
        str,
        Option(
            metavar="NAME",
            help="rolling and periods test lists; stream, random and ordered, ratings.",
        ),
    ] = "rolling",
    users: Users = None,
    items: Items = None,
    k: Annotated[
        list[str] | None,
        Option("-k", metavar="N,...", help="List lengths. The first decides.  [default: 10,5,20]"),
    ] = None,
    metric: Annotated[
        str | None, Option(metavar="NAME", help="ndcg, recall, precision, f1 or mrr decides.")
    ] = None,
    cuts: Annotated[int | None, Option(metavar="N", help="How many cuts.  [default: 3]")] = None,
    cut: Annotated[list[str] | None, Option(metavar="TIME", help="Cut at this moment.")] = None,
    horizon: given.Horizon = None,
    period: Annotated[
        str | None, Option(metavar="LENGTH", help="A period of the protocol periods, such as 6mo.")
    ] = None,
    cold: Annotated[
        int | None, Option(metavar="N", help="A user with at most this many items is cold.")
    ] = None,
    sparsity: Annotated[
        bool | None,
        Option(
            "--sparsity/--no-sparsity",
            help="Test lists again with 90 to 60 % of the past. A report does so by default.",
        ),
    ] = None,
    shares: Annotated[
        list[str] | None, Option(metavar="SHARE,...", help="Test with these shares of the past.")
    ] = None,
    seen: given.Seen = "auto",
    liked: Annotated[
        float | None, Option(metavar="RATING", help="The lowest rating that counts as a liking.")
    ] = None,
    test_share: Annotated[
        float | None, Option(metavar="SHARE", help="The share of ratings to test on.")
    ] = None,
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="A setting, for each model that has it."),
    ] = None,
    search: Annotated[
        bool, Option("--search", help="Choose each model's settings on data before the test.")
    ] = False,
    grid: Annotated[
        list[str] | None, Option(metavar="KEY=VALUE,...", help="Search among these values instead.")
    ] = None,
    seed: given.Seed = None,
    threads: given.Threads = None,
    cluster: given.Cluster = None,
    keep: Annotated[
        Path | None,
        Option(metavar="DIR", help="Keep each fit's lists here, so that a run resumes."),
    ] = None,
    report: Report = None,
    results: Results = None,
    table: given.Table = None,
    output: given.Output = None,
) -> None:
    """Compare models on a log, and say which wins.

    The tables of the protocol `rolling` are `summary`, `slices`, `cuts`, `metrics`, `tests`,
    `users` and, when asked for, `search` and `sparsity`.
    """
    from driftrec.evaluation.protocols import PROTOCOLS, protocol_name

    if cut and cuts is not None:
        raise InputError("Give either --cuts or --cut.")
    chosen = PROTOCOLS[protocol_name(protocol)]
    if shares and sparsity is False:
        raise InputError("Give either --shares or --no-sparsity.")
    if sparsity is None:
        sparsity = bool(shares or (report and "cuts" in chosen.tables))
    extra = {"search": search or grid, "sparsity": sparsity}
    outputs = Outputs(table, output, report, results)
    outputs.check([*chosen.tables, *filter(extra.get, extra)], *events, users, items)
    models = _models(model or list(chosen.default_models), given.settings(settings))
    options = {
        "k": k and _values(k),
        "metric": metric,
        "cuts": cut or cuts,
        "horizon": horizon,
        "seen": None if seen.lower() == "auto" else seen.lower(),
        "liked": liked,
        "period": period,
        "cold": cold,
        "sparsity": _values(shares) if shares else sparsity or None,
        "keep": keep,
        "test_share": test_share,
        "seed": seed,
        "threads": threads,
    }
    values = {key: _values(texts) for key, texts in given.pairs("--grid", grid).items()}
    result = dr.evaluate(
        events,
        models,
        protocol,
        users=users,
        items=items,
        search=values or search,
        cluster=cluster,
        **reading,
        **{name: value for name, value in options.items() if value is not None},
    )
    outputs.deliver(result)


def _values(texts: list[str]) -> list[Any]:
    parts = (part.strip() for text in texts for part in text.split(","))
    return [given.setting(re.sub(r"^(?=\.\d)", "0", part)) for part in parts]  # .5 is 0.5


def _models(specified: list[str], shared: dict[str, Any]) -> "list[dr.Model[Any]]":
    """The models of `NAME:KEY=VALUE:KEY=VALUE`, each with the shared settings that it has."""
    from driftrec.models.registry import model_class

    models, unused = [], set(shared)
    for text in specified:
        name, *own = re.split(r":(?!\d)", text)  # a colon before a digit belongs to a time
        kind = model_class(name)
        taken = {key: v for key, v in shared.items() if key in kind.settings_type.model_fields}
        models.append(kind(**taken | given.settings(own)))
        unused -= set(taken)
    if unused:
        names = " or ".join(dict.fromkeys(model.name for model in models))
        raise InputError(f"{min(unused)!r} is not a setting of {names}.")
    return models
