"""How well `drift` ranks when it lives on updates: `python -m benchmarks.drift_updates [LOG]...`

A model is fitted some horizons before a log's final cut, and updated from there in 30 batches a
horizon. It is scored as in `drift_quality`, beside `recent` fitted on everything before the cut.
"""

import sys

import numpy as np

import driftrec as dr
from benchmarks.common import print_table
from benchmarks.drift import ndcg
from benchmarks.logs import TASKS
from driftrec.data.clock import Duration
from driftrec.progress import quiet

LOGS = ("retail", "journey", "movies", "artists")
HORIZONS, BATCHES = (0, 1, 3, 6), 30


def row(name: str) -> dict[str, object]:
    task, log = TASKS[name], TASKS[name].load().ordered()
    cut, horizon = log.clock.tick(task.end), Duration.parse(task.horizon).ticks(log.clock)
    past, future = (
        log.take(log.time < cut),
        log.take((log.time >= cut) & (log.time < cut + horizon)),
    )
    if task.seen == "exclude":
        pairs = [part.user.astype(np.int64) << 32 | part.item for part in (future, past)]
        future = future.take(~np.isin(*pairs))
    users = np.intersect1d(past.user, future.user).astype(np.int32)

    def score(kind: str, back: int) -> float:
        early = past.time < cut - back * horizon
        model, rest = dr.create(kind, horizon=task.horizon).fit(past.take(early)), past.take(~early)
        for rows in np.array_split(np.arange(len(rest)), max(1, BATCHES * back)):
            model.update(rest.take(rows))
        lists = np.zeros((len(log.users), 10), np.int32)
        listed = model.recommend(log.users.decode(users), seen=task.seen)
        lists[users] = log.items.find(listed["item"]).reshape(-1, 10)
        return ndcg(lists, past, future)

    scores = {f"updated for {back}": score("drift", back) for back in HORIZONS}
    return {"log": name, **scores, "recent": score("recent", 0)}


if __name__ == "__main__":
    with quiet():
        print_table([row(name) for name in sys.argv[1:] or LOGS], "nDCG@10 of known users")
