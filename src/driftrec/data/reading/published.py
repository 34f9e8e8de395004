"""The files of public data sets, which have no header. A name and a first line identify each."""

import io
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import polars as pl

from driftrec.data.reading.delimited import as_utf8
from driftrec.data.reading.files import Document
from driftrec.data.reading.header import Wanted
from driftrec.data.reading.table import Table
from driftrec.errors import InputError

_Reader: TypeAlias = Callable[[Document], Table]

_ML_100K_GENRES = (
    "unknown Action Adventure Animation Children's Comedy Crime Documentary Drama Fantasy "
    "Film-Noir Horror Musical Mystery Romance Sci-Fi Thriller War Western"
)
_EPINIONS_COLUMNS = ["user", "item", "category", "rating", "helpfulness", "time"]


@dataclass(frozen=True)
class _File:
    first_line: bytes
    read: _Reader
    users: str = ""
    items: str = ""


LOGS = {
    "ml-100k": "u.data",
    "ml-1m": "ratings.dat",
    "lastfm-1k": "userid-timestamp-artid-artname-traid-traname.tsv",
    "epinions": "rating_with_timestamp.mat",
}


def is_log(file_name: str) -> bool:
    """Whether this is the log among the files of a data set."""
    return file_name in LOGS.values() or file_name.lower().endswith(".inter")


def open_published(document: Document) -> Table | None:
    """The table in a file of a published layout, with the attributes that lie beside it."""
    file = _FILES.get(document.file_name)
    if not file or not re.match(file.first_line, document.head):
        return None
    table = file.read(document)
    for side, name in (("user", file.users), ("item", file.items)):
        if name and (other := document.beside(name)) and (described := open_published(other)):
            table.attributes[side] = described
    return table


def _scan(document: Document, separator: str, columns: str, skip: int = 0) -> pl.LazyFrame:
    """Rows that are never quoted."""
    if separator != "\t":  # MovieLens, whose older files are Latin-1
        text = as_utf8(document, Wanted((), earlier_encoding="latin-1")).data
        document = document.holding(text.replace(separator.encode(), b"\t"))
    return pl.scan_csv(
        document.place,
        separator="\t",
        has_header=False,
        skip_lines=skip,
        quote_char=None,
        schema=dict.fromkeys(columns.split(), pl.String),
        glob=False,
    )


def _ratings(separator: str) -> _Reader:
    return lambda file: Table(file.name, _scan(file, separator, "user item rating time").collect())


def _people(separator: str, columns: str) -> _Reader:
    def read(file: Document) -> Table:
        people = _scan(file, separator, columns).drop("zip")
        return Table(file.name, people.cast({"occupation": pl.Categorical}).collect())

    return read


def _movies_1m(file: Document) -> Table:
    movies = _scan(file, "::", "item title genres").with_columns(pl.col("genres").str.split("|"))
    return Table(file.name, movies.collect())


def _movies_100k(file: Document) -> Table:
    movies = _scan(file, "|", f"item title released on-video address {_ML_100K_GENRES}")
    flagged = [pl.when(pl.col(name) == "1").then(pl.lit(name)) for name in _ML_100K_GENRES.split()]
    genres = pl.concat_list(flagged).list.drop_nulls()
    return Table(file.name, movies.select("item", "title", genres=genres).collect())


def _plays(file: Document) -> Table:
    """The items are artists, known by name where they have no MusicBrainz id."""
    plays = _scan(file, "\t", "user time mbid name track-mbid track")
    plays = plays.select("user", "time", "name", item=pl.coalesce("mbid", "name"))
    events = plays.cast({"name": pl.Categorical(pl.Categories.random())}).collect(
        engine="streaming"
    )
    artists = events.select("item", "name").unique("item", keep="first", maintain_order=True)
    names = Table(file.name, artists)
    return Table(file.name, events.drop("name"), attributes={"item": names})


def _listeners(file: Document) -> Table:
    people = _scan(file, "\t", "user gender age country registered", skip=1)
    return Table(file.name, people.drop("registered").collect(), first_row=2)


def _reviews(file: Document) -> Table:
    from scipy.io.matlab import MatReadError, loadmat

    try:
        matrix = loadmat(io.BytesIO(file.data), variable_names=["rating"]).get("rating")
    except (MatReadError, TypeError, IndexError) as error:
        raise InputError(f"{file.name} is not a readable MATLAB file ({error}).") from error
    if matrix is None or matrix.shape[1:] != (len(_EPINIONS_COLUMNS),):
        raise InputError(f"{file.name} has no matrix `rating` of six columns.")
    reviews = pl.DataFrame(matrix, _EPINIONS_COLUMNS, orient="row")
    category = pl.col("category").cast(pl.Int64).unique().sort()
    products = reviews.group_by("item", maintain_order=True).agg(category)
    return Table(file.name, reviews, attributes={"item": Table(file.name, products)})


_FILES = {
    "u.data": _File(rb"\d+\t\d+\t\d\t\d+\s", _ratings("\t"), "u.user", "u.item"),
    "u.user": _File(rb"\d+\|\d+\|[MF]\|", _people("|", "user age gender occupation zip")),
    "u.item": _File(rb"\d+\|[^\n]*(\|[01]){19}\s", _movies_100k),
    "ratings.dat": _File(rb"\d+::\d+::[\d.]+::\d+\s", _ratings("::"), "users.dat", "movies.dat"),
    "users.dat": _File(rb"\d+::[MF]::\d+::", _people("::", "user gender age occupation zip")),
    "movies.dat": _File(rb"\d+::[^\n]*::", _movies_1m),
    LOGS["lastfm-1k"]: _File(rb"[^\t]+\t\d{4}-", _plays, "userid-profile.tsv"),
    "userid-profile.tsv": _File(rb"#id\t", _listeners),
    LOGS["epinions"]: _File(rb"MATLAB 5", _reviews),
}
