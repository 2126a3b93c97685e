"""The user-level module (paper 3.3.3)."""

from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from riskweave.families.social.config import Network
from riskweave.families.social.features.subgraphs import ACTION_WIDTH


class UserStates(NamedTuple):
    summary: Tensor  # h_user
    behaviour: Tensor  # H_b
    semantics: Tensor  # H_t
    hours: Tensor  # each action's age
    present: Tensor


class Convolution(nn.Module):
    """Over an action and the ones before it, which follow it here. As a product, it exports to faster code."""

    def __init__(self, inputs: int, outputs: int, kernel: int) -> None:
        super().__init__()
        self.kernel = kernel
        self.mix = nn.Linear(inputs * kernel, outputs)

    def forward(self, steps: Tensor) -> Tensor:
        padded, length = functional.pad(steps, (0, 0, 0, self.kernel - 1)), steps.shape[-2]
        return self.mix(torch.cat([padded[..., at : at + length, :] for at in range(self.kernel)], dim=-1)).relu()


class TimeAwareLayer(nn.Module):
    """A Transformer layer whose queries and keys are rotated by each action's time (Eq. 6 and 7).

    Angles grow with the logarithm of age, so that minutes and months both tell.
    """

    frequencies: Tensor

    def __init__(self, sizes: Network) -> None:
        super().__init__()
        width, self.heads = sizes.width, sizes.heads
        self.register_buffer("frequencies", torch.logspace(0.5, -1.5, width // sizes.heads // 2))
        self.project, self.merge = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.norm = nn.LayerNorm(width)
        self.feed = nn.Sequential(
            nn.LayerNorm(width),
            nn.Linear(width, 2 * width),
            nn.ReLU(),
            nn.Dropout(sizes.dropout),
            nn.Linear(2 * width, width),
        )

    def forward(self, steps: Tensor, hours: Tensor, present: Tensor) -> Tensor:
        """(sequences, actions, width), with the other two (sequences, actions, 1)."""
        query, key, value = self.project(self.norm(steps)).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        angle = ((hours * 60 + 1).log() * self.frequencies)[:, None]
        scores = _rotated(query, angle) @ _rotated(key, angle).transpose(-1, -2) / query.shape[-1] ** 0.5
        weights = (scores + (present.transpose(1, 2)[:, None] - 1) * 1e4).softmax(dim=-1)
        steps = steps + self.merge((weights @ value).transpose(1, 2).flatten(2))
        return steps + self.feed(steps)


def _rotated(vectors: Tensor, angle: Tensor) -> Tensor:
    first, second = vectors.chunk(2, dim=-1)
    return torch.cat([first * angle.cos() - second * angle.sin(), first * angle.sin() + second * angle.cos()], dim=-1)


class UserModule(nn.Module):
    def __init__(self, text_size: int, sizes: Network) -> None:
        super().__init__()
        width = sizes.width
        self.topic = nn.Linear(text_size, width // 2)
        channels = (ACTION_WIDTH + width // 2, width // 2, 3 * width // 4, width)
        self.convolutions = nn.ModuleList(Convolution(*pair, sizes.kernel) for pair in pairwise(channels))
        self.norm = nn.LayerNorm(width)
        self.semantic = Convolution(width // 2, width, sizes.kernel)
        self.layers = nn.ModuleList(TimeAwareLayer(sizes) for _ in range(sizes.layers))

    def forward(self, actions: Tensor, topics: Tensor) -> UserStates:
        """(sequences, actions, ACTION_WIDTH), NaN for no action, and each action's text."""
        absent = actions.isnan()
        actions, present = torch.where(absent, 0.0, actions), (~absent[..., :1]).to(actions.dtype)
        hours, topics = actions[..., :1], self.topic(topics) * present
        behaviour = torch.cat([(hours + 1).log() / 4, actions[..., 1:], topics], dim=-1)
        for convolution in self.convolutions:
            behaviour = convolution(behaviour) * present  # Eq. 1
        behaviour, semantics = self.norm(behaviour), self.semantic(topics)  # Eq. 2
        steps = behaviour + semantics
        for layer in self.layers:
            steps = layer(steps, hours, present)
        return UserStates((steps * present).sum(1) / present.sum(1).clamp(min=1), behaviour, semantics, hours, present)
