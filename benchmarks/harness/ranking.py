"""How well scores rank fraud, measured without Riskweave's own evaluation code."""

from dataclasses import dataclass

import numpy as np
from sklearn.metrics import average_precision_score, roc_auc_score

_RESAMPLES = 500


@dataclass(frozen=True)
class Quality:
    average_precision: float
    interval: tuple[float, float]
    roc_auc: float
    top_mean_score: float  # among the highest 1% of scores
    top_fraud_rate: float


def quality(labels: np.ndarray, scores: np.ndarray, accounts: np.ndarray) -> Quality:
    order = np.argsort(-scores, kind="stable")
    labels, scores, accounts = labels[order], scores[order], accounts[order]
    top = slice(max(len(scores) // 100, 1))
    return Quality(
        average_precision_score(labels, scores),
        _interval(labels, scores, accounts),
        roc_auc_score(labels, scores),
        scores[top].mean(),
        labels[top].mean(),
    )


def _interval(labels: np.ndarray, descending: np.ndarray, accounts: np.ndarray) -> tuple[float, float]:
    """A 95% bootstrap interval of AP. It draws whole accounts, since an account's frauds come together."""
    distinct, account = np.unique(accounts, return_inverse=True)
    ends_of_ties = np.append(np.flatnonzero(np.diff(descending)), len(descending) - 1)
    random, found = np.random.default_rng(0), []
    for _ in range(_RESAMPLES):
        weight = np.bincount(random.integers(len(distinct), size=len(distinct)), minlength=len(distinct))[account]
        caught, flagged = (weight * labels).cumsum()[ends_of_ties], weight.cumsum()[ends_of_ties]
        if caught[-1]:
            found.append((np.diff(caught, prepend=0) * caught / flagged.clip(1)).sum() / caught[-1])
    low, high = np.quantile(found, (0.025, 0.975))
    return low, high
