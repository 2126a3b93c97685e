"""Training the perception network, and exporting it."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from riskweave.families.base import NETWORK, Course, Examples, Learned
from riskweave.families.export import export, infer
from riskweave.families.lesson import Batch, Lesson
from riskweave.families.payments.features.featurizer import ENCODER, PaymentsFeaturizer
from riskweave.families.payments.features.readings import Sequences, sequences
from riskweave.families.payments.habit_learning import HabitLearning, session_of
from riskweave.families.payments.losses import PerceptionObjective
from riskweave.families.payments.network.perception import Perception, Sensing
from riskweave.features.sheet import Inputs, Layout

_LEAST_FRAUD_SHARE = 0.03  # of a training batch; calibration takes the bias out again
_VALIDATION_BATCH = 4096


@dataclass(frozen=True)
class _Data:
    inputs: Inputs
    labels: np.ndarray
    read: Sequences | None

    def batch(self, rows: np.ndarray) -> Batch:
        batch = {"features": self.inputs.values[rows], "label": self.labels[rows].astype(np.float32)}
        return batch | (vars(self.read.take(rows)) if self.read else {})


class _Untrained:
    """Stands in for the encoder while only the layout is wanted, which is made from no rows."""

    folder = Path()

    def run(self, graph: str, inputs: Mapping[str, np.ndarray]) -> list[np.ndarray]:
        raise AssertionError("the encoder is not trained yet")

    def digest(self, graph: str) -> str:
        return "untrained"


def learn(course: Course) -> Learned:
    layout = PaymentsFeaturizer(course.config, course.schema, _Untrained()).layout
    sets = [_Data(examples.inputs, examples.labels, None) for examples in (course.train, course.validation)]
    habits = HabitLearning(course) if course.schema.strokes or course.schema.motion_steps else None
    if habits:
        for at, (examples, compare) in enumerate(
            ((course.train, habits.training_inputs), (course.validation, habits.validation_inputs))
        ):
            read = _sequences(course, examples)
            sets[at] = _Data(Inputs.joined([examples.inputs, compare(read)], axis=1), examples.labels, read)
    network = course.fit(_lesson(course, layout, habits, sets[0], sets[1])).network
    train, validation = (_with_tokens(network, data) for data in sets)
    if habits and network.tokens and sets[0].read:
        export(
            Sensing(habits.encoder, network.tokens),
            vars(sets[0].read),
            ["views", "tokens"],
            course.folder / ENCODER,
        )
    export(network.fusion, {"values": train.values}, ["logit"], course.folder / NETWORK)
    return Learned(layout, train, validation)


def _sequences(course: Course, examples: Examples) -> Sequences:
    sessions = np.concatenate([session_of(level, rows) for level, rows in examples.subjects.items()])
    times = np.concatenate([rows["time"] for rows in examples.subjects.values()])
    return sequences(course.history, sessions, times, course.schema)


def _lesson(
    course: Course, layout: Layout, habits: HabitLearning | None, train: _Data, validation: _Data
) -> Lesson[PerceptionObjective]:
    config, schedule = course.config, course.config.training
    steps = min(schedule.steps, max(math.ceil(len(train.labels) / schedule.batch_size), 10))

    def build() -> PerceptionObjective:
        network = Perception(config, course.schema, layout)
        balanced = _draw(train.labels, 50_000, 0.5, np.random.default_rng(config.seed))
        network.fusion.fit_scale(train.inputs.values[balanced])
        if habits and network.tokens:
            network.tokens.encoders.load_state_dict(habits.encoder.encoders.state_dict())
        return PerceptionObjective(network, config.network.consistency)

    def batches(random: np.random.Generator) -> Iterator[Batch]:
        for rows in _draw(train.labels, steps * schedule.batch_size, _LEAST_FRAUD_SHARE, random).reshape(steps, -1):
            batch = train.batch(rows)
            yield batch | {"features": layout.with_gaps(batch["features"], config.gap_share, random)}

    count = min(len(validation.labels) * 2, 10 * _VALIDATION_BATCH)
    held = _draw(validation.labels, count, _LEAST_FRAUD_SHARE, np.random.default_rng(config.seed))
    checks = [validation.batch(held[at : at + _VALIDATION_BATCH]) for at in range(0, count, _VALIDATION_BATCH)]
    return Lesson("perception network", build, batches, steps, checks, schedule)


def _draw(labels: np.ndarray, count: int, least_share: float, random: np.random.Generator) -> np.ndarray:
    """Rows in random order, with at least a share of fraud. Each row is used before any is used again."""
    fraud, genuine = np.flatnonzero(labels == 1), np.flatnonzero(labels == 0)
    if not len(fraud) or not len(genuine):
        return np.resize(random.permutation(len(labels)), count)
    frauds = round(count * max(len(fraud) / len(labels), least_share))
    drawn = [
        np.resize(random.permutation(fraud), frauds),
        np.resize(random.permutation(genuine), count - frauds),
    ]
    return random.permutation(np.concatenate(drawn))


def _with_tokens(network: Perception, data: _Data) -> Inputs:
    if not network.tokens or not data.read:
        return data.inputs
    tokens = infer(network.tokens, data.read.strokes, data.read.motion)[0]
    values = np.hstack([data.inputs.values, *(tokens[:, at] for at in network.sensed)])
    return Inputs(values, data.inputs.shown, data.inputs.usual)
