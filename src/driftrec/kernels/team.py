"""Several processes that run the same code, each on its own users, and meet to swap arrays.

A fit is written once, for a member of a team. On one machine the team has one member, and every
meeting returns what it was given. All members must reach the same meetings in the same order, so a
meeting never stands under a condition that only some of them share, nor inside `Executor.map`.
"""

import operator
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from typing import TypeVar

import numpy as np

from driftrec.kernels.arrays import Array, Codes, Longs, offsets
from driftrec.kernels.grouping import grouped, picked

Parcel = TypeVar("Parcel")

_ROWS_IN_A_PARCEL, _BYTES_IN_A_PARCEL = 1 << 18, 1 << 23


class TooFewUsersError(Exception):
    """A team cannot give each member a user. Its argument is the size of one that could."""


class Team:
    """A team of one. A larger team sets `member` and `size`, and overrides `exchange`."""

    member = 0
    size = 1

    def exchange(self, parcels: Sequence[Parcel]) -> list[Parcel]:
        """Hand `parcels[m]` to member m. Returns what each member handed to this one.

        What arrives from another member may be read-only. What was sent may be changed afterwards.
        """
        return list(parcels)

    def gather(self, value: Parcel) -> list[Parcel]:
        """Every member's value."""
        return self.exchange([value] * self.size)

    def sum(self, value: Parcel) -> Parcel:
        """The sum of the members' values, with the same rounding for all of them."""
        return reduce(operator.add, self.gather(value))

    def joined(self, rows: Array) -> Array:
        """Every member's rows, end to end."""
        return rows if self.size == 1 else np.concatenate(self.gather(rows))

    def borders(self, count: int) -> Longs:
        """If members hold `count` rows each of one table: where each one's start, and the end."""
        return offsets(np.array(self.gather(count)))

    def even_borders(self, counts: Array) -> Longs:
        """Borders that give each member about as much of the members' summed `counts` of rows."""
        starts = offsets(self.sum(counts))
        inner = np.searchsorted(starts, starts[-1] * np.arange(1, self.size) // self.size)
        return np.array([0, *inner, len(counts)])

    def deal(self, borders: Array, keys: Array, *columns: Array) -> list[Array]:
        """Send each row to the member m for whom `borders[m] <= key < borders[m + 1]`.

        Returns the keys and the columns that arrive, by sender and then in the order sent.
        """
        if self.size == 1:
            return [keys, *columns]
        return _Route(self, borders, keys).forth(keys, *columns)

    def ask(
        self, borders: Array, answer: Callable[..., Array], keys: Array, *columns: Array
    ) -> Array:
        """`deal` these rows, and let each member `answer` those that it gets, row for row.

        Returns the answers to this member's rows, in their order.
        """
        if self.size == 1:
            return answer(keys, *columns)
        route = _Route(self, borders, keys)
        return route.back(answer(*route.forth(keys, *columns)))


ALONE = Team()


class _Route:
    """Rows travel in rounds, which keeps what is in transit small enough for the cache."""

    def __init__(self, team: Team, borders: Array, keys: Array) -> None:
        self._team, step = team, _ROWS_IN_A_PARCEL * team.size
        self._rounds = []
        for first in range(0, max(1, *team.gather(len(keys))), step):
            owners = np.searchsorted(borders[1:-1], keys[first : first + step], "right")
            self._rounds.append((first, *grouped(owners, team.size)))
        sent = np.array([np.diff(starts) for _, starts, _ in self._rounds]).T
        # What arrives lies by sender, and then by round.
        ends = offsets(np.ravel(team.exchange(list(sent))))
        self._arrivals = np.column_stack([ends[:-1], ends[1:]]).reshape(team.size, -1, 2)
        self._sizes = len(keys), int(ends[-1])

    def forth(self, *columns: Array) -> list[Array]:
        arrived = [np.empty((self._sizes[1], *c.shape[1:]), c.dtype) for c in columns]
        for parts, places in self._turns():
            parcels = [[column.take(rows, axis=0) for column in columns] for rows in parts]
            for place, parcel in zip(places, self._team.exchange(parcels), strict=True):
                for whole, part in zip(arrived, parcel, strict=True):
                    whole[place] = part
        return arrived

    def back(self, answers: Array) -> Array:
        returned = np.empty((self._sizes[0], *answers.shape[1:]), answers.dtype)
        for parts, places in self._turns():
            replies = self._team.exchange([answers[place] for place in places])
            for rows, reply in zip(parts, replies, strict=True):
                returned[rows] = reply
        return returned

    def _turns(self) -> Iterator[tuple[list[Array], list[slice]]]:
        """For each round: the rows that go to each member, and the place of those from each."""
        for turn, (first, starts, order) in enumerate(self._rounds):
            places = [slice(*span) for span in self._arrivals[:, turn]]
            yield np.split(order + np.int64(first), starts[1:-1]), places


class Guests:
    """The rows that this member reads of a table whose rows are split among the team.

    Its copy of the table holds its own rows, and after them those of its guests: the other members'
    rows that it asked for. A row's *number* is its place in the whole table.
    """

    def __init__(self, team: Team, own: int, *wanted: Array) -> None:
        """This member owns `own` rows, and reads those with the `wanted` numbers."""
        self._team, self._own = team, own
        borders = team.borders(own)
        self.first = int(borders[team.member])
        """The number of this member's first row."""
        self._places = self.numbers = np.empty(0, np.int32)
        if team.size > 1:
            needed = np.zeros(borders[-1], bool)
            for numbers in wanted:
                needed[numbers] = True
            needed[self.first : self.first + own] = False
            self.numbers = np.flatnonzero(needed).astype(np.int32)
            self._places = np.cumsum(needed, dtype=np.int32) + np.int32(own - 1)
            self._places[self.first : self.first + own] = np.arange(own)
        self.size = own + len(self.numbers)
        """How many rows this member's copy has."""
        self._starts = np.searchsorted(self.numbers, borders)
        asked = np.split(self.numbers, self._starts[1:-1])
        self._lent = [numbers - self.first for numbers in team.exchange(asked)]
        self._most_lent = max(team.gather(max(map(len, self._lent))))

    def places(self, numbers: Codes) -> Codes:
        """Where these rows, own or wanted, lie in this member's copy."""
        return numbers if self._team.size == 1 else picked(self._places, numbers)

    def refresh(self, table: Array) -> None:
        """Bring the guests' rows of a copy up to date."""
        step = max(1, _BYTES_IN_A_PARCEL // (table.itemsize * table.shape[1]))
        for first in range(0, self._most_lent, step):
            parcels = [table.take(rows[first : first + step], axis=0) for rows in self._lent]
            starts = self._own + self._starts[:-1] + first
            for start, rows in zip(starts, self._team.exchange(parcels), strict=True):
                table[start : start + len(rows)] = rows

    def lend(self, own: Array) -> list[Array]:
        """Of this member's rows, those that each member reads."""
        return [own.take(rows, axis=0) for rows in self._lent]
