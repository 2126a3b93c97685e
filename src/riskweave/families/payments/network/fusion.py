"""Modality encoders on a shared backbone, and their gated fusion (paper 3.3.1 and 3.3.2)."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from riskweave.families.payments.config import Augmentation, Network
from riskweave.families.payments.network.sequence import masked


class StructuredEncoder(nn.Module):
    """The structured mapping layer of one modality: its features, and its sequence encoder's token.

    A feature is encoded in linear pieces between its quantiles, which stands in for the scaling of
    Eq. 6 and lets one layer draw a threshold. A category's flags make this layer the embedding of Eq. 7.
    """

    features: Tensor
    tokens: Tensor
    low: Tensor
    slope: Tensor

    def __init__(self, features: Sequence[int], tokens: Sequence[int], sizes: Network) -> None:
        super().__init__()
        self.bins = sizes.bins
        self.has_tokens = bool(tokens)
        self.register_buffer("features", torch.tensor(features, dtype=torch.long))
        self.register_buffer("tokens", torch.tensor(tokens, dtype=torch.long))
        self.register_buffer("low", torch.zeros(sizes.bins * len(features)))
        self.register_buffer("slope", torch.ones(sizes.bins * len(features)))
        self.project = nn.Linear((sizes.bins + 1) * len(features) + len(tokens), sizes.width)

    def fit_scale(self, values: np.ndarray) -> None:
        edges = np.zeros((self.bins + 1, len(self.features)))
        for at, column in enumerate(self.features.tolist()):
            seen = values[~np.isnan(values[:, column]), column]
            if len(seen):
                found = np.unique(np.quantile(seen, np.linspace(0.001, 0.999, self.bins + 1), method="nearest"))
                edges[:, at] = np.pad(found, (0, self.bins + 1 - len(found)), mode="edge")
        widths = np.diff(edges, axis=0).ravel()
        self.low.copy_(torch.from_numpy(edges[:-1].ravel()))
        self.slope.copy_(torch.from_numpy((widths > 1e-12) / widths.clip(1e-12)))

    def forward(self, values: Tensor, noise: float) -> tuple[Tensor, Tensor]:
        """The modality's vector, and whether it is present: (rows, 1)."""
        features, seen = masked(values.index_select(1, self.features))
        pieces = (torch.cat([features] * self.bins, dim=1) - self.low) * self.slope
        if noise:
            pieces = pieces + noise * torch.randn_like(features).repeat(1, self.bins)  # Eq. 10
        parts = [(pieces.clamp(0, 1) - 0.5) * torch.cat([seen] * self.bins, dim=1), seen - 0.5]
        if self.has_tokens:
            parts.append(masked(values.index_select(1, self.tokens))[0])
        return self.project(torch.cat(parts, dim=1)), seen.amax(dim=1, keepdim=True) > 0


class Block(nn.Module):
    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.LayerNorm(width),
            nn.Linear(width, 2 * width),
            nn.ReLU(),
            nn.Dropout(dropout),
            nn.Linear(2 * width, width),
        )

    def forward(self, hidden: Tensor) -> Tensor:
        return hidden + self.layers(hidden)


class Fusion(nn.Module):
    """Input values to a logit."""

    def __init__(self, branches: Sequence[StructuredEncoder], sizes: Network, augmentation: Augmentation) -> None:
        super().__init__()
        self.augmentation = augmentation
        self.branches = nn.ModuleList(branches)
        self.backbone = nn.Sequential(*(Block(sizes.width, sizes.dropout) for _ in range(sizes.depth)))
        self.gate = nn.Linear(sizes.width, 1)
        self.head = nn.Sequential(Block(sizes.width, sizes.dropout), nn.Linear(sizes.width, 1))

    def fit_scale(self, values: np.ndarray) -> None:
        for branch in self.branches:
            assert isinstance(branch, StructuredEncoder)
            branch.fit_scale(values)

    def forward(self, values: Tensor) -> tuple[Tensor]:
        return (self.classify(self.fuse(*self.modalities(values))),)

    def modalities(self, values: Tensor) -> tuple[Tensor, Tensor]:
        """Each modality in the shared space, (rows, modalities, width), and which are present."""
        noise = self.augmentation.noise if self.training else 0.0
        vectors, found = zip(*(branch(values, noise) for branch in self.branches), strict=True)
        present = torch.stack(found, dim=1)
        if self.training:  # Eq. 11; a row that would lose every modality keeps them
            kept = torch.empty((), device=values.device).uniform_(self.augmentation.least_kept, 1)
            left = present & (torch.rand(present.shape, device=values.device) < kept)
            present = torch.where(left.any(dim=1, keepdim=True), left, present)
        return self.backbone(torch.stack(vectors, dim=1)), present

    def fuse(self, vectors: Tensor, present: Tensor) -> Tensor:
        """f = sum of alpha_m f_m, where a learned gate shares alpha among the modalities that are present."""
        weights = torch.where(present, self.gate(vectors), -1e4).flatten(1).softmax(dim=1)
        return (weights[..., None] * vectors).sum(dim=1)

    def classify(self, fused: Tensor) -> Tensor:
        return self.head(fused).squeeze(-1)
