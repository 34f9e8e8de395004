"""What answers hold. These types describe the API, and no answer is checked against them."""

from datetime import datetime
from typing import Annotated, Any, Literal, NotRequired

from pydantic import Field
from typing_extensions import TypedDict


class Error(TypedDict):
    error: str
    code: str
    field: str | None


class Scored(TypedDict):
    item: str
    score: float
    label: NotRequired[str | None]


class Items(TypedDict):
    items: list[Scored]


class Recommendations(Items):
    cold: Annotated[bool, Field(description="The model has no event of this user.")]


class UserRecommendations(Recommendations):
    user: str


class RecommendationLists(TypedDict):
    lists: list[UserRecommendations]


class Receipt(TypedDict):
    accepted: int
    duplicates: int
    redated: Annotated[int, Field(description="Accepted events that were dated in the future.")]
    events: Annotated[int, Field(description="How many have been accepted in all.")]


class Prediction(TypedDict):
    """Some models add `liking`, and `p_1` and so on for the chance of each rating."""

    user: str
    item: str
    time: datetime | int
    rating: float
    cold: bool


class Predictions(TypedDict):
    predictions: list[Prediction]


class Reason(TypedDict):
    signal: str
    contribution: float
    evidence: str


class Explained(Scored):
    reasons: list[Reason]


class Explanation(TypedDict):
    user: str
    summary: str
    items: list[Explained]
    history: list[dict[str, Any]]


class History(TypedDict):
    user: str
    complete: Annotated[bool, Field(description="Whether the training log is part of it.")]
    periods: list[dict[str, Any]]


class Erasure(TypedDict):
    user: str
    known: bool
    events: int
    done: Annotated[bool, Field(description="No file of the state holds the user any more.")]
    remains: Annotated[str | None, Field(description="What the model still owes to the user.")]


class Job(TypedDict):
    position: int
    done: bool


class Refits(TypedDict):
    enabled: bool
    reason: str | None
    every_seconds: float | None
    pending: bool
    completed: int
    last: datetime | None
    error: str | None


class Journal(TypedDict):
    position: int
    snapshot_position: int
    events_since_snapshot: int
    erasure_pending: bool
    error: str | None


class Status(TypedDict):
    model: str
    events: Annotated[int, Field(description="How many have been accepted so far.")]
    learns: Literal["at once", "at the next refit", "never"]
    abilities: list[str]
    clock: str
    scale: list[float] | None
    details: dict[str, Any]
    task: Literal["snapshot", "refit"] | None
    refits: Refits
    journal: Journal
    limits: dict[str, int]
    version: str
