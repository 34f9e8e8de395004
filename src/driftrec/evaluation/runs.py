"""Conducts the runs of a comparison, on this machine or on a cluster.

All that needs the events is a job of the *test*, which holds the log and stays where it was read.
The conductor has only models, names of runs, and what the jobs that judge the runs return.
"""

import os
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

from driftrec.cluster import Cluster, connect
from driftrec.cluster.tasks import Task, Tasks
from driftrec.data.log import EventLog
from driftrec.errors import InputError
from driftrec.evaluation.entrants import own_settings
from driftrec.evaluation.kept import Kept
from driftrec.evaluation.result import Evaluation
from driftrec.kernels.arrays import State
from driftrec.kernels.executor import Executor
from driftrec.models.base import Model
from driftrec.progress import progress

if TYPE_CHECKING:
    from driftrec.evaluation.inspection import Inspection

Result = TypeVar("Result")
T = TypeVar("T", bound="Test")


@dataclass(frozen=True)
class Test:
    """A log, and how it is split into parts that a model can be run on."""

    log: EventLog

    def run(self, part: Any, model: Model[Any], executor: Executor) -> State:
        raise NotImplementedError

    def digest(self, part: Any) -> str:
        """A hash of all that decides a run, apart from its model."""
        raise NotImplementedError

    def __reduce__(self) -> tuple[Any, ...]:
        """What it has cached would copy the log many times over, so each worker makes its own."""
        return type(self), tuple(getattr(self, field.name) for field in fields(self))


class Run(NamedTuple):
    """A copy of `model` is run on one part of a test. `status` is what progress shows."""

    part: Hashable
    model: Model[Any]
    status: str


class Round(NamedTuple):
    """`judge` is called with the test, and then with what each of the runs gave."""

    runs: Sequence[Run]
    judge: Callable[..., Any]


class Venue(NamedTuple):
    """Where jobs run, and the job that gives the log there."""

    tasks: Tasks
    read: Callable[[Executor], EventLog]


@contextmanager
def tasks_on(cluster: "Cluster | None", threads: int | None) -> Iterator[Tasks]:
    if cluster is None:
        yield Tasks()
        return
    with connect(cluster, threads) as client:
        from driftrec.cluster.dask_tasks import DaskTasks  # connect names a missing extra

        with DaskTasks(client) as tasks:
            yield tasks


class Conductor(Generic[T]):
    """`plan` makes the test from the log. Jobs are module-level functions, methods or partials."""

    def __init__(
        self,
        venue: Venue,
        plan: Callable[[EventLog], T],
        threads: int | None = None,
        keep: str | os.PathLike[str] | None = None,
    ) -> None:
        self._tasks, self._kept = venue.tasks, Kept(keep)
        self._executor = partial(venue.tasks.executor, threads)
        self._test = venue.tasks.hold(partial(_planned, plan, venue.read, self._executor))
        self._events = venue.tasks.submit(lambda test: len(test.log), self._test).result()
        self._inspection: Task[Inspection] | None = None

    def ask(self, question: Callable[[T], Result]) -> Result:
        return self._submit(question).result()

    def judged(self, title: str, rounds: Sequence[Round], *, described: bool = False) -> list[Any]:
        """What each round's judge returns. With `described`, idle workers prepare for `signed`."""
        every = [run for round in rounds for run in round.runs]
        self._tasks.spread(self._test, len(every))
        digests = self._digests(every)
        tasks: dict[int, Task[Any]] = {}
        steps: dict[int, tuple[str, Path | None]] = {}
        for runs, judge in rounds:
            first = len(tasks)
            for run in runs:
                number = len(tasks)
                tasks[number], unkept = self._started(run, digests.get(run.part))
                steps[number] = run.status, unkept
            needs = [tasks[number] for number in range(first, len(tasks))]
            tasks[len(tasks)] = self._submit(judge, *needs)
        if described and not self._tasks.is_local:
            self._inspection = self._submit(_inspected)
        judgements = {}
        with progress(title, len(every)) as advance:
            for number, task in self._tasks.finished(tasks):
                if number not in steps:
                    judgements[number] = task.result()
                    continue
                status, unkept = steps[number]
                if unkept:
                    self._kept.write(unkept, task.result())
                advance(status)
        return [judgements[number] for number in sorted(judgements)]

    def signed(self, result: Evaluation) -> Evaluation:
        """The result with what a report needs to describe the log."""
        if self._inspection is None:
            return replace(result, log=self._test.result().log)
        return replace(result, inspection=self._inspection.result())

    def _submit(self, job: Callable[..., Result], *needs: Task[Any]) -> Task[Result]:
        return self._tasks.submit(partial(_on_the_same_log, self._events, job), self._test, *needs)

    def _digests(self, runs: list[Run]) -> dict[Hashable, str]:
        parts = dict.fromkeys(run.part for run in runs if self._kept.folder)
        tasks = [self._submit(partial(_digest, part)) for part in parts]
        return {part: task.result() for part, task in zip(parts, tasks, strict=True)}

    def _started(self, run: Run, digest: str | None) -> tuple[Task[State], Path | None]:
        """A run's task, and where its result is still to be kept."""
        path = self._kept.path(run.model, digest) if digest else None
        if path and (state := self._kept.read(path)) is not None:
            return self._tasks.submit(partial(dict, state)), None
        # A model itself would travel by its name, which a worker may not know.
        fresh = partial(type(run.model), **own_settings(run.model))
        return self._submit(partial(_run, run.part, fresh, self._executor)), path


def _planned(
    plan: Callable[[EventLog], T],
    read: Callable[[Executor], EventLog],
    executor: Callable[[], Executor],
) -> T:
    return plan(read(executor()))


def _on_the_same_log(events: int, job: Callable[..., Result], test: Test, *needed: Any) -> Result:
    if len(test.log) != events:
        raise InputError("The log was read again after a worker died, and it has changed.")
    return job(test, *needed)


def _run(
    part: Hashable, fresh: Callable[[], Model[Any]], executor: Callable[[], Executor], test: Test
) -> State:
    return test.run(part, fresh(), executor())


def _digest(part: Hashable, test: Test) -> str:
    return test.digest(part)


def _inspected(test: Test) -> "Inspection":
    from driftrec.evaluation.inspection import inspect

    return inspect(test.log)
