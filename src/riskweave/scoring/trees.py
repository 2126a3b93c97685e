"""Boosted trees as plain arrays. One walk gives a row's logit and each signal's share of it."""

from dataclasses import dataclass

import numpy as np
from numba import njit

COLUMN, LEFT, RIGHT, ABSENT = range(4)  # of a node's links; a leaf's column is -1
_BLOCK = 64


@dataclass(frozen=True)
class Forest:
    """Children come before their parent."""

    roots: np.ndarray
    links: np.ndarray
    threshold: np.ndarray
    mean: np.ndarray  # of the leaves below a node, over the training rows

    @property
    def baseline(self) -> float:
        return float(self.mean[self.roots].sum())


class Walker:
    """Each split's step in the mean is credited to its signal. A leaf holds the sum of that along its path."""

    def __init__(self, forest: Forest, signal_of: np.ndarray, signals: int) -> None:
        self._threshold, self._roots = forest.threshold, forest.roots
        self._credit = np.zeros((len(forest.links), signals))
        self._links = forest.links.astype(np.uint32)
        depth = np.zeros(len(forest.links), np.int64)
        for node, (column, *children, _) in reversed(list(enumerate(forest.links.tolist()))):
            if column < 0:
                self._links[node] = (0, node, node, node)  # so that a walk needs no test for its end
                continue
            for child in children:
                depth[child], self._credit[child] = depth[node] + 1, self._credit[node]
                self._credit[child, signal_of[column]] += forest.mean[child] - forest.mean[node]
        self._depths = np.maximum.reduceat(depth, np.append(0, forest.roots[:-1] + 1))

    def shares(self, values: np.ndarray) -> np.ndarray:
        """(rows, signals), which sum to the logit less the forest's baseline."""
        return _walk(values, self._roots, self._depths, self._links, self._threshold, self._credit)


@njit(cache=True, nogil=True)
def _walk(
    values: np.ndarray,
    roots: np.ndarray,
    depths: np.ndarray,
    links: np.ndarray,
    threshold: np.ndarray,
    credit: np.ndarray,
) -> np.ndarray:
    """A block of rows descends a tree level by level, with no branch for the processor to guess."""
    shares = np.zeros((len(values), credit.shape[1]))
    nodes = np.empty(_BLOCK, np.uint32)
    for start in range(0, len(values), _BLOCK):
        block, totals = values[start : start + _BLOCK], shares[start : start + _BLOCK]
        for tree in range(len(roots)):
            nodes[:] = roots[tree]
            for _ in range(depths[tree]):
                for row in range(len(block)):
                    node = nodes[row]
                    value = block[row, links[node, COLUMN]]
                    nodes[row] = links[node, LEFT + (value > threshold[node]) + 2 * (value != value)]
            for row in range(len(block)):
                for signal in range(credit.shape[1]):
                    totals[row, signal] += credit[nodes[row], signal]
    return shares
