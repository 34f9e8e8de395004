"""What each part of `drift` and `ctf-als` is worth: `python -m benchmarks.drift_ablation [LOG]...`

Prints nDCG@10 over three cuts for the whole model, and the change when a part is taken out. A star
marks a change with p < 0.05 in a paired t-test clustered by user.
"""

import sys

import polars as pl

import driftrec as dr
from benchmarks.common import print_table
from benchmarks.logs import TASKS

LOGS = ("retail", "journey", "movies", "artists", "simulated")
SIGNALS = ("memory", "neighbours", "streams", "taste", "trend")
PARTS = {
    "one global rate": {"per_user_rate": False},
    "no Y": {"attributes": 0},
    "no Z": {"similarity": 0},
}
MODELS = {
    "drift": dr.Drift(),
    **{f"drift, no {signal}": dr.Drift(without=signal) for signal in SIGNALS},
    **{f"drift, {part}": dr.Drift(**settings) for part, settings in PARTS.items()},
    **{name: dr.create(name) for name in ("recent", "neighbours", "popular", "ctf-als")},
    **{f"ctf-als, {part}": dr.CTFALS(**settings) for part, settings in PARTS.items()},
}


def compared(result: dr.Evaluation, users: str, label: str, whole: str) -> tuple[float, float, str]:
    """A model's nDCG, its difference from another's, and a star if that is significant."""
    chosen, pair = {"slice": users, "metric": "ndcg"}, [label, whole]
    values = dict(result["metrics"].filter(**chosen).select("model", "value").iter_rows())
    between = pl.col("model").is_in(pair) & pl.col("against").is_in(pair)
    significant = (result["tests"].filter(between, **chosen)["p"] < 0.05).any()
    return values[label], values[label] - values[whole], r"\*" if significant else ""


def cell(result: dr.Evaluation, users: str, label: str) -> str:
    whole = "ctf-als" if label.startswith("ctf-als") else "drift"
    value, difference, star = compared(result, users, label, whole)
    return f"**{value:.4f}**" if label == whole else f"{difference:+.4f}{star}"


def main() -> None:
    results = {}
    for name in sys.argv[1:] or LOGS:
        task = TASKS[name]
        options = {"horizon": task.horizon, "seen": task.seen, "k": 10, "threads": 1}
        results[name] = dr.evaluate(task.log(), MODELS, **options)
    for users in ("all", "warm users", "cold users"):
        rows = [
            {"": label} | {name: cell(r, users, label) for name, r in results.items()}
            for label in MODELS
        ]
        print_table(rows, users)


if __name__ == "__main__":
    main()
