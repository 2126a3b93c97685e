"""The settings of a payments run, and its presets."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, model_validator

from riskweave.families.config import RunConfig
from riskweave.families.lesson import Schedule, Section

Currency = Annotated[str, AfterValidator(lambda code: code.strip().upper())]


class Network(Section):
    width: int = Field(48, gt=0, description="of the shared space in which modalities are fused")
    depth: int = Field(1, ge=0, description="blocks of the shared backbone")
    bins: int = Field(12, gt=0, description="linear pieces that encode each feature")
    sequence_width: int = Field(64, gt=0)
    sequence_depth: int = Field(1, gt=0)
    token: int = Field(8, gt=0, description="what a sequence encoder hands to fusion")
    embedding: int = Field(24, gt=0, description="of each view that is compared with the account's habits")
    strokes: int = Field(24, gt=1, description="the latest strokes read, at most")
    motion_steps: int = Field(24, gt=1, description="points of the motion grid, at most")
    dropout: float = Field(0.1, ge=0, lt=1)
    consistency: float = Field(0.01, ge=0, description="the weight of the cross-modal consistency loss")


class Augmentation(Section):
    jitter_ms: float = Field(2.0, ge=0)
    noise: float = Field(0.1, ge=0, description="in standard deviations of each input")
    least_kept: float = Field(0.95, gt=0, le=1, description="each batch keeps modalities at a rate from here to 1")


class Habits(Section):
    sessions: int = Field(200, gt=0, description="the account's latest sessions that one is compared with")
    folds: int = Field(4, ge=2)
    per_account: int = Field(8, ge=2, description="sessions of each account in a batch")


class PaymentsConfig(RunConfig):
    currency: Currency | None = None
    rates: dict[Currency, Annotated[float, Field(gt=0, lt=1e9)]] = Field(
        default_factory=dict, description="what one unit of another currency is worth in `currency`"
    )
    failed_statuses: tuple[str, ...] = ("declined", "denied", "error", "failed", "refused", "rejected")
    network: Network = Network()
    augmentation: Augmentation = Augmentation()
    habits: Habits = Habits()
    habit_training: Schedule = Schedule(epochs=10, steps=100, batch_size=256)
    training: Schedule = Schedule(epochs=12, steps=300, batch_size=512, patience=8)

    @model_validator(mode="after")
    def _rates_have_a_base(self) -> Self:
        if self.rates and self.currency is None:
            raise ValueError("`rates` needs `currency`, the one that they convert to")
        return self


PRESETS: dict[str, dict[str, Any]] = {
    "tiny": {
        "network": {"width": 16, "bins": 4, "sequence_width": 16, "token": 4, "embedding": 8, "strokes": 8},
        "habits": {"folds": 2},
        "habit_training": {"epochs": 2, "steps": 20, "batch_size": 64},
        "training": {"epochs": 4, "steps": 25, "batch_size": 128, "learning_rate": 0.01},
        "trees": {"rounds": 60, "learning_rate": 0.15, "min_leaf": 10},
    },
    "small": {},
    # The paper gives no layer sizes, only 39.84 MB for a dense update: about ten million weights.
    "paper": {
        "network": {
            **{"width": 384, "depth": 4, "bins": 16, "sequence_width": 384, "sequence_depth": 4},
            **{"token": 64, "embedding": 64, "strokes": 128, "motion_steps": 128},
        },
        "augmentation": {"least_kept": 0.5},
        "habit_training": {"epochs": 20, "steps": 100, "batch_size": 512, "learning_rate": 1e-3},
        "training": {"epochs": 40, "steps": 1000, "batch_size": 1024, "learning_rate": 5e-4},
        "max_negatives": 5_000_000,
    },
}
