"""Events and labels in the store.

Every row notes the commit that it arrived in. An event also notes the last commit that `touched`
it with a label or a reading, so one index range finds everything that a profile lacks.
"""

from collections.abc import Iterator, Sequence
from functools import cache

import orjson
import xxhash

from riskweave.store.database import Database, json
from riskweave.tables.rows import Rows
from riskweave.tables.schema import TABLES

_LABELLED = {"transaction": "transactions", "session": "sessions", "post": "posts", "comment": "comments"}
_READINGS = {"touches": "sessions", "motion": "sessions"}


@cache
def columns_sql(table: str) -> str:
    return ", ".join(f'e."{name}"' for name in (*TABLES[table].names, "extra"))


def column_sql(database: Database, table: str, column: str, prefix: str = "") -> str:
    """A schema column, or one of the user's own, whose name the config has checked."""
    return f'{prefix}"{column}"' if column in TABLES[table].names else database.field(f"{prefix}extra", column)


class EventLog:
    """Rows are tuples, as `tables.requests` makes them. Writes belong to the commit `arrival`."""

    def __init__(self, database: Database, arrival: int) -> None:
        self._database = database
        self.arrival = arrival

    def stored(self, table: str, ids: Sequence[str]) -> dict[str, tuple]:
        return {row[0]: row for row in self._select(table, "id", ids)}

    def matching(self, table: str, column: str, keys: Sequence[str]) -> Rows:
        return Rows.from_tuples(table, self._select(table, column, keys))

    def _select(self, table: str, column: str, keys: Sequence[str]) -> list[tuple]:
        if not keys:
            return []
        source = f'{self._database.keys} CROSS JOIN {table} e WHERE e."{column}" = wanted.key'
        return self._database.run(f"SELECT {columns_sql(table)} FROM {source}", [json(keys)]).fetchall()

    def labels_of(self, level: str, ids: Sequence[str]) -> list[tuple]:
        source = f"{self._database.keys} CROSS JOIN labels e WHERE e.level = ? AND e.id = wanted.key"
        return self._database.run(f"SELECT {columns_sql('labels')} FROM {source}", [json(ids), level]).fetchall()

    def add(self, table: str, rows: Sequence[tuple]) -> int:
        """Store the rows that are new, and say how many those were. A stored row is never replaced."""
        if not rows:
            return 0
        arrival, width = self.arrival, len(rows[0])
        if TABLES[table].keyed:
            marks = (arrival, arrival, arrival)
            return self._database.insert(table, width + 3, [row + marks for row in rows])
        digested = [(*row, arrival, xxhash.xxh3_64_intdigest(orjson.dumps(row)) >> 1) for row in rows]
        added = self._database.insert(table, width + 2, digested)
        if added and table in _READINGS:
            self._touch(_READINGS[table], {row[0] for row in rows}, f"touched = {arrival}, revised = {arrival}")
        if added and table == "labels":
            for level in {row[0] for row in rows} & _LABELLED.keys():
                ids = {row[1] for row in rows if row[0] == level}
                for touched in (_LABELLED[level], "links"):
                    self._touch(touched, ids, f"touched = {arrival}")
        return added

    def _touch(self, table: str, ids: set[str], change: str) -> None:
        wanted = f"id IN (SELECT key FROM {self._database.keys})"
        self._database.run(f"UPDATE {table} SET {change} WHERE {wanted}", [json(list(ids))])

    def scan(self, table: str, origins: Sequence[str], commits: int = 20) -> Iterator[list[tuple]]:
        """All rows that came from the given origins, in pieces."""
        database = self._database
        chosen = f"origin IN (SELECT key FROM {database.keys})"
        arrivals = [
            row[0] for row in database.run(f"SELECT arrival FROM commits WHERE {chosen} ORDER BY 1", [json(origins)])
        ]
        step = max(commits, len(arrivals) // 1000)
        for at in range(0, len(arrivals), step):
            first, last = arrivals[at], arrivals[at : at + step][-1]
            yield database.run(
                f"SELECT {columns_sql(table)} FROM commits c CROSS JOIN {table} e"
                f" WHERE c.arrival BETWEEN ? AND ? AND {chosen} AND e.arrival = c.arrival",
                [first, last, json(origins)],
            ).fetchall()
