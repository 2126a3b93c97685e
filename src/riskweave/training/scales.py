"""Each level's blend, calibration and thresholds, from scored events."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from riskweave.families.config import Blend, Thresholds
from riskweave.registry.bundle import Scale
from riskweave.registry.calibration import Calibration
from riskweave.training.calibration import budget_threshold, fit_blend, fit_calibration
from riskweave.training.examples import LABEL

RAW = "@raw"


def calibration_of(scored: pl.DataFrame, column: str = RAW) -> Calibration | None:
    """None unless the events have labels of both classes."""
    known = scored.drop_nulls(LABEL)
    return fit_calibration(known[column].to_numpy(), known[LABEL].to_numpy()) if known[LABEL].n_unique() > 1 else None


def blend_of(scored: pl.DataFrame, members: Sequence[str], config: Blend) -> dict[str, float]:
    """Weights fitted to the labelled events, and drawn toward the config's prior while those are few."""
    known = scored.drop_nulls(LABEL)
    fitted = fit_blend({name: known[f"@{name}"].to_numpy() for name in members}, known[LABEL].to_numpy())
    prior: dict[str, float] = {name: weight for name, weight in config.prior.items() if name in members}
    if not prior or not config.prior_labels:
        return fitted
    rarer = min(known.filter(pl.col(LABEL) == label)["id"].n_unique() for label in (0, 1))
    trust = rarer / (rarer + config.prior_labels)
    return {name: trust * fitted[name] + (1 - trust) * prior.get(name, 0) / sum(prior.values()) for name in members}


def pooled(scored: Mapping[str, pl.DataFrame], *columns: str) -> pl.DataFrame:
    return pl.concat([frame.select(LABEL, *columns) for frame in scored.values()])


def fit_scale(scored: pl.DataFrame, thresholds: Thresholds, fallback: Scale) -> Scale:
    """The budget is a share of all events, labelled or not. What the user fixed stays as it is."""
    calibration = calibration_of(scored) or fallback.calibration
    review = thresholds.review
    if review is None:
        scores = calibration.probability(scored[RAW].to_numpy())
        review = budget_threshold(scores, thresholds.budget) if len(scores) else fallback.review
    return Scale(calibration=calibration, blend=fallback.blend, review=review, block=thresholds.block)


def shifted_to(rate: float, raw: np.ndarray) -> Calibration:
    """For want of labels to calibrate on: move the logits until the mean score is the training rate."""
    low, high = -30.0, 30.0
    for _ in range(50):
        middle = (low + high) / 2
        low, high = (middle, high) if Calibration.identity().probability(raw + middle).mean() < rate else (low, middle)
    return Calibration(knots=[0.0, 1.0], values=[low, low + 1])
