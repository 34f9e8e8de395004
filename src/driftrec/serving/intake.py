"""From events as they were sent to the rows of one journal entry: checked, stamped and new."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from driftrec.data.clock import DAY, YEAR, Clock
from driftrec.errors import InputError
from driftrec.models.ledger import Ledger
from driftrec.serving.live import Live
from driftrec.serving.refusals import Refusal
from driftrec.serving.state.entries import Catalogue, Event

_FIRST_COMPACT_DATE, _LAST_COMPACT_DATE = 19_000_101, 21_000_100


class Batch(NamedTuple):
    """The events of one request. For each that has an id, `marks` has the id's hash."""

    events: list[Event]
    marks: list[int]


def checked(sent: Sequence[Mapping[str, Any]], live: Live, catalogue: Catalogue) -> Batch:
    """These events, unless the model could not take one of them."""
    tick, scale, events = catalogue.clock.tick, live.scale, []
    dated = catalogue.clock is Clock.INSTANTS and (live.ledger.timeline.start or 0) > YEAR
    for place, one in enumerate(sent):
        moment, rating, blamed = one.get("time"), one.get("rating"), "time"
        try:
            if dated and _is_compact_date(moment):
                raise InputError(
                    f"As Unix seconds, {moment} is in 1970. Give a date as text, like 2024-01-31."
                )
            moment, blamed = None if moment is None else tick(moment), "rating"
            if scale and rating is not None:
                scale.level(rating)
            elif scale and live.learns:
                raise InputError(f"{live.model.name} learns from ratings, and this has none.")
            elif rating is not None and catalogue.ratings:
                _check_plausible(rating, *catalogue.ratings)
        except InputError as error:
            raise Refusal(422, str(error), f"events[{place}].{blamed}") from None
        events.append(
            Event(one.get("id"), one["user"], one["item"], moment, rating, one.get("count"))
        )
    return Batch(events, catalogue.marks([event.id for event in events if event.id]))


def _is_compact_date(moment: object) -> bool:
    return isinstance(moment, int | float) and _FIRST_COMPACT_DATE <= moment <= _LAST_COMPACT_DATE


def _check_plausible(rating: float, low: float, high: float) -> None:
    """A refit takes its scale from the ratings, so one wild value would spoil all the others."""
    if not min(0, 2 * low) <= rating <= max(0, 2 * high):
        raise InputError(f"The log's ratings run from {low:g} to {high:g}, and this is {rating:g}.")


@dataclass
class Intake:
    """Gathers the batches of one entry. `seen` has the checksums that the journal holds."""

    ledger: Ledger
    seen: Mapping[int, int | None]
    stamp: int
    """The time of an event that has none."""
    latest: float
    """An event after this has not happened yet, so its date is wrong, and it counts as of `now`."""
    now: int
    events: list[Event] = field(default_factory=list)
    ids: dict[int, int | None] = field(default_factory=dict)

    @classmethod
    def of(cls, ledger: Ledger, seen: Mapping[int, int | None]) -> "Intake":
        now = ledger.timeline.now
        if ledger.clock is Clock.PERIODS:
            return cls(ledger, seen, now or 0, float("inf"), now or 0)
        wall = time.time_ns() // 1000
        now = wall if now is None else now
        # A log that ends in the future is not on this machine's clock.
        latest = wall + DAY if now <= wall + DAY else float("inf")
        return cls(ledger, seen, max(wall, now), latest, now)

    def take(self, batch: Batch) -> dict[str, int]:
        """Take all of a batch's new events or none. Returns the counts for its answer."""
        events, redated, marks, meant = [], 0, iter(batch.marks), self.ledger.meant
        ids: dict[int, int | None] = {}
        for place, event in enumerate(batch.events):
            if event.id:
                mark, checksum = next(marks), event.checksum()
                if mark in self.seen or mark in self.ids or mark in ids:
                    if self.seen.get(mark, self.ids.get(mark, ids.get(mark))) in (checksum, None):
                        continue
                    message = f"The id {event.id!r} belongs to an event with other content."
                    raise Refusal(409, message, f"events[{place}].id")
                ids[mark] = checksum
            # After the checksum, which a retry must match whoever has become known since.
            user, item = meant("user", event.user), meant("item", event.item)
            if (user, item) != (event.user, event.item):
                event = event._replace(user=user, item=item)
            if event.time is None:
                event = Event(*event[:3], self.stamp, *event[4:])
            elif event.time > self.latest:
                event, redated = event._replace(time=self.now), redated + 1
            events.append(event)
        self.events += events
        self.ids |= ids
        duplicates = len(batch.events) - len(events)
        return {"accepted": len(events), "duplicates": duplicates, "redated": redated}
