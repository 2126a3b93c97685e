"""Riskweave's network, linear model, trees and blend, trained as `run` trains them but never exported."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
from harness.homes import scratch

from riskweave.families.config import validated
from riskweave.families.export import infer
from riskweave.families.social.config import SocialConfig
from riskweave.families.social.learning import lesson, with_tokens
from riskweave.scoring.trees import Walker
from riskweave.training.examples import LABEL
from riskweave.training.loop import Trainer
from riskweave.training.scales import blend_of
from riskweave.training.trees import fit_trees
from social.corpus import Corpus, Posts, Scorer

_OWN_BLEND_FROM = 50  # validation posts of each class; with fewer, `run` weighs the members on every view


def network(corpus: Corpus, seed: int, changes: Mapping[str, Any] | None = None) -> Scorer:
    config = validated(SocialConfig, corpus.config.model_dump(), changes or {})
    with scratch() as checkpoints:
        model = Trainer(seed, checkpoints)(
            lesson(config, corpus.layout, corpus.train.studied, corpus.validation.studied)
        )
    return lambda posts: infer(model.heads, with_tokens(model.encoder, posts.studied).values)[0][: len(posts)]


def linear(corpus: Corpus, seed: int) -> Scorer:
    model = corpus.linear.over(corpus.layout)
    return lambda posts: model.parts(posts.studied.inputs.values[: len(posts)]).sum(axis=1) + model.bias


def trees(corpus: Corpus, seed: int) -> Scorer:
    train, validation, config = corpus.train.studied, corpus.validation.studied, corpus.config
    values = corpus.layout.with_gaps(train.inputs.values, config.gap_share, np.random.default_rng(seed))
    forest, _ = fit_trees((values, train.labels), (validation.inputs.values, validation.labels), config.trees, seed)
    walker = Walker(forest, np.zeros(values.shape[1], int), 1)
    return lambda posts: walker.shares(posts.studied.inputs.values[: len(posts)])[:, 0] + forest.baseline


def blend(corpus: Corpus, members: Mapping[str, Scorer]) -> Scorer:
    rows = corpus.validation
    if min((rows.labels == 0).sum(), (rows.labels == 1).sum()) < _OWN_BLEND_FROM:
        rows = Posts([""] * len(rows.ids), rows.studied, rows.ids)
    logits = {f"@{name}": score(rows) for name, score in members.items()}
    scored = pl.DataFrame({"id": rows.ids[: len(rows)], LABEL: rows.labels, **logits})
    weights = blend_of(scored, list(members), corpus.config.blend)
    return lambda posts: sum(weights[name] * score(posts) for name, score in members.items())
