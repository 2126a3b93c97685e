"""Scoring a data set, with itself as the only history."""

import io
import os
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import datetime
from typing import TypeVar

import numpy as np
import orjson
import polars as pl

from riskweave.families.base import Featurizer
from riskweave.features.dataset_history import DatasetHistory
from riskweave.features.sheet import Inputs
from riskweave.scoring.decisions import Decision, decide, json_schema
from riskweave.scoring.model import Model
from riskweave.scoring.subjects import subjects_of
from riskweave.tables.dataset import Dataset
from riskweave.tables.rows import Rows
from riskweave.tables.schema import INSTANT

_CHUNK = 8_192
Result = TypeVar("Result")


def admit(featurizer: Featurizer, dataset: Dataset) -> None:
    pinned: dict[str, str] = {}
    for table in dataset.names:
        featurizer.admit(table, Rows.from_frame(dataset[table]), pinned.setdefault)


def in_chunks(
    featurizer: Featurizer,
    view: str,
    events: pl.DataFrame,
    history: DatasetHistory,
    finish: Callable[[Rows, Inputs], Result],
) -> Iterator[Result]:
    """Each chunk's result, in order. Threads finish earlier chunks while this one makes the next one's inputs."""
    workers = min(os.cpu_count() or 1, 4)
    with ThreadPoolExecutor(workers) as pool:
        pending: deque[Future[Result]] = deque()
        for chunk in events.iter_slices(_CHUNK):
            subjects = Rows.from_frame(chunk)
            pending.append(pool.submit(finish, subjects, featurizer.inputs(view, subjects, history)))
            if len(pending) > workers:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)


def member_logits(model: Model, view: str, events: pl.DataFrame, history: DatasetHistory) -> pl.DataFrame:
    """The events, with the logit of each member and of the blend (`raw`)."""
    names = [*model.manifest.blend, "raw"]

    def finish(_: Rows, inputs: Inputs) -> np.ndarray:
        logits = model.logits(view, inputs.values)
        return np.stack([*(logits.members[name] for name in model.manifest.blend), logits.raw])

    found = np.hstack([np.empty((len(names), 0)), *in_chunks(model.featurizer, view, events, history, finish)])
    return events.with_columns(pl.Series(f"@{name}", column) for name, column in zip(names, found, strict=True))


def score_dataset(model: Model, dataset: Dataset, since: datetime | None = None) -> Iterator[pl.DataFrame]:
    """Decisions in pieces: view after view, each in the order of its events. The first piece is empty."""
    admit(model.featurizer, dataset)
    history = DatasetHistory(dataset)
    schema, finals = (
        json_schema(model.family),
        [name for name, view in model.family.views.items() if view.stage == "final"],
    )
    yield _frame([], schema)
    for view, events in subjects_of(model.family, model.bundle.config, history, finals).items():
        if since is not None:
            events = events.filter(pl.col("time") >= since)

        def finish(subjects: Rows, inputs: Inputs, view: str = view) -> pl.DataFrame:
            return _frame(decide(model, view, subjects, inputs), schema)

        yield from in_chunks(model.featurizer, view, events, history, finish)


def _frame(decisions: list[Decision], schema: pl.Schema) -> pl.DataFrame:
    """By way of JSON, which Polars reads several times as fast as it takes nested Python objects."""
    frame = schema.to_frame()
    if decisions:
        frame = pl.read_ndjson(io.BytesIO(b"\n".join(map(orjson.dumps, decisions))), schema=schema)
    return frame.with_columns(pl.col("time", "as_of").str.strptime(INSTANT, "%Y-%m-%dT%H:%M:%S%.fZ"))
