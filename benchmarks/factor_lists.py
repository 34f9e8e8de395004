"""Lists of `ctf-als` beside those of implicit's ALS: `python -m benchmarks.factor_lists [LOG]...`

Both have 64 factors and list ten items for each user, up to 20,000. Ours end as a table of ids,
and implicit's as arrays of codes. It gets the quicker of one and two BLAS threads.
"""

import sys
from functools import partial
from unittest.mock import patch

import numpy as np
from threadpoolctl import threadpool_limits

import driftrec as dr
from benchmarks.common import best_times, hardware, print_table
from benchmarks.logs import TASKS, large
from benchmarks.peers import implicit_als
from driftrec.kernels.products import ItemVectors
from driftrec.progress import quiet

MOST_USERS = 20_000


def share_scored(model: dr.CTFALS, seen: str) -> float:
    counts, search = [], ItemVectors.search
    with patch.object(ItemVectors, "search", lambda *given: counts.append(search(*given))):
        model.recommend(seen=seen)
    return sum(counts) / len(model.ledger.users) / len(model.ledger.items)


def measure(name: str) -> dict[str, object]:
    wide = name == "wide"
    log = large(name, 10).ordered() if wide else TASKS[name].log()
    seen = "exclude" if wide else TASKS[name].seen
    model = dr.CTFALS().fit(log.to_frame())
    peer, counts = implicit_als(log.user, log.item, factors=64, iterations=2)
    users = np.arange(min(len(log.users), MOST_USERS))
    counts, names = counts[users], log.users.decode(users).to_list()

    def theirs(blas_threads: int) -> None:
        with threadpool_limits(blas_threads, "blas"):
            peer.recommend(users, counts, 10, filter_already_liked_items=seen == "exclude")

    jobs = {"ours": partial(model.recommend, names, seen=seen)} | {
        n: partial(theirs, n) for n in (1, 2)
    }
    scored = share_scored(model, seen)
    ours, *others = best_times(jobs, 1 if wide else 3).values()
    return {
        "log": name,
        "users": len(users),
        "items": len(log.items),
        "share scored": scored,
        "ctf-als, s": ours,
        "implicit, s": min(others),
        "ratio": min(others) / ours,
    }


if __name__ == "__main__":
    print(hardware())
    with quiet():
        print_table(map(measure, sys.argv[1:] or ("retail", "journey", "movies", "wide")))
