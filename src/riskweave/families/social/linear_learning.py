"""Fitting the linear model: logistic regression on three channels of n-grams and on the context features."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from riskweave.families.base import Examples
from riskweave.families.social.config import SocialConfig
from riskweave.families.social.features.featurizer import SocialFeaturizer
from riskweave.families.social.features.wording import CHANNELS, Grams, Wording, scaled
from riskweave.families.social.noise import perturb
from riskweave.features.dataset_history import DatasetHistory
from riskweave.features.linear import Linear, standardised
from riskweave.features.sheet import Layout
from riskweave.tables.dataset import Dataset

_CHANNEL_WEIGHTS = (1.0, 0.7, 0.7)
_CONTEXT_WEIGHT = 0.07  # sets how much more tightly context features are regularised than n-grams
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

    def __init__(self, config: SocialConfig, history: DatasetHistory, examples: Examples) -> None:
        self._config = config
        featurizer, labels = SocialFeaturizer(config, None), examples.labels_by_view()
        chosen = {view: np.arange(len(labels[view]))[-_MOST_POSTS:] for view in _WEIGHT_OF_STAGE}
        ranks = np.concatenate([examples.subjects[view]["@rank"][rows] for view, rows in chosen.items()])
        disguised = DatasetHistory(_disguised(history.dataset, np.unique(ranks), config))
        channels, context, rows = [], [], []
        for source, share in ((history, 1 - _WEIGHT_OF_DISGUISED), (disguised, _WEIGHT_OF_DISGUISED)):
            for view, weight in _WEIGHT_OF_STAGE.items():
                subjects = examples.subjects[view].take(chosen[view])
                subjects = subjects.adding(text=source.whole("posts")["text"][subjects["@rank"]])
                around = featurizer.around(view, subjects, source)
                channels.append(Grams(around, config.wording.buckets).channels(slice(None)))
                context.append(featurizer.context(around, source).inputs().values)
                rows.append(
                    np.stack([subjects["time"], labels[view][chosen[view]], np.full(len(subjects), share * weight)])
                )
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
        dense = _CONTEXT_WEIGHT * standardised(values.filled(np.nan), self._centre, self._spread)
        self._design = sparse.csr_matrix(sparse.hstack([*blocks, sparse.csr_array(dense)], "csr"))
        self._design.indices, self._design.indptr = (
            self._design.indices.astype(np.int32),
            self._design.indptr.astype(np.int32),
        )
        self._cuts = np.quantile(self._times, np.linspace(0, 1, config.wording.folds + 1)[1:-1]) if len(ranks) else []

    def fold_of(self, times: np.ndarray) -> np.ndarray:
        """Folds are runs of time, so that a post's neighbours and copies are mostly held out with it."""
        return np.searchsorted(self._cuts, times)

    def fit(self, held_out: int | None = None) -> LinearFit:
        rows = np.flatnonzero(self.fold_of(self._times) != held_out)
        found, bias = np.zeros(self._design.shape[1]), np.zeros(1)
        if len(np.unique(self._labels[rows])) > 1:
            solver = LogisticRegression(
                C=self._config.wording.strength, solver="liblinear", dual=True, tol=0.03, random_state=0
            )
            solver.fit(self._design[rows], self._labels[rows], self._weights[rows])
            found, bias = solver.coef_[0], solver.intercept_
        *parts, context = np.split(found, np.cumsum([len(kept) for kept in self._kept]))
        weights = np.zeros(self._rarity.shape, np.float32)
        for channel, kept, part, weight in zip(weights, self._kept, parts, _CHANNEL_WEIGHTS, strict=True):
            channel[kept] = weight * part
        return LinearFit(
            Wording(self._rarity, weights), Linear(_CONTEXT_WEIGHT * context, self._centre, self._spread, bias)
        )


def _rarity(counts: sparse.csr_array) -> np.ndarray:
    holders = np.bincount(counts.indices, minlength=counts.shape[1])
    return (np.sqrt(np.log((1 + counts.shape[0]) / (1 + holders)) + 1) * (holders >= 2)).astype(np.float32)


def _disguised(dataset: Dataset, rows: np.ndarray, config: SocialConfig) -> Dataset:
    posts = dataset["posts"]
    noisy = perturb(posts["text"].gather(rows).to_list(), config.wording.noise, np.random.default_rng(config.seed))
    posts = posts.with_columns(posts["text"].clone().scatter(rows, pl.Series(noisy, dtype=pl.String)))
    return Dataset({name: dataset[name] for name in dataset.names} | {"posts": posts})
