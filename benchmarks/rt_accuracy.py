"""RMSE over the last 20 % of a stream: RT, its plain model, item-mean and river's BiasedMF.

python -m benchmarks.rt_accuracy [ml-100k] [ml-1m] [epinions]
"""

import sys

import numpy as np

import driftrec as dr
from benchmarks.common import data_path, print_table
from benchmarks.peers import events_of, river_stream
from driftrec.data.datasets import load_dataset

PLAIN = {"chains": 1, "event_clock": False}
MODELS = {
    **{f"rt, M = {queue}": dr.RT(queue=queue) for queue in (1, 3, 10)},
    "rt, fixed rates": dr.RT(rates="fixed"),
    "rt, no event clock": dr.RT(event_clock=False),
    **{f"plain, M = {queue}": dr.RT(queue=queue, **PLAIN) for queue in (1, 3, 10)},
    "plain with the event clock": dr.RT(chains=1),
    "item-mean": dr.create("item-mean"),
}


def river_rmse(log: dr.EventLog) -> float:
    log = log.ordered()
    misses = np.clip(river_stream(events_of(log)), 1, 5) - log.rating
    return float(np.sqrt(np.mean(np.square(misses[-round(0.2 * len(misses)) :]))))


def main(names: list[str]) -> None:
    for name in names or ["ml-100k", "ml-1m", "epinions"]:
        log = load_dataset(name, data_path(""))
        # The plain model's queues for Epinions' 296,277 items would take up to 4 GB.
        models = {k: m for k, m in MODELS.items() if name != "epinions" or "plain" not in k}
        summary = dr.evaluate(log, models, "stream")["summary"].drop("low", "high", "fit_s")
        print_table([*summary.to_dicts(), {"model": "river", "rmse": river_rmse(log)}], name)


if __name__ == "__main__":
    main(sys.argv[1:])
