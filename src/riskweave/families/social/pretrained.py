"""A pretrained text encoder, through Transformers, as the files that a bundle scores with."""

from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import save_file
from torch import Tensor, nn

from riskweave import progress
from riskweave.errors import InvalidInput
from riskweave.families.export import export, infer
from riskweave.families.social.config import Text
from riskweave.families.social.features.embedding import TOKEN_VECTORS, TOKENIZER, TRANSFORMER, Embedder


class _Pooled(nn.Module):
    """The mean of the encoder's last layer, in the directions that the token vectors were cut down to."""

    directions: Tensor

    def __init__(self, model: nn.Module, directions: Tensor) -> None:
        super().__init__()
        self.model = model
        self.register_buffer("directions", directions)

    def forward(self, ids: Tensor, mask: Tensor) -> tuple[Tensor]:
        states, weights = self.model(input_ids=ids, attention_mask=mask).last_hidden_state, mask[..., None].float()
        return ((states * weights).sum(1) / weights.sum(1).clamp(min=1) @ self.directions,)


def embedder_in(folder: Path, config: Text) -> Embedder:
    """The encoder stays frozen: a few thousand labels are too few to tune it, and its vectors can then be cached."""
    if config.encoder is None:
        return Embedder(config, folder, None)
    from transformers import AutoModel, AutoTokenizer

    progress.working(f"Loading {config.encoder}")
    try:
        tokenizer = AutoTokenizer.from_pretrained(config.encoder)
        model = AutoModel.from_pretrained(config.encoder, dtype=torch.float32, use_safetensors=True)
    except (OSError, ValueError) as error:
        raise InvalidInput(
            f"text.encoder: cannot load {config.encoder} ({str(error).splitlines()[0]}). "
            "Name a folder that holds it, or do without one: --set text.encoder=null."
        ) from None
    tokenizer.backend_tokenizer.save(str(folder / TOKENIZER))
    table = model.get_input_embeddings().weight.detach()
    table = table - table.mean(0)
    directions = torch.linalg.eigh(table.T @ table).eigenvectors.flip(1)[:, : config.size].contiguous()
    save_file({"vectors": (table @ directions).half().numpy()}, folder / TOKEN_VECTORS)
    if not config.transformer:
        return Embedder(config, folder, None)
    pooled, example = _Pooled(model, directions), np.ones((1, config.tokens), np.int64)
    export(pooled, {"ids": example, "mask": example}, ["vectors"], folder / TRANSFORMER, weights=False)
    pooled.to("cuda" if torch.cuda.is_available() else "cpu")
    return Embedder(config, folder, lambda ids, mask: infer(pooled, ids, mask, batch_size=64)[0])
