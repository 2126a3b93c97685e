"""How good a level's scores are, and the record of that which a model version keeps."""

from datetime import datetime
from math import isfinite

import numpy as np
from pydantic import BaseModel, ConfigDict, field_validator

from riskweave.errors import InvalidInput

TOP_SHARE = 0.01
_CURVE_POINTS = 80
_RESAMPLES = 500
_RESAMPLED_STEPS = 3000
_SCORE_BINS = (0.001, 0.003, 0.01, 0.03, 0.1, 0.2, 0.4, 0.6, 0.8, 0.95)

Curve = list[tuple[float, float]]


class _Record(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)


class Curves(_Record):
    """Points (x, y), thinned for drawing."""

    precision_recall: Curve  # (recall, precision)
    roc: Curve  # (false positive rate, recall)
    reliability: Curve  # (mean score, fraud rate), in score bins of ten rows or more
    recall: Curve  # (alert rate, recall)
    money: Curve  # (alert rate, share of the fraudulent amount); empty without amounts


class Metrics(_Record):
    rows: int
    positives: int
    base_rate: float
    average_precision: float
    ap_low: float  # a 95% bootstrap interval, which takes rows to be independent
    ap_high: float
    roc_auc: float
    brier: float
    calibration_error: float  # the gap between score and fraud rate in score bins, averaged over rows
    top_mean_score: float
    top_fraud_rate: float
    budget_precision: float
    budget_recall: float
    budget_money: float | None
    alert_rate: float  # this and the next four are at the threshold
    precision: float  # 0 when nothing is flagged
    recall: float
    f1: float
    money: float | None
    curves: Curves


class LevelReport(_Record):
    level: str
    note: str | None = None  # why the level is not evaluated
    review_threshold: float
    block_threshold: float | None = None
    splits: dict[str, dict[str, Metrics]] = {}  # by split, then by member


class Evaluation(_Record):
    family: str
    preset: str
    simulated: bool
    budget: float
    blend: dict[str, float]
    periods: dict[str, tuple[datetime, datetime]]
    levels: list[LevelReport]
    importance: dict[str, float] = {}
    losses: dict[str, Curve] = {}  # by training stage: (train, validation) for each epoch

    @field_validator("losses", mode="before")
    @classmethod
    def _finite_epochs(cls, losses: dict[str, Curve]) -> dict[str, Curve]:
        """An epoch that diverged is left out: JSON cannot hold it, and early stopping has discarded it."""
        return {stage: [e for e in epochs if all(map(isfinite, e))] for stage, epochs in losses.items()}


class Ranking:
    """Running totals from the highest score down, read after each run of tied scores."""

    def __init__(self, labels: np.ndarray, scores: np.ndarray) -> None:
        self._order = np.argsort(-scores)
        self._ends = np.append(np.flatnonzero(np.diff(scores[self._order])), len(scores) - 1)
        self.flagged = self._ends + 1
        self.caught = self.running(labels)

    def running(self, values: np.ndarray) -> np.ndarray:
        return np.cumsum(values[self._order], dtype=np.float64)[self._ends]

    def rows_in(self, share: float) -> int:
        return max(1, int(share * self.flagged[-1] + 1e-9))

    def among_top(self, rows: np.ndarray | int, totals: np.ndarray) -> np.ndarray:
        """A running total after `rows` rows. A tie that the cut splits counts in proportion."""
        return np.interp(rows, np.append(0, self.flagged), np.append(0, totals))

    @property
    def average_precision(self) -> float:
        return float(average_precision(self.caught, self.flagged))


def average_precision(caught: np.ndarray, flagged: np.ndarray) -> np.ndarray:
    """From running totals along the last axis."""
    gains = np.diff(caught, prepend=0) * caught / np.maximum(flagged, 1)
    return gains.sum(axis=-1) / np.maximum(caught[..., -1], 1)


def settled(labels: np.ndarray) -> np.ndarray:
    """The rows that can be right or wrong: neither unknown (NaN) nor merely suspicious (0.5)."""
    return np.isin(labels, (0, 1))


def evaluate(
    labels: np.ndarray,
    scores: np.ndarray,
    *,
    threshold: float,
    budget: float,
    amounts: np.ndarray | None = None,
) -> Metrics | None:
    """Measure probabilities against labels; None unless both classes are present."""
    keep = settled(labels)
    labels, scores = np.asarray(labels, np.float64)[keep], np.asarray(scores, np.float64)[keep]
    rows, positives = len(labels), int(labels.sum())
    if positives in (0, rows):
        return None
    if not np.isfinite(scores).all():
        raise InvalidInput("Some scores are not finite numbers. If training diverged, lower the learning rate.")

    ranking = Ranking(labels, scores)
    recall, fall_out = ranking.caught / positives, (ranking.flagged - ranking.caught) / (rows - positives)
    stolen = np.zeros(rows) if amounts is None else np.asarray(amounts, np.float64)[keep]
    stolen = labels * np.where(np.isfinite(stolen), np.abs(stolen), 0)
    money = ranking.running(stolen) / stolen.sum() if stolen.any() else None

    top, affordable = ranking.rows_in(TOP_SHARE), ranking.rows_in(budget)
    alerts = int((scores >= threshold).sum())
    hits = ranking.among_top(alerts, ranking.caught)
    ap_low, ap_high = _ap_interval(ranking)
    calibration_error, reliability = _reliability(labels, scores)
    return Metrics(
        rows=rows,
        positives=positives,
        base_rate=positives / rows,
        average_precision=ranking.average_precision,
        ap_low=ap_low,
        ap_high=ap_high,
        roc_auc=float(np.trapezoid(np.append(0, recall), np.append(0, fall_out))),
        brier=float(np.mean((scores - labels) ** 2)),
        calibration_error=calibration_error,
        top_mean_score=float(ranking.among_top(top, ranking.running(scores)) / top),
        top_fraud_rate=float(ranking.among_top(top, ranking.caught) / top),
        budget_precision=float(ranking.among_top(affordable, ranking.caught) / affordable),
        budget_recall=float(ranking.among_top(affordable, recall)),
        budget_money=None if money is None else float(ranking.among_top(affordable, money)),
        alert_rate=alerts / rows,
        precision=float(hits / max(alerts, 1)),
        recall=float(hits / positives),
        f1=float(2 * hits / (alerts + positives)),
        money=None if money is None else float(ranking.among_top(alerts, money)),
        curves=Curves(
            precision_recall=_thinned(recall, ranking.caught / ranking.flagged),
            roc=_thinned(np.append(0, fall_out), np.append(0, recall)),
            reliability=reliability,
            recall=_by_alert_rate(ranking, recall),
            money=[] if money is None else _by_alert_rate(ranking, money),
        ),
    )


def _ap_interval(ranking: Ranking) -> tuple[float, float]:
    """A Poisson bootstrap. Only the counts between one positive and the next matter, so it redraws those."""
    steps = np.flatnonzero(np.diff(ranking.caught, prepend=0))
    steps = steps[np.linspace(0, len(steps) - 1, min(len(steps), _RESAMPLED_STEPS)).astype(int)]
    totals = np.stack([ranking.caught[steps], (ranking.flagged - ranking.caught)[steps]])
    counts = np.random.default_rng(0).poisson(np.diff(totals, prepend=0), (_RESAMPLES, *totals.shape))
    caught, false_alarms = counts[counts[:, 0].any(axis=1)].cumsum(axis=-1).swapaxes(0, 1)
    low, high = np.quantile(average_precision(caught, caught + false_alarms), [0.025, 0.975])
    return min(low, ranking.average_precision), max(high, ranking.average_precision)


def _reliability(labels: np.ndarray, scores: np.ndarray) -> tuple[float, Curve]:
    bins = np.searchsorted(_SCORE_BINS, scores)
    rows, expected, observed = np.bincount(bins), np.bincount(bins, scores), np.bincount(bins, labels)
    full = rows >= 10
    error = float(np.abs(expected - observed).sum() / len(labels))
    return error, _points(expected[full] / rows[full], observed[full] / rows[full])


def _by_alert_rate(ranking: Ranking, totals: np.ndarray) -> Curve:
    rates = np.linspace(0, 1, _CURVE_POINTS) ** 3  # dense where budgets are
    return _points(rates, ranking.among_top(rates * ranking.flagged[-1], totals))


def _thinned(x: np.ndarray, y: np.ndarray) -> Curve:
    """Points evenly spaced along the curve, with both ends."""
    length = np.append(0, np.cumsum(np.abs(np.diff(x)) + np.abs(np.diff(y))))
    keep = np.unique(np.searchsorted(length, np.linspace(0, length[-1], _CURVE_POINTS)))
    return _points(x[keep], y[keep])


def _points(x: np.ndarray, y: np.ndarray) -> Curve:
    return list(zip(x.round(6).tolist(), y.round(6).tolist(), strict=True))
