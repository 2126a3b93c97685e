"""Fits what turns the members' logits into decisions: the blend, the calibration and the threshold."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from riskweave.errors import InvalidInput
from riskweave.registry.calibration import Calibration

_POSITIVES_PER_SEGMENT = 15
_MAX_SEGMENTS = 8
_FULL_FREEDOM_POSITIVES = 1000  # from here on, a segment's log slope has a prior deviation of 1
_PULL_TO_EQUAL_NATS = 3.0
_CONVERGED = {"ftol": 1e-12, "maxiter": 500}


def fit_calibration(raw: np.ndarray, labels: np.ndarray) -> Calibration:
    """The most likely increasing map, with each segment's slope drawn towards one shared (Platt) slope.

    Without both classes there is nothing to fit, and the result is the identity.
    """
    raw, labels = _finite(raw), np.asarray(labels, dtype=np.float64)
    rarer = min(labels.sum(), (1 - labels).sum())
    if rarer == 0:
        return Calibration.identity()
    targets = _platt_targets(labels)
    base, centre, unit = float(logit(targets.mean())), raw.mean(), raw.std()
    if unit < 1e-9 * max(1, abs(centre)):
        return Calibration(knots=[centre, centre + 1], values=[base, base + 1])

    z = (raw - centre) / unit
    knots = _knots(z, labels, rarer)
    at, rows, positives = _pooled(z, targets)
    anchor = np.average(z, weights=labels)

    def climbed(x: np.ndarray) -> np.ndarray:
        """How far along each segment x lies from the anchor: (len(x), segments)."""
        return np.clip(x[:, None], knots[:-1], knots[1:]) - np.clip(anchor, knots[:-1], knots[1:])

    design = climbed(at)
    # Parameters: the logit at the anchor, the shared log slope, and each segment's departure from it.
    firmness = max(1, _FULL_FREEDOM_POSITIVES / rarer)
    precision = np.array([0, 0.1, *[firmness] * design.shape[1]])

    def objective(theta: np.ndarray) -> tuple[float, np.ndarray]:
        slopes = np.exp(theta[1] + theta[2:])
        loss, residual = _cross_entropy(theta[0] + design @ slopes, positives, rows)
        by_slope = slopes * (residual @ design)
        gradient = np.array([residual.sum(), by_slope.sum(), *by_slope]) + precision * theta
        return loss + precision @ theta**2 / 2, gradient

    start = np.array([base, *np.zeros(len(precision) - 1)])
    bounds = [(None, None), (-6, 8), *[(-4, 4)] * design.shape[1]]
    theta = minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds, options=_CONVERGED).x
    values = theta[0] + climbed(knots) @ np.exp(theta[1] + theta[2:])
    return Calibration(knots=(centre + unit * knots).tolist(), values=values.tolist())


def fit_blend(logits: dict[str, np.ndarray], labels: np.ndarray) -> dict[str, float]:
    """Weights for a mean of the members' logits, by its cross-entropy after Platt scaling.

    The pull towards equal weights is a fixed number of nats, so it fades as the labels grow.
    """
    members, labels = len(logits), np.asarray(labels, dtype=np.float64)
    if members == 1 or len(np.unique(labels)) < 2:
        return dict.fromkeys(logits, 1 / members)
    design = np.stack([_finite(member) for member in logits.values()])
    design -= design.mean(axis=1, keepdims=True)
    design /= design.std() or 1
    targets = _platt_targets(labels)

    def objective(theta: np.ndarray) -> tuple[float, np.ndarray]:
        slopes = theta[1:]  # the weights, times Platt's slope
        loss, residual = _cross_entropy(theta[0] + slopes @ design, targets, 1.0)
        weights = slopes / slopes.sum()
        gap = weights - 1 / members
        pull = 2 * _PULL_TO_EQUAL_NATS * (gap - gap @ weights) / slopes.sum()
        return loss + _PULL_TO_EQUAL_NATS * gap @ gap, np.array([residual.sum(), *(design @ residual + pull)])

    start = np.array([logit(targets.mean()), *[1 / members] * members])
    bounds = [(None, None), *[(1e-6, None)] * members]
    slopes = minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds).x[1:]
    return dict(zip(logits, (slopes / slopes.sum()).tolist(), strict=True))


def budget_threshold(scores: np.ndarray, budget: float) -> float:
    """The threshold at which `score >= threshold` flags as many rows as the budget allows, and no more.

    Tied rows are flagged together or not at all. With no scores it is 1, which no probability reaches.
    """
    if not 0 <= budget <= 1:
        raise InvalidInput(f"An alert budget of {budget} is not a share of rows. Use 0 to 1, such as 0.01.")
    ascending = np.sort(_finite(scores))
    allowed = int(budget * len(ascending) + 1e-9)
    if allowed == len(ascending):
        return float(ascending[0]) if allowed else 1.0
    flagged = ascending[ascending > ascending[-allowed - 1]]
    # The step above the top score is taken in the caller's precision, where it must not round away.
    return float(flagged[0] if len(flagged) else np.nextafter(np.max(scores), np.inf))


def _finite(values: np.ndarray) -> np.ndarray:
    values = np.asarray(values, dtype=np.float64)
    if broken := np.count_nonzero(~np.isfinite(values)):
        raise InvalidInput(
            f"{broken:,} of the model's {values.size:,} scores are not finite numbers. "
            "If training diverged, lower the learning rate."
        )
    return values


def _platt_targets(labels: np.ndarray) -> np.ndarray:
    """Labels moved in from 0 and 1 by the rule of succession, which keeps a perfect separation finite."""
    positives, negatives = labels.sum(), (1 - labels).sum()
    return labels * (positives + 1) / (positives + 2) + (1 - labels) / (negatives + 2)


def _cross_entropy(logits: np.ndarray, positives: np.ndarray, rows: np.ndarray | float) -> tuple[float, np.ndarray]:
    """The total in nats, and its gradient in the logits."""
    return float((rows * np.logaddexp(0, logits) - positives * logits).sum()), rows * expit(logits) - positives


def _knots(z: np.ndarray, labels: np.ndarray, rarer: float) -> np.ndarray:
    """At quantiles of the positives, and where the top 1% of rows begins, as alerts come from there."""
    segments = int(np.clip(rarer // _POSITIVES_PER_SEGMENT, 1, _MAX_SEGMENTS))
    shares = [0.03, *np.arange(1, segments) / segments]
    knots = [z.min(), z.max()]
    for knot in (np.quantile(z, 0.99), *np.quantile(z[labels > 0], shares)):
        if np.abs(knot - np.array(knots)).min() > 1e-3:
            knots.append(knot)
    return np.sort(knots)


def _pooled(z: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mean, rows and positives of narrow bins, so that the fit's cost does not grow with the rows."""
    steps = np.linspace(0, 1, 1000)
    bins = np.searchsorted(np.union1d(np.quantile(z, steps), z.min() + steps * np.ptp(z)), z)
    rows = np.bincount(bins)
    used = rows > 0
    return np.bincount(bins, z)[used] / rows[used], rows[used], np.bincount(bins, targets)[used]
