"""Public data sets, in their published layouts."""

import os
import zipfile

import polars as pl

from driftrec.data.log import EventLog
from driftrec.data.reading import read_events


def load_dataset(
    name: str, path: str | os.PathLike[str] | None = None, *, items: str = "movies"
) -> EventLog:
    """Read `ml-100k` or `ml-1m` from its zip, with `movies` or `genres` as items."""
    archive = zipfile.ZipFile(path or "")

    def rows(member: str, separator: str, *columns: str) -> pl.DataFrame:
        text = archive.read(f"{name}/{member}").decode("latin-1").replace(separator, "\t").encode()
        table = pl.read_csv(
            text, separator="\t", has_header=False, infer_schema=False, quote_char=None
        )
        return table.rename(dict(zip(table.columns, columns, strict=False))).select(columns)

    if name == "ml-1m":
        events = rows("ratings.dat", "::", "user", "item", "rating", "time")
        users = rows("users.dat", "::", "user", "gender", "age", "occupation")
        movies = rows("movies.dat", "::", "item", "title", "genres").with_columns(
            pl.col("genres").str.split("|")
        )
    else:
        events = rows("u.data", "\t", "user", "item", "rating", "time")
        users = rows("u.user", "|", "user", "age", "gender", "occupation")
        movies = rows("u.item", "|", "item", "title")
    events, users = events.cast({"time": pl.Int64}), users.cast({"age": pl.Float64})
    if items == "genres":
        events = events.join(movies, on="item", maintain_order="left").explode("genres")
        return read_events(events.select("user", "time", item="genres"), users=users)
    return read_events(events, users=users, items=movies)
