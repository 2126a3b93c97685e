"""The three modules as one network, and its heads (paper 3.3.1)."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from riskweave.families.social.config import LEVELS, VIEWS, Augmentation, Network
from riskweave.families.social.network.group import GroupModule, pooled
from riskweave.families.social.network.post import PostModule, PostStates
from riskweave.families.social.network.user import UserModule, UserStates
from riskweave.features.sheet import Layout


class States(NamedTuple):
    """Tokens are (..., levels, token): what the text, the behaviour and the graph say of a node."""

    subject: Tensor
    posts: Tensor
    users: Tensor
    group: Tensor
    user_nodes: Tensor
    post_states: PostStates
    user_states: UserStates


class Encoder(nn.Module):
    """A subgraph to its subject's tokens. A level that the config leaves out still runs, and is masked."""

    used: Tensor

    def __init__(self, text_size: int, sizes: Network, augmentation: Augmentation) -> None:
        super().__init__()
        self.augmentation = augmentation
        self.post, self.user, self.group = (
            PostModule(text_size, sizes),
            UserModule(text_size, sizes),
            GroupModule(sizes),
        )
        self.tokens = nn.ModuleList(nn.Linear(sizes.width, sizes.token) for _ in LEVELS)
        self.register_buffer("used", torch.tensor([float(level in sizes.levels) for level in LEVELS]))

    def forward(
        self, texts: Tensor, topics: Tensor, actions: Tensor, edges: Tensor, members: Tensor, level: Tensor
    ) -> tuple[Tensor]:
        return (self.states(texts, topics, actions, edges, members, level).subject,)

    def states(
        self, texts: Tensor, topics: Tensor, actions: Tensor, edges: Tensor, members: Tensor, level: Tensor
    ) -> States:
        slots = texts.shape[1]
        post_states = self.post(self._scaled(texts))
        user_states = self.user(actions.flatten(0, 1), self._scaled(topics).flatten(0, 1))
        risk, summary = post_states.risk * self.used[0], user_states.summary.unflatten(0, (-1, slots)) * self.used[1]
        own = torch.cat([risk, summary], dim=-1)
        marks = torch.cat([members, -torch.ones_like(members)], dim=1)[..., None]  # tells the kinds of node apart
        nodes = self.group(torch.cat([torch.cat([own, own], dim=1), marks], dim=-1), self._perturbed(edges))
        text, behaviour, graph = (
            token(state).tanh() * used
            for token, state, used in zip(self.tokens, (risk, summary, nodes), self.used, strict=True)
        )
        users, posts = (torch.stack([text, behaviour, half], dim=2) for half in (graph[:, :slots], graph[:, slots:]))
        group = pooled(users.flatten(2), members).unflatten(1, (len(LEVELS), -1))
        subject = (torch.stack([posts[:, 0], users[:, 0], group], dim=1) * level[..., None, None]).sum(1)
        return States(subject, posts, users, group, nodes[:, :slots], post_states, user_states)

    def _scaled(self, vectors: Tensor) -> Tensor:
        """Unit vectors to entries of about unit size, with the paper's Gaussian noise in training."""
        vectors = vectors * vectors.shape[-1] ** 0.5
        return vectors + self.augmentation.text_noise * torch.randn_like(vectors) if self.training else vectors

    def _perturbed(self, edges: Tensor) -> Tensor:
        """In training, some edges are lost and a few false ones join nodes that are present."""
        if not self.training:
            return edges
        draw, present = torch.rand_like(edges).triu(1), edges.diagonal(dim1=1, dim2=2)
        lost = (draw > 0) & (draw < self.augmentation.edge_drop)
        added = (draw > 1 - self.augmentation.edge_add) * present[:, :, None] * present[:, None, :]
        return (edges * ~(lost | lost.transpose(1, 2)) + added + added.transpose(1, 2)).clamp(max=1)


class Heads(nn.Module):
    """Input values to a logit: the head of the subject's level, and a correction from its context features."""

    columns: Tensor
    flags: Tensor
    level_of_view: Tensor
    centre: Tensor
    spread: Tensor

    def __init__(self, layout: Layout, sizes: Network) -> None:
        super().__init__()
        self.first_token, tokens = layout.tabular, len(LEVELS) * sizes.token
        modalities = [layout.signals[signal].modality for signal in layout.signal_of[: layout.tabular]]
        columns = [at for at, modality in enumerate(modalities) if modality in ("all", *sizes.levels)]
        self.register_buffer("columns", torch.tensor(columns))
        self.register_buffer("flags", torch.tensor([layout.columns.index(f"view_{name}") for name in VIEWS]))
        self.register_buffer(
            "level_of_view", torch.eye(len(LEVELS))[[LEVELS.index(view.level) for view in VIEWS.values()]]
        )
        self.register_buffer("centre", torch.zeros(len(columns)))
        self.register_buffer("spread", torch.ones(len(columns)))
        self.levels = nn.Linear(tokens, len(LEVELS))
        self.context = nn.Sequential(
            nn.Linear(len(columns) + tokens, sizes.width),
            nn.ReLU(),
            nn.Dropout(sizes.dropout),
            nn.Linear(sizes.width, 1),
        )

    def fit_scale(self, values: np.ndarray) -> None:
        seen = np.ma.masked_invalid(values[:, self.columns.numpy()])
        self.centre.copy_(torch.from_numpy(seen.mean(axis=0).filled(0)))
        self.spread.copy_(torch.from_numpy(seen.std(axis=0).filled(0) + 0.2))

    def forward(self, values: Tensor) -> tuple[Tensor]:
        tokens, features = (
            values[:, self.first_token :],
            (values.index_select(1, self.columns) - self.centre) / self.spread,
        )
        features = torch.where(features.isnan(), 0.0, features).clamp(-4, 4)
        level = values.index_select(1, self.flags) @ self.level_of_view
        return ((self.levels(tokens) * level).sum(-1) + self.context(torch.cat([features, tokens], dim=1)).squeeze(-1),)

    def risk(self, tokens: Tensor, level: str) -> Tensor:
        """The probability that one level's head gives nodes that have no context features."""
        return self.levels(tokens.flatten(-2))[..., LEVELS.index(level)].sigmoid()
