"""The rival of `benchmarks.serving`: implicit's ALS behind a plain FastAPI route."""

import socket
import sys
from pathlib import Path

import numpy as np
import polars as pl
import uvicorn
from fastapi import FastAPI
from implicit.cpu.als import AlternatingLeastSquares
from scipy import sparse

from driftrec.data.log import EventLog


def fit(log: EventLog, folder: Path) -> None:
    """Fit with implicit's defaults."""
    counts = sparse.csr_matrix((np.ones(len(log), np.float32), (log.user, log.item)))
    model = AlternatingLeastSquares(random_state=0)
    model.fit(counts, show_progress=False)
    model.save(folder / "als.npz")
    for name, ids in (("users", log.users), ("items", log.items)):
        ids.column.to_frame("id").write_parquet(folder / f"{name}.parquet")


def application(folder: Path) -> FastAPI:
    model, app = AlternatingLeastSquares.load(folder / "als.npz"), FastAPI()
    users, items = (
        pl.read_parquet(folder / f"{n}.parquet")["id"].to_list() for n in ("users", "items")
    )
    codes = {user: code for code, user in enumerate(users)}

    def recommend(user: str, k: int = 10) -> dict:
        best, scores = model.recommend(codes[user], None, k, filter_already_liked_items=False)
        pairs = zip(best.tolist(), scores.tolist(), strict=True)
        return {"items": [{"item": items[item], "score": score} for item, score in pairs]}

    async def recommend_in_the_loop(user: str, k: int = 10) -> dict:
        return recommend(user, k)

    app.get("/def")(recommend)
    app.get("/async")(recommend_in_the_loop)
    return app


if __name__ == "__main__":
    config = uvicorn.Config(application(Path(sys.argv[1])), log_level="warning", access_log=False)
    listener = socket.create_server(("127.0.0.1", 0))
    print(f"http://127.0.0.1:{listener.getsockname()[1]}", file=sys.stderr, flush=True)
    uvicorn.Server(config).run([listener])
