"""What a run is asked to do, and how it ended."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel

from riskweave.progress import Update
from riskweave.registry.bundle import REPORT
from riskweave.registry.models import Registry


class RunRequest(BaseModel):
    family: str
    data: str
    preset: str = "small"
    settings: dict[str, Any] = {}  # what the user set, over the preset


class Outcome(BaseModel):
    """How a run or a recalibration ended."""

    family: str
    version: int
    alias: str | None
    gate: str  # pass, fail, undecided or skipped
    why: str
    unchanged: bool = False  # the same data, config and code had been run before
    summary: dict[str, float] = {}
    report: Path

    @classmethod
    def of(cls, registry: Registry, family: str, number: int, why: str, *, unchanged: bool = False) -> "Outcome":
        version = registry.version(family, number)
        return cls(
            family=family,
            version=number,
            alias=next(iter(version.aliases), None),
            gate=version.gate,
            why=why,
            unchanged=unchanged,
            summary=version.summary,
            report=registry.fetch(version) / REPORT,
        )

    def send(self) -> None:
        Update("outcome", self.model_dump_json()).send()
