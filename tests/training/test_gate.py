import numpy as np
import pytest

from riskweave.training.calibration import fit_calibration
from riskweave.training.gate import judge


def period(rng, positives, burst=1.0):
    """Labels and raw logits at a 3% base rate. Frauds come in like-scored runs of mean length `burst`."""
    lengths = rng.geometric(1 / burst, rng.poisson(positives / burst))
    frauds = np.repeat(rng.normal(2, 1.3, len(lengths)), lengths) + rng.normal(0, 0.4, lengths.sum())
    raw = np.concatenate([frauds, rng.normal(size=32 * positives)])
    return np.arange(len(raw)) < len(frauds), raw


def calibrated_on_the_period_before(rng, positives, burst=1.0):
    earlier_labels, earlier_raw = period(rng, positives, burst)
    labels, raw = period(rng, positives, burst)
    return labels, fit_calibration(earlier_raw, earlier_labels).probability(raw)


def verdict(labels, candidate, champion=None, margin=0.02, min_positives=10):
    return judge(labels, candidate, champion, margin=margin, min_positives=min_positives)


def failures(*arguments, **options):
    return {check.name for check in verdict(*arguments, **options).checks if not check.passed}


@pytest.fixture(scope="module")
def good():
    return calibrated_on_the_period_before(np.random.default_rng(0), 300)


def test_a_good_first_model_passes(good):
    found = verdict(*good)
    assert found.outcome == "pass"
    assert [check.name for check in found.checks] == ["beats_base_rate", "calibrated", "calibrated_at_top"]
    assert f"there are {good[0].sum()}," in found.checks[1].detail


@pytest.mark.parametrize(("positives", "negatives"), [(9, 500), (500, 9), (0, 0)])
def test_too_few_of_either_class_is_undecided(positives, negatives):
    labels = np.arange(positives + negatives) < positives
    found = verdict(labels, labels * 0.9)
    assert found.outcome == "undecided"
    assert f"{positives} positives and {negatives} negatives" in found.checks[0].detail


@pytest.mark.parametrize("positives", [20, 200])
def test_a_random_ranking_fails_99_times_in_100(positives):
    rng, labels = np.random.default_rng(0), np.arange(30 * positives) < positives
    lucky = sum(verdict(labels, rng.uniform(0.03, 0.036, len(labels))).outcome == "pass" for _ in range(150))
    assert lucky <= 4


def test_scoring_every_row_at_the_base_rate_fails():
    assert failures(np.arange(1000) < 50, np.full(1000, 0.05)) == {"beats_base_rate"}


@pytest.mark.parametrize(("positives", "burst"), [(20, 1), (20, 2.5), (100, 2.5), (1000, 2.5)])
def test_a_model_calibrated_on_the_period_before_counts_as_calibrated(positives, burst):
    rng = np.random.default_rng(0)
    runs = [failures(*calibrated_on_the_period_before(rng, positives, burst)) for _ in range(60)]
    assert sum(bool(failed & {"calibrated", "calibrated_at_top"}) for failed in runs) <= 1


@pytest.mark.parametrize("factor", [3, 1 / 3])
def test_scores_wrong_by_a_factor_of_three_fail(factor):
    rng = np.random.default_rng(0)
    for _ in range(25):
        labels, scores = calibrated_on_the_period_before(rng, 400, burst=2.5)
        assert "calibrated" in failures(labels, np.minimum(factor * scores, 1))


def test_overconfidence_at_the_top_fails_even_when_the_total_is_right():
    rng, top = np.random.default_rng(0), np.arange(30_000) < 300
    labels = rng.random(30_000) < np.where(top, 0.3, 0.03)
    assert failures(labels, np.where(top, 0.95, 0.0235)) == {"calibrated_at_top"}


def test_the_champion_wins_only_beyond_the_margin(good):
    labels, scores = good
    better = scores + 0.05 * labels
    assert verdict(labels, scores, scores, margin=0).outcome == "pass"
    assert failures(labels, scores, better, margin=0.01) == {"no_worse_than_champion"}
    assert verdict(labels, scores, better, margin=0.3).outcome == "pass"


def test_whichever_model_cannot_score_loses(good):
    labels, scores = good
    broken = np.append(labels[:-1], np.nan)
    assert verdict(labels, scores, broken).outcome == "pass"
    assert verdict(labels, broken, scores).outcome == "fail"
