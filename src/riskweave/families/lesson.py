"""What a family hands to the one training loop."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Generic, Protocol, TypeVar

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

if TYPE_CHECKING:
    from torch import nn

Batch = dict[str, np.ndarray]
Model = TypeVar("Model", bound="nn.Module")


class Section(BaseModel):
    """A part of a config. A misspelt key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Schedule(Section):
    epochs: int = Field(gt=0)
    steps: int = Field(gt=0, description="batches in an epoch, at most")
    batch_size: int = Field(gt=0)
    learning_rate: float = Field(3e-3, gt=0)
    weight_decay: float = Field(0.05, ge=0)
    epoch_decay: float | None = Field(None, gt=0, le=1, description="of the learning rate, instead of a cosine")
    patience: int = Field(4, gt=0, description="epochs without a better validation loss, before stopping")


@dataclass(frozen=True)
class Lesson(Generic[Model]):
    """The module that `build` gives takes a batch's tensors by name, and returns the loss."""

    name: str
    build: Callable[[], Model]
    batches: Callable[[np.random.Generator], Iterable[Batch]]  # one epoch
    steps: int
    validation: Sequence[Batch]
    schedule: Schedule


class Fit(Protocol):
    def __call__(self, lesson: Lesson[Model]) -> Model: ...
