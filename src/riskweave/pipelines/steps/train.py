"""Train: the family's network in the one loop, and trees on the same features."""

import json
import shutil
import warnings

import numpy as np

from riskweave import progress
from riskweave.families.base import Course, Examples
from riskweave.features.dataset_history import DatasetHistory
from riskweave.features.sheet import Inputs
from riskweave.pipelines.job import Job
from riskweave.registry.bundle import LINEAR, TREES, TYPICAL, Bundle, Manifest, Scale, load_arrays, save_arrays
from riskweave.settings import Settings
from riskweave.tables.rows import Rows
from riskweave.training.examples import LABEL
from riskweave.training.loop import Trainer
from riskweave.training.trees import fit_trees


def train(settings: Settings, fingerprint: str) -> str:
    job = Job(settings, fingerprint)
    if not job.finished("train"):
        _train(job)
        job.finish("train")
    progress.Update("done", "Trained the network and the trees").send()
    return fingerprint


def _train(job: Job) -> None:
    plan, config, family = job.plan, job.config, job.family
    progress.working("Training")
    shutil.rmtree(job.bundle, ignore_errors=True)
    job.bundle.mkdir()
    training, validation = _examples(job, "train"), _examples(job, "validation")
    trainer = Trainer(config.seed, job.folder / "checkpoints")
    course = Course(config, job.schema, DatasetHistory(job.dataset), training, validation, trainer, job.bundle)
    learned = family.learn(course)
    layout = learned.layout

    features = learned.train.values[:, : layout.tabular]
    forest, tree_losses = fit_trees(
        (layout.with_gaps(features, config.gap_share, np.random.default_rng(config.seed)), training.labels),
        (learned.validation.values[:, : layout.tabular], validation.labels),
        config.trees,
        config.seed,
    )
    save_arrays(job.bundle, TREES, vars(forest))
    members = ["network", "trees"]
    if learned.linear:
        members.append("linear")
        save_arrays(job.bundle, LINEAR, vars(learned.linear))
    genuine = learned.train.take(np.flatnonzero(training.labels == 0)[-50_000:])
    save_arrays(job.bundle, TYPICAL, {"values": _typical(genuine.values), "shown": _typical(genuine.shown)})
    (job.folder / "losses.json").write_text(json.dumps({**trainer.losses, "trees": tree_losses}))
    manifest = Manifest(
        **plan.model_dump(include={"family", "preset", "config", "data_fingerprint", "simulated", "input_schema"}),
        layout=layout,
        trained_levels=[level for level, rows in training.subjects.items() if len(rows)],
        blend=dict.fromkeys(members, 1 / len(members)),
        scales=dict.fromkeys(family.views, Scale()),
    )
    Bundle.seal(job.bundle, manifest)


def _examples(job: Job, split: str) -> Examples:
    events, inputs = job.examples(split), load_arrays(job.folder, split)
    return Examples(
        {level: Rows.from_frame(frame) for level, frame in events.items()},
        np.concatenate([frame[LABEL].to_numpy() for frame in events.values()]),
        Inputs(inputs["values"], inputs["shown"], inputs["usual"]),
    )


def _typical(values: np.ndarray) -> np.ndarray:
    """Each column's median; absent where the column is nearly always so."""
    with warnings.catch_warnings(action="ignore"):
        return np.where(np.isnan(values).mean(axis=0) > 0.8, np.nan, np.nanmedian(values, axis=0)).astype(values.dtype)
