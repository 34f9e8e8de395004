"""Ten million simulated ratings: an update's time stays flat, and nothing becomes NaN.

Every tenth rating is of one item, and a century passes halfway.

python -m benchmarks.rt_endurance
"""

import sys

import numpy as np

import driftrec as dr
from benchmarks.common import hardware, print_table, timed
from driftrec.data.clock import SECOND, YEAR
from driftrec.data.ids import Ids

USERS, ITEMS, BATCH, BATCHES = 20_000, 5_000, 1_000_000, 10


def main() -> None:
    random = np.random.default_rng(0)
    users, items = Ids(map(str, range(USERS))), Ids(map(str, range(ITEMS)))
    theirs, its = random.normal(size=(USERS, 2)), random.normal(size=(ITEMS, 2))

    def batch(item: np.ndarray, start: int) -> dr.EventLog:
        user = random.integers(0, USERS, len(item), np.int32)
        logit = 0.5 * (theirs[user, 0] + its[item, 0] + theirs[user, 1] * its[item, 1])
        rating = 1.0 + random.binomial(4, 1 / (1 + np.exp(-logit)))
        return dr.EventLog(users, items, user, item, start + SECOND * np.arange(len(item)), rating)

    def microseconds(log: dr.EventLog) -> float:
        return timed(lambda: model.update(log))[0] / len(log) * 1e6

    dr.RT().update(batch(np.zeros(10, np.int32), 0))  # loads the kernels
    model, rows, only_that = dr.RT(track_seen=False), [], np.zeros(20_000, np.int32)
    for number in range(BATCHES):
        item = random.integers(1, ITEMS, BATCH, np.int32)
        item[::10] = 0
        start = model.ledger.now if number else 0
        log = batch(item, start + (100 * YEAR if number == BATCHES // 2 else 0))
        mixed, single = microseconds(log), microseconds(batch(only_that, int(log.time[-1])))
        misses = model.predict_then_learn(probe := batch(item[:20_000], model.ledger.now))
        rows.append(
            {
                "ratings": model.describe()["events"],
                "µs an update": mixed,
                "µs for the one item": single,
                "rmse": float(np.sqrt(np.mean((misses["rating"].to_numpy() - probe.rating) ** 2))),
            }
        )
    print_table(rows, f"One thread of {hardware()}")
    print({name: value for name, value in model.describe().items() if "bytes" in name})
    scores = model.predict(log)["rating"].to_numpy()
    if not all(np.isfinite(values).all() for values in (scores, *model.parameters().values())):
        sys.exit("A prediction or a parameter is not finite.")


if __name__ == "__main__":
    main()
