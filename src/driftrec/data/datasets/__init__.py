"""Public data sets in their published layouts, from a path or downloaded once by name."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import polars as pl

from driftrec.data.attributes import ID
from driftrec.data.datasets.taggings import taggings
from driftrec.data.log import EventLog
from driftrec.data.reading import read_events
from driftrec.data.reading.sources import published_log
from driftrec.errors import InputError
from driftrec.progress import notice, quiet

__all__ = ["cache_folder", "holds", "load_dataset"]

CACHE_VARIABLE = "DRIFTREC_CACHE"


@dataclass(frozen=True)
class _Download:
    url: str
    checksum: str
    terms: str


_MOVIELENS = "https://files.grouplens.org/datasets/movielens"
_GROUPLENS_TERMS = "by GroupLens, for research only"
_DOWNLOADS = {
    "ml-100k": _Download(
        f"{_MOVIELENS}/ml-100k.zip", "md5:0e33842e24a9c977be4e0107933c0723", _GROUPLENS_TERMS
    ),
    "ml-1m": _Download(
        f"{_MOVIELENS}/ml-1m.zip", "md5:c4d9eecfca2ab87c1945afe126590906", _GROUPLENS_TERMS
    ),
    "lastfm-1k": _Download(
        "https://zenodo.org/records/6090214/files/lastfm-dataset-1K.tar.gz",
        "md5:a79a6808f54f73354789a9fb02cb1e41",
        "by Òscar Celma from Last.fm, for non-commercial use",
    ),
}
_SAMPLE = "lastfm-1k-sample"
# What each is called inside a folder that holds several data sets.
_PLACES = {
    "ml-100k": ("ml-100k", "ml-100k.zip"),
    "ml-1m": ("ml-1m", "ml-1m.zip"),
    "lastfm-1k": ("lastfm-dataset-1K", "lastfm-dataset-1K.tar.gz", "lastfm-1k", _SAMPLE),
    "lastfm-2k": ("hetrec2011-lastfm-2k", "hetrec2011-lastfm-2k.zip"),
    "epinions": ("epinions", "epinions.zip"),
}


def load_dataset(
    name: str,
    path: str | os.PathLike[str] | None = None,
    *,
    items: Literal["movies", "genres"] | None = None,
) -> EventLog:
    """Read `ml-100k`, `ml-1m`, `lastfm-1k`, `lastfm-2k` or `epinions`, with its attributes.

    `path` is the archive, its folder, its file of events, or a folder that holds several data
    sets. Without it the archive is downloaded, once. For MovieLens, `items="genres"` turns each
    rating into one event for each genre of the movie.
    """
    if name not in _PLACES:
        raise InputError(f"There is no data set {name!r}. There are {', '.join(_PLACES)}.")
    if items is not None and (items not in ("movies", "genres") or not name.startswith("ml-")):
        raise InputError(f"items is 'movies' or 'genres', for MovieLens only, not {items!r}.")
    source = _downloaded(name) if path is None else _located(name, Path(path))
    with quiet():
        log = read_events(taggings(source) if name == "lastfm-2k" else published_log(source, name))
        return _by_genre(log) if items == "genres" else log


def holds(folder: Path, name: str) -> bool:
    """Whether a folder of several data sets has this one, and not just a sample of it."""
    return any((folder / place).exists() for place in _PLACES[name] if place != _SAMPLE)


def cache_folder() -> Path:
    import pooch

    return Path(os.environ.get(CACHE_VARIABLE) or pooch.os_cache("driftrec"))


def _located(name: str, path: Path) -> Path:
    found = next((path / place for place in _PLACES[name] if (path / place).exists()), path)
    if found.name == _SAMPLE != path.name:
        notice(f"Reading {found}, which is only a sample of {name}.")
    return found


def _downloaded(name: str) -> Path:
    import pooch

    if name not in _DOWNLOADS:
        raise InputError(f"{name} cannot be downloaded by name. Give the path of your copy.")
    download, cache = _DOWNLOADS[name], cache_folder()
    file = cache / download.url.rpartition("/")[2]
    if not file.exists():
        notice(f"Downloading {name} to {cache}. It is published {download.terms}.")
    try:
        return Path(pooch.retrieve(download.url, download.checksum, file.name, cache))
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot download {name} from {download.url} ({error}). "
            "Fetch it yourself, and give its path."
        ) from error


def _by_genre(log: EventLog) -> EventLog:
    if log.item_attributes is None:
        raise InputError("Genres as items need the file of movies beside the file of ratings.")
    genres = log.item_attributes.table.select(item=ID, genre="genres").explode("genre")
    events = log.to_frame().join(genres, on="item", maintain_order="left_right")
    by_genre = read_events(events.select("user", "time", item=pl.col("genre")))
    return replace(by_genre, user_attributes=log.user_attributes, reader=log.reader)
