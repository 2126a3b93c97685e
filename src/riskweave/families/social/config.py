"""The settings of a social run, its presets, and what a model reads."""

from datetime import timedelta
from typing import Annotated, Any, Self

from pydantic import BaseModel, Field, model_validator

from riskweave.families.base import View
from riskweave.families.config import Blend, Duration, RunConfig, Trees
from riskweave.families.lesson import Schedule, Section
from riskweave.families.social.groups.settings import Discovery

VIEWS = {
    "post": View("post", waits=True),
    "post-initial": View("post", "initial"),
    "user": View("user", periodic=True),
    "group": View("group", periodic=True),
}
LEVELS = ("post", "user", "group")


class Text(Section):
    encoder: str | None = Field(
        "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
        description="a Transformers model, by name or folder; with none, texts are hashed n-grams",
    )
    transformer: bool = Field(False, description="run the whole encoder on a subgraph's posts, not only its embeddings")
    size: int = Field(64, gt=0, description="of a text's vector, at most the encoder's own")
    tokens: int = Field(128, gt=1, le=512)


class Wording(Section):
    """The linear model on n-grams."""

    buckets: int = Field(1 << 18, gt=0, le=1 << 24)
    neighbours: int = Field(8, gt=0, description="the author's posts read on each side of one")
    replies: int = Field(50, gt=0)
    strength: float = Field(20.0, gt=0, description="C of the logistic regression")
    noise: float = Field(0.3, ge=0, le=1, description="the share of words disguised in a copy of each training post")
    folds: int = Field(5, ge=2)
    refit: bool = Field(True, description="once it is evaluated, on the validation and gate periods too")


class Network(Section):
    width: int = Field(32, gt=0, multiple_of=8)
    latent: int = Field(128, gt=0, description="of the sparse autoencoder")
    ablation: float = Field(0.01, ge=0, description="a factor below this is set to zero")
    top_k: int = Field(15, gt=0)
    kernel: int = Field(3, gt=0)
    heads: int = Field(2, gt=0)
    layers: int = Field(1, gt=0, description="of the time-aware Transformer")
    token: int = Field(8, gt=0, description="what each level hands to the heads")
    accounts: int = Field(5, ge=2, description="in a subgraph")
    actions: int = Field(8, ge=2, description="the latest of each account")
    dropout: float = Field(0.2, ge=0, lt=1)
    levels: tuple[Annotated[str, Field(pattern="^(post|user|group)$")], ...] = Field(LEVELS, min_length=1)
    coupled: bool = True

    @model_validator(mode="after")
    def _divides(self) -> Self:
        if self.width % (2 * self.heads) or self.top_k > self.width:
            raise ValueError("`width` must be a multiple of twice `heads`, and at least `top_k`")
        return self


class Losses(Section):
    focus: float = Field(2.0, ge=0, description="gamma of the focal loss")
    hierarchy: float = Field(0.2, ge=0, description="lambda 1 and 2 of Eq. 14")
    matching: float = Field(0.1, ge=0)
    matching_scale: Duration = timedelta(hours=1)
    similarity: float = Field(0.1, ge=0)
    margin: float = Field(0.3, description="delta of Eq. 10")
    autoencoder: float = Field(0.1, ge=0)
    sparsity: float = Field(0.05, ge=0, description="within the autoencoder's loss")
    orthogonality: float = Field(0.1, ge=0)


class Augmentation(Section):
    text_noise: float = Field(0.3, ge=0, description="the length of the noise added to a text's unit vector")
    edge_drop: float = Field(0.15, ge=0, lt=1)
    edge_add: float = Field(0.02, ge=0, lt=1)


class SocialConfig(RunConfig):
    final_after: Duration = Field(timedelta(hours=1), gt=timedelta(0), le=timedelta(hours=12))
    boundary_every: Duration = Field(timedelta(days=1), ge=timedelta(minutes=10), le=timedelta(days=7))
    max_negatives: int = Field(20_000, gt=0)
    # A validation period shares its accounts and campaigns with training, and so flatters the members that learn those.
    blend: Blend = Blend(prior={"linear": 0.7, "trees": 0.2, "network": 0.1}, prior_labels=500)
    text: Text = Text()
    wording: Wording = Wording()
    network: Network = Network()
    losses: Losses = Losses()
    augmentation: Augmentation = Augmentation()
    discovery: Discovery = Discovery()
    training: Schedule = Schedule(epochs=10, steps=80, batch_size=64, patience=5)
    trees: Trees = Trees(rounds=300, leaves=8, learning_rate=0.04, min_leaf=20, l2=5, column_share=0.3, extra=True)

    @model_validator(mode="after")
    def _standard_columns_only(self) -> Self:
        if self.feast or any(self.table(name).listed for name in ("posts", "interactions", "groups")):
            raise ValueError("social reads the standard columns only. Remove `features`, `entities` and `feast`")
        return self


class Schema(BaseModel):
    """A social model reads the same columns whatever its data holds."""


PRESETS: dict[str, dict[str, Any]] = {
    "tiny": {
        "text": {"encoder": None, "size": 16},
        "wording": {"buckets": 1 << 14, "folds": 2},
        "network": {"width": 16, "latent": 32, "top_k": 8, "token": 4, "accounts": 4, "actions": 4},
        "training": {"epochs": 2, "steps": 20, "batch_size": 32, "learning_rate": 0.01},
        "trees": {"rounds": 60, "learning_rate": 0.15, "min_leaf": 10},
    },
    "small": {},
    "paper": {
        "text": {"encoder": "google-bert/bert-base-multilingual-cased", "transformer": True, "size": 768},
        "network": {
            **{"width": 256, "latent": 1024, "ablation": 0.01, "top_k": 15, "kernel": 3, "heads": 4, "layers": 2},
            **{"token": 64, "accounts": 12, "actions": 32, "dropout": 0.3},
        },
        "losses": {"hierarchy": 0.3},
        "training": {
            **{"epochs": 50, "steps": 10_000, "batch_size": 32, "patience": 5},
            **{"learning_rate": 1e-4, "weight_decay": 1e-4, "epoch_decay": 0.95},
        },
        "max_negatives": 300_000,
    },
}
