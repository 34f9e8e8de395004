"""Jobs as ordinary Dask tasks. Dask places them, and runs them again if their worker dies."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar, cast
from uuid import uuid4
from weakref import WeakSet

from distributed import Client, Future, KilledWorker, as_completed, get_worker

from driftrec.cluster.heap import reuse_memory
from driftrec.cluster.tasks import Task, Tasks
from driftrec.errors import ClusterError, DriftrecError
from driftrec.kernels.executor import Executor, Threads
from driftrec.progress import News, notice, quiet, relayed

Block = TypeVar("Block")
Result = TypeVar("Result")


class DaskTasks(Tasks):
    """Use it in a `with` block, at whose end the cluster stops and forgets its jobs."""

    is_local = False

    def __init__(self, client: Client) -> None:
        self._client, self._group = client, uuid4().hex
        self._futures: WeakSet[Future[Any]] = WeakSet()
        self._anchors: list[Future[Any]] = []
        self._count = 0

    def __enter__(self) -> "DaskTasks":
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        with suppress(OSError):
            self._cancel(self._futures)
        if isinstance(error, KilledWorker):
            raise ClusterError(
                "A job ended every worker that took it up, as when it needs more memory than a "
                "worker may use. Give the workers more memory, or fewer threads each."
            ) from error
        if isinstance(error, CancelledError):
            raise ClusterError(
                "The Dask cluster has gone away, or has cancelled the job."
            ) from error

    @staticmethod
    def executor(threads: int | None) -> Executor:
        return _TaskThreads(threads)

    def submit(self, job: Callable[..., Result], *needs: Task[Any]) -> Task[Result]:
        return cast(Task[Result], self._submit("run", _quietly, job, *needs))

    def hold(self, job: Callable[[], Result]) -> Task[Result]:
        held = self._submit("read", _Held.of, job)
        notices, error = self._submit("hear", _Held.news, held).result()
        for news in notices:
            notice(news.words)
        if error:
            raise error
        return cast(Task[Result], held)

    def spread(self, held: Task[Any], jobs: int) -> None:
        """Dask would leave few jobs with the one worker that has the result, so others get a copy.

        It also drops each copy that no task waits for, and would send it again for the next jobs.
        A task for each worker that waits for a resource which none has keeps the copies in place.
        """
        workers = list(self._client.nthreads())
        while len(self._anchors) < len(workers):
            self._anchors.append(self._submit("keep", bool, held, resources={self._group: 1}))
        loosely = {"allow_other_workers": True}
        copies = [self._submit("copy", bool, held, workers=[w], **loosely) for w in workers[:jobs]]
        self._client.gather(copies)

    def finished(self, tasks: dict[int, Task[Any]]) -> Iterator[tuple[int, Task[Any]]]:
        futures = cast(dict[int, Future[Any]], tasks)
        numbers, failed = {future.key: number for number, future in futures.items()}, None
        for future in as_completed(futures.values(), loop=self._client.loop):
            if futures.pop(number := numbers[future.key], None) is None:
                continue
            if future.status in ("error", "cancelled"):
                failed = future
                self._cancel([futures.pop(later) for later in list(futures) if later > number])
            else:
                yield number, future
        if failed is not None:
            failed.result()

    def _submit(self, name: str, *call: Any, **options: Any) -> Future[Any]:
        self._count += 1
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")  # a log that was in memory
            key = (f"driftrec-{name}-{self._group}", self._count)
            future: Future[Any] = self._client.submit(*call, key=key, **options)
        self._futures.add(future)
        return future

    def _cancel(self, futures: Iterable[Future[Any]]) -> None:
        if self._client.status == "running":
            self._client.cancel(list(futures))


@dataclass(frozen=True)
class _Held:
    """What came of a job whose result stays on the workers."""

    value: object
    notices: list[News]
    error: DriftrecError | None = None

    @classmethod
    def of(cls, job: Callable[[], object]) -> "_Held":
        notices: list[News] = []
        with relayed(notices.append):
            try:
                return cls(job(), notices)
            except DriftrecError as error:
                return cls(None, notices, error)

    def result(self) -> object:
        if self.error:  # the job was run again after a worker died, and failed that time
            raise self.error
        return self.value

    def news(self) -> tuple[list[News], DriftrecError | None]:
        return self.notices, self.error


def _quietly(job: Callable[..., Result], *needed: object) -> Result:
    with quiet():
        return job(*(part.result() if isinstance(part, _Held) else part for part in needed))


class _TaskThreads(Threads):
    """Dask cannot interrupt a task, so a fit looks between its steps whether it is still wanted."""

    def __init__(self, count: int | None) -> None:
        reuse_memory()
        worker = get_worker()
        super().__init__(worker.state.nthreads if count is None else count)
        self._task = worker.state.tasks[worker.get_current_task()]

    def map(self, work: Callable[[Block], Result], blocks: Iterable[Block]) -> list[Result]:
        if self._task.state == "cancelled":
            raise ClusterError("The job was cancelled.")
        return super().map(work, blocks)
