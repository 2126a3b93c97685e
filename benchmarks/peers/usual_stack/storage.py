"""The peer's state: daily profiles in Feast's online store, and events and decisions in SQLite."""

import sqlite3
from pathlib import Path

from feast import FeatureStore, RepoConfig

from riskweave.features.windows import WINDOWS

ENTITIES = ("account", "counterparty")
PROFILED_WINDOWS = ("7d", "30d", "90d")  # these start at a midnight, so a day's profile holds for the whole day
ACTIVITY = ("count", "amount", "log", "log_squared", "sine", "cosine")
OUTCOMES = ("genuine_count", "genuine_amount", "fraud_count", "fraud_amount")
PROFILE = (
    *("count_7d", "count_30d", "amount_30d", "fraud_amount_30d", "genuine_amount_90d"),
    *(f"{measure}_90d" for measure in ACTIVITY),
    *(f"{outcome}_count_{window}" for outcome in ("genuine", "fraud") for window in PROFILED_WINDOWS),
    "as_of",
    "recent_from",  # the oldest event that a request must still read one by one
)


def window_start(time_us: int, window: str) -> int:
    span, bucket = WINDOWS[window]
    return (time_us - span) // bucket * bucket


def open_feast(folder: Path) -> FeatureStore:
    return FeatureStore(
        config=RepoConfig(
            project="peer",
            provider="local",
            registry={"path": str(folder / "registry.db"), "cache_ttl_seconds": 0},
            online_store={"type": "sqlite", "path": str(folder / "online.db")},
            entity_key_serialization_version=3,
            repo_path=folder,
        )
    )


def open_database(folder: Path) -> sqlite3.Connection:
    """With the durability, cache and checkpoints of Riskweave's store."""
    connection = sqlite3.connect(folder / "events.db", timeout=30, check_same_thread=False)
    for pragma in ("journal_mode=WAL", "synchronous=FULL", "cache_size=-262144", "wal_autocheckpoint=8000"):
        connection.execute(f"PRAGMA {pragma}")
    return connection
