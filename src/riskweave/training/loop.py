"""The one training loop: seeds, mixed precision, early stopping and resume, for any family's lesson."""

import copy
import math
import zlib
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from torch import nn

from riskweave import progress
from riskweave.errors import RiskweaveError
from riskweave.families.lesson import Batch, Lesson, Model

_WARM_UP = 0.05  # of all steps
_MAX_GRADIENT_NORM = 5.0


def default_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


@dataclass
class Trainer:
    """Every epoch draws its randomness from (seed, lesson, epoch), so a resumed run repeats an unbroken one."""

    seed: int
    checkpoints: Path
    device: torch.device = field(default_factory=default_device)
    losses: dict[str, list[tuple[float, float]]] = field(default_factory=dict)  # (training, validation)

    def __call__(self, lesson: Lesson[Model]) -> Model:
        """The model at its lowest validation loss."""
        schedule = lesson.schedule
        self._reseed(lesson, 0)
        model = lesson.build().to(self.device)
        trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
        groups = [
            {"params": [p for p in trained if p.ndim > 1], "weight_decay": schedule.weight_decay},
            {"params": [p for p in trained if p.ndim <= 1], "weight_decay": 0.0},
        ]
        optimizer = torch.optim.AdamW(groups, schedule.learning_rate, fused=True)
        path = self.checkpoints / f"{lesson.name.replace(' ', '-')}.pt"
        losses: list[tuple[float, float]] = []
        best = copy.deepcopy(model.state_dict())
        if path.exists():
            saved = torch.load(path, self.device, weights_only=True)
            model.load_state_dict(saved["model"])
            optimizer.load_state_dict(saved["optimizer"])
            losses, best = saved["losses"], saved["best"]
        while len(losses) < schedule.epochs and _stale(losses) < schedule.patience:
            training = self._epoch(lesson, model, optimizer, len(losses))
            losses.append((training, self._validate(lesson, model) if lesson.validation else training))
            if not math.isfinite(sum(losses[-1])):
                raise RiskweaveError(f"{lesson.name}: the loss is no longer finite. Lower its learning_rate.")
            if _stale(losses) == 0:
                best = copy.deepcopy(model.state_dict())
            state = {
                "model": model.state_dict(),
                "optimizer": optimizer.state_dict(),
                "best": best,
                "losses": losses,
            }
            self.checkpoints.mkdir(parents=True, exist_ok=True)
            torch.save(state, path.with_suffix(".partial"))
            path.with_suffix(".partial").replace(path)
        self.losses[lesson.name] = losses
        model.load_state_dict(best)
        return model.eval()

    def _epoch(self, lesson: Lesson, model: nn.Module, optimizer: torch.optim.Optimizer, epoch: int) -> float:
        model.train()
        steps = lesson.steps * lesson.schedule.epochs
        total = torch.zeros((), device=self.device)
        for step, batch in enumerate(lesson.batches(self._reseed(lesson, epoch + 1)), epoch * lesson.steps):
            if step % 10 == 0:
                progress.working(f"Training the {lesson.name}", step, steps)
            share = min((step + 1) / (_WARM_UP * steps), (1 + math.cos(math.pi * step / steps)) / 2)
            if lesson.schedule.epoch_decay:
                share = lesson.schedule.epoch_decay**epoch
            for group in optimizer.param_groups:
                group["lr"] = lesson.schedule.learning_rate * share
            optimizer.zero_grad()
            loss = self._loss(model, batch)
            loss.backward()
            nn.utils.clip_grad_norm_(model.parameters(), _MAX_GRADIENT_NORM, foreach=True)
            optimizer.step()
            total += loss.detach()
        return total.item() / lesson.steps

    @torch.no_grad()
    def _validate(self, lesson: Lesson, model: nn.Module) -> float:
        model.eval()
        losses = [self._loss(model, batch).item() for batch in lesson.validation]
        return float(np.average(losses, weights=[len(next(iter(batch.values()))) for batch in lesson.validation]))

    def _loss(self, model: nn.Module, batch: Batch) -> torch.Tensor:
        tensors = {name: torch.from_numpy(array).to(self.device) for name, array in batch.items()}
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.device.type == "cuda"):
            return model(**tensors).float()

    def _reseed(self, lesson: Lesson, epoch: int) -> np.random.Generator:
        random = np.random.default_rng([self.seed, zlib.crc32(lesson.name.encode()), epoch])
        torch.manual_seed(int(random.integers(2**62)))
        return random


def _stale(losses: list[tuple[float, float]]) -> int:
    """Epochs since the lowest validation loss."""
    return len(losses) - 1 - int(np.argmin([validation for _, validation in losses])) if losses else 0
