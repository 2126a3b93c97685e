import lightgbm
import numpy as np
import pytest

from riskweave.scoring.trees import Walker
from riskweave.training.trees import forest_of


def fitted(values, labels):
    parameters = {"objective": "binary", "verbosity": -1, "num_threads": 1}
    return lightgbm.train(parameters, lightgbm.Dataset(values, labels), 30)


def logits(booster, values):
    forest = forest_of(booster)
    return forest.baseline + Walker(forest, np.array([0, 0, 1, 2]), 3).shares(values).sum(axis=1)


@pytest.mark.parametrize("rows", [10, 3001], ids=["no-split", "deep"])
def test_the_walk_gives_lightgbms_predictions(rows):
    random = np.random.default_rng(0)
    values = random.normal(size=(rows, 4)).astype(np.float32)
    values[:, 3] = values[:, 3].round()
    labels = values[:, 0] * values[:, 3] + values[:, 1] + random.normal(size=rows) > 1
    values[random.random(values.shape) < 0.1 + 0.2 * labels[:, None]] = np.nan
    booster = fitted(values, labels)
    np.testing.assert_allclose(logits(booster, values), booster.predict(values, raw_score=True), atol=1e-9)


def test_a_value_that_training_never_lacked_follows_the_crowd_and_is_not_read_as_zero():
    values = np.zeros((1000, 4), np.float32)
    values[:, 0] = np.arange(1000)
    probes = np.array([[0, 0, 0, 0], [900, 0, 0, 0], [np.nan, 0, 0, 0]], np.float32)
    zero, common, absent = logits(fitted(values, values[:, 0] < 100), probes)
    assert absent == pytest.approx(common) != zero
