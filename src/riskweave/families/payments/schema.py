"""What a payments model reads, as found in its training data."""

import numpy as np
import polars as pl
from pydantic import BaseModel, ConfigDict

from riskweave.errors import InvalidInput
from riskweave.families.payments.config import PaymentsConfig
from riskweave.tables.dataset import Dataset

LEVELS = {"transaction": "transactions", "session": "sessions"}

# A payment's own status is left out: it is often the outcome of this very decision, or of a dispute.
_CATEGORIES = {"transactions": ("kind", "method", "currency"), "sessions": ("network",)}
_WORDS_KEPT = 12
_LEAST_USES = 10
_LEAST_STEP_US = 10_000


class Schema(BaseModel):
    model_config = ConfigDict(frozen=True)

    columns: dict[str, list[str]]  # of each event table, those that hold anything
    categories: dict[str, dict[str, list[str]]]
    currency: str | None
    transfers: bool  # whether accounts pay each other
    strokes: int  # 0 with no touches
    motion_steps: int
    motion_step_us: int

    def has(self, table: str, column: str = "id") -> bool:
        return column in self.columns.get(table, ())


def survey(training: Dataset, whole: Dataset, config: PaymentsConfig) -> Schema:
    columns = {
        table: [column.name for column in training[table] if column.null_count() < len(column)]
        for table in LEVELS.values()
        if table in training
    }
    categories = {}
    for table in columns:
        listed = [name for name, kind in config.table(table).features.items() if kind == "category"]
        words = {
            name: _words(training[table][name]) for name in (*_CATEGORIES[table], *listed) if name in columns[table]
        }
        categories[table] = {name: found for name, found in words.items() if len(found) > 1 or name in listed}
    payments = training["transactions"]
    downs = training["touches"].group_by("session").agg((pl.col("action") == "down").sum())["action"]
    steps, step_us = _grid(training["motion"], config.network.motion_steps)
    return Schema(
        columns=columns,
        categories=categories,
        currency=config.currency or _only_currency(whole),
        transfers=(payments["counterparty"].is_in(payments["account"].unique().implode()).sum() >= _LEAST_USES),
        strokes=_length(downs.to_numpy(), config.network.strokes),
        motion_steps=steps,
        motion_step_us=step_us,
    )


def _words(column: pl.Series) -> list[str]:
    counts = column.drop_nulls().str.to_lowercase().alias("word").value_counts()
    common = counts.filter(pl.col("count") >= _LEAST_USES).sort("count", "word", descending=[True, False])
    return common["word"].head(_WORDS_KEPT).to_list()


def _only_currency(dataset: Dataset) -> str | None:
    found = dataset["transactions"]["currency"].drop_nulls().unique().sort().to_list()
    if len(found) > 1:
        raise InvalidInput(
            f"transactions: amounts are in {', '.join(found[:10])}, which cannot be added as they are. "
            f"Set `currency: {found[0]}` and `rates: {{{found[1]}: ...}}` in the config."
        )
    return found[0] if found else None


def _length(counts: np.ndarray, most: int) -> int:
    """Enough for nearly every session, and no more."""
    return int(np.clip(np.ceil(np.quantile(counts, 0.98)), 2, most)) if len(counts) else 0


def _grid(motion: pl.DataFrame, most: int) -> tuple[int, int]:
    """A step near the sensors' own, made longer if a usual recording would not fit on the grid."""
    time = pl.col("time").dt.epoch("us")
    recordings = motion.group_by("session", "sensor").agg(span=time.max() - time.min(), step=time.diff().median())
    if recordings.is_empty():
        return 0, 0
    spans, steps = recordings["span"].to_numpy(), recordings["step"].drop_nulls().to_numpy()
    step = max(np.median(steps) if len(steps) else 0, np.median(spans) / (most - 1), _LEAST_STEP_US)
    return _length(spans / step + 1, most), int(step)
