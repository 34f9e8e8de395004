"""The commands that put a question to a model: `recommend`, `explain`, `similar`, `predict`."""

from typing import Annotated

from typer import Argument, Option

import driftrec as dr
from driftrec.cli import arguments as given
from driftrec.cli import display, narrow
from driftrec.cli.output import write_table
from driftrec.cli.reading_options import Reading, with_reading_options
from driftrec.errors import InputError
from driftrec.progress import notice

_NEWCOMER = "new"


def recommend(
    model: given.ModelFile,
    user: Annotated[
        list[str] | None, Option(metavar="ID", help="Whom to serve. By default, every known user.")
    ] = None,
    k: given.Length = 10,
    seen: given.Seen = "auto",
    at: given.At = None,
    allow: narrow.Allow = None,
    allow_file: narrow.AllowFile = None,
    deny: narrow.Deny = None,
    deny_file: narrow.DenyFile = None,
    where: narrow.Where = None,
    attribute: narrow.Attribute = None,
    new_users: Annotated[
        str | None, Option(metavar="FILE", help="A table of new users' attributes: serve them.")
    ] = None,
    threads: given.Threads = None,
    cluster: given.Cluster = None,
    output: given.Output = None,
) -> None:
    """List each user's best items for now."""
    given.check_table_output(output, model, allow_file, deny_file, new_users)
    if attribute and new_users:
        raise InputError("Give either --attribute or --new-users.")
    with given.connected(cluster, threads) as client:
        fitted = dr.load(model, cluster=client)
        filters = narrow.filters(fitted, seen, allow, allow_file, deny, deny_file, where)
        attributes = new_users or narrow.described(fitted, user or [_NEWCOMER], attribute)
        lists = fitted.recommend(
            user or None, k, at=at, attributes=attributes, threads=threads, **filters
        )
    narrow.remark_on(lists, user or [], described=attributes is not None)
    write_table(lists, output)


def explain(
    model: given.ModelFile,
    user: Annotated[str, Option(metavar="ID", help="Whose list to explain.")],
    k: given.Length = 10,
    seen: given.Seen = "auto",
    at: given.At = None,
    allow: narrow.Allow = None,
    allow_file: narrow.AllowFile = None,
    deny: narrow.Deny = None,
    deny_file: narrow.DenyFile = None,
    where: narrow.Where = None,
    attribute: narrow.Attribute = None,
    table: given.Table = None,
    output: given.Output = None,
) -> None:
    """Say why a user gets their list.

    It also says how their taste has moved. The tables are `reasons` and `history`.
    """
    given.check_table_output(output, model, allow_file, deny_file)
    fitted = dr.load(model)
    filters = narrow.filters(fitted, seen, allow, allow_file, deny, deny_file, where)
    why = fitted.explain(
        user, k, at=at, attributes=narrow.described(fitted, [user], attribute), **filters
    )
    if display.for_people(table, output):
        display.show_explanation(why)
    else:
        notice(why.summary)
        write_table(display.chosen({"reasons": why.reasons, "history": why.history}, table), output)


def similar(
    model: given.ModelFile,
    item: Annotated[str | None, Option(metavar="ID", help="Find items like this one.")] = None,
    user: Annotated[str | None, Option(metavar="ID", help="Find users like this one.")] = None,
    k: given.Length = 10,
    output: given.Output = None,
) -> None:
    """Find the items like an item, or the users like a user."""
    if (item is None) == (user is None):
        raise InputError("Give either --item or --user.")
    given.check_table_output(output, model)
    write_table(dr.load(model).similar(item, user=user, k=k), output)


@with_reading_options
def predict(
    model: given.ModelFile,
    reading: Reading,
    pairs: Annotated[
        str, Argument(metavar="PAIRS", help="A table of user, item and, if wanted, time.")
    ],
    at: given.At = None,
    output: given.Output = None,
) -> None:
    """Predict the ratings that users would give items."""
    given.check_table_output(output, model, pairs)
    write_table(dr.load(model).predict(pairs, at=at, **reading), output)
