"""Cuts a source into pieces and shares them out among a team. One machine is a team of one."""

import os
from collections.abc import Iterator, Sized
from contextlib import contextmanager
from itertools import accumulate, groupby
from typing import TYPE_CHECKING, Any

from driftrec.data.reading.files import local_path
from driftrec.data.reading.partitions import find_parquet
from driftrec.data.reading.published import is_log
from driftrec.data.reading.sources import Source, clear_errors, is_stream, parts_of
from driftrec.errors import DriftrecError, InputError
from driftrec.kernels.team import Team

if TYPE_CHECKING:
    from driftrec.data.reading.parquet import Parquet, RowGroup

_PIECE_ROWS = 1 << 21
_FILE_BYTES_A_ROW = 20
_HELD_BYTES_A_ROW = 64


def paths_of(source: Source) -> list[str] | None:
    """A source as paths that mean the same in any working folder, or None if it is in memory."""
    parts = parts_of(source)
    if any(map(is_stream, parts)):
        raise InputError(
            "The workers of a cluster cannot read standard input, a pipe or an open file. "
            "Give a path that all of them can read."
        )
    if not all(isinstance(part, str | os.PathLike) for part in parts):
        return None
    return [os.fsdecode(part) and str(local_path(part).absolute()) for part in parts]


@contextmanager
def shared_errors(team: Team) -> Iterator[None]:
    """Ends in a meeting, after which all raise the error of the first member that had one."""
    own = None
    try:
        yield
    except DriftrecError as error:
        own = error
    for first in team.gather(own):
        if first:
            raise first


class Share:
    """The tables of a source, and the pieces of them that this member reads.

    The members' pieces, end to end, are the source's rows in their order.
    """

    def __init__(self, source: Source, team: Team) -> None:
        self.wholes: list[Source] = []
        self._divisible: dict[int, Parquet] = {}
        units: list[tuple[int, Any]] = []
        with shared_errors(team):
            for place, part in enumerate(parts_of(source)):
                with clear_errors(part):
                    parquet = find_parquet(part, is_log)
                self.wholes.append(parquet.table() if parquet else part)
                if parquet and parquet.divisible and parquet.groups:
                    self._divisible[place] = parquet
                    units += [(place, group) for group in parquet.groups]
                else:
                    units.append((place, part))
        self._units = units if team.size == 1 else self._own(units, team)

    def pieces(self) -> Iterator[tuple[int, Source]]:
        """Each piece, after the place in `wholes` of the table that it is from."""
        for place, units in groupby(self._units, lambda unit: unit[0]):
            if parquet := self._divisible.get(place):
                own = parquet.only([group for _, group in units])
                own.check_size(_HELD_BYTES_A_ROW)
                yield from ((place, own.only(run).table()) for run in _runs(own.groups))
            else:
                yield place, self.wholes[place]

    def _own(self, units: list[tuple[int, Any]], team: Team) -> list[tuple[int, Any]]:
        sizes = [unit.size if place in self._divisible else _size(unit) for place, unit in units]
        if len(set(team.gather(hash(tuple(sizes))))) > 1:
            raise InputError(
                "The workers do not see the same files. Give a path that is the same on all of "
                "them, and that is not being written to."
            )
        each = sum(sizes) / team.size
        middles = (end - size / 2 for end, size in zip(accumulate(sizes), sizes, strict=True))
        return [
            u for u, middle in zip(units, middles, strict=True) if middle // each == team.member
        ]


def _size(part: Source) -> int:
    """About how many bytes there are to read, and at least one."""
    if isinstance(part, str | os.PathLike):
        path = local_path(part)
        return 1 + (path.stat().st_size if path.is_file() else 0)
    return 1 + _FILE_BYTES_A_ROW * (len(part) if isinstance(part, Sized) else 0)


def _runs(groups: list["RowGroup"]) -> Iterator[list["RowGroup"]]:
    """Runs of like length. Long ones repay their set-up, and short ones hold less at once."""
    total = sum(group.rows for group in groups)
    count, ends = max(1, total // _PIECE_ROWS), accumulate(group.rows for group in groups)
    for _, run in groupby(groups, lambda group: (next(ends) - group.rows / 2) * count // total):
        yield list(run)
