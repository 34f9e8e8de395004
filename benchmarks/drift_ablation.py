"""What each part of `drift` and `ctf-als` is worth: `python -m benchmarks.drift_ablation [LOG]...`

Prints nDCG@10 over three cuts for the whole model, and the change when a part is taken out. A star
marks a change with p < 0.05 in a paired t-test clustered by user.
"""

import sys

import polars as pl

import driftrec as dr
from benchmarks.common import print_table
from benchmarks.logs import TASKS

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


def cell(result: dr.Evaluation, users: str, label: str) -> str:
    chosen = {"slice": users, "metric": "ndcg", "k": 10}
    values = dict(result["metrics"].filter(**chosen).select("model", "value").iter_rows())
    whole = label.partition(",")[0] if label.startswith("ctf-als") else "drift"
    if label == whole:
        return f"**{values[label]:.4f}**"
    pair = [label, whole]
    test = result["tests"].filter(
        pl.col("model").is_in(pair), pl.col("against").is_in(pair), **chosen
    )
    star = r"\*" if test["p"].fill_null(1).item() < 0.05 else ""
    return f"{values[label] - values[whole]:+.4f}{star}"


def main() -> None:
    results = {}
    for name in sys.argv[1:] or TASKS:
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
