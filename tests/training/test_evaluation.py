from datetime import UTC, datetime

import numpy as np
import pytest
from scipy.special import expit
from sklearn import metrics as reference

from riskweave.errors import InvalidInput
from riskweave.training.evaluation import Evaluation, LevelReport, evaluate

LABELS = np.array([1, 0, 1, 1, 0, 0, 0, 0, 1, 0])
SCORES = np.array([0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1, 0.05])


def sample(rows, seed=0):
    rng = np.random.default_rng(seed)
    scores = expit(rng.normal(-5, 2.5, rows))
    return rng.random(rows) < scores, scores


def measure(labels, scores, threshold=0.5, budget=0.01, **more):
    return evaluate(labels, scores, threshold=threshold, budget=budget, **more)


@pytest.mark.parametrize("decimals", [1, 12])
def test_figures_agree_with_scikit_learn_with_and_without_ties(decimals):
    labels, scores = sample(5000)
    scores = scores.round(decimals)
    found = measure(labels, scores)
    assert found.average_precision == pytest.approx(reference.average_precision_score(labels, scores))
    assert found.roc_auc == pytest.approx(reference.roc_auc_score(labels, scores))
    assert found.brier == pytest.approx(reference.brier_score_loss(labels, scores))
    assert found.f1 == pytest.approx(reference.f1_score(labels, scores >= 0.5))


def test_budget_and_threshold_figures_on_a_worked_example():
    amounts = np.array([100, 999, np.nan, 60, 5, 5, 5, 5, 40, 5])
    found = measure(LABELS, SCORES, threshold=0.5, budget=0.2, amounts=amounts)
    assert (found.rows, found.positives, found.base_rate) == (10, 4, 0.4)
    assert (found.budget_precision, found.budget_recall, found.budget_money) == (0.5, 0.25, 0.5)
    assert (found.alert_rate, found.precision, found.recall, found.money) == (0.5, 0.6, 0.75, 0.8)
    assert (found.top_mean_score, found.top_fraud_rate) == (0.9, 1)


def test_row_order_cannot_win_a_tie():
    found = measure(np.arange(1000) < 100, np.full(1000, 0.1))
    assert (found.budget_precision, found.average_precision, found.roc_auc) == pytest.approx((0.1, 0.1, 0.5))
    assert (found.alert_rate, found.precision, found.f1) == (0, 0, 0)


@pytest.mark.parametrize("amounts", [None, np.full(10, np.nan), np.zeros(10)])
def test_money_is_absent_without_amounts(amounts):
    found = measure(LABELS, SCORES, amounts=amounts)
    assert (found.money, found.budget_money, found.curves.money) == (None, None, [])


@pytest.mark.parametrize("labels", [[], [0, 0], [1, 1], [0, 0.5]])
def test_without_both_classes_there_are_no_metrics(labels):
    assert measure(np.array(labels), np.full(len(labels), 0.2)) is None


def test_unknown_and_suspicious_rows_are_left_out():
    assert measure(np.append(LABELS, [0.5, np.nan]), np.append(SCORES, [0.99, 0.98])) == measure(LABELS, SCORES)


def test_scores_that_are_not_numbers_are_refused():
    with pytest.raises(InvalidInput, match="not finite"):
        measure(np.array([0, 1]), np.array([0.1, np.nan]))


def test_the_interval_covers_the_true_average_precision_about_95_times_in_100():
    truth = measure(*sample(300_000, seed=1000))
    assert truth.ap_low < truth.average_precision < truth.ap_high < truth.ap_low + 0.025
    runs = [measure(*sample(2000, seed)) for seed in range(100)]
    assert 88 <= sum(run.ap_low <= truth.average_precision <= run.ap_high for run in runs) <= 99


def test_calibration_error_tells_honest_scores_from_halved_ones():
    labels, scores = sample(100_000)
    assert measure(labels, scores).calibration_error < 0.002
    assert measure(labels, scores / 2).calibration_error == pytest.approx(labels.mean() / 2, rel=0.05)


def test_curves_are_thin_and_keep_their_shape():
    labels, scores = sample(50_000)
    found = measure(labels, scores, amounts=np.ones(50_000))
    curves = found.curves
    assert max(len(points) for _, points in curves) <= 80
    assert (curves.roc[0], curves.roc[-1]) == ((0, 0), (1, 1))
    assert np.trapezoid(*np.transpose(curves.roc)[::-1]) == pytest.approx(found.roc_auc, abs=0.002)
    assert np.interp(0.01, *np.transpose(curves.recall)) == pytest.approx(found.budget_recall, abs=0.005)
    assert curves.money == curves.recall


def test_an_evaluation_survives_json_even_after_a_diverged_epoch():
    evaluation = Evaluation(
        family="payments",
        preset="tiny",
        simulated=True,
        budget=0.01,
        blend={"network": 1.0},
        periods={"test": (datetime(2025, 1, 1, tzinfo=UTC), datetime(2025, 2, 1, tzinfo=UTC))},
        levels=[
            LevelReport(level="session", review_threshold=0.5, splits={"test": {"blend": measure(LABELS, SCORES)}})
        ],
        losses={"supervised": [(0.5, 0.6), (0.4, float("nan"))]},
    )
    assert evaluation.losses == {"supervised": [(0.5, 0.6)]}
    assert Evaluation.model_validate_json(evaluation.model_dump_json()) == evaluation
