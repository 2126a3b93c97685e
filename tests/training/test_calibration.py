import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from riskweave.errors import InvalidInput
from riskweave.registry.calibration import Calibration
from riskweave.training.calibration import budget_threshold, fit_blend, fit_calibration


def bent(rows, seed=0):
    """Raw logits whose true fraud rate has a floor and a ceiling, which no straight line fits; about 2%."""
    rng = np.random.default_rng(seed)
    raw = rng.normal(0, 3, rows)
    truth = 0.003 + 0.6 * expit(1.6 * (raw - 6))
    return raw, rng.random(rows) < truth, truth


def platt(raw, labels):
    return LogisticRegression(C=1e6).fit(raw[:, None], labels).predict_proba(raw[:, None])[:, 1]


def test_a_linear_distortion_is_undone():
    rng = np.random.default_rng(0)
    true_logit = rng.normal(-5, 2, 100_000)
    calibration = fit_calibration(40 * true_logit + 700, rng.random(100_000) < expit(true_logit))
    probes = np.array([-6, -4, -2, 0])
    np.testing.assert_allclose(calibration.logit(40 * probes + 700), probes, atol=0.2)


def test_twenty_positives_give_about_platt_scaling():
    raw, labels, _ = bent(1000)
    calibration = fit_calibration(raw, labels)
    slopes = np.diff(calibration.values) / np.diff(calibration.knots)
    assert 15 <= labels.sum() <= 25
    assert slopes.max() / slopes.min() < 1.25
    assert np.abs(calibration.probability(raw) - platt(raw, labels)).mean() < 0.004


def test_a_thousand_positives_follow_a_curve_that_platt_cannot():
    raw, labels, truth = bent(50_000)
    error = np.abs(fit_calibration(raw, labels).probability(raw) - truth).mean()
    assert error < np.abs(platt(raw, labels) - truth).mean() / 4


@pytest.mark.parametrize("seed", range(3))
def test_mean_scores_match_the_fraud_rate_overall_and_in_the_top_percent(seed):
    raw, labels, _ = bent(150_000, seed)
    scores, top = fit_calibration(raw, labels).probability(raw), np.argsort(raw)[-1500:]
    assert scores.mean() == pytest.approx(labels.mean(), rel=0.005)
    assert scores[top].mean() == pytest.approx(labels[top].mean(), rel=0.03)


def test_perfect_separation_gives_confidence_without_certainty():
    rng = np.random.default_rng(0)
    labels = np.arange(1000) < 20
    raw = rng.normal(20 * labels - 10)
    scores = fit_calibration(raw, labels).probability(raw)
    assert 0.85 < scores[labels].mean() < 0.99
    assert 1e-5 < scores[~labels].mean() < 0.005


def test_a_backwards_model_keeps_its_ranking_and_scores_about_the_base_rate():
    raw, labels, _ = bent(5000)
    scores = fit_calibration(-raw, labels).probability(np.sort(-raw))
    assert (np.diff(scores) > 0).all()
    np.testing.assert_allclose(scores, labels.mean(), rtol=0.2)


def test_constant_and_two_valued_logits_give_their_fraud_rates():
    labels = np.arange(2000) % 10 == 0
    assert fit_calibration(np.full(2000, 0.3), labels).probability(0.3) == pytest.approx(0.1, abs=0.001)
    raw = 1.0 * (np.arange(2000) % 5 == 0)
    np.testing.assert_allclose(fit_calibration(raw, labels).probability([0, 1]), [0, 0.5], atol=0.01)


@pytest.mark.parametrize("labels", [[], [0, 0], [1, 1]])
def test_without_both_classes_nothing_is_fitted(labels):
    raw = np.arange(len(labels))
    assert fit_calibration(raw, np.array(labels)) == Calibration.identity()
    assert fit_blend({"network": raw, "trees": -raw}, np.array(labels)) == {"network": 0.5, "trees": 0.5}


def test_a_diverged_model_is_reported():
    with pytest.raises(InvalidInput, match="1 of the model's 2 scores"):
        fit_calibration(np.array([0, np.nan]), np.array([0, 1]))


def members(rows, weights):
    rng = np.random.default_rng(1)
    logits = rng.normal(size=(2, rows))
    labels = rng.random(rows) < expit(3 * np.array(weights) @ logits - 5)
    return {"network": logits[0] + 7, "trees": logits[1]}, labels


@pytest.mark.parametrize("weights", [(0.25, 0.75), (1, 0), (0.5, 0.5)])
def test_the_blend_finds_the_true_weights(weights):
    blend = fit_blend(*members(50_000, weights))
    assert list(blend.values()) == pytest.approx(weights, abs=0.03)
    assert sum(blend.values()) == pytest.approx(1)


def test_a_harmful_member_gets_no_weight_rather_than_a_negative_one():
    assert 0 <= fit_blend(*members(20_000, (-0.5, 1)))["network"] < 1e-4


def test_few_labels_keep_the_blend_nearer_to_equal():
    assert 0.5 < fit_blend(*members(60, (1, 0)))["network"] < 0.9


def test_a_lone_member_has_all_the_weight():
    assert fit_blend({"trees": np.array([0.0, 1.0])}, np.array([0, 1])) == {"trees": 1.0}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("scores", "budget", "flagged"),
    [
        (np.linspace(0, 1, 1000), 0.01, 10),
        (np.linspace(0, 1, 100), 0.29, 29),
        ([0.9, 0.5, 0.5, 0.5, 0.1], 0.6, 1),
        ([0.9, 0.5, 0.5, 0.5, 0.1], 0.8, 4),
        ([0.3] * 200, 0.01, 0),
        ([0.1, 0.7], 0.01, 0),
        ([0.1, 0.7], 0, 0),
        ([0.1, 0.7], 1, 2),
        ([], 0.01, 0),
    ],
)
def test_the_threshold_fills_the_budget_and_never_passes_it(scores, budget, flagged, dtype):
    scores = np.array(scores, dtype)
    assert (scores >= budget_threshold(scores, budget)).sum() == flagged


def test_a_budget_given_as_a_percentage_is_refused():
    with pytest.raises(InvalidInput, match="share of rows"):
        budget_threshold(np.ones(3), 5)
