"""Boosted trees as plain arrays. One walk gives a row's logit and each signal's share of it."""

from dataclasses import dataclass

import numpy as np
from numba import njit

COLUMN, LEFT, RIGHT, ABSENT = range(4)  # of a node's links; a leaf's column is -1


@njit(cache=True, nogil=True)
def _walk(
    values: np.ndarray,
    roots: np.ndarray,
    links: np.ndarray,
    threshold: np.ndarray,
    mean: np.ndarray,
    signal_of: np.ndarray,
    shares: np.ndarray,
) -> None:
    for start in range(0, len(values), 256):
        for root in roots:
            for row in range(start, min(start + 256, len(values))):
                node = root
                while links[node, COLUMN] >= 0:
                    column = links[node, COLUMN]
                    value = values[row, column]
                    child = links[node, ABSENT if np.isnan(value) else LEFT + (value > threshold[node])]
                    shares[row, signal_of[column]] += mean[child] - mean[node]
                    node = child


@dataclass(frozen=True)
class Forest:
    roots: np.ndarray
    links: np.ndarray
    threshold: np.ndarray
    mean: np.ndarray  # of the leaves below a node, over the training rows

    @property
    def baseline(self) -> float:
        return float(self.mean[self.roots].sum())

    def shares(self, values: np.ndarray, signal_of: np.ndarray, signals: int) -> np.ndarray:
        """(rows, signals), summing to the logit less the baseline: each split's step is credited to its signal."""
        shares = np.zeros((len(values), signals))
        _walk(values, self.roots, self.links, self.threshold, self.mean, signal_of, shares)
        return shares
