"""A data set cut into history, and the requests that follow it."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime

import orjson
import polars as pl

from harness.subsets import LEVELS, READINGS, events_where
from riskweave.tables.dataset import Dataset


@dataclass(frozen=True)
class Traffic:
    midnight: datetime
    history: Dataset  # its labels count from their `known_at`, which may be after midnight
    instances: list[bytes]  # as JSON, in time order


def cut(dataset: Dataset, requests: int) -> Traffic:
    """Cut at the last midnight that leaves enough requests.

    A request is a session with its readings and payments, or else one transaction.
    """
    payments, sessions = dataset["transactions"], dataset["sessions"]
    lone = payments.filter(~pl.col("session").is_in(sessions["id"].implode()).fill_null(False))
    visits = pl.concat([lone.select("id", "time", lone=True), sessions.select("id", "time", lone=False)])
    visits = visits.sort("time", maintain_order=True)
    if requests > len(visits) * 3 // 4:
        raise SystemExit(f"{len(visits):,} events are too few for {requests:,} requests and a history. Ask for fewer.")
    midnight = visits["time"][-requests].replace(hour=0, minute=0, second=0, microsecond=0)
    later = events_where(dataset, pl.col("time") >= midnight)
    instances: dict[tuple[str, bool], dict[str, list[dict]]] = defaultdict(lambda: defaultdict(list))
    known = set(sessions["id"])
    for table in (*LEVELS.values(), *READINGS):
        for row in later[table].iter_rows(named=True):
            session = row["id"] if table == "sessions" else row["session"]
            visit = (session, False) if session in known else (row["id"], True)
            instances[visit][table].append({name: value for name, value in row.items() if value is not None})
    sent = visits.filter(pl.col("time") >= midnight).head(requests).select("id", "lone").rows()
    history = events_where(dataset, pl.col("time") < midnight)
    return Traffic(midnight, history, [orjson.dumps(instances[visit]) for visit in sent])
