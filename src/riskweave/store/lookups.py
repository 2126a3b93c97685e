"""What features read from the store: an entity's events since its profile, around a moment, or within a period."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from riskweave.store.database import Database, json
from riskweave.store.events import column_sql, columns_sql
from riskweave.store.links import Column, Derived
from riskweave.store.notes import read_note, write_note
from riskweave.tables.rows import Rows, numbered, positions

_MARKS = ("@arrival", "@touched", "@revised")
_COMMITS_AT_ONCE = 50


class _Source(NamedTuple):
    """Where a column's keys are, in SQL: in the events `e` themselves, or in their links."""

    holder: str
    alias: str
    key: str
    scope: str = ""  # a condition on the holder
    join: str = ""  # from the holder to `e`
    joined: str = ""  # the conditions of both


class Lookups:
    def __init__(self, database: Database, committed: int, *, writable: bool) -> None:
        self._database = database
        self._writable = writable
        self.committed = committed

    def link(self, table: str, column: Column) -> None:
        """Index the events that a derived column has not seen. A reader takes the index as it is."""
        if not isinstance(column, Derived) or not self._writable:
            return
        run, note = self._database.run, f"links.{column.name}"
        start = seen = int(read_note(self._database, note) or 0)
        pending = f"SELECT DISTINCT arrival FROM {table} WHERE arrival > ? ORDER BY 1 LIMIT {_COMMITS_AT_ONCE}"
        while arrivals := run(pending, [seen]).fetchall():
            statement = f"SELECT {_marked(table)} FROM {table} e WHERE arrival > ? AND arrival <= ?"
            events = Rows.from_tuples(table, run(statement, [seen, arrivals[-1][0]]).fetchall(), _MARKS)
            rows, keys = column.keys(events)
            fields = (events[name][rows].tolist() for name in ("time", "id", "@touched", "@arrival"))
            self._database.insert(
                "links", 6, sorted(zip([column.name] * len(rows), keys.tolist(), *fields, strict=True))
            )
            seen = arrivals[-1][0]
        if seen > start:
            write_note(self._database, note, str(seen))

    def since(
        self, table: str, column: Column, level: str | None, keys: list[str], after: np.ndarray
    ) -> tuple[Rows, np.ndarray, Rows]:
        """Each key's events that were touched after an arrival, with `@entity`, the position of the key.

        Then their labels, and before those the position of each one's event.
        """
        database = self._database
        source = self._source(table, column)
        found = database.run(
            f"SELECT {_marked(table)}, wanted.key FROM {database.pairs} CROSS JOIN {source.holder}{source.join}"
            f" WHERE {source.key} = wanted.key AND {source.alias}.touched > wanted.after{source.joined}",
            [json(dict(zip(keys, np.maximum(after, 0).tolist(), strict=True)))],
        ).fetchall()
        entity = positions(np.array([row[-1] for row in found], object), numbered(np.array(keys, object)))
        events = Rows.from_tuples(table, found, _MARKS).adding(**{"@entity": entity})
        ids, labels = numbered(events["id"]), []
        if level and ids:
            labels = database.run(
                f"SELECT wanted.after, l.known_at, l.label, l.arrival FROM {database.pairs} CROSS JOIN labels l"
                " WHERE l.level = ? AND l.id = wanted.key AND l.known_at IS NOT NULL",
                [json(ids), level],
            ).fetchall()
        if len(ids) < len(found):  # an event that is under several of the keys has its labels under each
            places: list[list[int]] = [[] for _ in ids]
            for at, row in enumerate(found):
                places[ids[row[0]]].append(at)
            labels = [(at, *label[1:]) for label in labels for at in places[label[0]]]
        event, known, label, arrival = np.array(labels, np.int64).reshape(-1, 4).T
        return events, event, Rows(len(labels), {"known_at": known, "label": label, "@arrival": arrival}.__getitem__)

    def around(
        self, table: str, column: Column, moments: Sequence[tuple[str, int, int]], before: int, after: int
    ) -> list[tuple]:
        """At least the nearest events on either side of each (key, time, until), each followed by its key."""
        source = self._source(table, column)
        time, own = f"{source.alias}.time", f"FROM {source.holder} WHERE {source.key} = ?{source.scope}"
        oldest = f"(SELECT {time} {own} AND {time} < ? ORDER BY {time} DESC LIMIT 1 OFFSET {max(before - 1, 0)})"
        newest = (
            f"(SELECT {time} {own} AND {time} > ? AND {time} < ? ORDER BY {time} LIMIT 1 OFFSET {max(after - 1, 0)})"
        )
        statement = (
            f"SELECT {columns_sql(table)} FROM {source.holder}{source.join} WHERE {source.key} = ?{source.joined}"
            f" AND {time} BETWEEN coalesce({oldest}, 0) AND coalesce({newest}, ?)"
        )
        found: set[tuple] = set()
        for value, at, until in set(moments):
            last = max(at, until) if after else at
            found.update(
                (*row, value) for row in self._database.run(statement, [value, value, at, value, at, last, last])
            )
        return list(found)

    def between(self, table: str, start: int, end: int) -> Rows:
        statement = f"SELECT {columns_sql(table)} FROM {table} e WHERE time >= ? AND time < ?"
        return Rows.from_tuples(table, self._database.run(statement, [start, end]).fetchall())

    def whole(self, table: str) -> Rows:
        return Rows.from_tuples(table, self._database.run(f"SELECT {columns_sql(table)} FROM {table} e").fetchall())

    def next_time(self, tables: Sequence[str], start: int) -> int | None:
        """Of the first event from `start` on."""
        return min(self._each(tables, "SELECT min(time) FROM {} WHERE time >= ?", [start]), default=None)

    def last_time(self, tables: Sequence[str]) -> int | None:
        return max(self._each(tables, "SELECT max(time) FROM {}"), default=None)

    def last_received(self, tables: Sequence[str]) -> int | None:
        """By the wall clock."""
        statement = "SELECT max(received) FROM commits WHERE arrival = (SELECT max(arrival) FROM {})"
        return max(self._each(tables, statement), default=None)

    def touched(self, table: str, column: Column, least_events: int) -> dict[str, int]:
        """Every key with so many events, and the last arrival that concerns it."""
        holder, _, key, scope, *_ = self._source(table, column)
        where = f"WHERE {key} IS NOT NULL{scope} GROUP BY 1 HAVING count(*) >= {least_events}"
        return dict(self._database.run(f"SELECT {key}, max(touched) FROM {holder} {where}"))

    def latest_keys(self, table: str, column: Column, events: int) -> list[str]:
        """Those of the events that arrived last, newest first."""
        holder, _, key, scope, *_ = self._source(table, column)
        statement = f"SELECT {key} FROM {holder} WHERE TRUE{scope} ORDER BY arrival DESC LIMIT {events}"
        return [key for (key,) in dict.fromkeys(self._database.run(statement)) if key is not None]

    def _each(self, tables: Sequence[str], statement: str, parameters: Sequence[int] = ()) -> list[int]:
        values = (self._database.run(statement.format(table), parameters).fetchone()[0] for table in tables)
        return [value for value in values if value is not None]

    def _source(self, table: str, column: Column) -> _Source:
        if isinstance(column, Derived):
            scope = f" AND k.definition = '{column.name}'"
            return _Source("links k", "k", "k.key", scope, f" CROSS JOIN {table} e", f"{scope} AND e.id = k.id")
        return _Source(f"{table} e", "e", column_sql(self._database, table, column, "e."))


def _marked(table: str) -> str:
    return f"{columns_sql(table)}, e.arrival, e.touched, e.revised"
