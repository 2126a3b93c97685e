"""Fitting the linear model: logistic regression on three channels of n-grams and on the context features."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from riskweave.families.social.config import SocialConfig
from riskweave.families.social.features.featurizer import SocialFeaturizer
from riskweave.families.social.features.wording import CHANNELS, Grams, Wording, scaled
from riskweave.families.social.noise import perturb
from riskweave.features.dataset_history import DatasetHistory
from riskweave.features.linear import Linear, standardised
from riskweave.features.sheet import Layout
from riskweave.tables.dataset import Dataset
from riskweave.tables.rows import Rows, numbered, positions

_CHANNEL_WEIGHTS = (1.0, 0.5, 0.7)
_CONTEXT_WEIGHT = 0.05  # sets how much more tightly context features are regularised than n-grams
# Timing and copies carry over to accounts that training never saw; how much an account posts only names it.
_EMPHASIS = {
    "round_time": 2.5,
    "time_of_day": 2.5,
    "copies": 2.5,
    "copies_labels": 2.5,
    "synchrony": 2.5,
    "volume": 0.0,
}
_WEIGHT_OF_STAGE = {"post": 0.7, "post-initial": 0.3}
_WEIGHT_OF_DISGUISED = 0.4
_UNCLIPPED = 1e3  # the spread given to a sum over n-grams, which is a part of the logit as it is
_MOST_POSTS = 20_000


@dataclass(frozen=True)
class LinearFit:
    wording: Wording
    context: Linear

    def over(self, layout: Layout) -> Linear:
        """The whole model, on the layout's features."""
        weights, centre, spread = np.zeros(layout.tabular), np.zeros(layout.tabular), np.ones(layout.tabular)
        own = slice(len(self.context.weights))
        weights[own], centre[own], spread[own] = self.context.weights, self.context.centre, self.context.spread
        sums = [layout.columns.index(name) for name in CHANNELS]
        weights[sums] = spread[sums] = _UNCLIPPED
        return Linear(weights, centre, spread, self.context.bias)


class LinearLearning:
    """Each post is learned at both stages, and again with its text disguised, which also breaks its copies' keys."""

    def __init__(self, config: SocialConfig, history: DatasetHistory, posts: Mapping[str, Rows]) -> None:
        """`posts` are each stage's subjects, with their `@label`."""
        self._config = config
        featurizer = SocialFeaturizer(config, None)
        chosen = {view: posts[view].take(np.arange(len(posts[view]))[-_MOST_POSTS:]) for view in _WEIGHT_OF_STAGE}
        ranks = np.concatenate([subjects["@rank"] for subjects in chosen.values()])
        disguised = DatasetHistory(_disguised(history.dataset, np.unique(ranks), config))
        channels, context, rows = [], [], []
        for source, share in ((history, 1 - _WEIGHT_OF_DISGUISED), (disguised, _WEIGHT_OF_DISGUISED)):
            for view, weight in _WEIGHT_OF_STAGE.items():
                subjects = chosen[view].adding(text=source.whole("posts")["text"][chosen[view]["@rank"]])
                around = featurizer.around(view, subjects, source)
                channels.append(Grams(around, config.wording.buckets).channels(slice(None)))
                context.append(featurizer.context(around, source).inputs().values)
                rows.append(np.stack([subjects["time"], subjects["@label"], share * weight * _voices(subjects)]))
        self._times, self._labels, self._weights = np.hstack(rows)
        self._rarity = np.stack([_rarity(counts) for counts in channels[0]])
        self._kept = [np.flatnonzero(rarity) for rarity in self._rarity]
        values = np.ma.masked_invalid(np.concatenate(context).astype(float))
        self._centre = values.mean(axis=0).filled(0)
        self._spread = (values.std(axis=0) + 0.1 * abs(values).max(axis=0)).filled(0) + 1e-6
        blocks = [
            weight * sparse.vstack([scaled(some[at], self._rarity[at])[:, self._kept[at]] for some in channels])
            for at, weight in enumerate(_CHANNEL_WEIGHTS)
        ]
        layout = featurizer.layout
        self._emphasis = _CONTEXT_WEIGHT * np.array(
            [_EMPHASIS.get(layout.signals[at].name, 1) for at in layout.signal_of]
        )
        dense = self._emphasis * standardised(values.filled(np.nan), self._centre, self._spread)
        self._design = sparse.csr_matrix(sparse.hstack([*blocks, sparse.csr_array(dense)], "csr"))
        self._design.indices, self._design.indptr = (
            self._design.indices.astype(np.int32),
            self._design.indptr.astype(np.int32),
        )
        self._cuts: np.ndarray | list[float] = (
            np.quantile(self._times, np.linspace(0, 1, config.wording.folds + 1)[1:-1]) if len(ranks) else []
        )

    def fold_of(self, times: np.ndarray) -> np.ndarray:
        """Folds are runs of time, so that a post's neighbours and copies are mostly held out with it."""
        return np.searchsorted(self._cuts, times)

    def fit(self, held_out: int | None = None) -> LinearFit:
        rows = np.flatnonzero(self.fold_of(self._times) != held_out)
        found, bias = np.zeros(self._design.shape[1]), np.zeros(1)
        if len(np.unique(self._labels[rows])) > 1:
            solver = LogisticRegression(
                C=self._config.wording.strength, solver="liblinear", dual=True, tol=0.03, max_iter=1000, random_state=0
            )
            solver.fit(self._design[rows], self._labels[rows], self._weights[rows])
            found, bias = solver.coef_[0], solver.intercept_
        *parts, context = np.split(found, np.cumsum([len(kept) for kept in self._kept]))
        weights = np.zeros(self._rarity.shape, np.float32)
        for channel, kept, part, weight in zip(weights, self._kept, parts, _CHANNEL_WEIGHTS, strict=True):
            channel[kept] = weight * part
        return LinearFit(
            Wording(self._rarity, weights), Linear(self._emphasis * context, self._centre, self._spread, bias)
        )


def _voices(posts: Rows) -> np.ndarray:
    """Weights with a mean of 1 that keep one prolific account, a bot with its templates, from teaching everything."""
    cell = positions(posts["author"], numbered(posts["author"])) * 2 + (posts["@label"] == 1)
    weights = np.bincount(cell)[cell] ** -0.7
    return weights / max(weights.sum(), 1e-12) * len(weights)


def _rarity(counts: sparse.csr_array) -> np.ndarray:
    holders = np.bincount(counts.indices, minlength=counts.shape[1])
    return ((np.log((1 + counts.shape[0]) / (1 + holders)) + 1) * (holders >= 2)).astype(np.float32)


def _disguised(dataset: Dataset, rows: np.ndarray, config: SocialConfig) -> Dataset:
    posts = dataset["posts"]
    noisy = perturb(posts["text"].gather(rows).to_list(), config.wording.noise, np.random.default_rng(config.seed))
    posts = posts.with_columns(posts["text"].clone().scatter(rows, pl.Series(noisy, dtype=pl.String)))
    return Dataset({name: dataset[name] for name in dataset.names} | {"posts": posts})
