"""The options that narrow a list or describe its user, for `recommend` and `explain`."""

from __future__ import annotations

from difflib import get_close_matches
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from driftrec.cli.arguments import pairs
from driftrec.progress import notice

if TYPE_CHECKING:
    import polars as pl

    from driftrec.data.attributes import Attributes
    from driftrec.models.base import Model

Allow = Annotated[list[str] | None, Option(metavar="ID", help="List only such items.")]
Deny = Annotated[list[str] | None, Option(metavar="ID", help="Never list this item.")]
AllowFile = Annotated[
    str | None, Option(metavar="FILE", help="--allow for a list or table of items.")
]
DenyFile = Annotated[
    str | None, Option(metavar="FILE", help="--deny for a list or table of items.")
]
Where = Annotated[
    list[str] | None,
    Option(
        metavar="KEY=VALUE",
        help="List only items with this attribute. Repeat a key to accept any of its values.",
    ),
]
Attribute = Annotated[
    list[str] | None,
    Option(metavar="KEY=VALUE", help="An attribute of a user who has no event yet."),
]


def filters(
    model: Model[Any],
    seen: str,
    allow: list[str] | None,
    allow_file: str | None,
    deny: list[str] | None,
    deny_file: str | None,
    where: list[str] | None,
) -> dict[str, Any]:
    """These options as arguments of `Model.recommend`."""

    def items(named: list[str] | None, file: str | None) -> list[str] | None:
        if file is None:
            return named or None
        from driftrec.data.reading import read_ids

        return [*(named or ()), *read_ids(file, "item", model.outline.reader, model.outline.items)]

    conditions = pairs("--where", where)
    if known := model.outline.item_attributes:
        for key, values in conditions.items():
            for value in values:
                _remark_if_absent(known, key, value)
    return {
        "seen": seen.lower(),
        "allow": items(allow, allow_file),
        "deny": items(deny, deny_file),
        "where": conditions,
    }


def described(model: Model[Any], users: list[str], given: list[str] | None) -> Attributes | None:
    """The attributes given on the command line, as a row for each of these users."""
    import polars as pl

    from driftrec.data.attributes import ID, Attributes

    if not given:
        return None
    values = {key: "|".join(texts) for key, texts in pairs("--attribute", given).items()}
    if (known := model.outline.user_attributes) and len(known.table):
        for key, value in values.items():
            if key not in known.columns or not known.table.schema[key].is_numeric():
                for part in value.split("|"):
                    _remark_if_absent(known, key, part)
    names = set(model.outline.all_meant("user", users))
    return Attributes(pl.DataFrame([{ID: user, **values} for user in names]))


def remark_on(lists: pl.DataFrame, named: list[str], *, described: bool) -> None:
    """Say why lists may not be what a typed command meant."""
    if not len(lists):
        notice("No item passes the filters.")
    elif described and len(warm := lists.filter(cold=False)):
        notice(f"{warm['user'][0]!r} has events, so their list does not use the given attributes.")
    elif named and not described and len(cold := lists.filter("cold")):
        notice(f"The model has no event of {cold['user'][0]!r}, so their list is a cold start.")


def _remark_if_absent(known: Attributes, key: str, value: str) -> None:
    if not len(known.matching({key: value})):  # refuses an unknown key
        column = known.table[key]
        values = (column.explode() if column.dtype.is_nested() else column).drop_nulls().unique()
        spellings = {str(text).lower(): str(text) for text in values.head(10_000)}
        near = get_close_matches(value.lower(), spellings, n=1)
        hint = f" Did you mean {spellings[near[0]]!r}?" if near else ""
        notice(f"The model knows no {key} {value!r}.{hint}")
