"""Every event that the service holds: Parquet segments up to the snapshot, then the journal."""

import uuid
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path

import polars as pl

from driftrec.serving.state.entries import Entry, Kind, Segment
from driftrec.serving.state.journal import View, view

SCHEMA = pl.Schema(
    {
        "id": pl.String(),
        "user": pl.String(),
        "item": pl.String(),
        "time": pl.Int64(),
        "rating": pl.Float64(),
        "count": pl.Float64(),
    }
)
_ROWS_IN_A_SEGMENT = 2_000_000
_ATTEMPTS = 5


def events(folder: Path, training: bool, user: str | None = None) -> Iterator[pl.DataFrame]:
    """The events in order of arrival, part by part, with times as the model's clock has them.

    Safe beside a running server. Those of an erased user are left out even if still on disk.
    """
    for attempt in range(_ATTEMPTS):
        with ExitStack() as stack:
            seen = view(folder, naming=user)
            catalogue = seen.catalogue
            parts = [*(catalogue.training or [] if training else []), *catalogue.accepted]
            try:  # a file that is open outlives the next snapshot
                files = [stack.enter_context((folder / part.name).open("rb")) for part in parts]
            except FileNotFoundError:
                if attempt + 1 == _ATTEMPTS:
                    raise
                continue
            recent, erased = journalled(seen.entries())
            wanted = ~pl.col("user").is_in(erased)
            if user is not None:
                wanted &= pl.col("user") == user
                recent = recent.filter(pl.col("user") == user)
            for source in [*(pl.scan_parquet(f).filter(wanted) for f in files), recent.lazy()]:
                part = source.collect()
                yield part.with_columns(catalogue.clock.series(part["time"].to_numpy()))
            return


def journalled(entries: Iterable[Entry]) -> tuple[pl.DataFrame, list[str]]:
    """The events of these entries that no later one erases, and the users who are erased."""
    frames, rows, erased = [], [], []
    for entry in entries:
        if entry.kind is Kind.EVENTS:
            rows += entry.body
        if entry.kind is Kind.ERASE or len(rows) > 50_000:
            frames.append(_frame(rows))
            rows = []
        if entry.kind is Kind.ERASE:
            erased.append(entry.body)
            frames = [pl.concat(frames).filter(pl.col("user") != entry.body)]
    return pl.concat([*frames, _frame(rows)]), erased


def folded(folder: Path, seen: View, into: Path) -> tuple[list[Segment] | None, list[Segment]]:
    """The training and the accepted segments once these entries are taken in.

    New files are written `into` another folder, and the old ones are left as they are.
    """
    recent, erased = journalled(seen.entries())

    def purged(part: Segment) -> list[Segment]:
        source, gone = pl.scan_parquet(folder / part.name, glob=False), pl.col("user").is_in(erased)
        if not erased or not source.select(gone.any()).collect().item():
            return [part]
        return written(source.filter(~gone).collect(), into)

    training = seen.catalogue.training and [n for p in seen.catalogue.training for n in purged(p)]
    accepted = [new for part in seen.catalogue.accepted for new in purged(part)]
    # Joining parts of like size keeps the files few, and rewrites each event only a few times.
    while accepted and accepted[-1].rows <= min(2 * len(recent), _ROWS_IN_A_SEGMENT - len(recent)):
        last = accepted.pop()
        recent = pl.concat([read(last, folder, into), recent])
        (into / last.name).unlink(missing_ok=True)
    return training, accepted + written(recent, into)


def read(part: Segment, *folders: Path) -> pl.DataFrame:
    """A segment, from the first of these folders that has it."""
    paths = [folder / part.name for folder in folders]
    return pl.read_parquet(next(filter(Path.exists, paths), paths[0]), glob=False)


def written(frame: pl.DataFrame, folder: Path) -> list[Segment]:
    segments = []
    for part in frame.iter_slices(_ROWS_IN_A_SEGMENT):
        segments.append(Segment(f"events-{uuid.uuid4().hex}.parquet", len(part)))
        with (folder / segments[-1].name).open("wb") as file:
            part.write_parquet(file)
    return segments


def _frame(rows: list[list[object]]) -> pl.DataFrame:
    columns = zip(*rows, strict=True)
    return pl.DataFrame(dict(zip(SCHEMA, columns, strict=False)), SCHEMA)
