"""The n-grams of a post, of its author's nearby posts and of its replies, and their linear scores."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file
from scipy import sparse

from riskweave.families.social.config import VIEWS
from riskweave.families.social.explain import SIGNALS
from riskweave.families.social.features.surroundings import Surroundings
from riskweave.families.social.ngrams import ngrams
from riskweave.features.sheet import Sheet

_FILE = "wording.safetensors"
CHANNELS = ("wording", "nearby_wording", "reply_wording")
_ROWS_AT_ONCE = 1024
_RISKIEST = 3


class Grams:
    """The n-gram counts of a batch's pool."""

    def __init__(self, around: Surroundings, buckets: int) -> None:
        texts = around.pool["text"].tolist()
        found = ngrams(texts, buckets)
        self.around = around
        self.counts = sparse.csr_array((found.counts, found.indices, found.indptr), (len(texts), buckets))

    @cached_property
    def nearby(self) -> np.ndarray:
        """A group's are the latest post of each of its strongest members."""
        around = self.around
        return around.posts if around.view == "group" else np.hstack([around.earlier, around.later])

    def channels(self, rows: slice) -> list[sparse.csr_array]:
        """Each of CHANNELS, (rows, buckets). The last two count the posts that hold each n-gram."""
        own = self.counts[self.around.posts[rows, 0]]
        return [own, self._pooled(self.nearby[rows]), self._pooled(self.around.replies[rows])]

    def _pooled(self, members: np.ndarray) -> sparse.csr_array:
        present = members >= 0
        entries = (np.ones(present.sum(), np.float32), members[present], np.append(0, present.sum(axis=1).cumsum()))
        return sparse.csr_array(entries, (len(members), self.counts.shape[0])) @ self._held

    @cached_property
    def _held(self) -> sparse.csr_array:
        return self.counts.sign()


def scaled(counts: sparse.csr_array, rarity: np.ndarray) -> sparse.csr_array:
    """(1 + log count) times each n-gram's rarity, with rows of unit length."""
    values = (1 + np.log(counts.data, dtype=np.float64)) * rarity[counts.indices]
    rows = sparse.csr_array((values, counts.indices, counts.indptr), counts.shape)
    lengths = np.sqrt(sparse.csr_array((values**2, counts.indices, counts.indptr), counts.shape).sum(axis=1))
    rows.data /= lengths.clip(1e-12).repeat(np.diff(counts.indptr))
    return rows


@dataclass(frozen=True)
class Wording:
    rarity: np.ndarray  # (channels, buckets); 0 for an n-gram that training saw less than twice
    weights: np.ndarray

    @classmethod
    def load(cls, folder: Path) -> "Wording":
        return cls(**load_file(folder / _FILE))

    def save(self, folder: Path) -> None:
        save_file(vars(self), folder / _FILE)

    def of_posts(self, grams: Grams) -> np.ndarray:
        """Each pool row's own score; NaN for those that are no post."""
        scores = scaled(grams.counts, self.rarity[0]) @ self.weights[0]
        return np.where(np.equal(grams.around.pool["id"], np.array(None)), np.nan, scores)

    def add_features(self, sheet: Sheet, grams: Grams, own: np.ndarray) -> None:
        """`own` is from `of_posts`. An account's or group's own wording is that of its riskiest latest posts."""
        around, size = grams.around, sheet.size
        scores = np.zeros((len(CHANNELS), size))
        for start in range(0, size, _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            for at, counts in enumerate(grams.channels(rows)):
                scores[at, rows] = scaled(counts, self.rarity[at]) @ self.weights[at]
        nearby = -np.sort(-own[grams.nearby], axis=1)
        if VIEWS[around.view].periodic:
            scores[0] = np.nan_to_num(_mean(nearby[:, :_RISKIEST]))
        extras = (
            {"all_wording": scores.sum(axis=0)},
            {"nearby_peak": nearby[:, 0], "nearby_mean": _mean(nearby)},
            {"reply_mean": _mean(own[around.replies])},
        )
        for name, score, extra in zip(CHANNELS, scores, extras, strict=True):
            sheet.add(SIGNALS[name], {name: score, **extra}, score)
        peers = _mean(own[around.posts[:, 1:]])
        sheet.add(SIGNALS["peer_wording"], {"peer_wording": peers}, peers)


def _mean(values: np.ndarray) -> np.ndarray:
    count = (~np.isnan(values)).sum(axis=1)
    return np.nansum(values, axis=1) / np.where(count, count, np.nan)
