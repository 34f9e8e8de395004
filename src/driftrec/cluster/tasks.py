"""Jobs that need nothing of each other but results, run here in turn or as tasks of a cluster."""

from collections.abc import Callable, Iterator
from typing import Any, Generic, Protocol, TypeVar

from driftrec.kernels.executor import Executor, Threads

Result_co = TypeVar("Result_co", covariant=True)
Result = TypeVar("Result")


class Task(Protocol[Result_co]):
    """A job's result, which stays where it was made until it is asked for."""

    def result(self) -> Result_co: ...


class Tasks:
    """Runs each job in this process, when its result is first wanted."""

    is_local = True

    @staticmethod
    def executor(threads: int | None) -> Executor:
        """For a job to call, where it runs. None is all the threads that it may use."""
        return Threads(threads)

    def submit(self, job: Callable[..., Result], *needs: Task[Any]) -> Task[Result]:
        """`job` is called with the results of `needs`. A cluster may call it more than once."""
        return _Deferred(job, needs)

    def hold(self, job: Callable[[], Result]) -> Task[Result]:
        """Run a job whose result many others need, and give its notices."""
        task = self.submit(job)
        task.result()
        return task

    def spread(self, held: Task[Any], jobs: int) -> None:
        """Prepare for this many jobs that need a held result."""

    def finished(self, tasks: dict[int, Task[Any]]) -> Iterator[tuple[int, Task[Any]]]:
        """Take each task out as it ends. The error raised is that of the lowest that fails."""
        for number in sorted(tasks):
            tasks[number].result()
            yield number, tasks.pop(number)


class _Deferred(Generic[Result]):
    def __init__(self, job: Callable[..., Result], needs: tuple[Task[Any], ...]) -> None:
        self._due: tuple[Callable[..., Result], tuple[Task[Any], ...]] | None = (job, needs)

    def result(self) -> Result:
        if self._due:
            job, needs = self._due
            self._value, self._due = job(*(need.result() for need in needs)), None
        return self._value
