"""The workers' side of a team. Each member has a seat: a Dask actor that others post parcels to."""

import weakref
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from typing import Any, Generic, TypeVar

from distributed import get_worker, secede

from driftrec.cluster.heap import reuse_memory
from driftrec.kernels.executor import Executor, Threads
from driftrec.kernels.team import Parcel, Team
from driftrec.progress import News, quiet, relayed

Result = TypeVar("Result")

_PATIENCE = 0.2  # seconds, after which a waiting member looks whether its team still exists
_seats: "weakref.WeakValueDictionary[object, Seat]" = weakref.WeakValueDictionary()


class DisbandedError(Exception):
    """Another member is gone, or the client has let go of the team."""


@dataclass
class Wrapped(Generic[Parcel]):
    """Dask would look into a tuple or a list. This it pickles whole, without copying arrays."""

    content: Parcel


class Seat:
    """It lives for as long as the client holds its future, and so does what its member keeps."""

    def __init__(self, size: int) -> None:
        self.inboxes: list[SimpleQueue[Any]] = [SimpleQueue() for _ in range(size)]
        self.news: list[News] = []
        self.kept: Any = None
        _seats[get_worker().get_current_task()] = self

    async def post(self, sender: int, parcel: Wrapped[Any]) -> None:
        self.inboxes[sender].put(parcel.content)


def begin(
    build: Callable[[Executor, Any], tuple[object, Result]],
    given: Wrapped[Any],
    seats: list[Any],
    member: int,
    threads: int | None,
) -> Wrapped[Result]:
    """Run `build` as one member. The seat keeps its first result. The second is returned."""
    key, count = seats[member].key, threads or get_worker().state.nthreads
    reuse_memory()
    secede()  # two teams on one cluster would otherwise wait for each other's threads
    with relayed(_seat(key).news.append) if member == 0 else quiet():
        kept, summary = build(Threads(count, _Members(seats, member)), given.content)
    _seat(key).kept = kept
    return Wrapped(summary)


def visit(job: Callable[[Any], Result], seat: Any) -> Wrapped[Result]:
    """Run a job on what one member keeps."""
    return Wrapped(job(_seat(seat.key).kept))


def hear(seat: Any) -> Wrapped[list[News]]:
    """Take the notices and the progress that have gathered."""
    news = _seat(seat.key).news
    return Wrapped([news.pop(0) for _ in range(len(news))])


class _Members(Team):
    def __init__(self, seats: list[Any], member: int) -> None:
        self.member, self.size, self._seats = member, len(seats), seats
        # Between workers that are threads of one process, Dask hands over the very objects.
        self._must_copy = get_worker().address.startswith("inproc://")
        self._inboxes = _seat(seats[member].key).inboxes

    def exchange(self, parcels: Sequence[Parcel]) -> list[Parcel]:
        _seat(self._seats[self.member].key)
        # Each starts with its next, so that they do not all send to one member at once.
        others = [(self.member + step) % self.size for step in range(1, self.size)]
        sent = deepcopy(parcels) if self._must_copy else parcels
        try:
            for receipt in [self._seats[m].post(self.member, Wrapped(sent[m])) for m in others]:
                self._await(receipt.result)
        except (OSError, RuntimeError) as error:  # the second is Dask's for a lost actor
            raise DisbandedError from error
        self._inboxes[self.member].put(parcels[self.member])
        return [self._await(inbox.get) for inbox in self._inboxes]

    def _await(self, result: Callable[..., Result]) -> Result:
        while True:
            try:
                return result(timeout=_PATIENCE)
            except (Empty, TimeoutError):
                _seat(self._seats[self.member].key)


def _seat(key: str) -> Seat:
    if (seat := _seats.get(key)) is None:
        raise DisbandedError
    return seat
