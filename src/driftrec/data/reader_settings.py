"""How a log was read. A model stores this, so that later files are read in the same way."""

from pydantic import BaseModel, ConfigDict


class ReaderSettings(BaseModel):
    """The options of `read_events`. None leaves the choice to the reader."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    user_col: str | None = None
    item_col: str | None = None
    time_col: str | None = None
    rating_col: str | None = None
    count_col: str | None = None
    time_format: str | None = None
    encoding: str | None = None
