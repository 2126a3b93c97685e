"""Embeddings in which one person's sessions lie close together."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from riskweave.families.payments.config import Augmentation, Network
from riskweave.families.payments.network.sequence import SensingEncoders


class HabitEncoder(nn.Module):
    """A session as three unit vectors: its touch, its motion, and both. An absent view is NaN."""

    def __init__(self, sizes: Network, augmentation: Augmentation, step_ms: float) -> None:
        super().__init__()
        self.least_kept = augmentation.least_kept
        self.encoders = SensingEncoders(sizes, augmentation, step_ms)
        self.touch = nn.Linear(sizes.sequence_width, sizes.embedding)
        self.motion = nn.Linear(sizes.sequence_width, sizes.embedding)
        self.both = nn.Linear(2 * sizes.sequence_width, sizes.embedding)

    def forward(self, strokes: Tensor, motion: Tensor) -> tuple[Tensor]:
        hidden, present = self.encoders(strokes, motion)
        joined = hidden * present
        if self.training:  # Eq. 11
            dropped = torch.rand(len(hidden), device=hidden.device) > (1 + self.least_kept) / 2
            joined = torch.stack([joined[:, 0], joined[:, 1] * ~dropped[:, None]], dim=1)
        views = torch.stack([self.touch(hidden[:, 0]), self.motion(hidden[:, 1]), self.both(joined.flatten(1))], 1)
        present = torch.cat([present, present[:, :1]], dim=1)
        return (torch.where(present, functional.normalize(views.float(), dim=-1), torch.nan),)
