"""The settings of a run that every family has, and how presets, files and overrides combine."""

import re
from collections.abc import Mapping, Sequence
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

import yaml
from pydantic import BaseModel, BeforeValidator, Field, ValidationError, model_validator

from riskweave.errors import InvalidInput
from riskweave.families.lesson import Section
from riskweave.features.user_views import FeastViews
from riskweave.tables.options import ReadOptions

PRESETS = ("tiny", "small", "paper")
_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def _duration(value: object) -> object:
    if isinstance(value, int | float) and value:
        raise ValueError("give a unit, as in 30d or 12h")
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?(s|m|h|d|w)(?:ec|in|our|ay|eek|econd|inute)?s?", str(value))
    return timedelta(**{_UNITS[match[2]]: float(match[1])}) if match else value


Duration = Annotated[timedelta, BeforeValidator(_duration), Field(ge=timedelta(0), le=timedelta(days=3650))]


class Thresholds(Section):
    budget: float = Field(0.01, gt=0, lt=1, description="the share of events to send to review")
    review: float | None = Field(None, ge=0, le=1, description="a fixed score, instead of the budget's")
    block: float | None = Field(None, ge=0, le=1)


class Splits(Section):
    """Shares of the labelled events, in time order. Training has the rest."""

    validation: float = Field(0.1, gt=0)
    gate: float = Field(0.1, gt=0)
    test: float = Field(0.2, ge=0)

    @model_validator(mode="after")
    def _leave_training_rows(self) -> Self:
        if self.validation + self.gate + self.test > 0.9:
            raise ValueError("leave at least 0.1 for training")
        return self


class Trees(Section):
    rounds: int = Field(600, gt=0)
    leaves: int = Field(16, gt=1)
    learning_rate: float = Field(0.04, gt=0)
    min_leaf: int = Field(40, gt=0)
    l2: float = Field(10.0, ge=0)
    extra: bool = Field(False, description="draw thresholds at random, which suits few labels")
    column_share: float = Field(0.6, gt=0, le=1)


class Blend(Section):
    prior: dict[Literal["network", "trees", "linear"], Annotated[float, Field(gt=0)]] = Field(default_factory=dict)
    prior_labels: int = Field(
        0, ge=0, description="labels of the rarer class at which the fit counts as much as the prior"
    )


class Gate(Section):
    margin: float = Field(0.01, ge=0, description="how much average precision a candidate may lose")
    min_positives: int = Field(10, gt=0)


class RunConfig(ReadOptions):
    seed: int = Field(0, ge=0, lt=2**31)
    unlabelled: Literal["unknown", "normal"] = "unknown"
    label_delay: Duration = timedelta(days=30)
    include_store: bool = Field(True, description="also train on served and loaded history")
    max_negatives: int = Field(300_000, gt=0, description="genuine training events kept, by sampling")
    gap_share: float = Field(0.1, ge=0, le=1, description="training rows shown with an optional source masked")
    feast: FeastViews | None = None
    splits: Splits = Splits()
    trees: Trees = Trees()
    thresholds: Thresholds = Thresholds()
    blend: Blend = Blend()
    gate: Gate = Gate()

    @property
    def normal_after_us(self) -> int | None:
        return self.label_delay // timedelta(microseconds=1) if self.unlabelled == "normal" else None


Config = TypeVar("Config", bound=BaseModel)


def read_settings(file: str | Path | None, assignments: Sequence[str] = ()) -> dict[str, Any]:
    """What the user set: a YAML file, then each KEY=VALUE, where a key may be dotted."""
    settings: Any = {}
    if file is not None:
        try:
            settings = yaml.safe_load(Path(file).expanduser().read_bytes()) or {}
        except (OSError, yaml.YAMLError) as error:
            raise InvalidInput(f"{file}: cannot be read as a config: {error}") from None
        if not isinstance(settings, dict):
            raise InvalidInput(f"{file}: must hold keys and values, such as `timezone: UTC`.")
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals or not key.strip():
            raise InvalidInput(f"--set {assignment}: write KEY=VALUE, as in thresholds.block=0.9.")
        try:
            value: Any = text if text in (",", ".") else yaml.safe_load(text)
        except yaml.YAMLError:
            raise InvalidInput(f"--set {assignment}: the value is not valid YAML.") from None
        for part in reversed(key.strip().split(".")):
            value = {part: value}
        settings = merged(settings, value)
    return settings


def merged(*layers: Mapping[str, Any]) -> dict[str, Any]:
    result: dict[str, Any] = {}
    for layer in layers:
        for key, value in layer.items():
            below = result.get(key)
            result[key] = merged(below, value) if isinstance(below, dict) and isinstance(value, dict) else value
    return result


def validated(kind: type[Config], *layers: Mapping[str, Any]) -> Config:
    """Each layer overrides those before it, and the first overrides the defaults."""
    try:
        return kind.model_validate(merged(kind().model_dump(), *layers))
    except ValidationError as error:
        problems = (
            f"{'.'.join(map(str, problem['loc']))}: "
            + ("no such setting" if problem["type"] == "extra_forbidden" else problem["msg"])
            for problem in error.errors()
        )
        raise InvalidInput(f"config: {'; '.join(problems)}.") from None
