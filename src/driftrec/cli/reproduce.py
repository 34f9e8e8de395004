"""`driftrec reproduce`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import driftrec as dr
from driftrec.cli import arguments as given
from driftrec.cli.reporting import Outputs, Report, Results


def reproduce(
    paper: Annotated[str, Argument(metavar="eupd-ctf|rt", help="The paper to rerun.")],
    data: Annotated[
        Path, Option(metavar="DIR", help="A folder with the data sets, as they are published.")
    ],
    quick: Annotated[
        bool, Option("--quick", help="A fifth of the users and short fits, to see that it runs.")
    ] = False,
    dataset: Annotated[
        list[str] | None, Option(metavar="NAME", help="Only this data set. It repeats.")
    ] = None,
    model: Annotated[
        list[str] | None, Option(metavar="NAME", help="Only this model. It repeats.")
    ] = None,
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="A setting or cap, for each model that has it."),
    ] = None,
    sparsity: Annotated[
        bool, Option(help="Whether eupd-ctf runs its sparsity study, which is most of its time.")
    ] = True,
    keep: Annotated[
        Path | None,
        Option(metavar="DIR", help="Where finished fits are kept. By default, in the cache."),
    ] = None,
    seed: given.Seed = None,
    threads: given.Threads = None,
    cluster: given.Cluster = None,
    report: Report = None,
    results: Results = None,
    table: given.Table = None,
    output: given.Output = None,
) -> None:
    """Rerun a paper's experiments, and say which of its claims hold.

    If it is interrupted, the same command goes on from the last finished fit.
    """
    from driftrec.evaluation.papers import table_names

    outputs = Outputs(table, output, report, results)
    outputs.check(table_names(paper))
    result = dr.reproduce(
        paper,
        data,
        quick=quick,
        datasets=dataset,
        models=model,
        settings=given.settings(settings),
        sparsity=sparsity,
        keep=keep,
        seed=seed or 0,
        threads=threads,
        cluster=cluster,
    )
    outputs.deliver(result)
