"""A calibrated model's figures and its drift reference, from scored events."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import polars as pl

from riskweave.features.dataset_history import DatasetHistory
from riskweave.registry.bundle import REFERENCE, save_arrays
from riskweave.registry.calibration import Calibration
from riskweave.scoring.model import Model
from riskweave.tables.rows import Rows
from riskweave.training.calibration import budget_threshold
from riskweave.training.evaluation import Evaluation, LevelReport, Metrics, evaluate
from riskweave.training.examples import LABEL, own_labels
from riskweave.training.scales import RAW, calibration_of

_REFERENCE_ROWS = 10_000
_EXPLAINED_ROWS = 200


def level_report(
    model: Model, level: str, splits: Mapping[str, Mapping[str, pl.DataFrame]], has_labels: bool
) -> LevelReport:
    """Each member is calibrated on its own, on the validation period, so that the three compare fairly."""
    scale, budget = model.manifest.scales[level], model.bundle.config.thresholds.budget
    validation = splits["validation"][level]
    views = {"blend": (RAW, scale.calibration, scale.review)}
    for name in model.manifest.blend:
        calibration = calibration_of(validation, f"@{name}") or Calibration.identity()
        threshold = budget_threshold(calibration.probability(validation[f"@{name}"].to_numpy()), budget)
        views[name] = (f"@{name}", calibration, threshold)
    found: dict[str, dict[str, Metrics]] = {}
    for split, scored in splits.items() if has_labels else ():
        known = own_labels(scored[level])
        stakes = model.featurizer.stakes(level, Rows.from_frame(known))
        for name, (column, calibration, threshold) in views.items():
            scores = calibration.probability(known[column].to_numpy())
            if metrics := evaluate(known[LABEL].to_numpy(), scores, threshold=threshold, budget=budget, amounts=stakes):
                found.setdefault(split, {})[name] = metrics
    note = None
    if not any(len(scored[level]) for scored in splits.values()):
        note = "The data has no events of this level."
    elif not has_labels:
        note = "It has no labels, or labels of one class only, and is scored from the other levels."
    elif not found:
        note = "No held-out period has labels of both classes."
    return LevelReport(level=level, note=note, review_threshold=scale.review, block_threshold=scale.block, splits=found)


def save_reference(
    model: Model, scored: Mapping[str, pl.DataFrame], history: DatasetHistory, folder: Path
) -> dict[str, float]:
    """Keep an even sample's inputs and scores. Returns each signal's mean contribution to the highest scores."""
    arrays: dict[str, np.ndarray] = {}
    contributions = []
    for level, events in scored.items():
        if len(events):
            sample = Rows.from_frame(events.gather_every(-(-len(events) // _REFERENCE_ROWS)))
            values = model.featurizer.inputs(level, sample, history).values
            arrays |= {f"{level}.values": values, f"{level}.scores": model.scores(level, sample[RAW])}
            top = values[np.argsort(-sample[RAW])[:_EXPLAINED_ROWS]]
            contributions.append(model.contributions(level, top, model.logits(level, top), np.ones(len(top), bool)))
    save_arrays(folder, REFERENCE, arrays)
    means = np.abs(np.concatenate(contributions)).mean(axis=0).tolist()
    return {signal.name: mean for signal, mean in zip(model.layout.signals, means, strict=True)}


def headline(evaluation: Evaluation) -> dict[str, float]:
    """The test figures that the registry lists."""
    figures = {}
    for report in evaluation.levels:
        for member, metrics in report.splits.get("test", {}).items():
            figures[f"{report.level}.{member}.ap"] = metrics.average_precision
            figures[f"{report.level}.{member}.roc_auc"] = metrics.roc_auc
            figures[f"{report.level}.{member}.budget_recall"] = metrics.budget_recall
    return figures
