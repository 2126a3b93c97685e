"""What a data set holds, for a person to check before training on it."""

from datetime import datetime

import polars as pl
from pydantic import BaseModel

from riskweave.tables.dataset import Dataset
from riskweave.tables.schema import LEVELS, TABLES, Table

_ACCOUNT_COLUMNS = ("account", "author", "host", "source", "target")


class TableSummary(BaseModel):
    rows: int
    first: datetime | None
    last: datetime | None
    filled: dict[str, int]  # rows with a value, for each optional column that has any
    other_columns: list[str]  # not features unless the config lists them
    accounts: int | None
    currencies: list[str]


class LevelSummary(BaseModel):
    """Counts of labelled things (for streams, spans), each by its latest label."""

    labelled: int
    positives: int
    with_known_at: int


class Summary(BaseModel):
    tables: dict[str, TableSummary]
    levels: dict[str, LevelSummary]
    notes: list[str]


def summarise(dataset: Dataset) -> Summary:
    latest = dataset["labels"].unique(["level", "id", "start", "end"], keep="last")
    by_level = {level: latest.filter(pl.col("level") == level) for level in LEVELS}
    return Summary(
        tables={name: _summarise_table(TABLES[name], dataset[name]) for name in dataset.names},
        levels={
            level: LevelSummary(
                labelled=labels.height,
                positives=int((labels["label"] == 1).sum()),
                with_known_at=labels["known_at"].count(),
            )
            for level, labels in by_level.items()
            if labels.height
        },
        notes=dataset.notes,
    )


def _summarise_table(table: Table, frame: pl.DataFrame) -> TableSummary:
    clock = pl.col("time" if "time" in table.names else "known_at")
    first, last = frame.select(first=clock.min(), last=clock.max()).row(0)
    accounts = [frame[c.name] for c in table.columns if c.kind == "id" and c.name in _ACCOUNT_COLUMNS]
    counts = {column.name: frame[column.name].count() for column in table.columns if not column.required}
    return TableSummary(
        rows=frame.height,
        first=first,
        last=last,
        filled={name: count for name, count in counts.items() if count},
        other_columns=frame.columns[len(table.names) :],
        accounts=pl.concat(accounts).drop_nulls().n_unique() if accounts else None,
        currencies=sorted(frame["currency"].drop_nulls().unique()) if "currency" in table.names else [],
    )
