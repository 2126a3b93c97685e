"""The words, actions, accounts and ties behind a score."""

from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from riskweave.families.social.config import VIEWS
from riskweave.families.social.features.pool import ACTION_KINDS
from riskweave.families.social.features.wording import Grams, Wording, scaled
from riskweave.families.social.ngrams import WordSpan, word_spans

_WORDS, _ACTIONS, _EXCERPT = 6, 4, 160
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def _list_of(**fields: type[pl.DataType]) -> pl.List:
    return pl.List(pl.Struct(fields))


EVIDENCE_TYPE = pl.Struct(
    {
        "words": _list_of(post=pl.String, word=pl.String, start=pl.Int64, end=pl.Int64, contribution=pl.Float64),
        "actions": _list_of(
            **dict.fromkeys(("account", "kind", "post", "time", "text"), pl.String),
            wording=pl.Float64,
            shared=pl.Boolean,
        ),
        "accounts": _list_of(account=pl.String, strength=pl.Float64),
        "ties": _list_of(first=pl.String, second=pl.String, kind=pl.String, weight=pl.Float64),
    }
)


class Evidence:
    """That of each subject of a batch, by its position. `scores` are the pool's, from `Wording.of_posts`."""

    def __init__(self, grams: Grams, wording: Wording, scores: np.ndarray) -> None:
        self._grams, self._wording, self._scores = grams, wording, scores
        self._spans: dict[str, list[WordSpan]] = {}

    def __call__(self, at: int) -> dict[str, Any]:
        """An account's or group's words are those of its riskiest latest post."""
        grams, around, about = self._grams, self._grams.around, self._grams.around.about[at]
        post = around.posts[at, 0]
        if VIEWS[around.view].periodic:
            post = grams.nearby[at, np.argmax(np.nan_to_num(self._scores[grams.nearby[at]], nan=-np.inf))]
        return {
            "words": self._words(post) if post >= 0 else [],
            "actions": _actions(grams, self._scores, at),
            "accounts": [{"account": name, "strength": strength} for name, strength in about.members],
            "ties": [dict(zip(("first", "second", "kind", "weight"), tie, strict=True)) for tie in about.ties],
        }

    @cached_property
    def _values(self) -> sparse.csr_array:
        return scaled(self._grams.counts, self._wording.rarity[0]).sorted_indices()

    def _words(self, post: int) -> list[dict[str, Any]]:
        """Those that raise the linear model's logit most."""
        pool = self._grams.around.pool
        if (text := pool["text"][post]) not in self._spans:
            values = self._values.data[slice(*self._values.indptr[post : post + 2])]
            spans = word_spans(text, self._wording.weights[0], values)
            self._spans[text] = sorted(spans, key=lambda span: -span.share)[:_WORDS]
        return [
            {
                "post": pool["id"][post],
                "word": span.word,
                "start": span.start,
                "end": span.end,
                "contribution": round(span.share, 4),
            }
            for span in self._spans[text]
            if span.share > 0
        ]


def _actions(grams: Grams, scores: np.ndarray, at: int) -> list[dict[str, Any]]:
    """The account's latest that it shared with others in the subgraph, then those with the riskiest wording."""
    around, pool = grams.around, grams.around.pool
    slots = slice(None if around.view == "group" else 1)
    actions, shared = around.actions[at, slots].ravel(), around.together[at, slots].ravel()
    order = np.lexsort((-np.nan_to_num(scores[actions]), ~shared))
    return [
        {
            "account": pool["author"][action],
            "kind": ACTION_KINDS[pool.kinds[action]],
            "post": pool["id"][action],
            "time": (_EPOCH + timedelta(microseconds=int(pool["time"][action]))).isoformat().replace("+00:00", "Z"),
            "text": (pool["text"][action] if pool["id"][action] else pool["parent"][action])[:_EXCERPT],
            "wording": None if np.isnan(scores[action]) else round(float(scores[action]), 4),
            "shared": together,
        }
        for action, together in zip(actions[order].tolist(), shared[order].tolist(), strict=True)
        if action >= 0
    ][:_ACTIONS]
