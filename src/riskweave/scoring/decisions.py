"""Decisions, in the one shape that files, endpoints and the log share."""

from typing import Any

import numpy as np
import polars as pl
import xxhash

from riskweave.families.base import Family, View
from riskweave.features.profiles import History
from riskweave.features.sheet import Inputs, Signal
from riskweave.scoring.model import Model
from riskweave.store.decisions import Logged
from riskweave.tables.rows import Rows

Decision = dict[str, Any]

_REASONS = 3
_EVIDENCE_FROM = 0.5
_THOROUGH_FROM = 0.05  # a score from which, as from half the review threshold, every signal is weighed

_REASON = {
    "signal": pl.String,
    "value": pl.Float64,
    "usual": pl.Float64,
    "contribution": pl.Float64,
    "text": pl.String,
}
_FIELDS: dict[str, Any] = {
    **dict.fromkeys(("decision_id", "level", "id", "time"), pl.String),
    "score": pl.Float64,
    "decision": pl.String,
    "reasons": pl.List(pl.Struct(_REASON)),
    **dict.fromkeys(("model_version", "as_of", "stage"), pl.String),
}


def json_schema(family: Family) -> pl.Schema:
    return pl.Schema(_FIELDS | ({"evidence": family.evidence_type} if family.evidence_type else {}))


def decision_id(family: str, view: View, event: str, time: str = "") -> str:
    """The same for an event wherever it is scored, which is how a retry finds its answer."""
    boundary = f"\0{time}" if view.periodic else ""
    return xxhash.xxh3_128_hexdigest(f"{family}\0{view.level}\0{view.stage}\0{event}{boundary}".encode())


def decide(model: Model, name: str, subjects: Rows, inputs: Inputs, *, live: bool = False) -> list[Decision]:
    """Decisions of the view `name`. In a file, the quiet ones are spared their evidence, but for groups."""
    view, scale = model.family.views[name], model.manifest.scales[name]
    logits = model.logits(name, inputs.values)
    scores = model.scores(name, logits.raw)
    actions = np.where(scores >= scale.review, "review", "allow")
    flagged_from = scale.review
    if scale.block is not None:
        actions, flagged_from = np.where(scores >= scale.block, "block", actions), min(scale.review, scale.block)
    thorough = scores >= min(_THOROUGH_FROM, flagged_from / 2)
    sentences = np.array([(bool(signal.absent), bool(signal.sentence)) for signal in model.layout.signals]).T
    worded = np.where(np.isnan(inputs.shown), *sentences)
    contributions = np.where(worded, model.contributions(name, inputs.values, logits, thorough, worded), np.nan)
    risky = (logits.raw > logits.baseline) | (scores >= flagged_from)
    family, version, times = model.family.name, model.version, _iso(subjects["time"])
    decisions = [
        {
            "decision_id": decision_id(family, view, event, time),
            "level": view.level,
            "id": event,
            "time": time,
            "score": score,
            "decision": action,
            "reasons": reasons,
            "model_version": version,
            "as_of": as_of,
            "stage": view.stage,
        }
        for event, time, as_of, score, action, reasons in zip(
            subjects["id"].tolist(),
            times,
            _iso(subjects["time"] + model.clock.wait_us) if model.clock and view.waits else times,
            scores.tolist(),
            actions.tolist(),
            _reasons(model, inputs, contributions, risky),
            strict=True,
        )
    ]
    if inputs.evidence:
        for at in np.flatnonzero(
            (scores >= min(_EVIDENCE_FROM, flagged_from)) | live | (view.level == "group")
        ).tolist():
            decisions[at]["evidence"] = inputs.evidence(at)
    return decisions


def decided(model: Model, view: str, subjects: Rows, history: History) -> list[Logged]:
    """Live decisions, with their inputs, for the log."""
    inputs = model.featurizer.inputs(view, subjects, history)
    decisions = decide(model, view, subjects, inputs, live=True)
    return list(map(Logged, decisions, map(np.ndarray.tobytes, inputs.values.astype("<f4"))))


def _iso(times: np.ndarray) -> list[str]:
    texts = np.datetime_as_string(times.astype("datetime64[us]"), timezone="UTC").tolist()
    return [text.replace(".000000Z", "Z") for text in texts]


def _reasons(model: Model, inputs: Inputs, contributions: np.ndarray, risky: np.ndarray) -> list[list[Decision]]:
    """The signals that pushed hardest in the direction that the score took; always at least one."""
    leaning = np.where(risky[:, None], contributions, -contributions)
    best = np.argsort(-leaning, axis=1, kind="stable")[:, :_REASONS]
    given = np.take_along_axis(leaning, best, axis=1) > 0
    given[:, 0] = True
    row, at = np.nonzero(given)[0], best[given]
    usual = np.where(np.isnan(inputs.usual[row, at]), model.typical_shown[at], inputs.usual[row, at])
    signals = model.layout.signals
    figures = (inputs.shown[row, at].round(6), usual.round(6), contributions[row, at].round(4))
    flat = list(map(_reason, [signals[index] for index in at.tolist()], *(column.tolist() for column in figures)))
    ends = given.sum(axis=1).cumsum().tolist()
    return [flat[start:end] for start, end in zip([0, *ends], ends, strict=False)]


def _reason(signal: Signal, value: Any, usual: Any, contribution: float) -> Decision:
    if value != value:
        text, value, usual = signal.absent, None, None
    elif signal.words:
        text, value, usual = signal.sentence.format(value=signal.words[int(value)]), None, None
    elif usual != usual:
        text, usual = signal.sentence.partition(";")[0].rstrip(".").format(value=value) + ".", None
    else:
        text = signal.sentence.format(value=value, usual=usual)
    return {"signal": signal.name, "value": value, "usual": usual, "contribution": contribution, "text": text}


def explained(model: Model, decision: Decision, values: np.ndarray) -> Decision:
    """A decision with the evidence for it, from its logged inputs."""
    stage, layout = (decision["level"], decision["stage"]), model.layout
    view = next(name for name, view in model.family.views.items() if (view.level, view.stage) == stage)
    logits = model.logits(view, values[None])
    contributions = model.contributions(view, values[None], logits, np.array([True]))[0]
    features = zip(layout.columns[: layout.tabular], values.tolist(), strict=False)
    evidence = {
        "features": {name: None if value != value else value for name, value in features},
        "signals": dict(zip((signal.name for signal in layout.signals), contributions.tolist(), strict=True)),
        "members": {name: float(logit[0]) for name, logit in logits.members.items()},
        "baseline": float(model.manifest.scales[view].calibration.logit(logits.baseline)),
        **decision.get("evidence", {}),
    }
    text = " ".join(reason["text"] for reason in decision["reasons"])
    return {**decision, "evidence": evidence, "rationale": {"text": text, "source": "reasons"}}
