"""A data set as the only history, for training and for `score`."""

import copy
from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from riskweave.features.ledger import BEFORE_TIES, Ledger
from riskweave.features.ledger import table as stacked
from riskweave.features.profiles import NOTHING, Arrivals, Entity, Past, Profile
from riskweave.features.timeline import Moments, Nearest, nearest
from riskweave.store.links import Column, Derived
from riskweave.tables.dataset import Dataset
from riskweave.tables.rows import NO_TIME, Rows, numbered, positions

Profiles = Callable[[Entity, list[str]], list[Profile]]
_KEYED = {"@rank": pl.Int64, "@key": pl.String}


class DatasetHistory:
    """In a data set, an event arrives at its time, and a label when it is known.

    The history `during` a period takes profiles as they stood at its start, puts in ledgers only what arrived
    within it, and answers only for its subjects.
    """

    live = False

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset
        self._start, self._end = NO_TIME + 1, -(NO_TIME + 1)
        self._profiles: Profiles | None = None
        self._ledgers: dict[str, tuple[dict[str, int], dict[str, Ledger]]] = {}
        self._tables: dict[str, Rows] = {}
        self._keyed: dict[tuple[str, Column], pl.DataFrame] = {}
        self._timelines: dict[tuple[str, Column], tuple[dict[str, int], Ledger]] = {}
        self._indexes: dict[tuple[str, str], tuple[dict[str, int], np.ndarray, np.ndarray]] = {}

    def events(self, name: str) -> pl.DataFrame:
        """A table with the `@rank` that its rows need to be subjects."""
        return self.dataset[name].with_columns(pl.int_range(pl.len()).alias("@rank"))

    def rows(self, table: str, column: str, keys: Sequence[str]) -> Rows:
        frame = self.dataset[table]
        if (table, column) not in self._indexes:
            groups = frame.with_row_index("@row").group_by(column).agg("@row")
            sizes = groups["@row"].list.len().to_numpy()
            bounds = np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])
            members = groups["@row"].explode().drop_nulls().to_numpy()
            self._indexes[table, column] = (
                dict(zip(groups[column], range(len(sizes)), strict=True)),
                bounds,
                members,
            )
        known, bounds, members = self._indexes[table, column]
        found = [members[bounds[at] : bounds[at + 1]] for at in map(known.get, keys) if at is not None]
        return Rows.from_frame(frame[np.concatenate(found)] if found else frame.clear())

    def past(self, entity: Entity, keys: np.ndarray, table: str, subjects: Rows) -> Past:
        if entity.key not in self._ledgers:
            known, arrivals = self.arrivals(entity)
            profiles = self._profiles(entity, list(known)) if self._profiles else [NOTHING] * len(known)
            tail = arrivals.between(np.full(len(known), self._start - 1))
            self._ledgers[entity.key] = known, entity.ledgers(profiles, tail, self)
        known, ledgers = self._ledgers[entity.key]
        return Past(ledgers, _queries(keys, known, subjects, table == entity.table))

    def whole(self, table: str) -> Rows:
        if table not in self._tables:
            self._tables[table] = Rows.from_frame(self.dataset[table])
        return self._tables[table]

    def between(self, table: str, start: int, end: int) -> Rows:
        rows = self.whole(table)
        return rows.take(np.arange(*np.searchsorted(rows["time"], (start, end))))

    def nearest(self, table: str, column: Column, moments: Moments, before: int, after: int = 0) -> Nearest:
        rows = self.whole(table)
        if (table, column) not in self._timelines:
            keyed = Rows.from_frame(self._keys(table, column))
            known, row = numbered(keyed["@key"]), keyed["@rank"]
            self._timelines[table, column] = (
                known,
                Ledger(stacked(positions(keyed["@key"], known), rows["time"][row], row, row)),
            )
        known, ledger = self._timelines[table, column]
        own = np.full(len(moments.keys), BEFORE_TIES) if moments.events is None else moments.events["@rank"]
        return nearest(
            ledger, rows, stacked(positions(moments.keys, known), moments.time, own), moments.until, before, after
        )

    def during(self, start: int, end: int, profiles: Profiles | None) -> "DatasetHistory":
        """The history of one period, which shares this one's indexes."""
        period = copy.copy(self)
        period._start, period._end, period._profiles, period._ledgers = start, end, profiles, {}
        return period

    def _keys(self, table: str, column: Column) -> pl.DataFrame:
        """`@rank` and `@key`, for each key of each event."""
        if isinstance(column, Derived):
            if (table, column) not in self._keyed:
                rows, keys = column.keys(self.whole(table))
                self._keyed[table, column] = pl.DataFrame({"@rank": rows, "@key": keys.tolist()}, _KEYED)
            return self._keyed[table, column]
        events = self.events(table)
        key = pl.col(column) if column in events.columns else pl.lit(None, pl.String)
        return events.select("@rank", key.alias("@key")).drop_nulls()

    def forget(self, entity: Entity) -> None:
        """Free an entity's ledgers."""
        self._ledgers.pop(entity.key, None)

    def arrivals(self, entity: Entity) -> tuple[dict[str, int], Arrivals]:
        """The period's events and labels, and a number for each key that has had an event."""
        keyed = self._keys(entity.table, entity.column)
        events = self.events(entity.table)[keyed["@rank"]].with_columns(
            keyed["@key"], pl.col("time").dt.epoch("us").alias("@arrival")
        )
        events = events.filter(pl.col("@arrival") < self._end)
        labels = (
            self.dataset["labels"]
            .select("level", "id", "label", "known_at")
            .filter(pl.col("level") == pl.lit(entity.level), pl.col("known_at").is_not_null())
            .with_columns(pl.col("known_at").dt.epoch("us").alias("@arrival"))
            .filter(pl.col("@arrival") < self._end)
        )
        keys = events["@key"].unique(maintain_order=True)
        if self._start > NO_TIME + 1:
            relabelled = labels.filter(pl.col("@arrival") >= self._start)["id"].implode()
            events = events.filter((pl.col("@arrival") >= self._start) | pl.col("id").is_in(relabelled))
        number = pl.col("@key").replace_strict(keys, pl.int_range(len(keys), eager=True), default=-1)
        events = events.with_columns(number.cast(pl.Int64).alias("@entity"))
        labels = labels.join(events.select("id", pl.int_range(pl.len()).alias("@event")), on="id")
        arrivals = Arrivals(Rows.from_frame(events), labels["@event"].to_numpy(), Rows.from_frame(labels))
        return numbered(keys.to_numpy()), arrivals


def _queries(keys: np.ndarray, known: dict[str, int], subjects: Rows, same_table: bool) -> np.ndarray:
    entity = positions(keys, known)
    entity[(entity < 0) & np.not_equal(keys, np.array(None))] = len(known)  # present, but with no past
    rank = subjects["@rank"] if same_table else np.full(len(subjects), BEFORE_TIES)
    return stacked(entity, subjects["time"], rank)
