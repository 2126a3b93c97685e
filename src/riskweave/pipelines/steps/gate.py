"""Gate: candidate and champion on the same rows, from the same history."""

from typing import Literal

import numpy as np
import polars as pl
from pydantic import BaseModel

from riskweave import progress
from riskweave.errors import RiskweaveError, Unavailable
from riskweave.features.dataset_history import DatasetHistory
from riskweave.pipelines.job import Job
from riskweave.registry.bundle import FITTED, Bundle
from riskweave.registry.models import CHAMPION, Registry
from riskweave.scoring.batch import admit, member_logits
from riskweave.scoring.loading import load_model
from riskweave.scoring.model import Model
from riskweave.settings import Settings
from riskweave.training.examples import LABEL, row_hashes
from riskweave.training.gate import LevelVerdict, judge
from riskweave.training.scales import RAW

VERDICT = "gate.json"


class Verdict(BaseModel):
    champion: int | None  # the version that held the alias
    contested: bool  # whether that version could read the data
    levels: dict[str, LevelVerdict]

    @property
    def outcome(self) -> Literal["pass", "fail", "undecided"]:
        outcomes = {verdict.outcome for verdict in self.levels.values()}
        return "fail" if "fail" in outcomes else "pass" if "pass" in outcomes else "undecided"

    @property
    def objections(self) -> str:
        return " ".join(
            f"{level}: {check.detail}"
            for level, verdict in self.levels.items()
            for check in verdict.checks
            if verdict.outcome == self.outcome and not check.passed
        )


def gate(settings: Settings, fingerprint: str) -> str:
    """Never resumed, since the champion may have changed."""
    job, registry = Job(settings, fingerprint), Registry(settings)
    progress.working("Checking the gate")
    holder = registry.aliased(job.family.name, CHAMPION)
    champion = _contender(job, registry, holder.number) if holder else None
    scales, history = Bundle.open(job.bundle).manifest.scales, DatasetHistory(job.dataset)
    fitted = np.concatenate(list(champion.bundle.arrays(FITTED).values())) if champion else np.empty(0, np.uint64)
    levels = {}
    for level in job.labelled.own:
        rows, theirs = pl.read_parquet(job.folder / f"gate-{level}.parquet"), None
        rows = rows.filter(~np.isin(row_hashes(level, rows), fitted))
        once = rows.unique("id", keep="last", maintain_order=True)
        if min((once[LABEL] == 0).sum(), (once[LABEL] == 1).sum()) < job.config.gate.min_positives:
            rows = once  # a few accounts at many boundaries are still too few labels to tell
        if champion:
            theirs = champion.scores(level, member_logits(champion, level, rows, history)[RAW].to_numpy())
        ours = scales[level].calibration.probability(rows[RAW].to_numpy())
        levels[level] = judge(rows[LABEL].to_numpy(), ours, theirs, **job.config.gate.model_dump())
    verdict = Verdict(champion=holder.number if holder else None, contested=champion is not None, levels=levels)
    (job.folder / VERDICT).write_text(verdict.model_dump_json(), encoding="utf-8")
    words = {
        "pass": "Passed the gate",
        "fail": "Failed the gate",
        "undecided": "Too few labels for the gate to tell",
    }
    progress.Update("done", words[verdict.outcome]).send()
    return fingerprint


def _contender(job: Job, registry: Registry, number: int) -> Model | None:
    """The champion, unless it cannot read this data."""
    try:
        champion = load_model(registry, job.family.name, number)
        admit(champion.featurizer, job.dataset)
        if set(job.labelled.own) & set(champion.manifest.trained_levels):
            return champion
        cause = f"It was trained on {' and '.join(champion.manifest.trained_levels)} events only."
    except Unavailable:
        raise
    except RiskweaveError as error:
        cause = str(error)
    progress.note(f"The champion, v{number}, cannot read this data, and loses. {cause}")
    return None
