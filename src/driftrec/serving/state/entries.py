"""What the journal records, and the catalogue of what lies before it. Both are stored as JSON."""

import zlib
from collections.abc import Sequence
from enum import StrEnum
from hashlib import blake2b
from typing import Any, NamedTuple

from pydantic import BaseModel, ConfigDict

from driftrec.data.clock import Clock


class Event(NamedTuple):
    id: str | None
    user: str
    item: str
    time: int | None
    """In ticks. None only until the event is stamped."""
    rating: float | None
    quantity: float | None

    def checksum(self) -> int:
        """Tells a repeat of this event from another event under the same id."""
        sizes = f"{len(self.user)} {len(self.item)} {self.time} {self.rating} {self.quantity}"
        return zlib.crc32(f"{sizes} {self.user}{self.item}{self.id}".encode())


class Kind(StrEnum):
    EVENTS = "events"
    """The body is the rows of one update. A model may depend on where such batches end."""
    ATTRIBUTES = "attributes"
    """The body is `[side, id, values]`."""
    ERASE = "erase"
    """The body is a user, whose data up to this position must go."""
    REFIT = "refit"
    """The model is to be fitted anew on all events up to this position."""


class Entry(NamedTuple):
    position: int
    kind: Kind
    body: Any


class Segment(NamedTuple):
    """A Parquet file of events."""

    name: str
    rows: int


class Catalogue(BaseModel):
    """The files that hold everything up to one position of the journal. They never change."""

    model_config = ConfigDict(frozen=True)

    origin: str
    """The checksum of the model file that the state began with."""
    clock: Clock
    salt: str
    snapshot: str
    position: int = 0
    events: int = 0
    """How many were accepted up to `position`, erased or not."""
    training: list[Segment] | None = None
    ratings: tuple[float, float] | None = None
    """The lowest and the highest in the training log."""
    accepted: list[Segment] = []
    refits: int = 0
    fitted_at: float
    """In Unix seconds: when the last refit was done, or the state was made."""
    fitted_events: int = 0
    """How many of the accepted events the last refit had."""

    @property
    def files(self) -> set[str]:
        return {self.snapshot, *(part.name for part in (*(self.training or ()), *self.accepted))}

    def marks(self, texts: Sequence[str]) -> list[int]:
        """A salted hash of each id, by which it can be recognised without being kept."""
        salt = bytes.fromhex(self.salt)
        hashes = (blake2b(text.encode(), digest_size=8, salt=salt).digest() for text in texts)
        return [int.from_bytes(digest, "little") - 2**63 for digest in hashes]
