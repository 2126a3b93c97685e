"""What a model family provides to the lifecycle that all of them share."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import polars as pl
from pydantic import BaseModel

from riskweave.families.config import RunConfig
from riskweave.families.lesson import Fit
from riskweave.features.dataset_history import DatasetHistory
from riskweave.features.profiles import Entity, History
from riskweave.features.sheet import Inputs, Layout
from riskweave.tables.dataset import Dataset
from riskweave.tables.rows import Rows

NETWORK = "network"  # the graph that maps `values` to a logit

# Fixes a named value the first time that it is offered, and returns the fixed one.
Pin = Callable[[str, str], str]


class Runtime(Protocol):
    """Runs a bundle's exported graphs."""

    def run(self, graph: str, inputs: Mapping[str, np.ndarray]) -> list[np.ndarray]: ...

    def digest(self, graph: str) -> str: ...


class Featurizer(Protocol):
    @property
    def entities(self) -> Sequence[Entity]: ...

    @property
    def layout(self) -> Layout: ...

    def admit(self, table: str, rows: Rows, pin: Pin) -> None:
        """Raise InvalidInput for rows that this model would misread."""

    def inputs(self, level: str, subjects: Rows, history: History) -> Inputs: ...

    def stakes(self, level: str, subjects: Rows) -> np.ndarray | None:
        """The money that each subject puts at risk."""


@dataclass(frozen=True)
class Examples:
    """Labelled events, level after level, with the inputs that need nothing learned."""

    subjects: Mapping[str, Rows]
    labels: np.ndarray
    inputs: Inputs


@dataclass(frozen=True)
class Course:
    config: Any
    schema: Any
    history: DatasetHistory
    train: Examples
    validation: Examples
    fit: Fit
    folder: Path  # for the graphs and weights


@dataclass(frozen=True)
class Learned:
    """The examples' complete inputs, for the trees to learn from."""

    layout: Layout
    train: Inputs
    validation: Inputs


class Family(Protocol):
    name: str
    levels: Mapping[str, str]  # the table whose rows each level scores
    tables: Sequence[str]  # all that it reads, but for labels
    config_type: type[RunConfig]
    schema_type: type[BaseModel]
    presets: Mapping[str, Mapping[str, Any]]

    def simulate(self, seed: int, scale: float, drift: str | None) -> Dataset: ...

    def survey(self, training: Dataset, whole: Dataset, config: Any) -> BaseModel:
        """The input schema: which columns, categories and sequence lengths the model will read."""

    def featurizer(self, config: Any, schema: Any, runtime: Runtime | None) -> Featurizer:
        """With no runtime, it gives only the leading inputs, which need nothing learned."""

    def borrowed_targets(self, dataset: Dataset, level: str, targets: Mapping[str, pl.DataFrame]) -> pl.DataFrame:
        """(id, label) for a level that has too few labels of its own, from those of the other levels."""

    def learn(self, course: Course) -> Learned:
        """Train the networks, and export them."""
