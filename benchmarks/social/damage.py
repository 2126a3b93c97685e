"""Copies of a data set with text disguised, edges lost or a platform held out."""

import numpy as np
import polars as pl

from riskweave.families.social.noise import perturb
from riskweave.tables.dataset import Dataset


def with_noise(dataset: Dataset, where: pl.Expr, ratio: float, seed: int) -> Dataset:
    posts = dataset["posts"]
    rows = posts.select(where).to_series().arg_true()
    noisy = perturb(posts["text"].gather(rows).to_list(), ratio, np.random.default_rng([seed, len(rows)]))
    return _replaced(dataset, posts=posts.with_columns(posts["text"].clone().scatter(rows, noisy)))


def with_edges_dropped(dataset: Dataset, ratio: float, seed: int) -> Dataset:
    """With one seed, a higher ratio loses all that a lower one does."""
    random, posts, interactions = np.random.default_rng(seed), dataset["posts"], dataset["interactions"]
    parents, acts = (pl.Series(random.random(len(frame)) >= ratio) for frame in (posts, interactions))
    return _replaced(
        dataset,
        posts=posts.with_columns(parent=pl.when(parents).then("parent")),
        interactions=interactions.filter(acts),
    )


def without_platform(dataset: Dataset, platform: str) -> Dataset:
    """Its posts go, and all that names its accounts."""
    posts = dataset["posts"].filter(pl.col("platform") != platform)
    gone = dataset["posts"].filter(pl.col("platform") == platform)["author"].implode()
    groups = dataset["groups"].filter(~pl.col("account").is_in(gone))
    kept = pl.concat([posts["id"], posts["author"], groups["id"]]).implode()
    return _replaced(
        dataset,
        posts=posts,
        interactions=dataset["interactions"].filter(~pl.col("source").is_in(gone), ~pl.col("target").is_in(gone)),
        groups=groups,
        labels=dataset["labels"].filter(pl.col("id").is_in(kept)),
    )


def knowing_only(dataset: Dataset, known: Dataset) -> Dataset:
    """Every event, with only the labels and groups of `known`."""
    return _replaced(dataset, labels=known["labels"], groups=known["groups"])


def _replaced(dataset: Dataset, **frames: pl.DataFrame) -> Dataset:
    return Dataset({name: dataset[name] for name in dataset.names} | frames)
