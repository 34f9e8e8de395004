"""nDCG at each log's final cut, for users seen before it: `python -m benchmarks.drift_quality`

A star marks a difference from `drift` with p < 0.05 in a paired t-test.
"""

import sys

import driftrec as dr
from benchmarks.common import print_table
from benchmarks.drift_ablation import compared
from benchmarks.logs import TASKS

LOGS = ("retail", "journey", "movies", "artists", "genres")
MODELS = ("drift", "recent", "neighbours", "popular", "ctf-als")


def row(name: str) -> dict[str, str]:
    task = TASKS[name]
    options = {"cuts": [task.end], "horizon": task.horizon, "seen": task.seen, "k": task.k}
    result = dr.evaluate(task.load(), MODELS, **options)
    cells = {model: compared(result, "warm users", model, "drift") for model in MODELS}
    return {"log": name} | {
        model: f"{value:.4f}{star}" for model, (value, _, star) in cells.items()
    }


if __name__ == "__main__":
    print_table([row(name) for name in sys.argv[1:] or LOGS])
