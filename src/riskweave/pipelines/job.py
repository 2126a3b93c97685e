"""A run's plan, and the folder in which its steps hand their work on."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl
from pydantic import BaseModel

import riskweave
from riskweave.families import family_named
from riskweave.families.base import Family
from riskweave.families.config import RunConfig
from riskweave.settings import Settings
from riskweave.tables.dataset import Dataset
from riskweave.training.examples import Labelled, Periods, sample_examples


class Plan(BaseModel):
    family: str
    preset: str
    config: dict[str, Any]
    data_fingerprint: str
    simulated: bool
    periods: Periods
    input_schema: dict[str, Any]
    run_id: str


@dataclass(frozen=True)
class Job:
    """It is named by its fingerprint, so the same command finds the work of an interrupted one."""

    settings: Settings
    fingerprint: str

    @property
    def folder(self) -> Path:
        return self.settings.folder("runs") / self.fingerprint

    @property
    def bundle(self) -> Path:
        return self.folder / "bundle"

    @cached_property
    def plan(self) -> Plan:
        return Plan.model_validate_json((self.folder / "plan.json").read_bytes())

    @property
    def family(self) -> Family:
        return family_named(self.plan.family)

    @cached_property
    def config(self) -> RunConfig:
        return self.family.config_type.model_validate(self.plan.config)

    @cached_property
    def schema(self) -> BaseModel:
        return self.family.schema_type.model_validate(self.plan.input_schema)

    @cached_property
    def dataset(self) -> Dataset:
        return Dataset.load(self.folder / "snapshot")

    @cached_property
    def labelled(self) -> Labelled:
        return Labelled({view: pl.read_parquet(self.folder / f"subjects-{view}.parquet") for view in self.family.views})

    def known(self, split: str) -> dict[str, pl.DataFrame]:
        """Each level's labelled events of a split."""
        within = self.plan.periods.holds(split)
        return {level: frame.filter(within).drop_nulls("@label") for level, frame in self.labelled.events.items()}

    def examples(self, split: str) -> dict[str, pl.DataFrame]:
        return sample_examples(self.known(split), self.family, self.config.max_negatives, self.config.seed)

    def finished(self, step: str) -> bool:
        return (self.folder / f"{step}.done").exists()

    def finish(self, step: str) -> None:
        (self.folder / f"{step}.done").touch()


def fingerprint_of(*parts: str) -> str:
    """A hash of the parts and of this package's code."""
    digest = hashlib.sha256("\0".join(parts).encode())
    for path in sorted(Path(riskweave.__file__).parent.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:20]
