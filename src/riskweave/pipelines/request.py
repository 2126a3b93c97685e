"""What a run is asked to do, and how it ended."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel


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
    gate: Literal["pass", "fail", "undecided", "skipped"]
    why: str
    unchanged: bool = False  # the same data, config and code had been run before
    summary: dict[str, float] = {}
    report: Path
