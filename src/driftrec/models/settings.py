"""Typed, validated settings that round-trip to JSON. Each model has a subclass."""

from typing import Annotated, Any, ClassVar, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from driftrec.data.clock import Duration
from driftrec.errors import InputError

Length = Annotated[str, BeforeValidator(lambda text: str(Duration.parse(text)))]
"""A length of time such as `30d`, or a number of periods."""


class Settings(BaseModel):
    """What every model accepts."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    search_space: ClassVar[dict[str, list[Any]]] = {}
    """The values that `evaluate` tries when it is asked to search and is given none."""

    seed: int = Field(0, ge=0, lt=2**32, description="Seeds every random choice.")
    horizon: Length | None = Field(
        None, description="How far ahead a list should hold. By default it follows from the log."
    )
    track_seen: bool = Field(
        True, description="Keep an index of who had what, which excluding seen items needs."
    )

    @classmethod
    def checked(cls, model: str, values: dict[str, Any]) -> Self:
        """These values as settings, or an `InputError` that names the one at fault."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            fault = error.errors()[0]
            name = next(iter(fault["loc"]), "")
            reason = fault["msg"].removeprefix("Value error, ").rstrip(".")
            if fault["type"] == "extra_forbidden":
                message = f"{model} has no setting {name!r}. It has {', '.join(cls.model_fields)}."
            elif name:
                message = f"The setting {name} of {model} cannot be {fault['input']!r}. {reason}."
            else:
                message = f"The settings of {model} do not agree. {reason}."
            raise InputError(message) from None
