"""Prepare: read and check the data, split it by time, and compute the examples' features through Feast."""

import contextlib
import json
import shutil
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl

from riskweave import progress
from riskweave.errors import InvalidInput, NotFound
from riskweave.families import family_named
from riskweave.families.base import Family
from riskweave.families.config import RunConfig, validated
from riskweave.features.sheet import Inputs
from riskweave.pipelines.job import Job, Plan, fingerprint_of
from riskweave.pipelines.request import Outcome, RunRequest
from riskweave.registry.bundle import MANIFEST, Manifest, save_arrays
from riskweave.registry.models import CHAMPION, Registry
from riskweave.scoring.batch import admit, in_chunks
from riskweave.scoring.history import is_simulated
from riskweave.settings import Settings
from riskweave.store.store import Store
from riskweave.tables.dataset import Dataset
from riskweave.tables.reading import read_dataset
from riskweave.training.examples import label_events, split_by_time
from riskweave.training.snapshot import snapshot

_EVENTS_PER_PERIOD = 400_000
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def prepare(settings: Settings, argument: str) -> str:
    """The job's fingerprint, or nothing where this very run has been done."""
    request = RunRequest.model_validate_json(argument)
    family, registry = family_named(request.family), Registry(settings)
    config = _config(request, family, registry)
    progress.working("Reading the data")
    base = read_dataset(request.data, config, [*family.tables, "labels"])
    for text in base.notes:
        progress.note(text)
    if not any(table in base for table in family.levels.values()):
        raise InvalidInput(f"{request.data}: holds no rows of {' or '.join(family.levels.values())} to train on.")
    dataset = base
    if config.include_store:
        with contextlib.closing(Store(settings)) as store:
            dataset = snapshot(base, store, family, config)
    sizes = {name: len(dataset[name]) for name in dataset.names}
    if gained := [f"{size - len(base[name]):,} {name}" for name, size in sizes.items() if size > len(base[name])]:
        progress.note(f"From the store: {', '.join(gained)}. Set include_store=false to train without them.")
    values, data_fingerprint = config.model_dump(mode="json"), dataset.fingerprint()
    job = Job(settings, fingerprint_of(family.name, data_fingerprint, json.dumps(values, sort_keys=True)))
    if (earlier := registry.find(family.name, job.fingerprint)) and not job.finished("evaluate"):
        why = "The same data, config and code gave this version, so there is nothing to do."
        Outcome.of(registry, family.name, earlier.number, why, unchanged=True).send()
        return ""
    if not job.finished("prepare"):
        labelled = label_events(dataset, family, config)
        periods = split_by_time(labelled, family, config.splits)
        schema = family.survey(dataset.before(periods.of("train")[1]), dataset, config)
        admit(family.featurizer(config, schema, None), dataset)
        shutil.rmtree(job.folder, ignore_errors=True)
        dataset.write(job.folder / "snapshot")
        for view, subjects in periods.unshared(labelled).events.items():
            subjects.write_parquet(job.folder / f"subjects-{view}.parquet")
        if gained:
            base.write(job.folder / "base")
        plan = Plan(
            family=family.name,
            preset=request.preset,
            config=values,
            periods=periods,
            data_fingerprint=data_fingerprint,
            simulated=is_simulated(dataset),
            input_schema=schema.model_dump(mode="json"),
            run_id=registry.start_run(family.name, {"preset": request.preset, "data": data_fingerprint, **values}),
        )
        (job.folder / "plan.json").write_text(plan.model_dump_json(), encoding="utf-8")
        _compute_features(job, dataset)
        job.finish("prepare")
    progress.Update("done", f"Prepared {', '.join(f'{size:,} {name}' for name, size in sizes.items())}").send()
    return job.fingerprint


def _config(request: RunRequest, family: Family, registry: Registry) -> RunConfig:
    """Thresholds that the user set for the champion carry over, unless this run sets them again."""
    if request.preset not in family.presets:
        raise InvalidInput(f"{request.preset!r} is not a preset. Choose from {', '.join(family.presets)}.")
    carried = {}
    if champion := registry.aliased(family.name, CHAMPION):
        try:
            manifest = Manifest.model_validate_json((registry.fetch(champion) / MANIFEST).read_bytes())
            carried = {"thresholds": manifest.config["thresholds"]}
        except (NotFound, OSError, ValueError):  # a damaged champion must not stand in the way of its replacement
            progress.note(f"The champion, v{champion.number}, is damaged, so its thresholds do not carry over.")
    return validated(family.config_type, family.presets[request.preset], carried, request.settings)


def _compute_features(job: Job, dataset: Dataset) -> None:
    from riskweave.features.building import periods
    from riskweave.features.feast_store import FeastProfiles

    featurizer = job.family.featurizer(job.config, job.schema, None)
    examples = {split: job.examples(split) for split in ("train", "validation")}
    train_end, end = ((moment - _EPOCH) // timedelta(microseconds=1) for moment in job.plan.periods.of("validation"))
    times = np.sort(np.concatenate([dataset[table]["time"].dt.epoch("us") for table in job.family.levels.values()]))
    cutoffs = sorted({*times[times < train_end][_EVENTS_PER_PERIOD::_EVENTS_PER_PERIOD].tolist(), train_end, end})
    wait_us = clock.wait_us if (clock := job.family.clock(job.config)) else 0
    (job.folder / "feast").mkdir()
    feast = FeastProfiles(job.folder / "feast", job.fingerprint[:8])
    pieces: dict[tuple[str, str], list[Inputs]] = {
        (split, level): [] for split in examples for level in job.family.views
    }
    progress.working("Computing features", 0, len(cutoffs))
    for at, (start, stop, history) in enumerate(periods(dataset, feast, featurizer.entities, cutoffs, wait_us), 1):
        for (split, level), found in pieces.items():
            events = examples[split][level].filter(pl.col("time").dt.epoch("us").is_between(start, stop, "left"))
            found += in_chunks(featurizer, level, events, history, lambda _, inputs: Inputs.joined([inputs]))
        progress.working("Computing features", at, len(cutoffs))
    for split in examples:
        found = [piece for (of, _), some in pieces.items() if of == split for piece in some]
        if not found:
            raise InvalidInput(f"labels: no labelled event falls in the {split} period. Give events over more time.")
        save_arrays(job.folder, split, Inputs.joined(found).arrays())
    shutil.rmtree(job.folder / "feast")
