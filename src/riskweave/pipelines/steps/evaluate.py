"""Evaluate: score the held-out events as `score` would; blend and calibrate on the validation period."""

import json

import numpy as np
import polars as pl

from riskweave import progress
from riskweave.features.dataset_history import DatasetHistory
from riskweave.pipelines.job import Job
from riskweave.registry.bundle import EVALUATION, FITTED, Bundle, Scale, save_arrays
from riskweave.scoring.batch import member_logits
from riskweave.scoring.model import Model
from riskweave.settings import Settings
from riskweave.training.assessment import level_report, save_reference
from riskweave.training.evaluation import Evaluation
from riskweave.training.examples import LABEL, SPLITS, own_labels, row_hashes
from riskweave.training.scales import RAW, blend_of, calibration_of, fit_scale, pooled, shifted_to

_OWN_BLEND_FROM = 50  # labels of each class, with which a view gets weights of its own


def evaluate(settings: Settings, fingerprint: str) -> str:
    job = Job(settings, fingerprint)
    if not job.finished("evaluate"):
        _evaluate(job)
        job.finish("evaluate")
    progress.Update("done", "Calibrated and evaluated").send()
    return fingerprint


def _evaluate(job: Job) -> None:
    plan, config = job.plan, job.config
    progress.working("Scoring the held-out events")
    bundle = Bundle.open(job.bundle)
    model, history = Model(bundle), DatasetHistory(job.dataset)
    held_out = pl.col("time").is_between(plan.periods.of("validation")[0], plan.periods.bounds[-1], "left")
    scored = {
        level: member_logits(model, level, events.filter(held_out), history)
        for level, events in job.labelled.events.items()
    }

    def within(split: str) -> dict[str, pl.DataFrame]:
        return {level: frame.filter(plan.periods.holds(split)) for level, frame in scored.items()}

    members = list(bundle.manifest.blend)
    columns = [f"@{name}" for name in members]
    blend = blend_of(pooled(within("validation"), "id", *columns), members, config.blend)
    own_blends = {
        view: blend_of(frame, members, config.blend)
        for view, frame in within("validation").items()
        if len(job.labelled.own) > 1 and min((frame[LABEL] == 0).sum(), (frame[LABEL] == 1).sum()) >= _OWN_BLEND_FROM
    }
    for view, frame in scored.items():
        weights = own_blends.get(view, blend)
        scored[view] = frame.with_columns(
            pl.sum_horizontal(pl.col(f"@{name}") * weights[name] for name in members).alias(RAW)
        )

    validation, trained = within("validation"), job.known("train")
    everything = pooled(validation, RAW)
    if (calibration := calibration_of(everything)) is None:
        progress.note("The validation period has labels of one class only, so scores match the training rate alone.")
        calibration = shifted_to(float(pooled(trained)[LABEL].to_numpy().mean()), everything[RAW].to_numpy())
    shared = fit_scale(everything, config.thresholds, Scale(calibration=calibration))
    scales = {
        view: fit_scale(frame, config.thresholds, shared.model_copy(update={"blend": own_blends.get(view)}))
        for view, frame in validation.items()
    }
    model = Model(Bundle(job.bundle, bundle.manifest.model_copy(update={"blend": blend, "scales": scales})))

    progress.working("Measuring")
    fitted = {"trained": trained, "calibrated": job.known("validation")}
    hashes = {name: np.concatenate([row_hashes(*pair) for pair in rows.items()]) for name, rows in fitted.items()}
    save_arrays(job.bundle, FITTED, hashes)
    splits = {split: within(split) for split in SPLITS[1:]}
    evaluation = Evaluation(
        **plan.model_dump(include={"family", "preset", "simulated"}),
        budget=config.thresholds.budget,
        blend=blend,
        periods={split: plan.periods.of(split) for split in SPLITS},
        levels=[level_report(model, level, splits, level in job.labelled.own) for level in scored],
        importance=save_reference(model, validation, history, job.bundle),
        losses=json.loads((job.folder / "losses.json").read_bytes()),
    )
    (job.bundle / EVALUATION).write_text(evaluation.model_dump_json(), encoding="utf-8")
    for level, frame in splits["gate"].items():
        own_labels(frame).write_parquet(job.folder / f"gate-{level}.parquet")
    Bundle.seal(job.bundle, model.manifest)
