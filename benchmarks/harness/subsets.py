"""Parts of a payments data set."""

import polars as pl

from riskweave.tables.dataset import Dataset

LEVELS = {"transaction": "transactions", "session": "sessions"}
READINGS = ("touches", "motion")


def events_where(dataset: Dataset, condition: pl.Expr) -> Dataset:
    """The transactions and sessions that meet a condition, with their readings and labels."""
    frames = {table: dataset[table].filter(condition) for table in LEVELS.values()}
    ids = {level: frames[table]["id"].implode() for level, table in LEVELS.items()}
    frames |= {table: dataset[table].filter(pl.col("session").is_in(ids["session"])) for table in READINGS}
    labelled = [(pl.col("level") == level) & pl.col("id").is_in(kept) for level, kept in ids.items()]
    return Dataset(frames | {"labels": dataset["labels"].filter(pl.any_horizontal(labelled))})
