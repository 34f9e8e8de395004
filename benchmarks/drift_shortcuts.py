"""What `drift`'s two shortcuts cost in nDCG@10: `python -m benchmarks.drift_shortcuts [LOG]...`

A list is chosen from candidates, and a long row of factors is solved from a sample of its cells.
Each is turned off in turn. The window is the horizon before a log's final cut.
"""

import os
import sys
from functools import partial
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np

import driftrec as dr
from benchmarks.common import apart, print_table
from benchmarks.drift import ndcg
from benchmarks.logs import TASKS, Task, large
from driftrec.data.clock import Duration
from driftrec.progress import quiet

LOGS = {name: TASKS[name] for name in ("retail", "journey", "movies", "artists")} | {
    "deep": Task(partial(large, "deep"), "2025-01-01", "60d", "allow"),
    "wide, a tenth": Task(partial(large, "wide", 10), "2025-01-01", "60d", "allow"),
}
MOST_USERS = 1000


def scores(name: str, whole_rows: bool) -> list[float]:
    """With candidates, and unless rows are whole, with every item scored."""
    if whole_rows:
        from driftrec.tensor import als_rows, als_terms

        als_rows.MOST_CELLS = als_terms.MOST_CELLS = 1 << 22
    task, log = LOGS[name], LOGS[name].log()
    cut = log.clock.tick(task.end) - Duration.parse(task.horizon).ticks(log.clock)
    past, future = log.take(log.time < cut), log.take(log.time >= cut)
    users = np.random.default_rng(0).permutation(np.intersect1d(past.user, future.user))
    users = users[:MOST_USERS].astype(np.int32)
    future = future.take(np.isin(future.user, users))
    with quiet():
        model = dr.Drift(horizon=task.horizon).fit(past)

    def score() -> float:
        lists = np.zeros((len(log.users), 10), np.int32)
        listed = model.recommend(log.users.decode(users), seen=task.seen)
        lists[users] = log.items.find(listed["item"]).reshape(-1, 10)
        return ndcg(lists, past, future)

    usual = score()
    with patch("driftrec.models.listing._LONGEST_PROPOSED", 0):
        return [usual] if whole_rows else [usual, score()]


if __name__ == "__main__":
    rows = []
    with TemporaryDirectory() as cache:  # the changed constant is compiled into a kernel
        for name in sys.argv[1:] or LOGS:
            (usual, every), _ = apart(scores, name, False)
            with patch.dict(os.environ, NUMBA_CACHE_DIR=cache):
                (whole,), _ = apart(scores, name, True)
            rows.append({"log": name, "drift": usual, "every item": every, "whole rows": whole})
    print_table(rows, f"nDCG@10 of up to {MOST_USERS:,} known users")
