"""A data set split as `run` splits it, with its features and subgraphs computed once for every model."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from riskweave.families.base import Examples
from riskweave.families.social.config import SocialConfig
from riskweave.families.social.family import FAMILY
from riskweave.families.social.features.embedding import Embedder
from riskweave.families.social.features.featurizer import SocialFeaturizer
from riskweave.families.social.learning import Studied, layout_of, study
from riskweave.families.social.linear_learning import LinearLearning
from riskweave.features.dataset_history import DatasetHistory
from riskweave.features.sheet import Inputs
from riskweave.tables.dataset import Dataset
from riskweave.tables.rows import Rows
from riskweave.training.examples import LABEL, Periods, label_events, own_labels, sample_examples, split_by_time


@dataclass(frozen=True)
class Posts:
    """Labelled posts at their final stage. They are the first rows of `studied`, which may go on with other views."""

    texts: list[str]
    studied: Studied
    ids: list[str]  # of every row of `studied`

    def __len__(self) -> int:
        return len(self.texts)

    @property
    def labels(self) -> np.ndarray:
        return self.studied.labels[: len(self)]


Scorer = Callable[[Posts], np.ndarray]


class Corpus:
    def __init__(
        self,
        dataset: Dataset,
        config: SocialConfig,
        embedder: Embedder,
        encoder_folder: Path,
        periods: Periods | None = None,
    ) -> None:
        self.dataset, self.config, self.embedder, self.encoder_folder = dataset, config, embedder, encoder_folder
        labelled, self._history = label_events(dataset, FAMILY, config), DatasetHistory(dataset)
        self.periods = periods or split_by_time(labelled, FAMILY, config.splits)
        self.test_labels = own_labels(labelled.events["post"]).filter(self.periods.holds("test")).select("id", LABEL)
        events = self.periods.unshared(labelled).events
        train, validation = (self._examples(self._sampled(events, split)) for split in ("train", "validation"))
        learning = LinearLearning(config, self._history, train.subjects)
        self.linear = learning.fit()
        self.layout = layout_of(config, self.linear.wording)
        held_out = [learning.fit(fold).wording for fold in range(config.wording.folds)]
        self.train = _posts(train, study(config, self._history, train, embedder, held_out, learning))
        self.validation = self._unseen(validation, self._history)
        self.test = self.read(self._history, self.test_labels)

    @property
    def fitted_on(self) -> tuple[Posts, Posts]:
        return self.train, self.validation

    def read(self, history: DatasetHistory, labels: pl.DataFrame) -> Posts:
        """The posts that `labels` names, as they stand in another history."""
        posts = history.events("posts").join(labels, on="id", maintain_order="left")
        return self._unseen(self._examples({"post": posts}, history), history)

    def _sampled(self, events: dict[str, pl.DataFrame], split: str) -> dict[str, pl.DataFrame]:
        known = {view: frame.filter(self.periods.holds(split)).drop_nulls(LABEL) for view, frame in events.items()}
        return sample_examples(known, FAMILY, self.config.max_negatives, self.config.seed)

    def _examples(self, events: dict[str, pl.DataFrame], history: DatasetHistory | None = None) -> Examples:
        featurizer = SocialFeaturizer(self.config, None)
        subjects = {view: Rows.from_frame(frame) for view, frame in events.items()}
        inputs = [
            featurizer.inputs(view, rows, history or self._history) for view, rows in subjects.items() if len(rows)
        ]
        labels = np.concatenate([frame[LABEL].to_numpy() for frame in events.values()])
        return Examples(subjects, labels, Inputs.joined(inputs))

    def _unseen(self, examples: Examples, history: DatasetHistory) -> Posts:
        return _posts(examples, study(self.config, history, examples, self.embedder, [self.linear.wording], None))


def _posts(examples: Examples, studied: Studied) -> Posts:
    assert next(iter(examples.subjects)) == "post"
    ids = [id for subjects in examples.subjects.values() for id in subjects["id"].tolist()]
    return Posts(examples.subjects["post"]["text"].tolist(), studied, ids)
