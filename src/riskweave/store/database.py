"""One connection to SQLite or PostgreSQL, behind the few calls on which they differ."""

import sqlite3
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Protocol

import orjson

_WAIT_S = 30


class Database(Protocol):
    """Statements use `?` for parameters. A list parameter is read as a table with `keys` or `pairs`."""

    errors: tuple[type[Exception], ...]  # those that mean it is out of reach, busy or full
    blob: str
    clustered: str  # stores a table in the order of its primary key, where that can be asked for
    keys: str  # a table `wanted(key)`, from one parameter of `json`
    pairs: str  # a table `wanted(key, after)`, likewise

    def run(self, statement: str, parameters: Sequence[Any] = ()) -> Any: ...

    def insert(self, table: str, width: int, rows: Iterable[tuple]) -> int:
        """Insert the rows whose key is new, and say how many those were."""

    def begin(self, *, write: bool) -> None:
        """Writers take turns, so the order of arrival is the order of commits."""

    def field(self, column: str, name: str) -> str:
        """One field of a JSON column."""

    def close(self) -> None: ...


def json(value: object) -> str:
    return orjson.dumps(value).decode()


class SQLite:
    errors: tuple[type[Exception], ...] = (sqlite3.OperationalError,)
    blob = "BLOB"
    clustered = " WITHOUT ROWID"
    keys = "(SELECT value AS key FROM json_each(?)) AS wanted"
    pairs = "(SELECT key, value AS after FROM json_each(?)) AS wanted"

    def __init__(self, path: Path) -> None:
        self._connection = sqlite3.connect(path, _WAIT_S, isolation_level=None, check_same_thread=False)
        for pragma in (
            "journal_mode=WAL",
            "synchronous=FULL",
            "cache_size=-262144",
            "wal_autocheckpoint=8000",
        ):
            self._connection.execute(f"PRAGMA {pragma}")

    def run(self, statement: str, parameters: Sequence[Any] = ()) -> Any:
        return self._connection.execute(statement, parameters)

    def insert(self, table: str, width: int, rows: Iterable[tuple]) -> int:
        statement = f"INSERT INTO {table} VALUES ({','.join('?' * width)}) ON CONFLICT DO NOTHING"
        return max(self._connection.executemany(statement, rows).rowcount, 0)

    def begin(self, *, write: bool) -> None:
        self.run("BEGIN IMMEDIATE" if write else "BEGIN")

    def field(self, column: str, name: str) -> str:
        return f"json_extract({column}, '$.{name}')"

    def close(self) -> None:
        self._connection.close()


class PostgreSQL:
    blob = "BYTEA"
    clustered = ""
    keys = "(SELECT value AS key FROM json_array_elements_text(?::json)) AS wanted"
    pairs = "(SELECT key, value::bigint AS after FROM json_each_text(?::json)) AS wanted"
    _WRITERS_LOCK = 0x5249534B57454156

    def __init__(self, url: str) -> None:
        import psycopg

        self.errors: tuple[type[Exception], ...] = (psycopg.OperationalError,)
        try:
            self._connection = psycopg.connect(url, autocommit=True, connect_timeout=5)
        except psycopg.OperationalError as error:
            raise ConnectionError(str(error).strip()) from error
        # Every lookup is by index, which the planner misjudges for a list that it cannot count.
        self.run(
            f"SET lock_timeout = '{_WAIT_S}s'; SET jit = off; SET enable_hashjoin = off; SET enable_mergejoin = off"
        )

    def run(self, statement: str, parameters: Sequence[Any] = ()) -> Any:
        return self._connection.execute(statement.replace("?", "%s"), parameters or None)

    def insert(self, table: str, width: int, rows: Iterable[tuple]) -> int:
        incoming = f"incoming_{table}"
        self.run(f"CREATE TEMPORARY TABLE IF NOT EXISTS {incoming} (LIKE {table}) ON COMMIT DELETE ROWS")
        with self._connection.cursor().copy(f"COPY {incoming} FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)
        moved = f"WITH moved AS (DELETE FROM {incoming} RETURNING *)"
        return self.run(f"{moved} INSERT INTO {table} SELECT * FROM moved ON CONFLICT DO NOTHING").rowcount

    def begin(self, *, write: bool) -> None:
        lock = f"BEGIN; SELECT pg_advisory_xact_lock({self._WRITERS_LOCK})"
        self.run(lock if write else "BEGIN ISOLATION LEVEL REPEATABLE READ")

    def field(self, column: str, name: str) -> str:
        return f"({column}::jsonb ->> '{name}')"

    def close(self) -> None:
        self._connection.close()
