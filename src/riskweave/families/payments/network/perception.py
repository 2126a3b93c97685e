"""The whole perception network: sequence encoders that feed the fusion, trained end to end."""

import torch
from torch import Tensor, nn

from riskweave.families.payments.config import PaymentsConfig
from riskweave.families.payments.explain import MODALITIES
from riskweave.families.payments.network.fusion import Fusion, StructuredEncoder
from riskweave.families.payments.network.habit import HabitEncoder
from riskweave.families.payments.network.sequence import SensingEncoders
from riskweave.families.payments.schema import Schema
from riskweave.features.sheet import Layout


class Tokens(nn.Module):
    """What the behaviour and motion encoders hand to fusion: (rows, 2, token), NaN where absent."""

    def __init__(self, config: PaymentsConfig, step_ms: float) -> None:
        super().__init__()
        sizes = config.network
        self.encoders = SensingEncoders(sizes, config.augmentation, step_ms)
        self.behaviour = nn.Linear(sizes.sequence_width, sizes.token)
        self.motion = nn.Linear(sizes.sequence_width, sizes.token)

    def forward(self, strokes: Tensor, motion: Tensor) -> tuple[Tensor]:
        hidden, present = self.encoders(strokes, motion)
        tokens = torch.stack([self.behaviour(hidden[:, 0]), self.motion(hidden[:, 1])], dim=1)
        return (torch.where(present, tokens.float().tanh(), torch.nan),)


class Perception(nn.Module):
    """A modality that the training data lacks has no branch."""

    def __init__(self, config: PaymentsConfig, schema: Schema, layout: Layout) -> None:
        super().__init__()
        self.sensed = [at for at, steps in enumerate((schema.strokes, schema.motion_steps)) if steps]
        self.tokens = Tokens(config, schema.motion_step_us / 1e3) if self.sensed else None
        branches = []
        for modality in MODALITIES:
            own = [at for at, signal in enumerate(layout.signal_of) if layout.signals[signal].modality == modality]
            if features := [at for at in own if at < layout.tabular]:
                branches.append(StructuredEncoder(features, own[len(features) :], config.network))
        self.fusion = Fusion(branches, config.network, config.augmentation)

    def values(self, features: Tensor, strokes: Tensor | None, motion: Tensor | None) -> Tensor:
        """The fusion's input: the features, then the tokens."""
        if self.tokens is None:
            return features
        return torch.cat([features, self.tokens(strokes, motion)[0][:, self.sensed].flatten(1)], dim=1)


class Sensing(nn.Module):
    """All that reads sequences, as the one graph that scoring runs before the fusion."""

    def __init__(self, habits: HabitEncoder, tokens: Tokens) -> None:
        super().__init__()
        self.habits, self.tokens = habits, tokens

    def forward(self, strokes: Tensor, motion: Tensor) -> tuple[Tensor, Tensor]:
        return self.habits(strokes, motion)[0], self.tokens(strokes, motion)[0]
