"""Training the habit encoder, and the habit features of the examples that trees and fusion learn from."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl

from riskweave.families.base import Course, Examples
from riskweave.families.export import infer
from riskweave.families.lesson import Batch, Lesson
from riskweave.families.payments.features.featurizer import habit_entity
from riskweave.families.payments.features.readings import Sequences, sequences
from riskweave.families.payments.losses import HabitObjective
from riskweave.families.payments.network.habit import HabitEncoder
from riskweave.families.payments.schema import LEVELS
from riskweave.features.sheet import Inputs, Sheet
from riskweave.features.sightings import hashed
from riskweave.tables.rows import Rows

_VALIDATION_BATCHES = 8


def session_of(level: str, subjects: Rows) -> np.ndarray:
    return subjects["id" if level == "session" else "session"]


class HabitLearning:
    """An encoder tells the accounts it was trained on apart too well. So a training example's features
    come from an encoder that never saw its account, and look as a new account's will.
    """

    def __init__(self, course: Course) -> None:
        self._course = course
        self._train = self._own_sessions(course.train, after=None)
        self._validation = self._own_sessions(course.validation, after=course.train)
        self.encoder = self._fit("habit encoder", held_out=None)

    def training_inputs(self, read: Sequences) -> Inputs:
        examples, folds = self._course.train, self._course.config.habits.folds
        fold_of = self._fold(np.concatenate([rows["account"] for rows in examples.subjects.values()]))
        chosen = [np.flatnonzero(fold_of == fold) for fold in range(folds)]
        pieces = []
        for fold, rows in enumerate(chosen):
            name = f"habit encoder, fold {fold + 1} of {folds}"
            pieces.append(self._inputs(self._fit(name, held_out=fold), name, examples, read, rows))
        return Inputs.joined(pieces).take(np.argsort(np.concatenate(chosen)))

    def validation_inputs(self, read: Sequences) -> Inputs:
        examples = self._course.validation
        return self._inputs(self.encoder, "final", examples, read, np.arange(len(examples.labels)))

    @np.errstate(divide="ignore", invalid="ignore")
    def _inputs(
        self, encoder: HabitEncoder, name: str, examples: Examples, read: Sequences, rows: np.ndarray
    ) -> Inputs:
        course = self._course
        entity = habit_entity(course.config, course.schema, name, partial(_embed, encoder))
        pieces, start = [], 0
        for level, all_subjects in examples.subjects.items():
            own = rows[(rows >= start) & (rows < start + len(all_subjects))]
            subjects, some, sheet = all_subjects.take(own - start), read.take(own), Sheet(len(own))
            past = course.history.past(entity, subjects["account"], LEVELS[level], subjects)
            entity.add_features(sheet, past, session_of(level, subjects), some, _embed(encoder, some))
            pieces.append(sheet.inputs())
            start += len(all_subjects)
        course.history.forget(entity)
        return Inputs.joined(pieces)

    def _own_sessions(self, examples: Examples, after: Examples | None) -> tuple[np.ndarray, Sequences]:
        """The accounts and readings of the period's sessions, labelled or not, but for those of a fraud."""
        course = self._course
        named = np.concatenate([session_of(level, rows) for level, rows in examples.subjects.items()])
        time = pl.col("time").dt.epoch("us")
        frame = course.history.events("sessions")
        if frame.is_empty():  # with no sessions table, a session ends at its last payment
            payments = course.history.events("transactions").drop_nulls("session")
            frame = payments.with_columns(id="session").unique("id", keep="last", maintain_order=True)
        frame = frame.filter(
            time <= _last_time(examples),
            time > (_last_time(after) if after else -1),
            ~pl.col("id").is_in(pl.Series(named[examples.labels == 1].tolist(), dtype=pl.String).implode()),
        )
        sessions = Rows.from_frame(frame.tail(course.config.max_negatives))
        read = sequences(course.history, sessions["id"], sessions["time"], course.schema)
        sensed = np.flatnonzero(read.touched | read.moved)
        return sessions["account"][sensed], read.take(sensed)

    def _fold(self, accounts: np.ndarray) -> np.ndarray:
        return (hashed(accounts) >> 1) % self._course.config.habits.folds

    def _fit(self, name: str, held_out: int | None) -> HabitEncoder:
        course, config = self._course, self._course.config
        schedule = config.habit_training

        def episodes(accounts: np.ndarray, read: Sequences) -> "_Episodes":
            kept = np.flatnonzero(self._fold(accounts) != held_out)
            return _Episodes(hashed(accounts[kept]), kept, read, schedule.batch_size, config.habits.per_account)

        def build() -> HabitObjective:
            encoder = HabitEncoder(config.network, config.augmentation, course.schema.motion_step_us / 1e3)
            encoder.encoders.behaviour.fit_scale(self._train[1].strokes)
            encoder.encoders.motion.fit_scale(self._train[1].motion)
            return HabitObjective(encoder)

        validation = list(episodes(*self._validation).draw(_VALIDATION_BATCHES, np.random.default_rng(config.seed)))
        batches = partial(episodes(*self._train).draw, schedule.steps)
        return course.fit(Lesson(name, build, batches, schedule.steps, validation, schedule)).encoder


class _Episodes:
    """Batches of some accounts with some sessions each. An account with fewer is padded with absent ones."""

    def __init__(self, accounts: np.ndarray, rows: np.ndarray, read: Sequences, size: int, per_account: int) -> None:
        order = np.argsort(accounts, kind="stable")
        groups = np.split(rows[order], np.flatnonzero(np.diff(accounts[order])) + 1)
        self._groups = [group for group in groups if len(group) > 1]
        self._read = read
        self._shape = (min(max(size // per_account, 2), len(self._groups)), per_account)

    def draw(self, count: int, random: np.random.Generator) -> Iterator[Batch]:
        for _ in range(count if len(self._groups) > 1 else 0):
            index = np.full(self._shape, -1)
            for row, at in zip(index, random.choice(len(self._groups), len(index), replace=False), strict=True):
                taken = min(len(row), len(self._groups[at]))
                row[:taken] = random.choice(self._groups[at], taken, replace=False)
            batch = {"strokes": self._read.strokes[index], "motion": self._read.motion[index]}
            for steps in batch.values():
                steps[index < 0] = np.nan
            yield batch


def _embed(encoder: HabitEncoder, read: Sequences) -> np.ndarray:
    return infer(encoder, read.strokes, read.motion)[0]


def _last_time(examples: Examples) -> int:
    return max((int(rows["time"].max()) for rows in examples.subjects.values() if len(rows)), default=-1)
