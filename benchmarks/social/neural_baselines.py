"""A text Transformer, GCN and GAT, with the loop, schedule, class sampling and early stopping of our network."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import torch
from harness.homes import scratch
from safetensors.numpy import load_file
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.nn import functional
from torch_geometric.nn import DenseGATConv, DenseGCNConv

from riskweave.families.export import infer
from riskweave.families.lesson import Batch, Lesson
from riskweave.families.social.config import Network
from riskweave.families.social.features.embedding import TOKEN_VECTORS, TOKENIZER
from riskweave.families.social.features.subgraphs import ACTION_WIDTH
from riskweave.families.social.text import clean
from riskweave.training.loop import Trainer
from social.corpus import Corpus, Posts, Scorer

_BATCH = 256  # where nothing is learned
_GAT_HEADS = 4

Reader = Callable[[Posts], Callable[[np.ndarray], Batch]]


class TextTransformer(nn.Module):
    """Self-attention over a post's frozen token vectors, then their mean and maximum."""

    def __init__(self, text_size: int, tokens: int, sizes: Network) -> None:
        super().__init__()
        self.enter = nn.Sequential(nn.LayerNorm(text_size), nn.Linear(text_size, sizes.width))
        self.places = nn.Parameter(0.02 * torch.randn(tokens, sizes.width))
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(sizes.width, sizes.heads, 2 * sizes.width, 0, batch_first=True, norm_first=True)
            for _ in range(sizes.layers)
        )
        self.head = nn.Sequential(nn.Dropout(sizes.dropout), nn.Linear(2 * sizes.width, 1))

    def forward(self, tokens: Tensor, padding: Tensor) -> tuple[Tensor]:
        states, absent = self.enter(tokens) + self.places[: tokens.shape[1]], padding[..., None]
        for layer in self.layers:
            states = layer(states, src_key_padding_mask=padding)
        mean = states.masked_fill(absent, 0).sum(1) / (~absent).sum(1)
        return (self.head(torch.cat([mean, states.masked_fill(absent, -torch.inf).amax(1)], dim=1))[:, 0],)


class GraphNetwork(nn.Module):
    """Two layers over a subgraph. A post's node is its text; an account's is the mean of its latest actions.

    The head also reads the post and its author as they were before propagation, so neighbours cannot drown them.
    """

    def __init__(self, text_size: int, sizes: Network, attention: bool) -> None:
        super().__init__()
        width = 2 * sizes.width
        self.post, self.account = nn.Linear(text_size, width), nn.Linear(text_size + ACTION_WIDTH, width)
        self.layers = nn.ModuleList(
            DenseGATConv(width, width // _GAT_HEADS, _GAT_HEADS) if attention else DenseGCNConv(width, width)
            for _ in range(2)
        )
        self.dropout, self.head = nn.Dropout(sizes.dropout), nn.Linear(4 * width, 1)

    def forward(self, texts: Tensor, topics: Tensor, actions: Tensor, edges: Tensor) -> tuple[Tensor]:
        slots, scale, present = texts.shape[1], texts.shape[-1] ** 0.5, ~actions[..., :1].isnan()
        actions = torch.cat([actions[..., :1].log1p() / 4, actions[..., 1:], topics * scale], dim=-1).nan_to_num()
        habits = (actions * present).sum(2) / present.sum(2).clamp(min=1)
        nodes = first = torch.cat([self.account(habits), self.post(texts * scale)], dim=1).relu()
        for layer in self.layers:
            nodes = functional.elu(layer(self.dropout(nodes), edges.clone()))
        return (self.head(self.dropout(torch.cat([first, nodes], dim=-1)[:, [0, slots]].flatten(1)))[:, 0],)


class _CrossEntropy(nn.Module):
    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, label: Tensor, **inputs: Tensor) -> Tensor:
        return functional.binary_cross_entropy_with_logits(self.network(**inputs)[0].float(), label)


def transformer(corpus: Corpus, seed: int) -> Scorer:
    config = corpus.config
    build = partial(TextTransformer, corpus.embedder.size, config.text.tokens, config.network)
    return _trained(corpus, seed, build, partial(_tokens, corpus))


def graph_network(corpus: Corpus, seed: int, attention: bool) -> Scorer:
    build = partial(GraphNetwork, corpus.embedder.size, corpus.config.network, attention)
    return _trained(corpus, seed, build, lambda posts: partial(_subgraphs, posts))


def _subgraphs(posts: Posts, rows: np.ndarray) -> Batch:
    batch = posts.studied.graphs.batch(rows)
    return {name: batch[name] for name in ("texts", "topics", "actions", "edges")}


def _tokens(corpus: Corpus, posts: Posts) -> Callable[[np.ndarray], Batch]:
    """The pretrained encoder's token vectors; with no encoder, each word's hashed n-grams."""
    texts, most = list(map(clean, posts.texts)), corpus.config.text.tokens
    if corpus.config.text.encoder:
        tokenizer = Tokenizer.from_file(str(corpus.encoder_folder / TOKENIZER))
        tokenizer.no_padding()
        tokenizer.enable_truncation(most)
        ids = [one.ids for one in tokenizer.encode_batch_fast(texts)]
        vectors = load_file(corpus.encoder_folder / TOKEN_VECTORS)["vectors"]
    else:
        words: dict[str, int] = {}
        ids = [[words.setdefault(word, len(words)) for word in text.split()[:most] or [""]] for text in texts]
        vectors = corpus.embedder.static(list(words))
    lengths = np.array(list(map(len, ids)))
    padded = np.array([some + [0] * (most - len(some)) for some in ids])

    def batch(rows: np.ndarray) -> Batch:
        longest = lengths[rows].max()
        tokens = vectors[padded[rows, :longest]].astype(np.float32)
        return {"tokens": tokens, "padding": np.arange(longest) >= lengths[rows, None]}

    return batch


def _trained(corpus: Corpus, seed: int, build: Callable[[], nn.Module], read: Reader) -> Scorer:
    def drawer(posts: Posts) -> Callable[[np.random.Generator, tuple[int, int]], Iterator[Batch]]:
        batch, labels = read(posts), posts.labels.astype(np.float32)
        weights = np.bincount(labels.astype(int))[labels.astype(int)] ** -0.5
        return lambda random, shape: (
            {"label": labels[rows], **batch(rows)}
            for rows in random.choice(len(labels), shape, p=weights / weights.sum())
        )

    schedule, draw = corpus.config.training, drawer(corpus.train)
    checks = list(drawer(corpus.validation)(np.random.default_rng(seed), (4, _BATCH)))
    batches = partial(draw, shape=(schedule.steps, schedule.batch_size))
    with scratch() as checkpoints:
        lesson = Lesson("baseline", lambda: _CrossEntropy(build()), batches, schedule.steps, checks, schedule)
        network = Trainer(seed, checkpoints)(lesson).network

    def score(posts: Posts) -> np.ndarray:
        batches = map(read(posts), np.array_split(np.arange(len(posts)), -(-len(posts) // _BATCH)))
        return np.concatenate([infer(network, *batch.values())[0] for batch in batches])

    return score
