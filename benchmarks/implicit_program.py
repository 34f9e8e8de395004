"""The rival of the command and the service: implicit's default ALS, with Polars and FastAPI.

python -m benchmarks.implicit_program fit FOLDER LOG | recommend FOLDER [USER] | serve FOLDER
"""

import socket
import sys
from pathlib import Path

import numpy as np
import polars as pl
from implicit.cpu.als import AlternatingLeastSquares

from benchmarks.peers import implicit_als

SIDES = ("user", "item")


def fit(folder: Path, log: str | pl.DataFrame) -> None:
    events = pl.read_csv(log, columns=SIDES) if isinstance(log, str) else log
    codes = []
    for side in SIDES:
        ids = events[side].unique().sort()
        ids.to_frame().write_parquet(folder / f"als-{side}s.parquet")
        codes.append(events[side].cast(pl.Enum(ids)).to_physical().to_numpy())
    implicit_als(*codes)[0].save(folder / "als.npz")


def _load(folder: Path) -> tuple[AlternatingLeastSquares, pl.Series, pl.Series]:
    users, items = (pl.read_parquet(folder / f"als-{side}s.parquet")[side] for side in SIDES)
    return AlternatingLeastSquares.load(folder / "als.npz"), users, items


def recommend(folder: Path, user: str | None = None) -> None:
    model, users, items = _load(folder)
    codes = np.arange(len(users)) if user is None else np.array([users.index_of(user)])
    best, scores = model.recommend(codes, None, filter_already_liked_items=False)
    columns = [users[codes.repeat(best.shape[1])], items[best.ravel()], pl.Series(scores.ravel())]
    pl.DataFrame(columns).write_csv(sys.stdout)


def serve(folder: Path) -> None:
    import uvicorn
    from fastapi import FastAPI

    (model, users, items), app = _load(folder), FastAPI()
    codes, items = {user: code for code, user in enumerate(users)}, items.to_list()

    def listed(user: str, k: int = 10) -> dict:
        best, scores = model.recommend(codes[user], None, k, filter_already_liked_items=False)
        pairs = zip(best.tolist(), scores.tolist(), strict=True)
        return {"items": [{"item": items[item], "score": score} for item, score in pairs]}

    async def listed_in_the_loop(user: str, k: int = 10) -> dict:
        return listed(user, k)

    app.get("/def")(listed)
    app.get("/async")(listed_in_the_loop)
    config = uvicorn.Config(app, log_level="warning", access_log=False)
    listener = socket.create_server(("127.0.0.1", 0))
    print(f"http://127.0.0.1:{listener.getsockname()[1]}", file=sys.stderr, flush=True)
    uvicorn.Server(config).run([listener])


if __name__ == "__main__":
    job, folder, *rest = sys.argv[1:]
    {"fit": fit, "recommend": recommend, "serve": serve}[job](Path(folder), *rest)
