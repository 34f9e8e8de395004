"""The commands that need no data: `demo` and `simulate`."""

import time
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Option

import driftrec as dr
from driftrec.cli import arguments as given
from driftrec.cli import display
from driftrec.cli.output import write_table
from driftrec.cli.reporting import Outputs, Report, Results
from driftrec.errors import InputError
from driftrec.progress import notice


def demo(threads: given.Threads = None, report: Report = None, results: Results = None) -> None:
    """Show explained lists and a backtest on a grocery log."""
    from driftrec.evaluation.demo import demo

    outputs = Outputs(report=report, results=results)
    outputs.check(["summary"])
    started, shown = time.monotonic(), replace(demo(threads), sparsity=report is not None)
    display.say(shown.about, bold=True)
    facts = shown.model.describe()
    display.say(f"Fitted {display.fitted(facts)}. Its lists are for the next {facts['horizon']}.")
    for why in shown.explanations:
        display.say(f"{shown.person} {why.user}", bold=True)
        display.show_explanation(why, brief=True)
    display.show_evaluation(shown.backtest)
    outputs.write_files(shown.backtest)
    display.say(
        f"That took {time.monotonic() - started:.0f} s. With a log of your own, run "
        "`driftrec fit EVENTS -o MODEL` and then `driftrec recommend MODEL`."
    )


def simulate(
    output: given.Output = None,
    events: Annotated[int, Option(metavar="N", help="How many events.")] = 100_000,
    users: Annotated[
        int | None, Option(metavar="N", help="How many users. By default it follows from events.")
    ] = None,
    items: Annotated[int | None, Option(metavar="N", help="How many items.")] = None,
    span: Annotated[str, Option(metavar="LENGTH", help="How long the log runs.")] = "2y",
    repeats: Annotated[
        float, Option(metavar="SHARE", help="The share of events that go to a user's favourites.")
    ] = 0.4,
    ratings: Annotated[bool, Option(help="Whether events have one to five stars.")] = True,
    seed: given.Seed = None,
    users_output: Annotated[
        Path | None, Option(metavar="FILE", help="Write the users' attributes here.")
    ] = None,
    items_output: Annotated[
        Path | None, Option(metavar="FILE", help="Write the items' attributes here.")
    ] = None,
) -> None:
    """Write a simulated log in which people's tastes drift."""
    from driftrec.data.attributes import ID

    paths = [path for path in (output, users_output, items_output) if path is not None]
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError("The log and each table of attributes need a file of their own.")
    for path in paths:
        given.check_table_output(path)
    log = dr.simulate(
        events, users, items, span=span, repeats=repeats, ratings=ratings, seed=seed or 0
    )
    for side, attributes, target in (
        ("user", log.user_attributes, users_output),
        ("item", log.item_attributes, items_output),
    ):
        if attributes and target:
            write_table(attributes.table.rename({ID: side}), target)
    write_table(log.to_frame(), output)
    if output is not None:
        notice(f"Wrote {len(log):,} simulated events to {output}.")
