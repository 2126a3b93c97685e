"""Mobile payments: the perception network of FMS-LLM, beside boosted trees."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl
from pydantic import BaseModel

from riskweave.families.base import Course, Family, Featurizer, Learned, Runtime, View
from riskweave.families.config import RunConfig
from riskweave.families.payments.config import PRESETS, PaymentsConfig
from riskweave.families.payments.features.featurizer import PaymentsFeaturizer
from riskweave.families.payments.schema import LEVELS, Schema, survey
from riskweave.families.payments.simulate import simulate
from riskweave.features.dataset_history import DatasetHistory
from riskweave.features.sheet import Layout
from riskweave.tables.dataset import Dataset
from riskweave.tables.rows import Rows


class Payments:
    name = "payments"
    levels: Mapping[str, str] = LEVELS
    views: Mapping[str, View] = {level: View(level) for level in LEVELS}
    evidence_type: pl.DataType | None = None
    demo_settings: Mapping[str, Any] = {"habit_training": {"epochs": 3}, "habits": {"folds": 2}}  # to be quick
    tables: Sequence[str] = ("transactions", "sessions", "touches", "motion")
    config_type: type[RunConfig] = PaymentsConfig
    schema_type: type[BaseModel] = Schema
    presets: Mapping[str, Mapping[str, Any]] = PRESETS

    def simulate(self, seed: int, scale: float, drift: str | None) -> Dataset:
        return simulate(seed, scale, drift)

    def survey(self, training: Dataset, whole: Dataset, config: PaymentsConfig) -> Schema:
        return survey(training, whole, config)

    def featurizer(self, config: PaymentsConfig, schema: Schema, runtime: Runtime | None) -> Featurizer:
        return PaymentsFeaturizer(config, schema, runtime)

    def clock(self, config: PaymentsConfig) -> None:
        return None

    def borrowed_labels(
        self, dataset: Dataset, level: str, subjects: pl.DataFrame, targets: Mapping[str, pl.DataFrame]
    ) -> pl.Series:
        """A session is as bad as its worst payment, and a payment as bad as its session."""
        if len(targets[level]):
            return pl.Series(dtype=pl.Float64).clear(len(subjects))
        if level == "transaction":
            key, lender = "session", targets["session"].rename({"id": "session"})
        else:
            labelled = dataset["transactions"].select("id", "session").join(targets["transaction"], on="id")
            key, lender = "id", labelled.group_by(id="session").agg(pl.col("label").max())
        return subjects.select(key).join(lender, on=key, how="left", maintain_order="left")["label"]

    def learn(self, course: Course) -> Learned:
        from riskweave.families.payments.learning import learn  # imports torch, which scoring does without

        return learn(course)

    def refit(
        self,
        config: PaymentsConfig,
        history: DatasetHistory,
        subjects: Mapping[str, Rows],
        layout: Layout,
        folder: Path,
    ) -> None:
        return None


FAMILY: Family = Payments()
