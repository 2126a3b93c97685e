"""Events and labels in the store.

Every row notes the commit that it arrived in. An event also notes the last commit that `touched`
it with a label or a reading, so one index range finds everything that a profile lacks.
"""

from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np
import orjson
import xxhash

from riskweave.store.database import Database, json
from riskweave.tables.rows import Rows
from riskweave.tables.schema import TABLES

_LABELLED = {"transaction": "transactions", "session": "sessions", "post": "posts", "comment": "comments"}
_READINGS = {"touches": "sessions", "motion": "sessions"}
_MARKS = ("@arrival", "@touched", "@revised")


@cache
def _columns(table: str) -> str:
    return ", ".join(f'e."{name}"' for name in (*TABLES[table].names, "extra"))


def column_sql(database: Database, table: str, column: str, prefix: str = "") -> str:
    """A schema column, or one of the user's own, whose name the config has checked."""
    return f'{prefix}"{column}"' if column in TABLES[table].names else database.field(f"{prefix}extra", column)


class EventLog:
    """Rows are tuples, as `tables.requests` makes them. Writes belong to commit `committed + 1`."""

    def __init__(self, database: Database, committed: int) -> None:
        self._database = database
        self.committed = committed

    def stored(self, table: str, ids: Sequence[str]) -> dict[str, tuple]:
        return {row[0]: row for row in self._select(table, "id", ids)}

    def matching(self, table: str, column: str, keys: Sequence[str]) -> Rows:
        return Rows.from_tuples(table, self._select(table, column, keys))

    def _select(self, table: str, column: str, keys: Sequence[str]) -> list[tuple]:
        if not keys:
            return []
        source = f'{self._database.keys} CROSS JOIN {table} e WHERE e."{column}" = wanted.key'
        return self._database.run(f"SELECT {_columns(table)} FROM {source}", [json(keys)]).fetchall()

    def add(self, table: str, rows: Sequence[tuple]) -> int:
        """Store the rows that are new, and say how many those were. A stored row is never replaced."""
        if not rows:
            return 0
        arrival, width = self.committed + 1, len(rows[0])
        if TABLES[table].keyed:
            marks = (arrival, arrival, arrival)
            return self._database.insert(table, width + 3, [row + marks for row in rows])
        digested = [(*row, arrival, xxhash.xxh3_64_intdigest(orjson.dumps(row)) >> 1) for row in rows]
        added = self._database.insert(table, width + 2, digested)
        if added and table in _READINGS:
            self._touch(_READINGS[table], {row[0] for row in rows}, f"touched = {arrival}, revised = {arrival}")
        if added and table == "labels":
            for level in {row[0] for row in rows} & _LABELLED.keys():
                self._touch(_LABELLED[level], {row[1] for row in rows if row[0] == level}, f"touched = {arrival}")
        return added

    def _touch(self, table: str, ids: set[str], change: str) -> None:
        wanted = f"id IN (SELECT key FROM {self._database.keys})"
        self._database.run(f"UPDATE {table} SET {change} WHERE {wanted}", [json(list(ids))])

    def since(
        self, table: str, column: str, level: str | None, keys: list[str], after: np.ndarray
    ) -> tuple[Rows, np.ndarray, Rows]:
        """Each key's events that were touched after an arrival; and their labels, each with its event's position."""
        database = self._database
        wanted = json(dict(zip(keys, np.maximum(after, 0).tolist(), strict=True)))
        events = database.run(
            f"SELECT {_columns(table)}, e.arrival, e.touched, e.revised FROM {database.pairs} CROSS JOIN {table} e"
            f" WHERE {column_sql(database, table, column, 'e.')} = wanted.key AND e.touched > wanted.after",
            [wanted],
        ).fetchall()
        labels = []
        if level and events:
            labels = database.run(
                f"SELECT wanted.after, l.known_at, l.label, l.arrival FROM {database.pairs} CROSS JOIN labels l"
                " WHERE l.level = ? AND l.id = wanted.key AND l.known_at IS NOT NULL",
                [json({event[0]: at for at, event in enumerate(events)}), level],
            ).fetchall()
        event, known, label, arrival = np.array(labels, np.int64).reshape(-1, 4).T
        columns = {"known_at": known, "label": label, "@arrival": arrival}
        return Rows.from_tuples(table, events, _MARKS), event, Rows(len(labels), columns.__getitem__)

    def touched(self, table: str, column: str) -> dict[str, int]:
        """Every key of a column, and the last arrival that concerns it."""
        key = column_sql(self._database, table, column)
        return dict(self._database.run(f"SELECT {key}, max(touched) FROM {table} WHERE {key} IS NOT NULL GROUP BY 1"))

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
                f"SELECT {_columns(table)} FROM commits c CROSS JOIN {table} e"
                f" WHERE c.arrival BETWEEN ? AND ? AND {chosen} AND e.arrival = c.arrival",
                [first, last, json(origins)],
            ).fetchall()
