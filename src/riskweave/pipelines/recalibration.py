"""A new version of the champion with the same ranking, and calibration and thresholds from new data."""

import shutil
import tempfile
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from riskweave.errors import Conflict, InvalidInput
from riskweave.families.config import RunConfig, validated
from riskweave.features.dataset_history import DatasetHistory
from riskweave.pipelines.job import fingerprint_of
from riskweave.pipelines.request import Outcome
from riskweave.registry.bundle import FITTED, Bundle, save_arrays
from riskweave.registry.models import CHAMPION, Registry
from riskweave.scoring.batch import admit, member_logits
from riskweave.scoring.model import Model
from riskweave.tables.dataset import Dataset
from riskweave.tables.options import ReadOptions
from riskweave.training.assessment import save_reference
from riskweave.training.examples import LABEL, label_events, row_hashes
from riskweave.training.scales import fit_scale

_MAY_CHANGE = {*ReadOptions.model_fields, "thresholds", "unlabelled", "label_delay"}


def reading_config(champion: Model, settings: Mapping[str, Any]) -> RunConfig:
    """The champion's config, with what the user set for this data. The model itself keeps its own."""
    if fixed := sorted(set(settings) & set(champion.manifest.config) - _MAY_CHANGE):
        raise InvalidInput(f"config: {', '.join(fixed)} can change only in a new run. Use `riskweave run`.")
    return validated(champion.family.config_type, champion.manifest.config, settings)


def recalibrate(
    registry: Registry,
    champion: Model,
    dataset: Dataset,
    config: RunConfig,
    since: datetime | None,
    why: str | None,
) -> Outcome:
    """Rows that trained the model are left out: it is too sure of them."""
    family, fitted = champion.family.name, champion.bundle.arrays(FITTED)
    admit(champion.featurizer, dataset)
    history, scored = DatasetHistory(dataset), {}
    for level, events in label_events(dataset, champion.family, config).events.items():
        recent = events.filter(pl.col("time") >= since) if since else events
        unseen = recent.filter(~np.isin(row_hashes(level, recent), fitted["trained"]))
        scored[level] = member_logits(champion, level, _with_enough_labels(unseen, config), history)
    if not any(map(len, scored.values())):
        raise InvalidInput(f"{dataset.location}: holds no events that v{champion.version} was not trained on.")
    scales = {
        level: fit_scale(rows, config.thresholds, champion.manifest.scales[level]) for level, rows in scored.items()
    }
    values = champion.manifest.config | config.model_dump(mode="json", include={"thresholds"})
    manifest = champion.manifest.model_copy(update={"scales": scales, "config": values})
    previous = registry.version(family, champion.version)
    labelled = sum(rows[LABEL].count() for rows in scored.values())
    done = (
        f"Recalibrated v{champion.version} on {labelled:,} labelled events."
        if labelled
        else f"With too few labels to calibrate on, only the thresholds of v{champion.version} were set."
    )
    if manifest == champion.manifest:
        same = "The same data and thresholds gave this version, so there is nothing to do."
        return Outcome.of(registry, family, previous.number, same, unchanged=True)
    with tempfile.TemporaryDirectory() as scratch, registry.lock(family):
        if registry.version(family, CHAMPION).number != previous.number:
            raise Conflict(f"The champion of {family} changed during the recalibration. Run it again.")
        folder = Path(shutil.copytree(champion.bundle.folder, Path(scratch) / "bundle"))
        used = [row_hashes(level, rows.drop_nulls(LABEL)) for level, rows in scored.items()]
        save_arrays(folder, FITTED, fitted | {"calibrated": np.unique(np.concatenate([fitted["calibrated"], *used]))})
        present = {level: rows for level, rows in scored.items() if len(rows)}
        save_reference(Model(Bundle(folder, manifest)), present, history, folder)
        Bundle.seal(folder, manifest)
        run_id = registry.start_run(family, {"recalibrates": previous.number, "data": dataset.fingerprint(), **values})
        fingerprint = fingerprint_of(previous.fingerprint, manifest.model_dump_json())
        version = registry.register(
            family, run_id, folder, fingerprint=fingerprint, gate="skipped", summary=previous.summary
        )
        registry.move(family, CHAMPION, version.number, why=why or done)
    registry.end_run(run_id)
    return Outcome.of(registry, family, version.number, done)


def _with_enough_labels(events: pl.DataFrame, config: RunConfig) -> pl.DataFrame:
    """No gate follows, so a handful of labels must not bend the calibration."""
    fewest = min((events[LABEL] == 0).sum(), (events[LABEL] == 1).sum())
    return events if fewest >= config.gate.min_positives else events.with_columns(pl.lit(None, pl.Float64).alias(LABEL))
