"""Features of the event itself: its time, its categories, and the user's own columns."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from riskweave.families.payments import explain
from riskweave.families.payments.config import PaymentsConfig
from riskweave.families.payments.features.entities import day_angle
from riskweave.families.payments.schema import LEVELS, Schema
from riskweave.features.profiles import History
from riskweave.features.sheet import Sheet
from riskweave.features.windows import DAY, HOUR, SECOND
from riskweave.tables.rows import NO_TIME, Rows, numbered, positions
from riskweave.tables.schema import INSTANT


@dataclass(frozen=True)
class Context:
    """For each subject, a row of each event table. What the subject cannot see is absent."""

    table: str
    subjects: Rows
    rows: dict[str, Rows]
    session: np.ndarray

    def value(self, table: str, column: str) -> np.ndarray:
        """Payments and sessions share the account, and stand in for each other's device."""
        if column == "account":
            return self.subjects["account"]
        own = self.rows[table][column]
        if column == "device":
            other = self.rows["sessions" if table == "transactions" else "transactions"][column]
            return np.where(np.equal(own, np.array(None)), other, own)
        return own


def context_of(level: str, subjects: Rows, history: History, schema: Schema) -> Context:
    if level == "session":
        nothing = Rows.from_tuples("transactions", []).at(np.full(len(subjects), -1))
        return Context("sessions", subjects, {"transactions": nothing, "sessions": subjects}, subjects["id"])
    session = subjects["session"]
    found = history.rows("sessions", "id", list(numbered(session)) if schema.has("sessions") else [])
    row = positions(session, numbered(found["id"]))
    began = np.where(found["start"] == NO_TIME, found["time"], found["start"])
    row[np.append(began, NO_TIME)[row] > subjects["time"]] = -1
    return Context("transactions", subjects, {"transactions": subjects, "sessions": found.at(row)}, session)


def add_context(sheet: Sheet, context: Context, config: PaymentsConfig, schema: Schema) -> None:
    time = context.subjects["time"]
    local = _local(time, config.timezone)
    angle = day_angle(local)
    clock = {"hour_sine": np.sin(angle), "hour_cosine": np.cos(angle), "weekend": (local // DAY + 3) % 7 >= 5}
    sheet.add(explain.TIME_OF_DAY, clock, (local % DAY // HOUR).astype(float))
    if all(schema.has(table) for table in LEVELS.values()):
        is_session = np.full(len(time), float(context.table == "sessions"))
        sheet.add(explain.LEVEL, {"is_session": is_session}, is_session)
    if schema.has("sessions", "start"):
        start = context.rows["sessions"]["start"]
        seconds = np.where(start == NO_TIME, np.nan, (time - start) / SECOND)
        sheet.add(explain.SESSION_AGE, {"session_seconds": seconds}, seconds)
    for table, categories in schema.categories.items():
        for column, words in categories.items():
            word = _word_of(context.rows[table][column], words)
            flags = {f"{table}_{column}={name}": word == at for at, name in enumerate([*words, "(other)"])}
            sheet.add(explain.category(table, column, tuple(words)), flags, word, absent=np.isnan(word))
        for column, kind in config.table(table).features.items():
            if kind == "number":
                numbers = _numbers(context.rows[table][column])
                sheet.add(explain.number(column, table), {f"{table}_{column}": numbers}, numbers)


def _local(time: np.ndarray, zone: str) -> np.ndarray:
    if zone == "UTC":
        return time
    clock = pl.Series(time).cast(INSTANT).dt.convert_time_zone(zone).dt.replace_time_zone(None)
    return clock.dt.epoch("us").to_numpy()


def _word_of(values: np.ndarray, words: list[str]) -> np.ndarray:
    distinct = numbered(values)
    found = [words.index(value.lower()) if value.lower() in words else len(words) for value in distinct]
    return np.array([*found, np.nan])[positions(values, distinct)]


def _numbers(texts: np.ndarray) -> np.ndarray:
    """Text that was stored before its column was listed may be no number, and is masked."""
    return pl.Series(texts.tolist(), dtype=pl.String).cast(pl.Float64, strict=False).to_numpy()
