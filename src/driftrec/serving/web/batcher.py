"""Hands requests to a thread in groups: all that arrived while it was busy with the last."""

import asyncio
import queue
import threading
from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

from driftrec.serving.refusals import Refusal

Request = TypeVar("Request")
Answer = TypeVar("Answer")

MOST_WAITING = 1000


class Batcher(Generic[Request, Answer]):
    """`work` gives an answer or an error for each request. Nothing ever waits for a group to fill.

    A group is closed once its requests' sizes reach `most`.
    """

    def __init__(
        self, work: Callable[[list[Request]], Sequence[Answer | Exception]], most: int
    ) -> None:
        self._work, self._most = work, most
        self._waiting: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._waiting.put(None)
        self._thread.join()

    def submit(self, request: Request, size: int) -> asyncio.Future[Answer]:
        if self._waiting.qsize() >= MOST_WAITING:
            raise Refusal(429, f"{MOST_WAITING:,} requests are waiting already. Try again soon.")
        future = asyncio.get_running_loop().create_future()
        self._waiting.put((request, size, future))
        return future

    def _run(self) -> None:
        requests, futures, total = [], [], 0
        while (waiting := self._waiting.get()) is not None:
            request, size, future = waiting
            requests.append(request)
            futures.append(future)
            total += size
            if total >= self._most or self._waiting.empty():
                try:
                    answers = self._work(requests)
                except Exception as error:
                    answers = [error] * len(requests)
                future.get_loop().call_soon_threadsafe(_settle, futures, answers)
                requests, futures, total = [], [], 0


def _settle(futures: list[asyncio.Future[Any]], answers: Sequence[Any]) -> None:
    for future, answer in zip(futures, answers, strict=True):
        if not future.cancelled():
            (future.set_exception if isinstance(answer, Exception) else future.set_result)(answer)
