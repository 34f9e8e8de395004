"""From one table to the pairs of user and item whose ratings are asked for."""

import numpy as np
import polars as pl

from driftrec.data.clock import Clock
from driftrec.data.reader_settings import ReaderSettings
from driftrec.data.reading.cells import empty, load_columns
from driftrec.data.reading.columns import choose_columns
from driftrec.data.reading.id_columns import IdColumn
from driftrec.data.reading.names import NEEDED, SIDES
from driftrec.data.reading.set_aside import SetAside
from driftrec.data.reading.table import Table
from driftrec.data.reading.times import read_times


def table_pairs(
    table: Table, given: ReaderSettings, earlier: ReaderSettings, clock: Clock
) -> pl.DataFrame:
    """Answers must line up with what was asked, so only empty rows are left out."""
    chosen = choose_columns(table, given, earlier, NEEDED, SIDES)
    columns = load_columns(table, chosen, given.time_format or earlier.time_format)
    ids = {side: IdColumn.of(columns[side]) for side in SIDES}
    gaps = {side: gap for side in SIDES if (gap := ids[side].missing()) is not None}
    aside = SetAside(len(ids["user"].codes))
    aside.add(None, gaps["user"] & gaps["item"] if len(gaps) == len(SIDES) else None)
    for side, gap in gaps.items():
        lacking = gap if aside.kept is None else gap & aside.kept
        columns[side].refuse(pl.Series(lacking), f"is no {side}, and a pair needs one.")
    pairs = []
    for side in SIDES:
        texts, codes = ids[side].finish(aside.kept, side in earlier.decimal_ids)
        pairs.append(texts.decode(codes, side))

    ticks = pl.Series("time", [], pl.Int64).extend_constant(None, aside.rows)
    if "time" in columns:
        timed = SetAside(aside.rows, None if aside.kept is None else aside.kept.copy())
        timed.add(None, empty(columns["time"]))
        times = read_times(timed.blanked(columns["time"]), given.time_format, earlier, clock)
        rows = np.arange(timed.rows) if timed.kept is None else np.flatnonzero(timed.kept)
        ticks = ticks.scatter(rows, times.ticks) if len(rows) else ticks
    return pl.DataFrame([*pairs, ticks if aside.kept is None else ticks.filter(aside.kept)])
