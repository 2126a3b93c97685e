"""The behaviour and motion encoders (paper 3.3.1), with their scaling and augmentation (3.2)."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from riskweave.families.payments.config import Augmentation, Network
from riskweave.families.payments.sensing import MOTION_WIDTH, STROKE_WIDTH, TIMING_COLUMNS

_LIMIT = 6.0  # standard deviations
_LONG_TAILED = (*range(TIMING_COLUMNS), 7, 8, 9)  # a stroke's times, and how far it slid


def masked(values: Tensor) -> tuple[Tensor, Tensor]:
    """Values with absent ones at zero, and the mask that tells them from real zeros (Eq. 2)."""
    absent = values.isnan()
    return torch.where(absent, 0.0, values), (~absent).to(values.dtype)


class CausalBlock(nn.Module):
    """A residual convolution over each step and one earlier step."""

    def __init__(self, width: int, reach: int) -> None:
        super().__init__()
        self.reach = reach
        self.mix = nn.Linear(2 * width, width)

    def forward(self, steps: Tensor) -> Tensor:
        earlier = functional.pad(steps, (0, 0, self.reach, 0))[:, : -self.reach]
        return steps + functional.gelu(self.mix(torch.cat([steps, earlier], dim=-1)))


class SequenceEncoder(nn.Module):
    """(rows, steps, channels) to (rows, width): the mean and spread over the steps that were observed."""

    mean: Tensor
    spread: Tensor
    long_tailed: Tensor

    def __init__(self, channels: int, sizes: Network, augmentation: Augmentation) -> None:
        super().__init__()
        width = sizes.sequence_width
        self.augmentation = augmentation
        self.register_buffer("mean", torch.zeros(channels))
        self.register_buffer("spread", torch.ones(channels))
        self.register_buffer("long_tailed", torch.zeros(channels, dtype=torch.bool))
        self.lift = nn.Linear(2 * channels, width)
        self.blocks = nn.ModuleList(CausalBlock(width, 2**level) for level in range(sizes.sequence_depth))
        self.pool = nn.Sequential(nn.Dropout(sizes.dropout), nn.Linear(2 * width, width), nn.GELU())

    def fit_scale(self, examples: np.ndarray) -> None:
        """Eq. 6, from training data."""
        values, seen = masked(self._compressed(torch.from_numpy(examples)).flatten(0, 1).double())
        count = seen.sum(0).clamp(min=1)
        self.mean.copy_(values.sum(0) / count)
        spread = (((values - self.mean) * seen).square().sum(0) / count).sqrt()
        self.spread.copy_(torch.where(spread > 1e-6, spread, torch.inf))  # a constant channel is ignored

    def forward(self, steps: Tensor) -> tuple[Tensor, Tensor]:
        """Also says which rows had any step: (rows, 1)."""
        if self.training:
            steps = self.jittered(steps)
        values, seen = masked((self._compressed(steps) - self.mean) / self.spread)
        values = values.clamp(-_LIMIT, _LIMIT)
        if self.training:
            values = values + self.augmentation.noise * torch.randn_like(values) * seen  # Eq. 10
        observed = seen.amax(dim=-1, keepdim=True)
        hidden = functional.gelu(self.lift(torch.cat([values, seen], dim=-1))) * observed
        for block in self.blocks:
            hidden = block(hidden) * observed
        count = observed.sum(1)
        mean = hidden.sum(1) / count.clamp(min=1)
        variance = ((hidden - mean[:, None]) * observed).square().sum(1) / count.clamp(min=1)
        return self.pool(torch.cat([mean, (variance + 1e-4).sqrt()], dim=-1)), count > 0

    def jittered(self, steps: Tensor) -> Tensor:
        return steps

    def _compressed(self, steps: Tensor) -> Tensor:
        return torch.where(self.long_tailed, steps.sign() * (steps.abs() + 1).log(), steps)


class BehaviourEncoder(SequenceEncoder):
    def __init__(self, sizes: Network, augmentation: Augmentation) -> None:
        super().__init__(STROKE_WIDTH, sizes, augmentation)
        self.long_tailed[list(_LONG_TAILED)] = True

    def jittered(self, steps: Tensor) -> Tensor:
        """Eq. 9, on each stroke's durations. One of zero stays so: it means that nothing came between."""
        timing = steps[..., :TIMING_COLUMNS]
        shift = (torch.rand_like(timing) * 2 - 1) * self.augmentation.jitter_ms
        return torch.cat([timing + shift.clamp(-timing / 4, timing / 4), steps[..., TIMING_COLUMNS:]], dim=-1)


class MotionEncoder(SequenceEncoder):
    def __init__(self, sizes: Network, augmentation: Augmentation, step_ms: float) -> None:
        super().__init__(MOTION_WIDTH, sizes, augmentation)
        self.step_ms = step_ms

    def jittered(self, steps: Tensor) -> Tensor:
        """Eq. 9: read each grid point a little earlier or later, along the line from its neighbour."""
        slope = torch.diff(steps, dim=1, prepend=steps[:, :1]).nan_to_num()
        shift = (torch.rand_like(steps[..., :1]) * 2 - 1) * self.augmentation.jitter_ms
        return steps + slope * shift / max(self.step_ms, 1.0)


class SensingEncoders(nn.Module):
    """Both encoders. Every branch always runs, masked, so that all ranks of a cluster do the same work."""

    def __init__(self, sizes: Network, augmentation: Augmentation, step_ms: float) -> None:
        super().__init__()
        self.behaviour = BehaviourEncoder(sizes, augmentation)
        self.motion = MotionEncoder(sizes, augmentation, step_ms)

    def forward(self, strokes: Tensor, motion: Tensor) -> tuple[Tensor, Tensor]:
        """(rows, 2, width), and whether each modality is present: (rows, 2, 1)."""
        (touch, touched), (movement, moved) = self.behaviour(strokes), self.motion(motion)
        return torch.stack([touch, movement], dim=1), torch.stack([touched, moved], dim=1)
