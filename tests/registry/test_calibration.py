import numpy as np
import pytest
from pydantic import ValidationError

from riskweave.registry.calibration import Calibration

BENT = Calibration(knots=[-1, 0, 2], values=[-4, -2, -1])


def test_it_interpolates_and_extends_the_end_segments():
    assert BENT.logit([-3, -1, -0.5, 0, 1, 6]).tolist() == [-8, -4, -3, -2, -1.5, 1]
    assert BENT.probability(4.0) == 0.5


def test_the_identity_is_the_plain_sigmoid():
    raw = np.array([-15, -1, 0, 3, 15], dtype=np.float32)
    probability = Calibration.identity().probability(raw)
    assert probability.dtype == np.float64
    np.testing.assert_allclose(probability, 1 / (1 + np.exp(-raw.astype(float))), rtol=1e-12)


def test_extreme_logits_keep_their_order_inside_zero_and_one():
    probability = BENT.probability([-np.inf, *range(-1000, 1000), np.inf])
    assert (np.diff(probability) > 0).all()
    assert 0 < probability[0] < probability[-1] < 1


def test_it_survives_json():
    assert Calibration.model_validate_json(BENT.model_dump_json()) == BENT


@pytest.mark.parametrize(
    ("knots", "values"),
    [([0], [0]), ([0, 1], [0, 1, 2]), ([0, 0], [0, 1]), ([0, 1], [1, 1]), ([0, 1], [0, float("nan")])],
)
def test_a_map_that_could_change_a_ranking_is_refused(knots, values):
    with pytest.raises(ValidationError):
        Calibration(knots=knots, values=values)
