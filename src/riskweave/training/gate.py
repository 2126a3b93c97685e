"""Whether a candidate's scores for one level are fit to serve."""

from typing import Literal

import numpy as np
from pydantic import BaseModel

from riskweave.training.evaluation import TOP_SHARE, Ranking, average_precision, settled

CHANCE = 0.01  # how often a random ranking may pass for a real one
TOLERANCE = 1.25  # the fraud rate may be this many times the mean score, or that much less, before any noise
BURST = 3.0  # frauds come in runs, which multiplies the variance of their count by about this
_Z_99 = 2.58
_SHUFFLES = 2000


class Check(BaseModel):
    name: str
    passed: bool
    detail: str


class LevelVerdict(BaseModel):
    outcome: Literal["pass", "fail", "undecided"]
    checks: list[Check]


def judge(
    labels: np.ndarray,
    candidate: np.ndarray,
    champion: np.ndarray | None,
    *,
    margin: float,
    min_positives: int,
) -> LevelVerdict:
    """Judge calibrated scores of the gate rows. `margin` is in absolute average precision."""
    if broken := np.count_nonzero(~np.isfinite(candidate)):
        detail = f"{broken:,} of the {len(candidate):,} scores are not finite numbers."
        return LevelVerdict(outcome="fail", checks=[Check(name="finite_scores", passed=False, detail=detail)])

    keep = settled(labels)
    labels, scores = np.asarray(labels, np.float64)[keep], np.asarray(candidate, np.float64)[keep]
    positives, needed = int(labels.sum()), max(1, min_positives)
    if min(positives, len(labels) - positives) < needed:
        detail = (
            f"The gate rows hold {positives:,} positives and {len(labels) - positives:,} negatives, "
            f"and a verdict needs {needed:,} of each."
        )
        too_few = Check(name="enough_labels", passed=False, detail=detail)
        return LevelVerdict(outcome="undecided", checks=[too_few])

    ranking = Ranking(labels, scores)
    checks = [
        _beats_base_rate(ranking),
        _calibrated("calibrated", "all", ranking, scores, len(labels)),
        _calibrated("calibrated_at_top", "the highest-scoring", ranking, scores, ranking.rows_in(TOP_SHARE)),
    ]
    if champion is not None:
        checks.append(_no_worse(ranking, labels, np.asarray(champion, np.float64)[keep], margin))
    return LevelVerdict(outcome="pass" if all(check.passed for check in checks) else "fail", checks=checks)


def _beats_base_rate(ranking: Ranking) -> Check:
    """A permutation test of average precision, on bands of ranks so that its cost ignores the row count."""
    rows, positives = int(ranking.flagged[-1]), int(ranking.caught[-1])
    bands = np.unique(np.searchsorted(ranking.flagged, np.geomspace(1, rows, 100).round()))
    flagged = ranking.flagged[bands]
    rng = np.random.default_rng(0)
    shuffled = rng.multivariate_hypergeometric(np.diff(flagged, prepend=0), positives, _SHUFFLES)
    observed = average_precision(ranking.caught[bands], flagged)
    matched = np.count_nonzero(average_precision(shuffled.cumsum(axis=1), flagged) >= observed - 1e-12)
    return Check(
        name="beats_base_rate",
        passed=bool(matched < CHANCE * _SHUFFLES),
        detail=f"Average precision is {ranking.average_precision:.3g} against a base rate of "
        f"{positives / rows:.3g}, and {matched:,} of {_SHUFFLES:,} random rankings did as well "
        f"(fewer than {CHANCE * _SHUFFLES:.0f} may).",
    )


def _calibrated(name: str, which: str, ranking: Ranking, scores: np.ndarray, rows: int) -> Check:
    """Compare the positives among the top `rows` with what their scores predict.

    The arcsine of a rate's root has variance 1 / (4 rows), whatever the rate. That is doubled here, because
    the calibration was itself fitted on a period about as long and as noisy as this one.
    """
    expected = float(ranking.among_top(rows, ranking.running(scores)))
    observed = float(ranking.among_top(rows, ranking.caught))
    tolerated = np.clip(expected / rows * np.array([1 / TOLERANCE, TOLERANCE]), 0, 1)
    noise = _Z_99 * np.sqrt(2 * BURST / (4 * rows))
    angles = np.clip(np.arcsin(np.sqrt(tolerated)) + np.array([-noise, noise]), 0, np.pi / 2)
    low, high = np.round(rows * np.sin(angles) ** 2)
    return Check(
        name=name,
        passed=bool(low <= round(observed) <= high),
        detail=f"Among {which} {rows:,} rows the scores predict {expected:,.1f} positives and there are "
        f"{observed:,.0f}, where {low:,.0f} to {high:,.0f} are accepted.",
    )


def _no_worse(ranking: Ranking, labels: np.ndarray, champion: np.ndarray, margin: float) -> Check:
    name, ours = "no_worse_than_champion", ranking.average_precision
    if broken := np.count_nonzero(~np.isfinite(champion)):
        detail = f"The champion could not score {broken:,} of the {len(champion):,} rows, so it loses."
        return Check(name=name, passed=True, detail=detail)
    theirs = Ranking(labels, champion).average_precision
    return Check(
        name=name,
        passed=ours >= theirs - margin,
        detail=f"Average precision is {ours:.3f} against the champion's {theirs:.3f}, "
        f"and may be lower by at most {margin:g}.",
    )
