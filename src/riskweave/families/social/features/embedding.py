"""Texts as unit vectors: cheaply for the mass of posts, and through the transformer where the config asks."""

import threading
from collections.abc import Callable
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file
from scipy import sparse
from tokenizers import Tokenizer

from riskweave.families.social.config import Text
from riskweave.families.social.ngrams import ngrams
from riskweave.families.social.text import clean

TOKENIZER, TOKEN_VECTORS, TRANSFORMER = "tokenizer.json", "token_vectors.safetensors", "transformer"
_CACHED_TEXTS = 50_000

# Token ids and their mask, (texts, tokens), to a vector for each text.
Transformer = Callable[[np.ndarray, np.ndarray], np.ndarray]


class Embedder:
    """With no tokenizer in the folder, a text is its hashed n-grams."""

    def __init__(self, config: Text, folder: Path, transformer: Transformer | None) -> None:
        self._config, self._transformer = config, transformer
        self._tokenizer = None
        self._cache: dict[str, np.ndarray] = {}
        self._caching = threading.Lock()
        self.size = config.size
        if (folder / TOKENIZER).exists():
            self._tokenizer = Tokenizer.from_file(str(folder / TOKENIZER))
            self._tokenizer.no_padding()
            self._tokenizer.enable_truncation(config.tokens)
            self._vectors = load_file(folder / TOKEN_VECTORS)["vectors"].astype(np.float32)
            self.size = self._vectors.shape[1]

    def static(self, texts: list[str]) -> np.ndarray:
        """The mean of the encoder's token embeddings, which needs no pass through its layers."""
        distinct = dict.fromkeys(texts)
        place = dict(zip(distinct, range(len(distinct)), strict=True))
        if self._tokenizer is None:
            grams = ngrams(list(distinct), 2 * self.size)
            counts = sparse.csr_array((np.sqrt(grams.counts), grams.indices, grams.indptr), (len(place), 2 * self.size))
            vectors = np.subtract(*np.split(counts.toarray(), 2, axis=1))
        else:
            ids = self._ids(list(distinct), special=False)
            flat, bounds = np.array([id for some in ids for id in some], np.int32), np.cumsum([0, *map(len, ids)])
            tokens = sparse.csr_array((np.ones(len(flat), np.float32), flat, bounds), (len(ids), len(self._vectors)))
            vectors = tokens @ self._vectors
        return _unit(vectors)[[place[text] for text in texts]]

    @property
    def has_transformer(self) -> bool:
        return self._transformer is not None

    def contextual(self, texts: list[str]) -> np.ndarray:
        """The transformer's vectors. A text is encoded once, however often it is copied."""
        assert self._transformer
        with self._caching:
            if len(self._cache) > _CACHED_TEXTS:
                self._cache.clear()
            if new := [text for text in dict.fromkeys(texts) if text not in self._cache]:
                ids, mask = np.zeros((2, len(new), self._config.tokens), np.int64)
                for row, some in enumerate(self._ids(new, special=True)):
                    ids[row, : len(some)], mask[row, : len(some)] = some, 1
                self._cache.update(zip(new, _unit(self._transformer(ids, mask)), strict=True))
            return np.array([self._cache[text] for text in texts], np.float32).reshape(len(texts), self.size)

    def _ids(self, texts: list[str], *, special: bool) -> list[list[int]]:
        assert self._tokenizer
        return [
            one.ids for one in self._tokenizer.encode_batch_fast(list(map(clean, texts)), add_special_tokens=special)
        ]


def _unit(vectors: np.ndarray) -> np.ndarray:
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-6)).astype(np.float32)
