"""A data set as the only history, for training and for `score`."""

from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from riskweave.features.ledger import BEFORE_TIES, Ledger, table
from riskweave.features.profiles import NOTHING, Arrivals, Entity, Past, Profile
from riskweave.tables.dataset import Dataset
from riskweave.tables.rows import NO_TIME, Rows, numbered, positions

Profiles = Callable[[Entity, list[str]], list[Profile]]


class DatasetHistory:
    """In a data set, an event arrives at its time, and a label when it is known.

    Given `profiles` as they stood at `start`, it reads only what arrived from `start` until `end`,
    and answers only for subjects of that period.
    """

    live = False

    def __init__(
        self,
        dataset: Dataset,
        start: int = NO_TIME + 1,
        end: int = -(NO_TIME + 1),
        profiles: Profiles | None = None,
    ) -> None:
        self._dataset = dataset
        self._start, self._end = start, end
        self._profiles = profiles
        self._ledgers: dict[str, tuple[dict[str, int], dict[str, Ledger]]] = {}
        self._indexes: dict[tuple[str, str], tuple[dict[str, int], np.ndarray, np.ndarray]] = {}

    def events(self, name: str) -> pl.DataFrame:
        """A table with the `@rank` that its rows need to be subjects."""
        return self._dataset[name].with_columns(pl.int_range(pl.len()).alias("@rank"))

    def rows(self, table: str, column: str, keys: Sequence[str]) -> Rows:
        frame = self._dataset[table]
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

    def forget(self, entity: Entity) -> None:
        """Free an entity's ledgers."""
        self._ledgers.pop(entity.key, None)

    def arrivals(self, entity: Entity) -> tuple[dict[str, int], Arrivals]:
        """The period's events and labels, and a number for each key that has had an event."""
        events = self.events(entity.table)
        if entity.column not in events.columns:
            events = events.with_columns(pl.lit(None, pl.String).alias(entity.column))
        events = events.with_columns(pl.col("time").dt.epoch("us").alias("@arrival")).filter(
            pl.col(entity.column).is_not_null(), pl.col("@arrival") < self._end
        )
        labels = (
            self._dataset["labels"]
            .select("level", "id", "label", "known_at")
            .filter(pl.col("level") == pl.lit(entity.level), pl.col("known_at").is_not_null())
            .with_columns(pl.col("known_at").dt.epoch("us").alias("@arrival"))
            .filter(pl.col("@arrival") < self._end)
        )
        keys = events[entity.column].unique(maintain_order=True)
        if self._start > NO_TIME + 1:
            relabelled = labels.filter(pl.col("@arrival") >= self._start)["id"].implode()
            events = events.filter((pl.col("@arrival") >= self._start) | pl.col("id").is_in(relabelled))
        number = pl.col(entity.column).replace_strict(keys, pl.int_range(len(keys), eager=True), default=-1)
        events = events.with_columns(number.cast(pl.Int64).alias("@entity"))
        labels = labels.join(events.select("id", pl.int_range(pl.len()).alias("@event")), on="id")
        arrivals = Arrivals(Rows.from_frame(events), labels["@event"].to_numpy(), Rows.from_frame(labels))
        return numbered(keys.to_numpy()), arrivals


def _queries(keys: np.ndarray, known: dict[str, int], subjects: Rows, same_table: bool) -> np.ndarray:
    entity = positions(keys, known)
    entity[(entity < 0) & np.not_equal(keys, np.array(None))] = len(known)  # present, but with no past
    rank = subjects["@rank"] if same_table else np.full(len(subjects), BEFORE_TIES)
    return table(entity, subjects["time"], rank)
