import math

import numpy as np
import pytest
import torch

from riskweave.families.config import validated
from riskweave.families.lesson import Lesson, Schedule
from riskweave.families.payments.config import PRESETS, PaymentsConfig
from riskweave.families.payments.features.featurizer import PaymentsFeaturizer
from riskweave.families.payments.features.readings import sequences
from riskweave.families.payments.learning import _Untrained
from riskweave.families.payments.losses import HabitObjective, PerceptionObjective, consistency_loss, prototype_loss
from riskweave.families.payments.network.habit import HabitEncoder
from riskweave.families.payments.network.perception import Perception
from riskweave.families.payments.schema import survey
from riskweave.features.dataset_history import DatasetHistory
from riskweave.tables.rows import Rows
from riskweave.training.loop import Trainer


def test_consistency_loss_ignores_absent_modalities():
    vectors = torch.tensor([[[0.0, 0], [2, 4], [99, 99]], [[5, 5], [99, 99], [99, 99]]])
    present = torch.tensor([[True, True, False], [True, False, False]])[..., None]
    assert consistency_loss(vectors, present).item() == pytest.approx((2 * 1 + 2 * 4) / 4)


def test_prototype_loss_leaves_a_session_out_of_its_own_accounts_mean():
    east, north, west, absent = [1.0, 0], [0.0, 1], [-1.0, 0], [math.nan] * 2
    views = torch.tensor([[east, north], [west, absent]])
    expected = (math.log(1 + math.exp(-2)) + math.log(2)) / 2  # east: 0 against -2; north: 0 against 0
    assert prototype_loss(views, torch.tensor(2.0)).item() == pytest.approx(expected)


@pytest.mark.parametrize("preset", PRESETS)
def test_a_preset_takes_a_training_step_that_reaches_every_encoder(preset, simulated, tmp_path):
    config = validated(PaymentsConfig, PRESETS[preset])
    schema = survey(simulated, simulated, config)
    layout = PaymentsFeaturizer(config, schema, _Untrained()).layout
    sessions = Rows.from_frame(simulated["sessions"][:16])
    read = vars(sequences(DatasetHistory(simulated), sessions["id"], sessions["time"], schema))
    features = np.random.default_rng(0).random((16, layout.tabular), np.float32)
    features[::3, ::2] = np.nan
    lessons = {
        "perception": (
            lambda: PerceptionObjective(Perception(config, schema, layout), config.network.consistency),
            {"features": features, "label": np.arange(16, dtype=np.float32) % 2, **read},
        ),
        "habits": (
            lambda: HabitObjective(HabitEncoder(config.network, config.augmentation, schema.motion_step_us / 1e3)),
            {name: steps.reshape(4, 4, *steps.shape[1:]) for name, steps in read.items()},
        ),
    }
    schedule = Schedule(epochs=1, steps=1, batch_size=16)
    for name, (build, batch) in lessons.items():
        model = Trainer(0, tmp_path)(Lesson(name, build, lambda _, batch=batch: [batch], 1, [], schedule))
        gradients = {name: weight.grad for name, weight in model.named_parameters() if weight.ndim > 1}
        assert [name for name, grad in gradients.items() if not (grad.isfinite().all() and grad.any())] == []
