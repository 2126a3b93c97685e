"""Notes on rows that do not fit the other tables. They are kept, since a data set is a slice of a history."""

from collections.abc import Collection

import polars as pl

from riskweave.tables.dataset import Dataset
from riskweave.tables.problems import counted, quote
from riskweave.tables.schema import EVENT_TABLES


def loose_ends(dataset: Dataset, read: Collection[str]) -> list[str]:
    """`read` names the tables that were looked for; nothing is said about the others."""
    notes = []
    for level, name in EVENT_TABLES.items():
        if name in read:
            labels = dataset["labels"].select("level", "id", "known_at").filter(pl.col("level") == level)
            joined = labels.join(dataset[name].select("id", "time"), on="id", how="left")
            absent = joined.filter(pl.col("time").is_null())["id"]
            early = joined.filter(pl.col("known_at") < pl.col("time"))["id"]
            notes += _note("labels", absent, f"for ids that are not in {name}")
            notes += _note("labels", early, f"with a known_at before the {level} itself")
    if "sessions" in read:
        known = pl.concat([dataset["sessions"]["id"], dataset["transactions"]["session"].drop_nulls()])
        for name in ("touches", "motion"):
            sessions = dataset[name]["session"]
            notes += _note(name, sessions.filter(~sessions.is_in(known.implode())), "of unknown sessions")
    return notes


def _note(table: str, ids: pl.Series, what: str) -> list[str]:
    return [f"{table}: {counted(len(ids), 'row')} {what}, such as {quote(ids.min())}."] if len(ids) else []
