"""Training the linear model and the hierarchical network, and exporting them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from riskweave import progress
from riskweave.families.base import NETWORK, Course, Examples, Learned
from riskweave.families.export import export, infer
from riskweave.families.lesson import Batch, Lesson
from riskweave.families.social.config import LEVELS, SocialConfig
from riskweave.families.social.features.embedding import Embedder
from riskweave.families.social.features.featurizer import ENCODER, SocialFeaturizer, add_tokens
from riskweave.families.social.features.subgraphs import Subgraphs, subgraphs
from riskweave.families.social.features.wording import Grams, Wording
from riskweave.families.social.linear_learning import LinearLearning
from riskweave.families.social.losses import Objective
from riskweave.families.social.network.hierarchy import Encoder, Heads
from riskweave.families.social.pretrained import embedder_in
from riskweave.features.dataset_history import DatasetHistory
from riskweave.features.sheet import Inputs, Layout, Sheet
from riskweave.tables.dataset import Dataset
from riskweave.tables.rows import Rows

_CHUNK = 4096
_BATCH = 256  # where nothing is learned
_VALIDATION_ROWS = 2048


@dataclass(frozen=True)
class Studied:
    """Examples with all that the network reads."""

    inputs: Inputs
    graphs: Subgraphs
    labels: np.ndarray

    def batch(self, rows: np.ndarray) -> Batch:
        labels = self.labels[rows].astype(np.float32)
        return {"features": self.inputs.values[rows], "label": labels, **self.graphs.batch(rows)}


def learn(course: Course) -> Learned:
    config: SocialConfig = course.config
    embedder = embedder_in(course.folder, config.text)
    progress.working("Fitting the linear model")
    linear = LinearLearning(config, course.history, course.train.subjects)
    final = linear.fit()
    # Trees must see the text scores that unseen posts get, so a training post's come from a fit that left it out.
    held_out = [linear.fit(fold).wording for fold in range(config.wording.folds)]
    train = study(config, course.history, course.train, embedder, held_out, linear)
    validation = study(config, course.history, course.validation, embedder, [final.wording], None)
    layout = layout_of(config, final.wording)
    objective = course.fit(lesson(config, layout, train, validation))
    complete = [with_tokens(objective.encoder, studied) for studied in (train, validation)]
    final.wording.save(course.folder)
    export(objective.encoder, train.graphs.batch(slice(1)), ["tokens"], course.folder / ENCODER)
    export(objective.heads, {"values": complete[0].values}, ["logit"], course.folder / NETWORK)
    return Learned(layout, complete[0], complete[1], final.over(layout))


def study(
    config: SocialConfig,
    history: DatasetHistory,
    examples: Examples,
    embedder: Embedder,
    wordings: list[Wording],
    folds: LinearLearning | None,
) -> Studied:
    """Each example's wording features, by the wording of its fold, and its subgraph."""
    featurizer, pieces = SocialFeaturizer(config, None), []
    graphs: list[Subgraphs] = []
    for view, subjects in examples.subjects.items():
        fold = folds.fold_of(subjects["time"]) if folds else np.zeros(len(subjects), int)
        for rows in np.split(
            np.arange(len(subjects)),
            np.union1d(np.flatnonzero(np.diff(fold)) + 1, range(0, len(fold), _CHUNK)).astype(int),
        ):
            if len(rows):
                progress.working("Sampling subgraphs", sum(map(len, graphs)), len(examples.labels))
                around, sheet = featurizer.around(view, subjects.take(rows), history), Sheet(len(rows))
                grams, wording = Grams(around, config.wording.buckets), wordings[fold[rows[0]]]
                wording.add_features(sheet, grams, wording.of_posts(grams))
                pieces.append(sheet.inputs())
                graphs.append(subgraphs(around, embedder))
    return Studied(
        Inputs.joined([examples.inputs, Inputs.joined(pieces)], axis=1), Subgraphs.joined(graphs), examples.labels
    )


def layout_of(config: SocialConfig, wording: Wording) -> Layout:
    featurizer, history = SocialFeaturizer(config, None), DatasetHistory(Dataset({}))
    around = featurizer.around("post", Rows.from_frame(history.events("posts")), history)
    sheet, grams = featurizer.context(around, history), Grams(around, config.wording.buckets)
    wording.add_features(sheet, grams, wording.of_posts(grams))
    add_tokens(sheet, np.empty((0, len(LEVELS), config.network.token)))
    return sheet.layout()


def lesson(config: SocialConfig, layout: Layout, train: Studied, validation: Studied) -> Lesson[Objective]:
    schedule = config.training
    steps = min(schedule.steps, max(math.ceil(len(train.labels) / schedule.batch_size), 10))
    chances = sampling_weights(train)

    def build() -> Objective:
        heads = Heads(layout, config.network)
        heads.fit_scale(train.inputs.values)
        return Objective(
            Encoder(train.graphs.vectors.shape[1], config.network, config.augmentation), heads, config.losses
        )

    def batches(random: np.random.Generator) -> Iterator[Batch]:
        return map(train.batch, random.choice(len(chances), (steps, schedule.batch_size), p=chances))

    count = min(2 * len(validation.labels), _VALIDATION_ROWS)
    held = np.random.default_rng(config.seed).choice(len(validation.labels), count, p=sampling_weights(validation))
    checks = [validation.batch(held[at : at + _BATCH]) for at in range(0, count, _BATCH)]
    return Lesson("hierarchical network", build, batches, steps, checks, schedule)


def sampling_weights(studied: Studied) -> np.ndarray:
    """Each level's classes are drawn in proportion to the root of their size, which lifts the rare ones."""
    cell = studied.graphs.level.argmax(axis=1) * 2 + (studied.labels == 1)
    weights = np.bincount(cell)[cell] ** -0.5
    return weights / weights.sum()


def with_tokens(encoder: Encoder, studied: Studied) -> Inputs:
    batches = (studied.graphs.batch(slice(at, at + _BATCH)) for at in range(0, len(studied.labels), _BATCH))
    tokens = np.concatenate([infer(encoder, *batch.values())[0] for batch in batches])
    values = np.hstack([studied.inputs.values, tokens.reshape(len(tokens), -1)])
    return Inputs(values, studied.inputs.shown, studied.inputs.usual)
