"""What requests hold, with their limits."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, NotRequired

from pydantic import BaseModel, ConfigDict, Field, PlainValidator, StrictBool, with_config
from typing_extensions import TypedDict

from driftrec.data.ids import as_id
from driftrec.serving.live import Wish

MOST_BYTES = 4 * 2**20
MOST_EVENTS = 10_000
MOST_USERS = 1000
MOST_K = 1000
MOST_LISTED = 100_000
"""Users × k in one request."""
MOST_FILTERED = 100_000
LONGEST_TEXT = 1000

_CLOSED = ConfigDict(extra="forbid", allow_inf_nan=False)


def _id(value: object) -> str:
    if type(value) not in (str, int, float):
        raise ValueError("An id is text or a number.")
    text = as_id(value)
    if not 0 < len(text) <= LONGEST_TEXT:
        raise ValueError(f"An id has 1 to {LONGEST_TEXT:,} characters.")
    return text


def _moment(value: object) -> object:
    if type(value) not in (str, int, float) or len(str(value)) > 100:
        raise ValueError("A time is ISO text, Unix seconds or a period number.")
    return value


def _condition(value: object) -> tuple[str, str]:
    key, equals, wanted = str(value).partition("=")
    if not key.strip() or not equals:
        raise ValueError("A condition is written KEY=VALUE.")
    return key.strip(), wanted.strip()


Text = Annotated[str, Field(max_length=LONGEST_TEXT)]
Id = Annotated[
    str, PlainValidator(_id, json_schema_input_type=Annotated[Text, Field(min_length=1)] | int)
]
_FILTER = Field(max_length=MOST_FILTERED, fail_fast=True)
Ids = Annotated[list[Id], _FILTER]
Wanted = Id | StrictBool
Moment = Annotated[Any, PlainValidator(_moment, json_schema_input_type=str | float)]
Condition = Annotated[tuple[str, str], PlainValidator(_condition, json_schema_input_type=str)]
Length = Annotated[int, Field(ge=1, le=MOST_K)]
Number = Annotated[float, Field(strict=True, ge=-1e15, le=1e15)]
Values = Annotated[
    dict[str, Text | StrictBool | Number | Annotated[list[Text], Field(max_length=1000)] | None],
    Field(max_length=1000),
]


class Closed(BaseModel):
    """A misspelt field is refused, because leaving it out would give another answer."""

    model_config = _CLOSED


@with_config(_CLOSED)
class SentEvent(TypedDict):
    id: NotRequired[Annotated[Id | None, Field(description="Makes it safe to send this again.")]]
    user: Id
    item: Id
    time: NotRequired[Annotated[Moment | None, Field(description="By default, now.")]]
    rating: NotRequired[Annotated[float, Field(strict=True, ge=-1e6, le=1e6)] | None]
    count: NotRequired[Annotated[float, Field(strict=True, gt=0, le=1e12)] | None]


class Events(Closed):
    events: list[SentEvent] = Field(max_length=MOST_EVENTS, fail_fast=True)


class _Listing(Closed):
    k: Length = 10
    seen: Literal["auto", "allow", "exclude"] = Field(
        "auto", description="Whether to list what the user already had. With auto, the log decides."
    )
    at: Moment | None = Field(None, description="Answer for this moment, after the latest event.")
    allow: Ids | None = Field(None, description="List only such items.")
    deny: Ids | None = Field(None, description="Never list these items.")

    def _wish(self, where: Mapping[str, Sequence[str | bool]]) -> Wish:
        allow, deny = (None if ids is None else tuple(ids) for ids in (self.allow, self.deny))
        conditions = tuple((key, tuple(values)) for key, values in where.items())
        return Wish(self.k, self.seen, self.at, allow, deny, conditions)


class ListQuery(_Listing):
    user: Id
    where: list[Condition] | None = Field(
        None, description="KEY=VALUE, an attribute of the items. Repeat a key to accept several."
    )

    def wish(self) -> Wish:
        where: dict[str, list[str]] = {}
        for key, value in self.where or ():
            where.setdefault(key, []).append(value)
        return self._wish(where)


class Lists(_Listing):
    users: list[Id] = Field(max_length=MOST_USERS, fail_fast=True)
    where: dict[str, Wanted | Annotated[list[Wanted], _FILTER]] = Field(
        {}, description="The values that attributes must have."
    )
    attributes: Values | None = Field(
        None, description="Describes those of the users who have no event. It is not stored."
    )

    def wish(self) -> Wish:
        return self._wish({k: v if isinstance(v, list) else [v] for k, v in self.where.items()})


class Pair(Closed):
    user: Id
    item: Id
    time: Moment | None = None


class Pairs(Closed):
    pairs: list[Pair] = Field(max_length=MOST_EVENTS, fail_fast=True)


class SimilarQuery(Closed):
    item: Id
    k: Length = 10


class UserQuery(Closed):
    user: Id


class Search(Closed):
    search: Text = ""
    k: Length = 10


class Description(Closed):
    attributes: Values


class Waiting(Closed):
    wait: bool = Field(False, description="Answer when it is done, and not at once with 202.")


class Erasing(Closed):
    wait: bool = Field(True, description="Wait up to 8 s, until no file holds the user any more.")


class Export(Closed):
    training: bool = Field(False, description="Begin with the imported training log.")
