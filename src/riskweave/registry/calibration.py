"""The map from a model's raw logit to a calibrated probability, as a bundle stores it."""

from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel, ConfigDict, model_validator

_SATURATES_AT = 20.0


class Calibration(BaseModel):
    """Strictly increasing and piecewise linear in logits, so it never changes a ranking."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    knots: list[float]
    values: list[float]

    @model_validator(mode="after")
    def _strictly_increasing(self) -> Self:
        if len(self.knots) != len(self.values) or len(self.knots) < 2:
            raise ValueError("a calibration needs two or more knots, and one value for each")
        if any(a >= b for points in (self.knots, self.values) for a, b in pairwise(points)):
            raise ValueError("a calibration's knots and values must be strictly increasing")
        return self

    @classmethod
    def identity(cls) -> Self:
        return cls(knots=[0.0, 1.0], values=[0.0, 1.0])

    def logit(self, raw: ArrayLike) -> np.ndarray:
        """The calibrated logit. The first and last segments extend without end."""
        x, knots, values = np.asarray(raw, dtype=np.float64), np.array(self.knots), np.array(self.values)
        segment = np.searchsorted(knots[1:-1], x, side="right")
        slopes = np.diff(values) / np.diff(knots)
        return values[segment] + slopes[segment] * (x - knots[segment])

    def probability(self, raw: ArrayLike) -> np.ndarray:
        """Strictly between 0 and 1.

        A float64 sigmoid rounds to 1 from a logit of 37, which would tie the riskiest rows. Logits beyond
        20, a probability within 2e-9 of either end, therefore grow only logarithmically.
        """
        logit = self.logit(raw)
        excess = np.clip(np.abs(logit) - _SATURATES_AT, 0, 1e6)
        softened = np.clip(logit, -_SATURATES_AT, _SATURATES_AT) + np.sign(logit) * np.log1p(excess)
        return 1 / (1 + np.exp(-softened))
