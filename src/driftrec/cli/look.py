"""The commands that describe: `inspect` and `models`."""

from typing import Annotated

from typer import Argument, Option

import driftrec as dr
from driftrec.cli import arguments as given
from driftrec.cli import display
from driftrec.cli.output import write_table
from driftrec.cli.reading_options import Items, Reading, Users, with_reading_options
from driftrec.errors import InputError


@with_reading_options
def inspect(
    files: Annotated[
        list[str], Argument(metavar="EVENTS...|MODEL", help="A log, or a model's file.")
    ],
    reading: Reading,
    users: Users = None,
    items: Items = None,
    period: Annotated[
        str | None, Option(metavar="LENGTH", help="The length of a row of activity, such as 1w.")
    ] = None,
    table: given.Table = None,
    output: given.Output = None,
) -> None:
    """Describe a log or a model.

    A log has the tables `facts` (size, span, repeats, rows set aside, how fast people drift),
    `activity` (by period) and `half-lives` (of each user's taste). A model has `facts`.
    """
    from driftrec.models.file import is_model_file

    given.check_table_output(output, *files, users, items)
    if is_model_file(files[0]):
        if files[1:] or reading or users or items or period:
            raise InputError(f"{files[0]} is a model, so give it alone, without a log's options.")
        tables = {"facts": display.facts_table(dr.load(files[0]).describe())}
    else:
        log = dr.read_events(files, users=users, items=items, **reading)
        found = dr.inspect(log, period=period)
        tables = {
            "facts": display.facts_table(found.facts),
            "activity": found.activity,
            "half-lives": found.half_lives,
        }
    if "activity" in tables and display.for_people(table, output):
        display.show(tables["facts"])
        display.show(tables["activity"], "Activity")
    else:
        write_table(display.chosen(tables, table), output)


def models(
    name: Annotated[
        str | None, Argument(metavar="NAME", help="List this model's settings instead.")
    ] = None,
    output: given.Output = None,
) -> None:
    """List the models and what each can do, or one's settings."""
    given.check_table_output(output)
    if name is not None:
        model = dr.create(name)
        abilities = ", ".join(["recommend", *model.abilities()])
        if display.for_people(None, output):
            display.say(f"{model.name}: {model.summary} Abilities: {abilities}.")
        write_table(dr.list_settings(name), output)
    elif display.for_people(None, output):
        import polars as pl

        table = dr.list_models()
        ticks = pl.selectors.boolean().replace_strict({True: "✓", False: "·"})
        display.show(table.select("model", "summary"))
        display.show(table.select("model", ticks), "Abilities")
    else:
        write_table(dr.list_models(), output)
