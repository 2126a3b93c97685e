"""The one SQL store of events, labels and decisions, and its transactions."""

import contextlib
import queue
import threading
import time
from collections.abc import Iterator, Sequence
from typing import Literal

from filelock import FileLock

from riskweave.errors import Unavailable
from riskweave.settings import Settings
from riskweave.store.database import Database, PostgreSQL, SQLite
from riskweave.store.decisions import DecisionLog
from riskweave.store.due import DueWork
from riskweave.store.events import EventLog, column_sql
from riskweave.store.links import Column, Derived
from riskweave.store.lookups import Lookups
from riskweave.store.migrations import migrate
from riskweave.store.notes import read_note, write_note
from riskweave.tables.schema import TABLES

# Served traffic; `history load`; the data that `run` trained on; simulated data from either of those.
Origin = Literal["live", "load", "run", "simulated"]

_DAY_US = 86_400_000_000
_ROWS_PER_PRUNE = 20_000


class Transaction:
    def __init__(self, database: Database, *, writable: bool = False) -> None:
        self._database = database
        committed = database.run("SELECT max(arrival) FROM commits").fetchone()[0] or 0
        # Numbered by the clock, so that a store that is restored from a backup never uses a number again.
        self.arrival = max(committed + 1, time.time_ns() // 1000)
        self.events = EventLog(database, self.arrival)
        self.lookups = Lookups(database, committed, writable=writable)
        self.due = DueWork(database)
        self.decisions = DecisionLog(database, self.arrival)

    def note(self, name: str) -> str | None:
        return read_note(self._database, name)

    def set_note(self, name: str, value: str) -> None:
        write_note(self._database, name, value)


class Store:
    """Safe to share between threads, and between processes that open the same store."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._idle: queue.LifoQueue[Database] = queue.LifoQueue()
        self._writer = threading.Lock()  # SQLite's own waiting polls, and is slow
        with FileLock(settings.folder("store") / "opening.lock"), self._connection() as database:
            migrate(database)
        with self.reading() as work:
            self.identity = str(work.note("identity"))

    @contextlib.contextmanager
    def reading(self) -> Iterator[Transaction]:
        """A snapshot, which holds up no writer."""
        with self._transaction(write=False) as database:
            yield Transaction(database)

    @contextlib.contextmanager
    def writing(self, origin: Origin) -> Iterator[Transaction]:
        """All of it is on disk when the block ends, or none of it."""
        with self._transaction(write=True) as database:
            work = Transaction(database, writable=True)
            yield work
            commit = [work.arrival, time.time_ns() // 1000, origin]
            database.run("INSERT INTO commits VALUES (?, ?, ?)", commit)

    def index(self, table: str, column: Column) -> int:
        """Make it quick to read what is new for one value of a column. Returns the last arrival that this covers."""
        with self._transaction(write=True) as database:
            lookups = Transaction(database, writable=True).lookups
            if isinstance(column, Derived):
                lookups.link(table, column)
            else:
                key = column_sql(database, table, column)
                name = f'"{table}_by_{column.encode().hex() if column != column.lower() else column}"'
                database.run(f"CREATE INDEX IF NOT EXISTS {name} ON {table} ({key}, touched) WHERE {key} IS NOT NULL")
            return lookups.committed

    def has_commit(self, arrival: int) -> bool:
        with self._transaction(write=False) as database:
            return database.run("SELECT 1 FROM commits WHERE arrival = ?", [arrival]).fetchone() is not None

    def prune(self) -> int:
        """Delete some of what arrived before the retention period, and say how many rows went."""
        oldest = time.time_ns() // 1000 - self._settings.retention_days * _DAY_US
        with self._transaction(write=False) as database:
            first = database.run("SELECT arrival, received FROM commits ORDER BY arrival LIMIT 1001").fetchall()
        expired = [arrival for arrival, received in first[:-1] if received < oldest]  # the last keeps the count
        deleted = 0
        while expired and deleted < _ROWS_PER_PRUNE:
            with self._transaction(write=True) as database:
                arrival = expired.pop(0)
                for table in (*TABLES, "links", "decisions", "commits"):
                    deleted += database.run(f"DELETE FROM {table} WHERE arrival = ?", [arrival]).rowcount
        return deleted

    def forget_simulated(self, tables: Sequence[str], levels: Sequence[str]) -> None:
        with self._transaction(write=True) as database:
            simulated = "arrival IN (SELECT arrival FROM commits WHERE origin = 'simulated')"
            for table in tables:
                if TABLES[table].keyed:
                    database.run(f"DELETE FROM links WHERE {simulated} AND id IN (SELECT id FROM {table})")
                database.run(f"DELETE FROM {table} WHERE {simulated}")
            for level in levels:
                database.run(f"DELETE FROM labels WHERE level = ? AND {simulated}", [level])

    def close(self) -> None:
        while not self._idle.empty():
            self._idle.get().close()

    @contextlib.contextmanager
    def _transaction(self, *, write: bool) -> Iterator[Database]:
        with self._writer if write else contextlib.nullcontext(), self._connection() as database:
            database.begin(write=write)
            yield database
            database.run("COMMIT")

    @contextlib.contextmanager
    def _connection(self) -> Iterator[Database]:
        """A connection that saw an error is closed, which rolls its work back."""
        try:
            database = self._idle.get_nowait()
        except queue.Empty:
            database = self._connect()
        try:
            yield database
        except BaseException as error:
            database.close()
            if isinstance(error, database.errors):
                self.close()
                raise Unavailable(f"The store cannot be used just now: {error}") from error
            raise
        self._idle.put(database)

    def _connect(self) -> Database:
        if not self._settings.store_url:
            return SQLite(self._settings.folder("store") / "store.db")
        try:
            return PostgreSQL(self._settings.store_url)
        except ConnectionError as error:
            raise Unavailable(f"Cannot reach the store at RISKWEAVE_STORE_URL: {error}") from error
