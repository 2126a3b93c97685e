import itertools

import numpy as np
import pytest
import torch
from torch import nn

from riskweave.errors import RiskweaveError
from riskweave.families.lesson import Lesson, Schedule
from riskweave.training.loop import Trainer


class Regression(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(2, 16), nn.Dropout(0.2), nn.Linear(16, 1))

    def forward(self, x, y):
        return (self.layers(x)[:, 0] - y).square().mean()


def batch(random, slope=1.0):
    x = random.normal(size=(32, 2)).astype(np.float32)
    return {"x": x, "y": slope * x.sum(axis=1)}


def lesson(validation_slope=1.0, interrupt_at=None, slope=1.0):
    drawn = itertools.count()

    def batches(random):
        for _ in range(5):
            if next(drawn) == interrupt_at:
                raise KeyboardInterrupt
            yield batch(random, slope)

    schedule = Schedule(epochs=8, steps=5, batch_size=32, learning_rate=0.01, patience=2)
    return Lesson("line", Regression, batches, 5, [batch(np.random.default_rng(9), validation_slope)], schedule)


def weights(model):
    return nn.utils.parameters_to_vector(model.parameters()).tolist()


def test_the_seed_decides_the_weights(tmp_path):
    first, again, other = (weights(Trainer(seed, tmp_path / str(at))(lesson())) for at, seed in enumerate((0, 0, 1)))
    assert first == again != other


def test_a_resumed_run_ends_with_the_weights_of_an_unbroken_one(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        Trainer(0, tmp_path / "broken")(lesson(interrupt_at=17))
    resumed = Trainer(0, tmp_path / "broken")(lesson(interrupt_at=25))  # five epochs are left, and not eight
    assert weights(resumed) == weights(Trainer(0, tmp_path / "unbroken")(lesson()))


def test_training_stops_early_and_returns_its_best_epoch(tmp_path):
    trainer, contrary = Trainer(0, tmp_path, torch.device("cpu")), lesson(validation_slope=-1.0)
    model = trainer(contrary)
    validation = [loss for _, loss in trainer.losses["line"]]
    assert len(validation) == 3
    tensors = {name: torch.from_numpy(array) for name, array in contrary.validation[0].items()}
    assert model(**tensors).item() == pytest.approx(validation[0]) != validation[-1]


def test_a_loss_that_is_not_finite_stops_the_run(tmp_path):
    with pytest.raises(RiskweaveError, match="learning_rate"):
        Trainer(0, tmp_path)(lesson(slope=float("nan")))
