"""The SQLite file: the catalogue, the entries that follow it, and the ids already seen.

Only the table `journal` ever holds an id in the clear, and `advance` frees it whole.
"""

import sqlite3
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from pydantic_core import from_json, to_json

from driftrec.errors import InputError
from driftrec.serving.refusals import Refusal
from driftrec.serving.state.entries import Catalogue, Entry, Kind

FORMAT = 1
NAME = "journal.sqlite"
_APPLICATION = int.from_bytes(b"drec")
_ENTRIES = "(position INTEGER PRIMARY KEY, kind TEXT, events INTEGER, body BLOB)"
_SCHEMA = f"""
    PRAGMA page_size = 1024;  -- each new id rewrites a page somewhere
    BEGIN;
    PRAGMA application_id = {_APPLICATION};
    PRAGMA user_version = {FORMAT};
    CREATE TABLE catalogue (one INTEGER PRIMARY KEY, body TEXT);
    CREATE TABLE journal {_ENTRIES};
    CREATE TABLE event_ids (mark INTEGER PRIMARY KEY, checksum INTEGER);  -- NULL once erased
    CREATE TABLE erased_users (mark INTEGER PRIMARY KEY);
    COMMIT;
"""
_SETTINGS = """
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    PRAGMA fullfsync = ON;
    PRAGMA secure_delete = ON;
    PRAGMA temp_store = MEMORY;
    PRAGMA cache_size = -16384;
    PRAGMA wal_autocheckpoint = 16384;
"""
# Lists go in as JSON. A statement for each row would wait for the GIL once for each row.
_LISTED = "(SELECT value FROM json_each(?))"


@dataclass(frozen=True)
class Backlog:
    """What the journal holds beyond the snapshot. A position of 0 stands for none."""

    head: int
    entries: int = 0
    events: int = 0
    erasure: int = 0
    refit: int = 0

    def after(self, position: int, kind: str, events: int) -> "Backlog":
        erasure = position if kind == Kind.ERASE else self.erasure
        refit = position if kind == Kind.REFIT else self.refit
        return Backlog(position, self.entries + 1, self.events + events, erasure, refit)


class Journal:
    """The one writer. Its caller takes care that one thread uses it at a time."""

    def __init__(self, folder: Path) -> None:
        (folder / NAME).touch(0o600)
        self._database = _connect(folder, create=True)
        self._database.executescript(_SETTINGS)
        self.backlog = Backlog(0)
        self.accepted = 0
        """How many events there have been in all."""
        self.found = _catalogue(self._database)
        """The catalogue, or None in a state that has not begun."""
        self._take_stock()

    @property
    def catalogue(self) -> Catalogue:
        assert self.found is not None
        return self.found

    def close(self) -> None:
        self._database.close()

    def append(self, kind: Kind, body: Any, ids: Mapping[int, int | None] | None = None) -> Entry:
        """Put an entry on disk, together with the checksums of events' ids."""
        position, events = self.backlog.head + 1, len(body) if kind is Kind.EVENTS else 0
        with self._transaction() as run:
            run("INSERT INTO journal VALUES (?, ?, ?, ?)", (position, kind, events, to_json(body)))
            if ids:
                pairs = "SELECT CAST(key AS INTEGER), value FROM json_each(?)"
                run(f"INSERT OR REPLACE INTO event_ids {pairs}", (_text(ids),))
            if kind is Kind.ERASE:
                run("INSERT OR IGNORE INTO erased_users VALUES (?)", self.catalogue.marks([body]))
        self.backlog = self.backlog.after(position, kind, events)
        self.accepted += events
        return Entry(position, kind, body)

    def retract(self, kind: Kind, first: int, last: int, ids: Collection[int] = ()) -> None:
        """Take back entries that could not be carried out."""
        with self._transaction() as run:
            chosen = "kind = ? AND position BETWEEN ? AND ?"
            run(f"DELETE FROM journal WHERE {chosen}", (kind, first, last))
            run(f"DELETE FROM event_ids WHERE mark IN {_LISTED}", (_text(list(ids)),))
        self._take_stock()

    def checksums(self, marks: list[int]) -> dict[int, int | None]:
        """The checksum of each of these event ids that has been seen."""
        query = f"SELECT mark, checksum FROM event_ids WHERE mark IN {_LISTED}"
        return dict(self._database.execute(query, (_text(marks),))) if marks else {}

    def erased_users(self) -> set[int]:
        return {mark for (mark,) in self._database.execute("SELECT mark FROM erased_users")}

    def advance(self, catalogue: Catalogue, refit: bool = False) -> None:
        """In one step, adopt a catalogue, drop the entries that it covers, and ask for a refit."""
        with self._transaction() as run:
            run("INSERT OR REPLACE INTO catalogue VALUES (1, ?)", (catalogue.model_dump_json(),))
            # A page that lives on can keep stale copies of rows. A freed page is zeroed.
            run(f"CREATE TABLE kept {_ENTRIES}")
            run("INSERT INTO kept SELECT * FROM journal WHERE position > ?", (catalogue.position,))
            run("DROP TABLE journal")
            run("ALTER TABLE kept RENAME TO journal")
            if refit:
                row = (self.backlog.head + 1, Kind.REFIT, to_json(None))
                run("INSERT INTO journal VALUES (?, ?, 0, ?)", row)
        self.found = catalogue
        self._take_stock()

    def scrub(self) -> bool:
        """Empty the write-ahead log of old pages. False if a reader was in the way."""
        with _storing():
            return not self._database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]

    def _take_stock(self) -> None:
        if self.found:
            backlog, head = Backlog(self.found.position), self.backlog.head
            for row in self._database.execute("SELECT position, kind, events FROM journal"):
                backlog = backlog.after(*row)
            self.backlog = Backlog(**{**vars(backlog), "head": max(head, backlog.head)})
            self.accepted = self.found.events + backlog.events

    @contextmanager
    def _transaction(self) -> Iterator[Any]:
        with _storing(), self._database:
            self._database.execute("BEGIN IMMEDIATE")
            yield self._database.execute


class View(NamedTuple):
    """A catalogue and the entries after it, as they were at one moment."""

    catalogue: Catalogue
    rows: list[tuple[int, str, bytes]]

    def entries(self) -> Iterator[Entry]:
        return (Entry(position, Kind(kind), from_json(body)) for position, kind, body in self.rows)


def view(folder: Path, after: int = 0, until: int = 2**62, naming: str | None = None) -> View:
    """Read from any thread or process. `naming` leaves out entries that do not hold that text."""
    query = "SELECT position, kind, body FROM journal WHERE position > ? AND position <= ?"
    values: list[object] = [after, until]
    if naming is not None:
        query, values = f"{query} AND instr(body, ?)", [*values, to_json(naming)]
    with closing(_connect(folder)) as database:
        database.execute("BEGIN")
        if (catalogue := _catalogue(database)) is None:
            raise InputError(f"{folder} holds no state of `driftrec serve` yet.")
        return View(catalogue, database.execute(f"{query} ORDER BY position", values).fetchall())


def _connect(folder: Path, create: bool = False) -> sqlite3.Connection:
    path = folder / NAME
    if not path.is_file():
        raise InputError(f"{folder} is not a state directory of `driftrec serve`.")
    database = sqlite3.connect(path, timeout=2, isolation_level=None, check_same_thread=False)
    try:
        if create and not database.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
            database.executescript(_SCHEMA)
        if database.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION:
            raise InputError(f"{path} is not a journal of `driftrec serve`.")
        if (found := database.execute("PRAGMA user_version").fetchone()[0]) > FORMAT:
            raise InputError(
                f"{folder} has format {found}, and this release reads format {FORMAT}. "
                "Upgrade driftrec."
            )
    except (sqlite3.Error, InputError) as error:
        database.close()
        if isinstance(error, InputError):
            raise
        raise InputError(f"Cannot open {path}: {error}.") from error
    return database


def _catalogue(database: sqlite3.Connection) -> Catalogue | None:
    row = database.execute("SELECT body FROM catalogue").fetchone()
    return Catalogue.model_validate_json(row[0]) if row else None


def _text(value: object) -> str:
    return to_json(value).decode()


@contextmanager
def _storing() -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError as error:
        message = f"The journal cannot be written ({error}). Is the disk full? Nothing was taken."
        raise Refusal(507, message) from error
