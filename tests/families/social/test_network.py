"""The paper's losses against values worked out by hand, and its modules."""

import math

import numpy as np
import pytest
import torch
from torch import tensor

from riskweave.families.config import validated
from riskweave.families.social import losses
from riskweave.families.social.config import PRESETS, Network, SocialConfig
from riskweave.families.social.features.subgraphs import ACTION_WIDTH
from riskweave.families.social.features.wording import Wording
from riskweave.families.social.learning import layout_of
from riskweave.families.social.network.group import GroupModule, pooled
from riskweave.families.social.network.hierarchy import Encoder, Heads
from riskweave.families.social.network.post import PostModule
from riskweave.families.social.network.user import UserModule


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_focal_loss_weighs_each_example_by_how_wrong_it_is():
    logits, labels = tensor([math.log(3), math.log(3)]), tensor([1.0, 0.0])  # right with 3/4, and with 1/4

    assert losses.focal_loss(logits, labels, 2) == pytest.approx((math.log(4 / 3) / 16 + math.log(4) * 9 / 16) / 2)
    assert losses.focal_loss(logits, labels, 0) == pytest.approx((math.log(4 / 3) + math.log(4)) / 2)


def test_hierarchy_loss_is_the_mean_squared_gap_of_linked_pairs():
    lower, upper = tensor([0.9, 0.2, 1.0]), tensor([0.5, 0.4, 0.0])

    assert losses.hierarchy_loss(lower, upper, tensor([1.0, 1.0, 0.0])) == pytest.approx((0.16 + 0.04) / 2)
    assert losses.hierarchy_loss(lower, upper, torch.zeros(3)) == 0


def test_matching_loss_compares_cosines_with_closeness_in_time():
    behaviour, semantics = tensor([[[2.0, 0], [0, 1], [9, 9]]]), tensor([[[1.0, 0], [3, 4], [9, 9]]])
    hours, present = tensor([[[0.0], [2 * math.log(2)], [5]]]), tensor([[[1.0], [1], [0]]])

    # S = [[1, 0.6], [0, 0.8]] and T = [[1, 0.5], [0.5, 1]]
    assert losses.matching_loss(behaviour, semantics, hours, present, 2) == pytest.approx((0.01 + 0.25 + 0.04) / 4)


def test_similarity_loss_pulls_a_group_together_and_pushes_groups_apart():
    nodes = tensor([[[1.0, 0], [3, 4], [7, 7]], [[0, 1], [0, 2], [7, 7]]])
    members = tensor([[1.0, 1, 0], [1, 1, 0]])

    # Cosines are 0.6 and 1 within the groups, and 0, 0, 0.8 and 0.8 across them.
    assert losses.similarity_loss(nodes, members, 0.3) == pytest.approx(0.4 / 2 + 2 * 0.5 / 4)
    assert losses.similarity_loss(nodes[:1], members[:1], 0.3) == pytest.approx(0.4)


def test_autoencoder_loss_is_the_error_plus_the_factors_size():
    found = losses.autoencoder_loss(tensor([1.0, 2]), tensor([0.0, 4]), tensor([0.0, 3, 0, 1]), 0.1)

    assert found == pytest.approx((1 + 4) / 2 + 0.1 * 1)


def test_orthogonality_loss_is_the_mean_squared_cosine_between_neurons():
    assert losses.orthogonality_loss(tensor([[1.0, 0], [3, 4], [0, 2]])) == pytest.approx((0.36 + 0 + 0.64) / 3)
    assert losses.orthogonality_loss(torch.eye(3)) == 0


def test_only_the_top_k_neurons_pass_and_weak_factors_are_ablated():
    module, text = PostModule(16, Network(top_k=5, ablation=0.2)).eval(), torch.randn(7, 16)

    states = module(text)

    factors = module.encode(states.sensitive).relu()
    assert ((factors > 0) & (factors <= 0.2)).any()
    assert torch.equal(states.factors, torch.where(factors > 0.2, factors, 0))
    module.sizes = Network(top_k=32, ablation=0.2)
    assert (states.risk != 0).sum(1).tolist() == [5] * 7
    assert torch.equal(states.risk.abs().topk(5).values, module(text).risk.abs().topk(5).values)


def test_pooling_is_the_mean_of_the_members():
    nodes = tensor([[[1.0, 2], [3, 6], [9, 9]]] * 2)

    assert pooled(nodes, tensor([[1.0, 1, 0], [0, 0, 0]])).tolist() == [[2, 4], [0, 0]]


def test_propagation_reaches_three_edges_and_no_further():
    module, nodes = GroupModule(Network()), torch.randn(1, 5, 65, requires_grad=True)
    chain = ((torch.arange(5)[:, None] - torch.arange(5)).abs() <= 1).float()[None]

    module(nodes, chain)[0, 0].sum().backward()

    assert (nodes.grad[0].abs().sum(1) > 0).tolist() == [True, True, True, True, False]


def test_absent_actions_do_not_change_an_accounts_summary():
    module, actions, topics = UserModule(8, Network()).eval(), torch.rand(1, 6, ACTION_WIDTH), torch.randn(1, 6, 8)
    actions[:, 3:] = torch.nan

    assert torch.allclose(module(actions, topics).summary, module(actions[:, :3], topics[:, :3]).summary, atol=1e-5)


def test_the_paper_preset_has_the_papers_sizes_and_takes_a_training_step():
    config = validated(SocialConfig, PRESETS["paper"])
    sizes, schedule = config.network, config.training
    layout = layout_of(config, Wording(*np.zeros((2, 3, config.wording.buckets), np.float32)))
    encoder = Encoder(config.text.size, sizes, config.augmentation)
    objective = losses.Objective(encoder, Heads(layout, sizes), config.losses)

    assert (encoder.post.encode.weight.shape, encoder.post.couple.weight.shape) == ((1024, 768), (256, 1024))
    assert (sizes.ablation, sizes.top_k, sizes.kernel, sizes.heads, sizes.dropout) == (0.01, 15, 3, 4, 0.3)
    assert (len(encoder.user.convolutions), len(encoder.group.layers)) == (3, 3)
    assert encoder.group.layers[-1].out_channels == encoder.user.layers[0].merge.out_features == 256
    assert (schedule.learning_rate, schedule.weight_decay, schedule.epoch_decay) == (1e-4, 1e-4, 0.95)
    assert (schedule.batch_size, schedule.epochs, schedule.patience) == (32, 50, 5)
    assert 0.2 <= config.losses.hierarchy <= 0.5

    shape = (3, sizes.accounts, sizes.actions)
    batch = {
        "features": torch.randn(3, layout.tabular),
        "label": tensor([0.0, 1, 1]),
        "texts": torch.randn(*shape[:2], 768) / 768**0.5,
        "topics": torch.randn(*shape, 768) / 768**0.5,
        "actions": torch.rand(*shape, ACTION_WIDTH),
        "edges": torch.ones(3, 2 * sizes.accounts, 2 * sizes.accounts),
        "members": torch.ones(shape[:2]),
        "level": torch.eye(3),
    }
    before = objective.eval()(**batch).item()
    objective.train()(**batch).backward()
    assert all(weight.grad.isfinite().all() and weight.grad.any() for weight in objective.parameters())
    torch.optim.AdamW(objective.parameters(), schedule.learning_rate).step()
    assert objective.eval()(**batch).item() < before
