"""What the social network is trained to lower.

Where the paper sums (Eq. 5, 10, 12, 13) these take means, so that no weight depends on the batch size.
"""

from datetime import timedelta

import torch
from torch import Tensor, nn
from torch.nn import functional

from riskweave.families.social.config import Losses
from riskweave.families.social.network.hierarchy import Encoder, Heads, States


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    return (values * mask).sum() / mask.expand_as(values).sum().clamp(min=1)


def focal_loss(logits: Tensor, labels: Tensor, focus: float) -> Tensor:
    """Cross-entropy, with each example weighed by how wrong it is, to the power `focus`."""
    loss = functional.binary_cross_entropy_with_logits(logits, labels, reduction="none")
    return ((1 - (-loss).exp()).clamp(min=1e-8) ** focus * loss).mean()


def hierarchy_loss(lower: Tensor, upper: Tensor, linked: Tensor) -> Tensor:
    """Pull a post's risk and its author's together (Eq. 12), or an account's and its group's (Eq. 13)."""
    return masked_mean((lower - upper).square(), linked)


def matching_loss(behaviour: Tensor, semantics: Tensor, hours: Tensor, present: Tensor, scale_hours: float) -> Tensor:
    """Make behaviour and text alike as far as their actions are close in time (Eq. 3 to 5).

    The first two are (sequences, actions, width), and the next two (sequences, actions, 1).
    """
    alike = functional.normalize(behaviour, dim=-1) @ functional.normalize(semantics, dim=-1).transpose(1, 2)
    close = (-(hours - hours.transpose(1, 2)).abs() / scale_hours).exp()
    return masked_mean((alike - close).square(), present * present.transpose(1, 2))


def similarity_loss(nodes: Tensor, members: Tensor, margin: float) -> Tensor:
    """Accounts of one group point the same way, and not the way of the next subgraph's (Eq. 9 and 10).

    `nodes` is (subgraphs, accounts, width), and `members` (subgraphs, accounts).
    """
    unit, distinct = functional.normalize(nodes, dim=-1), 1 - torch.eye(nodes.shape[1], device=nodes.device)
    within = masked_mean(1 - unit @ unit.transpose(1, 2), members[:, :, None] * members[:, None] * distinct)
    across = (unit @ unit.roll(1, 0).transpose(1, 2) - margin).relu()
    return within + masked_mean(across, members[:, :, None] * members.roll(1, 0)[:, None] * (len(nodes) > 1))


def autoencoder_loss(sensitive: Tensor, rebuilt: Tensor, factors: Tensor, sparsity: float) -> Tensor:
    """The factors must hold what the sensitive features did, with few of them active."""
    return (rebuilt - sensitive.detach()).square().mean() + sparsity * factors.abs().mean()


def orthogonality_loss(coupling: Tensor) -> Tensor:
    """A coupled neuron's gradient with respect to the factors lies along its row of W_c: keep those apart."""
    unit = functional.normalize(coupling, dim=-1)
    return masked_mean((unit @ unit.T).square(), 1 - torch.eye(len(unit), device=unit.device))


class Objective(nn.Module):
    """Eq. 14. A batch mixes the levels, so one focal loss is the sum of theirs. Validation counts only that."""

    def __init__(self, encoder: Encoder, heads: Heads, weights: Losses) -> None:
        super().__init__()
        self.encoder, self.heads, self.weights = encoder, heads, weights

    def forward(self, features: Tensor, label: Tensor, **subgraph: Tensor) -> Tensor:
        states = self.encoder.states(**subgraph)
        logits = self.heads(torch.cat([features, states.subject.flatten(1).float()], dim=1))[0]
        loss = focal_loss(logits.float(), label, self.weights.focus)
        return loss + self._constraints(states, subgraph["edges"], subgraph["members"]) if self.training else loss

    def _constraints(self, states: States, edges: Tensor, members: Tensor) -> Tensor:
        weights, post, user, used = self.weights, states.post_states, states.user_states, self.encoder.used
        authored = edges.diagonal(members.shape[1], dim1=1, dim2=2)
        grouped = members * (members.sum(1, keepdim=True) > 1)
        posts, users = self.heads.risk(states.posts, "post"), self.heads.risk(states.users, "user")
        hierarchy = used[0] * used[1] * hierarchy_loss(posts, users, authored)
        hierarchy += used[1] * used[2] * hierarchy_loss(users, self.heads.risk(states.group, "group")[:, None], grouped)
        scale = weights.matching_scale / timedelta(hours=1)
        return (
            weights.hierarchy * hierarchy
            + weights.matching
            * used[1]
            * matching_loss(user.behaviour, user.semantics, user.hours, user.present, scale)
            + weights.similarity * used[2] * similarity_loss(states.user_nodes, grouped, weights.margin)
            + weights.autoencoder * autoencoder_loss(post.sensitive, post.rebuilt, post.factors, weights.sparsity)
            + weights.orthogonality * orthogonality_loss(self.encoder.post.couple.weight)
        )
