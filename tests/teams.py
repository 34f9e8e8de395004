"""A team of threads, for testing code that is written for a team without starting a cluster."""

import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

from driftrec.kernels.executor import Threads
from driftrec.kernels.team import Team


class _Member(Team):
    def __init__(self, member, posted, barrier):
        self.member, self.size, self._posted, self._barrier = member, len(posted), posted, barrier

    def exchange(self, parcels):
        self._posted[self.member] = [pickle.dumps(parcel) for parcel in parcels]
        self._barrier.wait()
        arrived = [pickle.loads(posted[self.member]) for posted in self._posted]
        self._barrier.wait()
        return arrived


def together(size, job):
    """What `job(executor)` returns for each member of a team of this size."""
    posted, barrier = [None] * size, threading.Barrier(size, timeout=300)

    def run(member):
        try:
            return job(Threads(1, _Member(member, posted, barrier)))
        except threading.BrokenBarrierError:
            raise
        except BaseException:
            barrier.abort()
            raise

    with ThreadPoolExecutor(size) as pool:
        runs = [pool.submit(run, member) for member in range(size)]
    causes_first = sorted(
        runs, key=lambda done: isinstance(done.exception(), threading.BrokenBarrierError)
    )
    for done in causes_first:
        done.result()
    return [done.result() for done in runs]
