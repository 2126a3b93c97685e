"""The post-level module (paper 3.3.2)."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from riskweave.families.social.config import Network


class PostStates(NamedTuple):
    risk: Tensor  # R: all but the top K entries are zero
    sensitive: Tensor  # H
    factors: Tensor  # Z'
    rebuilt: Tensor  # H again, from Z'


class PostModule(nn.Module):
    def __init__(self, text_size: int, sizes: Network) -> None:
        super().__init__()
        self.sizes = sizes
        self.sensitive = nn.Linear(text_size, text_size)
        self.encode = nn.Linear(text_size, sizes.latent)
        self.decode = nn.Linear(sizes.latent, text_size)
        self.couple = nn.Linear(sizes.latent, sizes.width)
        self.paths = nn.Linear(sizes.width, 2 * sizes.width)
        self.dropout = nn.Dropout(sizes.dropout)

    def forward(self, text: Tensor) -> PostStates:
        """`text` is (..., text size), with entries of about unit size."""
        sensitive = functional.gelu(self.sensitive(text))
        factors = self.encode(sensitive).relu()
        factors = factors * (factors > self.sizes.ablation)  # zero-ablation
        coupled = self.couple(self.dropout(factors))
        if self.sizes.coupled:  # without, factors only add up, and none can gate another
            coupled = functional.glu(self.paths(coupled.tanh()), dim=-1)
        least = coupled.abs().topk(self.sizes.top_k, dim=-1).values[..., -1:]
        risk = torch.where(coupled.abs() >= least, coupled, 0.0)
        return PostStates(risk, sensitive, factors, self.decode(factors))
