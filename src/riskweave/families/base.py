"""What a model family provides to the lifecycle that all of them share."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Protocol

import numpy as np
import polars as pl
from pydantic import BaseModel

from riskweave.families.config import RunConfig
from riskweave.families.lesson import Fit
from riskweave.features.dataset_history import DatasetHistory
from riskweave.features.linear import Linear
from riskweave.features.profiles import Entity, History
from riskweave.features.sheet import Inputs, Layout
from riskweave.tables.dataset import Dataset
from riskweave.tables.rows import Rows

NETWORK = "network"  # the graph that maps `values` to a logit

# Fixes a named value the first time that it is offered, and returns the fixed one.
Pin = Callable[[str, str], str]


@dataclass(frozen=True)
class View:
    """One kind of decision: a level, at a stage. Each has its own calibration and thresholds."""

    level: str
    stage: Literal["initial", "final"] = "final"
    waits: bool = False  # given some time after its event
    periodic: bool = False  # given at each boundary, to accounts or groups


class Clock(Protocol):
    """When a family decides, beyond the arrival of an event."""

    @property
    def wait_us(self) -> int: ...

    @property
    def period_us(self) -> int: ...

    @property
    def tables(self) -> Sequence[str]:
        """Those whose events make a period worth scoring."""

    def at_boundary(self, history: History, boundary: int, state: str | None) -> tuple[dict[str, list[dict]], str]:
        """Each periodic view's subjects (`id`, `time`, and JSON text `about`), and the state for the next boundary."""

    def origins(self, events: pl.DataFrame) -> pl.Series:
        """When each event's thread began."""


class Runtime(Protocol):
    """Runs a bundle's exported graphs."""

    @property
    def folder(self) -> Path:
        """The bundle's, with any other files that its family wrote."""

    def run(self, graph: str, inputs: Mapping[str, np.ndarray]) -> list[np.ndarray]: ...

    def digest(self, graph: str) -> str: ...


class Featurizer(Protocol):
    @property
    def entities(self) -> Sequence[Entity]: ...

    @property
    def layout(self) -> Layout: ...

    def admit(self, table: str, rows: Rows, pin: Pin) -> None:
        """Raise InvalidInput for rows that this model would misread."""

    def inputs(self, view: str, subjects: Rows, history: History) -> Inputs: ...

    def stakes(self, view: str, subjects: Rows) -> np.ndarray | None:
        """The money that each subject puts at risk."""


@dataclass(frozen=True)
class Examples:
    """Labelled events, view after view, with the inputs that need nothing learned."""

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
    linear: Linear | None = None


class Family(Protocol):
    name: str
    levels: Mapping[str, str]  # the levels that are rows of a table, and that table
    views: Mapping[str, View]  # named as their level, where it is their final stage
    evidence_type: pl.DataType | None  # of a decision's `evidence`, if it has any
    demo_settings: Mapping[str, Any]
    tables: Sequence[str]  # all that it reads, but for labels
    config_type: type[RunConfig]
    schema_type: type[BaseModel]
    presets: Mapping[str, Mapping[str, Any]]

    def simulate(self, seed: int, scale: float, drift: str | None) -> Dataset: ...

    def clock(self, config: Any) -> Clock | None: ...

    def survey(self, training: Dataset, whole: Dataset, config: Any) -> BaseModel:
        """The input schema: which columns, categories and sequence lengths the model will read."""

    def featurizer(self, config: Any, schema: Any, runtime: Runtime | None) -> Featurizer:
        """With no runtime, it gives only the leading inputs, which need nothing learned."""

    def borrowed_labels(
        self, dataset: Dataset, level: str, subjects: pl.DataFrame, targets: Mapping[str, pl.DataFrame]
    ) -> pl.Series:
        """A label or null for each subject, from the (id, label) targets. A level of one class has none."""

    def learn(self, course: Course) -> Learned:
        """Train the networks, and export them."""

    def refit(
        self, config: Any, history: DatasetHistory, subjects: Mapping[str, Rows], layout: Layout, folder: Path
    ) -> Linear | None:
        """Fit the linear model again on more subjects (with `@label`), and rewrite its files. None if it does not."""
