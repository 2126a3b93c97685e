"""All inputs of a social model, by one function for training, `score` and serving."""

from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from riskweave.families.base import Pin, Runtime
from riskweave.families.social.clock import SocialClock
from riskweave.families.social.config import LEVELS, SocialConfig
from riskweave.families.social.evidence import Evidence
from riskweave.families.social.explain import SIGNALS
from riskweave.families.social.features.context import Context
from riskweave.families.social.features.embedding import TRANSFORMER, Embedder
from riskweave.families.social.features.entities import KEYS, PostEntity
from riskweave.families.social.features.subgraphs import subgraphs
from riskweave.families.social.features.surroundings import Surroundings, surroundings
from riskweave.families.social.features.wording import Grams, Wording
from riskweave.features.dataset_history import DatasetHistory
from riskweave.features.profiles import Entity, History
from riskweave.features.sheet import Inputs, Layout, Sheet
from riskweave.tables.dataset import Dataset
from riskweave.tables.rows import Rows

ENCODER = "encoder"
_ENCODED_AT_ONCE = 512


def add_tokens(sheet: Sheet, tokens: np.ndarray) -> None:
    """`tokens` is (rows, levels, size): what the post, user and group modules hand to the heads."""
    for at, name in enumerate(("wording", "pace", "shared_past")):
        sheet.add_encoded(SIGNALS[name], tokens[:, at])


class SocialFeaturizer:
    def __init__(self, config: SocialConfig, runtime: Runtime | None) -> None:
        self._config, self._runtime, self._wait_us = config, runtime, SocialClock(config).wait_us
        self._authors = PostEntity("social_author", "posts", "author", "post", False, config.normal_after_us)
        self._keys = PostEntity("social_key", "posts", KEYS, "post", False, config.normal_after_us)
        if runtime:
            self._wording = Wording.load(runtime.folder)
            exported = (runtime.folder / f"{TRANSFORMER}.onnx").exists()
            self._embedder = Embedder(config.text, runtime.folder, partial(_transform, runtime) if exported else None)

    @property
    def entities(self) -> list[Entity]:
        return [self._authors, self._keys]

    @cached_property
    def layout(self) -> Layout:
        history = DatasetHistory(Dataset({}))
        return self._sheet("post", Rows.from_frame(history.events("posts")), history)[0].layout()

    def admit(self, table: str, rows: Rows, pin: Pin) -> None:
        """Any row that passes the table's checks can be read."""

    def stakes(self, view: str, subjects: Rows) -> None:
        return None

    def inputs(self, view: str, subjects: Rows, history: History) -> Inputs:
        sheet, evidence = self._sheet(view, subjects, history)
        return replace(sheet.inputs(), evidence=evidence)

    def around(self, view: str, subjects: Rows, history: History) -> Surroundings:
        return surroundings(view, subjects, history, self._config, self._wait_us)

    def context(self, around: Surroundings, history: History) -> Sheet:
        sheet = Sheet(len(around.subjects))
        Context(sheet, around, self._wait_us).add_all(history, self._authors, self._keys)
        return sheet

    def _sheet(self, view: str, subjects: Rows, history: History) -> tuple[Sheet, Evidence | None]:
        around = self.around(view, subjects, history)
        sheet = self.context(around, history)
        if self._runtime is None:
            return sheet, None
        grams = Grams(around, self._config.wording.buckets)
        scores = self._wording.of_posts(grams)
        self._wording.add_features(sheet, grams, scores)
        graphs = subgraphs(around, self._embedder)
        tokens = np.empty((len(graphs), len(LEVELS), self._config.network.token), np.float32)
        for start in range(0, len(graphs), _ENCODED_AT_ONCE):
            rows = slice(start, start + _ENCODED_AT_ONCE)
            tokens[rows] = self._runtime.run(ENCODER, graphs.batch(rows))[0]
        add_tokens(sheet, tokens)
        return sheet, Evidence(grams, self._wording, scores)


def _transform(runtime: Runtime, ids: np.ndarray, mask: np.ndarray) -> np.ndarray:
    return runtime.run(TRANSFORMER, {"ids": ids, "mask": mask})[0]
