"""The decision log: every answer, with the inputs and the model version that gave it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import orjson

from riskweave.store.database import Database, json
from riskweave.store.notes import read_note, write_note


class Logged(NamedTuple):
    decision: dict[str, Any]
    inputs: bytes


class DecisionLog:
    def __init__(self, database: Database, arrival: int) -> None:
        self._database = database
        self._arrival = arrival

    def add(self, family: str, entries: Sequence[Logged], times: Sequence[int]) -> None:
        start = int(read_note(self._database, "position") or 0) + 1
        rows = [
            (
                *(position, decision["decision_id"], family, decision["level"], decision["id"], time),
                *(decision["score"], decision["decision"], decision["model_version"], None),
                *(orjson.dumps(decision), inputs, self._arrival),
            )
            for position, ((decision, inputs), time) in enumerate(zip(entries, times, strict=True), start)
        ]
        self._database.insert("decisions", 13, rows)
        write_note(self._database, "position", str(start + len(rows) - 1))

    def find(self, decision_ids: Sequence[str]) -> dict[str, Logged]:
        if not decision_ids:
            return {}
        rows = self._database.run(
            f"SELECT decision_id, body, inputs FROM {self._database.keys} CROSS JOIN decisions"
            " WHERE decision_id = wanted.key",
            [json(decision_ids)],
        )
        return {key: Logged(orjson.loads(body), inputs) for key, body, inputs in rows}

    def after(self, cursor: int, limit: int) -> tuple[list[dict[str, Any]], int]:
        """Decisions in the order of their commits, so a reader that keeps its cursor misses none."""
        statement = "SELECT position, body FROM decisions WHERE position > ? ORDER BY position LIMIT ?"
        rows = self._database.run(statement, [cursor, limit]).fetchall()
        return [orjson.loads(body) for _, body in rows], rows[-1][0] if rows else cursor

    def last_served(self, family: str) -> int | None:
        """When the family's latest decision was logged, in microseconds."""
        row = self._database.run(
            "SELECT received FROM commits WHERE arrival ="
            " (SELECT arrival FROM decisions WHERE family = ? ORDER BY position DESC LIMIT 1)",
            [family],
        ).fetchone()
        return row[0] if row else None
