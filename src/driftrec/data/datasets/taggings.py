"""The Last.fm taggings of HetRec 2011: who tagged which artist, and on which day."""

from pathlib import Path

import polars as pl

from driftrec.data.reading.files import find_document
from driftrec.data.reading.sources import clear_errors
from driftrec.data.reading.table import Table
from driftrec.errors import InputError

_FILE = "user_taggedartists.dat"
_HEADER = b"userID\tartistID\ttagID\tday\tmonth\tyear"


def taggings(path: Path) -> Table:
    """An event for each tag that a user gave an artist, from the archive, folder or file."""
    with clear_errors(path):
        document = find_document(path, lambda name: name == _FILE)
        if not document.head.startswith(_HEADER):
            raise InputError(f"{path} does not hold the {_FILE} of lastfm-2k.")
        rows = pl.read_csv(document.place, separator="\t", quote_char=None, glob=False)
        when = pl.datetime("year", "month", "day")
        return Table(
            document.name, rows.select(user="userID", item="artistID", time=when), first_row=2
        )
