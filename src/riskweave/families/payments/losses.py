"""What the payments networks are trained to lower."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from riskweave.families.payments.network.habit import HabitEncoder
from riskweave.families.payments.network.perception import Perception
from riskweave.families.payments.network.sequence import masked


def consistency_loss(vectors: Tensor, present: Tensor) -> Tensor:
    """Pull each modality that is present toward the mean of them (L_cons of section 3.3.2).

    A mean over rows and dimensions, so that its weight depends on neither the batch nor the width.
    """
    centre = (vectors * present).sum(dim=1, keepdim=True) / present.sum(dim=1, keepdim=True).clamp(min=1)
    return ((vectors - centre).square() * present).sum(dim=1).mean()


def prototype_loss(views: Tensor, scale: Tensor) -> Tensor:
    """Tell each session's account from the other accounts' mean sessions. It needs no fraud label.

    `views` is (accounts, sessions, size), NaN where absent. A session is left out of its own account's mean.
    """
    vectors, seen = masked(views)
    present = seen[..., 0] > 0
    totals, counts = vectors.sum(dim=1), present.sum(dim=1)
    to_others = vectors @ functional.normalize(totals, dim=-1).T
    to_own = (vectors * functional.normalize(totals[:, None] - vectors, dim=-1)).sum(dim=-1, keepdim=True)
    is_own = torch.eye(len(views), dtype=torch.bool, device=views.device)[:, None]
    logits = torch.where(counts > 0, torch.where(is_own, to_own, to_others) * scale, -1e4)
    usable = present & (counts[:, None] > 1)
    return -((logits.log_softmax(dim=-1) * is_own).sum(dim=-1) * usable).sum() / usable.sum().clamp(min=1)


class HabitObjective(nn.Module):
    def __init__(self, encoder: HabitEncoder) -> None:
        super().__init__()
        self.encoder = encoder
        self.log_scales = nn.Parameter(torch.full((3,), math.log(10.0)))

    def forward(self, strokes: Tensor, motion: Tensor) -> Tensor:
        """Both are (accounts, sessions, steps, channels)."""
        views = self.encoder(strokes.flatten(0, 1), motion.flatten(0, 1))[0].unflatten(0, strokes.shape[:2])
        losses = [prototype_loss(views[:, :, at], scale) for at, scale in enumerate(self.log_scales.exp())]
        return torch.stack(losses).mean()


class PerceptionObjective(nn.Module):
    def __init__(self, network: Perception, consistency: float) -> None:
        super().__init__()
        self.network = network
        self.consistency = consistency

    def forward(
        self, features: Tensor, label: Tensor, strokes: Tensor | None = None, motion: Tensor | None = None
    ) -> Tensor:
        fusion = self.network.fusion
        vectors, present = fusion.modalities(self.network.values(features, strokes, motion))
        loss = functional.binary_cross_entropy_with_logits(
            fusion.classify(fusion.fuse(vectors, present)).float(), label
        )
        return loss + self.consistency * consistency_loss(vectors.float(), present) if self.training else loss
