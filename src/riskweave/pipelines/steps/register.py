"""Register: store the bundle, build what it needs to serve, and only then move an alias."""

import contextlib
import shutil
import time
from pathlib import Path

import numpy as np
import polars as pl

from riskweave import progress
from riskweave.features.dataset_history import DatasetHistory
from riskweave.pipelines.job import Job
from riskweave.pipelines.request import Outcome
from riskweave.pipelines.steps.gate import VERDICT, Verdict
from riskweave.registry.bundle import EVALUATION, FITTED, LINEAR, REPORT, Bundle, load_arrays, save_arrays
from riskweave.registry.models import CHALLENGER, CHAMPION, Registry
from riskweave.scoring import history
from riskweave.scoring.model import Model
from riskweave.scoring.promotion import build_profiles
from riskweave.settings import Settings
from riskweave.store.store import Store
from riskweave.tables.dataset import Dataset
from riskweave.tables.rows import Rows
from riskweave.training.assessment import headline
from riskweave.training.evaluation import Evaluation
from riskweave.training.examples import SPLITS, row_hashes
from riskweave.training.report import render_report

_LIVE_WITHIN_US = 7 * 86_400_000_000


def register(settings: Settings, fingerprint: str) -> str:
    job, registry = Job(settings, fingerprint), Registry(settings)
    family, run_id = job.family.name, job.plan.run_id
    verdict = Verdict.model_validate_json((job.folder / VERDICT).read_bytes())
    evaluation = Evaluation.model_validate_json((job.bundle / EVALUATION).read_bytes())
    final = job.folder / "final"
    shutil.copytree(job.bundle, final, dirs_exist_ok=True)
    (final / REPORT).write_text(render_report(evaluation, verdict.levels), encoding="utf-8")
    _refit(job, final)
    bundle = Bundle.seal(final, Bundle.open(job.bundle).manifest)
    summary = headline(evaluation)

    accepted = verdict.outcome == "pass" or (verdict.outcome == "undecided" and not verdict.contested)
    if verdict.outcome != "fail":
        _load_history(job)
    elif not verdict.champion:
        progress.note("The data was not loaded as history. Before serving this version, run `riskweave history load`.")
    if accepted:
        progress.working("Building profiles")
        build_profiles(settings, family, Model(bundle))
    progress.working("Registering")  # fails if nobody is listening: a run whose command was killed stops here
    with registry.lock(family):
        version = registry.find(family, fingerprint) or registry.register(
            family, run_id, final, fingerprint=fingerprint, gate=verdict.outcome, summary=summary
        )
        _log_figures(registry, run_id, evaluation)
        alias, why = _place(job, registry, verdict, version.number) if accepted else (None, _refusal(verdict))
        progress.Update("done", f"Registered {family} v{version.number}").send()
        if alias:
            registry.move(family, alias, version.number, why=why)
    registry.end_run(run_id)
    (job.folder / "evaluate.done").unlink()
    shutil.rmtree(job.folder)
    Outcome.of(registry, family, version.number, why).send()
    return fingerprint


def _refit(job: Job, folder: Path) -> None:
    """Let the family learn from the periods that only judged it so far. The test period stays unseen."""
    examples = [job.examples(split) for split in SPLITS[:-1]]
    events = {view: pl.concat(some[view] for some in examples) for view in job.family.views}
    subjects = {view: Rows.from_frame(frame) for view, frame in events.items()}
    layout = Bundle.open(job.bundle).manifest.layout
    if linear := job.family.refit(job.config, DatasetHistory(job.dataset), subjects, layout, folder):
        fitted = load_arrays(job.bundle, FITTED)
        trained = np.concatenate([fitted["trained"], *(row_hashes(*pair) for pair in events.items())])
        save_arrays(folder, LINEAR, vars(linear))
        save_arrays(folder, FITTED, fitted | {"trained": np.unique(trained)})


def _load_history(job: Job) -> None:
    base = Dataset.load(job.folder / "base") if (job.folder / "base").exists() else job.dataset
    with contextlib.closing(Store(job.settings)) as store:
        if history.lacks_history(store, job.family, base):
            progress.working("Loading the data as history")
            history.load(store, base, [job.family], "run")
        else:
            progress.note("The store keeps the history that it has. `riskweave history load` adds to it.")


def _place(job: Job, registry: Registry, verdict: Verdict, number: int) -> tuple[str, str]:
    holder = registry.aliased(job.family.name, CHAMPION)
    passed = "It passed the gate" if verdict.outcome == "pass" else "The gate had too few labels to tell"
    if holder is None or holder.number == number:
        return CHAMPION, f"{passed}, and there was no champion."
    if holder.number != verdict.champion:
        return CHALLENGER, f"{passed}, but v{holder.number} became champion meanwhile."
    with contextlib.closing(Store(job.settings)) as store, store.reading() as work:
        served = work.decisions.last_served(job.family.name)
    if served is not None and time.time_ns() // 1000 - served < _LIVE_WITHIN_US:
        return CHALLENGER, f"{passed}; the champion, v{holder.number}, has live traffic."
    return (
        CHAMPION,
        f"{passed}, and v{holder.number} {'has no live traffic' if verdict.contested else 'cannot read the data'}.",
    )


def _refusal(verdict: Verdict) -> str:
    opening = "It failed the gate." if verdict.outcome == "fail" else "The gate had too few labels to tell."
    return f"{opening} {verdict.objections}"


def _log_figures(registry: Registry, run_id: str, evaluation: Evaluation) -> None:
    figures = {
        f"{split}.{report.level}.{member}.{name}": value
        for report in evaluation.levels
        for split, members in report.splits.items()
        for member, metrics in members.items()
        for name, value in metrics.model_dump(exclude={"curves"}, exclude_none=True).items()
    }
    registry.log_metrics(run_id, figures)
    curves = {name: losses for name, losses in evaluation.losses.items() if name != "trees"}
    for epoch in range(max(map(len, curves.values()), default=0)):
        at_epoch = {f"loss.{name}": losses[epoch][1] for name, losses in curves.items() if epoch < len(losses)}
        registry.log_metrics(run_id, at_epoch, step=epoch)
