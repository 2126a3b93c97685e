"""Social manipulation: the hierarchical network, beside a linear model on n-grams and boosted trees."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl
from pydantic import BaseModel

from riskweave.families.base import Clock, Course, Family, Featurizer, Learned, Runtime, View
from riskweave.families.config import RunConfig
from riskweave.families.social.clock import SocialClock
from riskweave.families.social.config import PRESETS, VIEWS, Schema, SocialConfig
from riskweave.families.social.evidence import EVIDENCE_TYPE
from riskweave.families.social.features.featurizer import SocialFeaturizer
from riskweave.families.social.simulate import simulate
from riskweave.families.social.targets import borrowed_labels
from riskweave.features.dataset_history import DatasetHistory
from riskweave.features.linear import Linear
from riskweave.features.sheet import Layout
from riskweave.tables.dataset import Dataset
from riskweave.tables.rows import Rows


class Social:
    name = "social"
    levels: Mapping[str, str] = {"post": "posts"}
    views: Mapping[str, View] = VIEWS
    evidence_type: pl.DataType | None = EVIDENCE_TYPE
    demo_settings: Mapping[str, Any] = {"text": {"encoder": None}, "thresholds": {"budget": 0.05}}  # no download
    tables: Sequence[str] = ("posts", "interactions", "groups")
    config_type: type[RunConfig] = SocialConfig
    schema_type: type[BaseModel] = Schema
    presets: Mapping[str, Mapping[str, Any]] = PRESETS

    def simulate(self, seed: int, scale: float, drift: str | None) -> Dataset:
        return simulate(seed, scale, drift)

    def clock(self, config: SocialConfig) -> Clock:
        return SocialClock(config)

    def survey(self, training: Dataset, whole: Dataset, config: SocialConfig) -> Schema:
        return Schema()

    def featurizer(self, config: SocialConfig, schema: Schema, runtime: Runtime | None) -> Featurizer:
        return SocialFeaturizer(config, runtime)

    def borrowed_labels(
        self, dataset: Dataset, level: str, subjects: pl.DataFrame, targets: Mapping[str, pl.DataFrame]
    ) -> pl.Series:
        return borrowed_labels(dataset, level, subjects, targets)

    def learn(self, course: Course) -> Learned:
        from riskweave.families.social.learning import learn  # imports torch, which scoring does without

        return learn(course)

    def refit(
        self, config: SocialConfig, history: DatasetHistory, subjects: Mapping[str, Rows], layout: Layout, folder: Path
    ) -> Linear | None:
        """Wording ages fast, and labelled posts are few."""
        if not config.wording.refit:
            return None
        from riskweave.families.social.linear_learning import LinearLearning

        fitted = LinearLearning(config, history, subjects).fit()
        fitted.wording.save(folder)
        return fitted.over(layout)


FAMILY: Family = Social()
