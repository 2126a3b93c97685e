"""A linear model on a model's inputs. For text, some of those are sums over n-grams already."""

from dataclasses import dataclass

import numpy as np

LIMIT = 4.0  # spreads from the centre, past which an input counts no more


@dataclass(frozen=True)
class Linear:
    weights: np.ndarray
    centre: np.ndarray
    spread: np.ndarray
    bias: np.ndarray  # of one element

    def parts(self, values: np.ndarray) -> np.ndarray:
        """Each column's part of the logit. One that is absent has none."""
        return standardised(values[:, : len(self.weights)], self.centre, self.spread) * self.weights


def standardised(values: np.ndarray, centre: np.ndarray, spread: np.ndarray) -> np.ndarray:
    return np.nan_to_num((values - centre) / spread).clip(-LIMIT, LIMIT)
