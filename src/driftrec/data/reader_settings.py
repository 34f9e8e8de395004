"""How a log was read. A model stores this, so that later files are read in the same way."""

from pydantic import BaseModel, ConfigDict


class ReaderSettings(BaseModel):
    """The options of `read_events`, as given or as the reader chose them. None is no choice."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    user_col: str | None = None
    item_col: str | None = None
    time_col: str | None = None
    rating_col: str | None = None
    count_col: str | None = None
    time_format: str | None = None
    encoding: str | None = None
    time_format_forced: bool = False
    """Whether the log's times are numbers that would not have been read in that format unasked."""
    decimal_ids: tuple[str, ...] = ()
    """Which of "user" and "item" have ids such as 1.0 beside 1.5, where the .0 must stay."""

    def column(self, role: str) -> str | None:
        name: str | None = getattr(self, f"{role}_col")
        return name
