"""Reads the pieces of a log so that none is read differently from the others.

Each piece is first read alone. If the pieces of a table then prove to have taken its cells in
different ways, one member reads that table whole. Dates that are ambiguous in one piece or file
take the order that the others show.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import chain, groupby

import numpy as np

from driftrec.data.clock import Clock
from driftrec.data.ids import Ids
from driftrec.data.log import EventLog
from driftrec.data.reader_settings import ReaderSettings
from driftrec.data.reading.events import table_events
from driftrec.data.reading.header import Wanted
from driftrec.data.reading.shares import Share, shared_errors
from driftrec.data.reading.sources import Source, opened
from driftrec.data.reading.table import DoubtError, Table
from driftrec.data.reading.time_patterns import ORDERS
from driftrec.data.reading.written_times import AmbiguousDatesError
from driftrec.errors import DriftrecError
from driftrec.kernels.executor import Executor


@dataclass
class Piece:
    """What came of reading one piece. Its *outline*, which the team hears, lacks the events."""

    place: int
    """Which of the source's tables it is from."""
    member: int
    name: str
    log: EventLog
    events: int = 0
    choices: set[str] = field(default_factory=set)
    doubt: DoubtError | None = None
    table: Table | None = None
    """Kept while there is a doubt, since a stream cannot be opened again."""
    attributes: dict[str, Source] = field(default_factory=dict)

    def outline(self) -> "Piece":
        log = replace(self.log.take(slice(0)), users=Ids(), items=Ids())
        log = replace(log, user_attributes=None, item_attributes=None)
        return replace(self, log=log, table=None, attributes={})


@dataclass
class PieceReader:
    """`earlier` and `clock` are those of the log that the pieces continue."""

    given: ReaderSettings
    earlier: ReaderSettings
    clock: Clock | None
    executor: Executor

    def read(self, source: Source) -> tuple[list[Piece], list[Piece]]:
        """This member's pieces, and the outlines of every member's."""
        team = self.executor.team
        share = Share(source, team)
        with shared_errors(team):
            own = self._read_all(share.pieces())
        every = self._outlines(own)
        if torn := {of[0].place: of[0].member for of in by_table(every) if _disagree(of)}:
            own = [piece for piece in own if piece.place not in torn]
            with shared_errors(team):
                own += self._read_all((p, share.wholes[p]) for p in torn if torn[p] == team.member)
            own.sort(key=lambda piece: piece.place)
            every = self._outlines(own)
        if any(piece.doubt for piece in every):
            with shared_errors(team):
                own = [self._settled(piece, every) for piece in own]
            every = self._outlines(own)
        return own, every

    def _outlines(self, own: list[Piece]) -> list[Piece]:
        team = self.executor.team
        return own if team.size == 1 else [*chain(*team.gather([p.outline() for p in own]))]

    def _read_all(self, sources: Iterable[tuple[int, Source]]) -> list[Piece]:
        """The error is that of the first faulty piece, whichever thread meets one first."""
        errors: dict[int, DriftrecError] = {}

        def attempt(numbered: tuple[int, tuple[int, Source]]) -> Piece | None:
            try:
                return None if errors else self._read(*numbered[1], self.given)
            except DriftrecError as error:
                errors[numbered[0]] = error
                return None

        pieces = self.executor.map(attempt, enumerate(sources))
        if errors:
            raise errors[min(errors)]
        return [piece for piece in pieces if piece]

    def _read(self, place: int, source: Source, given: ReaderSettings) -> Piece:
        member = self.executor.team.member
        if isinstance(source, EventLog):
            return Piece(place, member, "The log", source, len(source))
        with opened(source, Wanted.of_log(given, self.earlier)) as table:
            try:
                log = table_events(table, given, self.earlier, self.clock, self.executor)
            except DoubtError as doubt:
                return Piece(place, member, table.name, no_events(), doubt=doubt, table=table)
        published = {s: t for s, t in table.attributes.items() if given.column(s) in (None, s)}
        return Piece(place, member, table.name, log, len(log), table.choices, attributes=published)

    def _settled(self, piece: Piece, every: list[Piece]) -> Piece:
        if not piece.doubt:
            return piece
        orders = _orders([other for other in every if other.place == piece.place]) or _orders(every)
        if isinstance(piece.doubt, AmbiguousDatesError) and len(orders) == 1:
            told = self.given.model_copy(update={"time_format": orders.pop()})
            piece = self._read(piece.place, piece.table, told)
        if piece.doubt:
            raise piece.doubt
        return piece


def no_events(clock: Clock = Clock.INSTANTS) -> EventLog:
    none = np.empty(0, np.int32)
    return EventLog(Ids(), Ids(), none, none, none.astype(np.int64), clock=clock)


def by_table(pieces: list[Piece]) -> list[list[Piece]]:
    return [list(group) for _, group in groupby(pieces, lambda piece: piece.place)]


def _orders(pieces: list[Piece]) -> set[str]:
    return {order for order in ORDERS for piece in pieces if piece.log.reader.time_format == order}


def _disagree(pieces: list[Piece]) -> bool:
    """Whether these pieces of one table might not give what the whole of it would."""
    if len(pieces) == 1:
        return False
    doubts, orders = [piece.doubt for piece in pieces if piece.doubt], _orders(pieces)
    settled = all(orders and isinstance(doubt, AmbiguousDatesError) for doubt in doubts)
    choices = {frozenset(piece.choices) for piece in pieces if piece.events}
    return len(orders) > 1 or len(choices) > 1 or not settled
