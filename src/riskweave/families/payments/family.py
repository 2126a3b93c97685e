"""Mobile payments: the perception network of FMS-LLM, beside boosted trees."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl
from pydantic import BaseModel

from riskweave.families.base import Course, Family, Featurizer, Learned, Runtime
from riskweave.families.config import RunConfig
from riskweave.families.payments.config import PRESETS, PaymentsConfig
from riskweave.families.payments.features.featurizer import PaymentsFeaturizer
from riskweave.families.payments.schema import LEVELS, Schema, survey
from riskweave.families.payments.simulate import simulate
from riskweave.tables.dataset import Dataset


class Payments:
    name = "payments"
    levels: Mapping[str, str] = LEVELS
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

    def borrowed_targets(self, dataset: Dataset, level: str, targets: Mapping[str, pl.DataFrame]) -> pl.DataFrame:
        """A session is as bad as its worst payment, and a payment as bad as its session."""
        links = dataset["transactions"].select("id", "session").drop_nulls()
        if level == "session":
            labelled = links.join(targets["transaction"], on="id")
            return labelled.group_by("session").agg(pl.col("label").max()).rename({"session": "id"})
        return links.join(targets["session"].rename({"id": "session"}), on="session").select("id", "label")

    def learn(self, course: Course) -> Learned:
        from riskweave.families.payments.learning import learn  # imports torch, which scoring does without

        return learn(course)


FAMILY: Family = Payments()
