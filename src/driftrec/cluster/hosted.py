"""The client's side of a team: it seats a member on each worker, and begins again if one is lost.

Members change their arrays in place, so Dask could not recompute one of them alone. A team's result
does not depend on its size, so starting afresh on whatever workers there are costs only time.
"""

import time
import weakref
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import ExitStack, suppress
from typing import Any, Generic, TypeVar
from uuid import uuid4

from driftrec.cluster.connection import Cluster, connect, workers
from driftrec.errors import ClusterError
from driftrec.kernels.executor import Executor
from driftrec.kernels.team import TooFewUsersError
from driftrec.progress import listening, notice

Kept = TypeVar("Kept")
Result = TypeVar("Result")

_MOST_LOSSES = 3
_SECONDS_FOR_A_RESTART = 5.0
_LONGEST_NAP, _SECONDS_BETWEEN_NEWS = 0.1, 1.0


class _LostError(Exception):
    pass


class Hosted(Generic[Kept]):
    """What the members of a team built, and keep on their workers."""

    def __init__(
        self,
        cluster: Cluster,
        build: Callable[[Executor, Any], tuple[Kept, Any]],
        shares: Callable[[int], list[Any]],
        threads: int | None = None,
    ) -> None:
        """Each member calls `build` with its one of the `shares` for a team of that size.

        `build` returns what to keep, and a summary for the client, which is equal on all members.
        """
        self._build, self._shares, self._threads = build, shares, threads
        self._most: int | None = None
        self._seats: list[Any] = []
        self._told: set[str] = set()
        self.summary: Any = None
        held = ExitStack()
        self._client = held.enter_context(connect(cluster, threads))
        held.callback(_disband, self._client, self._seats)
        self.close = weakref.finalize(self, held.close)
        """Let go of the workers' memory, and of a connection or a cluster that began here."""
        try:
            self._persist(lambda: None)
        except BaseException:
            self.close()
            raise

    def each(self, job: Callable[[Kept], Result], only: int | None = None) -> list[Result]:
        """Run a job, which holds no meeting, on what each member keeps, or on the first `only`."""
        from driftrec.cluster.seats import visit

        return self._persist(
            lambda: self._results([self._submit(visit, job, seat) for seat in self._seats[:only]])
        )

    def _persist(self, job: Callable[[], Result]) -> Result:
        losses, size = 0, 1
        while True:
            if self._client.status != "running":
                if self.summary is None:
                    raise ClusterError("The Dask scheduler has stopped answering.")
                raise ClusterError(
                    "The connection to the Dask cluster is closed or broken, and the model was on "
                    "its workers. Save a model before you close its client."
                )
            try:
                if not self._seats:
                    self._begin(workers(self._client, size, _SECONDS_FOR_A_RESTART)[: self._most])
                return job()
            except OSError as error:
                raise ClusterError(f"The Dask scheduler has stopped answering: {error}") from error
            except TooFewUsersError as error:
                self._most = error.args[0]
            except _LostError:
                losses, size = losses + 1, len(self._seats)
                if losses > _MOST_LOSSES:
                    raise ClusterError(
                        f"The cluster lost a worker {losses} times in this job, as when workers "
                        "run out of memory. Give them more, or start more of them."
                    ) from None
                if self._client.status == "running":
                    notice("A worker was lost, so the work starts again.")
            _disband(self._client, self._seats)

    def _begin(self, addresses: list[str]) -> None:
        from driftrec.cluster.seats import Seat, Wrapped, begin

        client, size, runs = self._client, len(addresses), []
        try:
            for address in addresses:
                key = f"driftrec-seat-{uuid4().hex}"
                pinned = {"key": key, "workers": [address], "actor": True}
                self._seats.append(client.submit(Seat, size, **pinned))
            self._addresses = {
                seat.key: at for seat, at in zip(self._seats, addresses, strict=True)
            }
            for member, share in enumerate(self._shares(size)):
                try:
                    given = client.scatter(Wrapped(share), workers=[addresses[member]], hash=False)
                except (OSError, KeyError, TimeoutError) as error:
                    raise _LostError from error
                call = (self._build, given, self._seats, member, self._threads)
                runs.append(self._submit(begin, *call, beside=self._seats[member]))
            summary = self._results(runs, listen=True)[0]
            if self.summary is not None and summary != self.summary:
                raise ClusterError(
                    "A worker that held part of the model was lost, and the files that the model "
                    "came from have changed since. Fit or load it again."
                )
            self.summary = summary
        except (_LostError, TooFewUsersError):
            raise
        except BaseException:
            _disband(client, self._seats)
            raise

    def _submit(self, function: Callable[..., Any], *arguments: Any, beside: Any = None) -> Any:
        """A task on the worker of a seat, which by default is the last argument."""
        address = self._addresses[(arguments[-1] if beside is None else beside).key]
        return self._client.submit(function, *arguments, workers=[address], pure=False)

    def _results(self, runs: list[Any], listen: bool = False) -> list[Any]:
        """Wait for these tasks. With `listen`, show the first member's notices and progress."""
        from driftrec.cluster.seats import DisbandedError, hear

        start, ended = time.monotonic(), False
        with listening(self._told) as tell:
            while not ended:
                ended = self._wait(runs, start)
                if listen:
                    tell(self._results([self._submit(hear, self._seats[0])])[0])
        try:
            for failed in filter(_failed, runs):
                failed.result()
            return [result.content for result in self._client.gather(runs)]
        except (DisbandedError, CancelledError) as error:
            raise _LostError from error
        except RuntimeError:  # which is also what Dask raises for a lost actor
            self._count_heads()
            raise

    def _wait(self, runs: list[Any], start: float) -> bool:
        """Wait a short while. Returns whether all these tasks have ended, or one has failed."""
        due = time.monotonic() + _SECONDS_BETWEEN_NEWS
        while not (ended := all(run.done() for run in runs) or any(map(_failed, runs))):
            if (now := time.monotonic()) >= due:
                break
            time.sleep(min(_LONGEST_NAP, (now - start) / 20))
        self._count_heads()
        return ended

    def _count_heads(self) -> None:
        present = self._client.nthreads().keys() if self._client.status == "running" else set()
        if not present >= {*self._addresses.values()} or any(map(_failed, self._seats)):
            raise _LostError


def _failed(future: Any) -> bool:
    return future.status not in ("pending", "finished")


def _disband(client: Any, seats: list[Any]) -> None:
    """Members stop at their next meeting, when they find their seats gone."""
    if client.status == "running":
        with suppress(OSError, RuntimeError):
            client.cancel(seats, force=True)
    seats.clear()
