"""`drift` and `ctf-als` beside implicit's ALS: `python -m benchmarks.drift [PART]...`

Both sides start from the same `EventLog` in memory, and use every core.
"""

import sys
import time
from collections.abc import Callable, Iterable
from functools import partial

import numpy as np
from scipy.sparse import csr_matrix

import driftrec as dr
from benchmarks.common import apart, best_times, hardware, print_table, timed
from benchmarks.logs import TASKS, Task
from benchmarks.peers import implicit_als
from driftrec.backtest.ranking import ranking_metrics
from driftrec.data.clock import Duration

LOGS = ("journey", "movies")


def implicit_lists(model, counts: csr_matrix, task: Task) -> np.ndarray:
    users, exclude = np.arange(counts.shape[0]), task.seen == "exclude"
    return model.recommend(users, counts, 10, filter_already_liked_items=exclude)[0]


def whole_job() -> None:
    def row(name: str) -> dict[str, object]:
        task, log = TASKS[name], TASKS[name].log()
        seconds = best_times(
            {
                "drift": lambda: dr.Drift(horizon=task.horizon).fit(log).recommend(seen=task.seen),
                "implicit": lambda: implicit_lists(*implicit_als(log.user, log.item), task),
            }
        )
        return {"log": name, **seconds, "ratio": seconds["implicit"] / seconds["drift"]}

    print_table(map(row, LOGS), "Seconds to fit and to list for every user, default settings")


def ndcg(lists: np.ndarray, past: dr.EventLog, future: dr.EventLog) -> float:
    """nDCG@10 of a users × 10 matrix of items, over the users known before the cut."""
    pairs = np.unique(future.user.astype(np.int64) << 32 | future.item)
    users, relevant = np.unique(pairs >> 32, return_counts=True)
    known = np.isin(users, past.user)
    users, relevant = users[known], relevant[known]
    hits = np.isin(users[:, None] << 32 | lists[users], pairs)
    return float(ranking_metrics(hits, relevant, 10)["ndcg"].mean())


def factors() -> None:
    def row(name: str, rank: int) -> dict[str, object]:
        task, log = TASKS[name], TASKS[name].log()
        cut = log.clock.tick(task.end) - Duration.parse(task.horizon).ticks(log.clock)
        past, future = log.take(log.time < cut), log.take(log.time >= cut)
        ours = dr.CTFALS(rank=rank, iterations=15, horizon=task.horizon)
        theirs = partial(implicit_als, past.user, past.item, factors=rank, iterations=15)
        fitted = []
        jobs = {"ctf-als": lambda: ours.fit(past), "implicit": lambda: fitted.append(theirs())}
        seconds = best_times(jobs)
        items = log.items.find(ours.recommend(log.users.texts, seen=task.seen)["item"])
        return {
            "log": name,
            "rank": rank,
            **seconds,
            "ratio": seconds["implicit"] / seconds["ctf-als"],
            "nDCG, ctf-als": ndcg(items.reshape(-1, 10), past, future),
            "nDCG, implicit": ndcg(implicit_lists(*fitted[-1], task), past, future),
        }

    print_table(
        [row(name, rank) for name in LOGS for rank in (32, 64)], "Seconds for 15 iterations"
    )


def microseconds(job: Callable, inputs: Iterable, each: int = 1) -> dict[str, float]:
    times = np.array([timed(partial(job, given))[0] for given in inputs][1:]) * 1e6 / each
    return {"median": np.median(times), "mean": times.mean(), "p99": np.percentile(times, 99)}


def live(log: dr.EventLog) -> dict[str, object]:
    """Fit all but the last events, list, and then take those events in batches of 100."""
    start = time.perf_counter()
    model = dr.Drift().fit(log.take(slice(-50_000)))
    fitted = time.perf_counter()
    model.recommend()
    whole = {
        "events": len(log),
        "fit, s": fitted - start,
        "all lists, s": time.perf_counter() - fitted,
    }
    users = np.random.default_rng(0).choice(log.users.texts, 2000).tolist()
    lists = microseconds(model.recommend, users)
    batches = log.take(slice(-50_000, None)).to_frame().iter_slices(100)
    updates = microseconds(model.update, batches, each=100)
    whole |= {f"list, {name}, µs": value for name, value in lists.items()}
    whole |= {f"update, {name}, µs an event": updates[name] for name in ("median", "mean")}
    return whole


def _live(name: str | int) -> dict[str, object]:
    warm = dr.simulate(5000)
    dr.Drift().fit(warm).update(warm).recommend()
    log = TASKS[name].log() if isinstance(name, str) else dr.simulate(name, ratings=False)
    return {"log": name if isinstance(name, str) else "simulated"} | live(log)


def lives(*logs: str | int) -> None:
    rows = [apart(_live, log) for log in logs]
    print_table([row | {"peak, GB": peak / 1e9} for row, peak in rows], "drift, from Python")


PARTS = {
    "whole": whole_job,
    "factors": factors,
    "live": partial(lives, "journey", 2_000_000, 20_000_000),
}

if __name__ == "__main__":
    print(hardware())
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
