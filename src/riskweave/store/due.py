"""Decisions that are owed later. They are noted with the first answer, so a restart loses none."""

from collections.abc import Sequence

from riskweave.store.database import Database, json


class DueWork:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, family: str, level: str, ids: Sequence[str], times: Sequence[int]) -> None:
        self._database.insert("due", 4, [(family, level, *pair) for pair in zip(ids, times, strict=True)])

    def by(self, family: str, level: str, time: int, limit: int) -> list[str]:
        """The events whose own time is no later than `time`, oldest first."""
        statement = "SELECT id FROM due WHERE family = ? AND level = ? AND time <= ? ORDER BY time LIMIT ?"
        return [row[0] for row in self._database.run(statement, [family, level, time, limit])]

    def settle(self, family: str, level: str, ids: Sequence[str]) -> None:
        wanted = f"id IN (SELECT key FROM {self._database.keys})"
        self._database.run(f"DELETE FROM due WHERE family = ? AND level = ? AND {wanted}", [family, level, json(ids)])
