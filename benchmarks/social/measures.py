"""Precision, recall, F1, AP and ROC-AUC with bootstrap intervals, without Riskweave's own evaluation code."""

import numpy as np
from sklearn.metrics import precision_recall_curve

METRICS = ("Precision", "Recall", "F1", "AP", "ROC-AUC")
F1, AP, ROC_AUC = map(METRICS.index, ("F1", "AP", "ROC-AUC"))
_RESAMPLES = 500


def best_threshold(labels: np.ndarray, scores: np.ndarray) -> float:
    """Midway between the lowest score that the best F1 flags and the next below it."""
    precision, recall, cuts = precision_recall_curve(labels, scores)
    best = int(np.argmax((precision * recall / (precision + recall).clip(1e-12))[:-1]))
    return float(cuts[max(best - 1, 0)] + cuts[best]) / 2


def measure(labels: np.ndarray, scores: np.ndarray, threshold: float = np.inf) -> np.ndarray:
    """(METRICS, draws): first on the rows as they are, then on each resample.

    The resamples depend only on the number of rows, so the difference of two results has a paired interval.
    """
    if len(np.unique(labels)) < 2:
        raise SystemExit("The test posts are all of one class. Give labels of both in the last 20%.")
    drawn = np.random.default_rng(0).multinomial(len(labels), np.full(len(labels), 1 / len(labels)), _RESAMPLES)
    order = np.argsort(-scores, kind="stable")
    weights, labels, scores = np.vstack([np.ones(len(labels)), drawn])[:, order], labels[order], scores[order]
    weights = weights[(weights @ labels > 0) & (weights @ (1 - labels) > 0)]
    risky, flags = weights @ labels, scores >= threshold
    hits, alerts = weights @ (labels * flags), weights @ flags
    ends_of_ties = np.append(np.flatnonzero(np.diff(scores)), len(scores) - 1)
    caught, flagged = ((weights * counted).cumsum(axis=1)[:, ends_of_ties] for counted in (labels, 1))
    gained, false_alarms = np.diff(caught, prepend=0), np.diff(flagged - caught, prepend=0)
    return np.stack(
        [
            hits / alerts.clip(1),
            hits / risky,
            2 * hits / (alerts + risky),
            (gained * caught / flagged.clip(1)).sum(axis=1) / risky,
            (false_alarms * (caught - gained / 2)).sum(axis=1) / (risky * (len(labels) - risky)),
        ]
    )


def cell(draws: np.ndarray) -> str:
    """One metric of `measure`, with its 95% interval."""
    return "{:z.3f} ({:z.3f} to {:z.3f})".format(draws[0], *np.quantile(draws[1:], (0.025, 0.975)))
