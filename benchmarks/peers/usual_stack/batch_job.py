"""The peer's nightly job: load the history, and materialise the profiles for the day that begins."""

import contextlib
from datetime import datetime
from pathlib import Path

import numpy as np
import polars as pl
from feast import Entity, FeatureView, Field, FileSource, ValueType
from feast.types import Float64

from peers.usual_stack.storage import (
    ACTIVITY,
    ENTITIES,
    OUTCOMES,
    PROFILE,
    PROFILED_WINDOWS,
    open_database,
    open_feast,
    window_start,
)
from riskweave.families.payments.features.entities import LATEST_EVENTS, LATEST_OUTCOMES
from riskweave.features.windows import DAY
from riskweave.tables.dataset import Dataset

_TABLES = """
CREATE TABLE events (
    id TEXT PRIMARY KEY, time INTEGER, account TEXT, counterparty TEXT, amount REAL, label INTEGER, known_at INTEGER
);
CREATE TABLE decisions (id TEXT PRIMARY KEY, body BLOB, inputs BLOB);
"""
_COVERING_INDEXES = """
CREATE INDEX by_account ON events (account, time, counterparty, amount, label, known_at);
CREATE INDEX by_counterparty ON events (counterparty, time, account, amount, label, known_at);
"""


def prepare(folder: Path, history: Dataset, midnight: datetime) -> None:
    folder.mkdir()
    events = (
        history["transactions"]
        .join(history["labels"].select("id", "label", "known_at"), on="id", how="left", maintain_order="left")
        .select("id", "time", *ENTITIES, "amount", "label", "known_at")
        .with_columns(pl.col("time", "known_at").dt.epoch("us"))
    )
    with contextlib.closing(open_database(folder)) as database:
        database.executescript(_TABLES)
        database.executemany("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?)", events.iter_rows())
        database.executescript(_COVERING_INDEXES)
    feast = open_feast(folder)
    for name in ENTITIES:
        profiles = _profiles(events, name, int(midnight.timestamp()) * 1_000_000).with_columns(written=midnight)
        source = folder / f"{name}.parquet"
        profiles.write_parquet(source)
        entity = Entity(name=name, join_keys=[name], value_type=ValueType.STRING)
        view = FeatureView(
            name=f"{name}_profile",
            entities=[entity],
            schema=[Field(name=field, dtype=Float64) for field in PROFILE],
            source=FileSource(name=name, path=str(source), timestamp_field="written"),
        )
        feast.apply([entity, view])
        feast.write_to_online_store(view.name, profiles.to_pandas())


def _profiles(events: pl.DataFrame, entity: str, as_of: int) -> pl.DataFrame:
    time, known_at, amount, label = map(pl.col, ("time", "known_at", "amount", "label"))
    log, angle = amount.sign() * amount.abs().log1p(), time % DAY * (2 * np.pi / DAY)
    measured = events.with_columns(
        count=1,
        log=log,
        log_squared=log**2,
        sine=angle.sin(),
        cosine=angle.cos(),
        genuine_count=1 - label,
        genuine_amount=amount * (1 - label),
        fraud_count=label,
        fraud_amount=amount * label,
    )
    totals = [
        pl.col(measures)
        .filter(at.is_between(window_start(as_of, window), as_of, "left"))
        .sum()
        .name.suffix(f"_{window}")
        for window in PROFILED_WINDOWS
        for measures, at in ((ACTIVITY, time), (OUTCOMES, known_at))
    ]
    oldest = (
        time.tail(LATEST_EVENTS).min(),
        time.filter(known_at < as_of).tail(LATEST_OUTCOMES).min(),
        time.filter(known_at >= as_of).min(),
    )
    profiles = measured.group_by(entity).agg(*totals, recent_from=pl.min_horizontal(*oldest, as_of - DAY))
    return profiles.with_columns(as_of=as_of).select(entity, pl.col(PROFILE).cast(pl.Float64))
