"""Every model of the tables, trained on one corpus when first asked for, and measured over the seeds."""

import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from itertools import combinations

import numpy as np

from riskweave.families.social.config import LEVELS
from social import members, neural_baselines, ngram_baselines
from social.corpus import Corpus, Posts, Scorer
from social.measures import best_threshold, measure

NETWORK, LINEAR, TREES, BLEND, GAT = "Our network", "Our linear model", "Our trees", "Our blend", "GAT"


def _logistic_regression(corpus: Corpus, seed: int) -> Scorer:
    model = ngram_baselines.logistic_regression(*((rows.texts, rows.labels) for rows in corpus.fitted_on))
    return lambda posts: model.decision_function(posts.texts)


def _random_forest(corpus: Corpus, seed: int) -> Scorer:
    model = ngram_baselines.random_forest(*((rows.texts, rows.labels) for rows in corpus.fitted_on), seed)
    return lambda posts: model.predict_proba(posts.texts)[:, 1]


def name_of(levels: Sequence[str]) -> str:
    return " and ".join(levels).capitalize() + (" only" if len(levels) == 1 else "")


BASELINES = {
    "Logistic regression": _logistic_regression,
    "Random forest": _random_forest,
    "Text Transformer": neural_baselines.transformer,
    "GCN": partial(neural_baselines.graph_network, attention=False),
    GAT: partial(neural_baselines.graph_network, attention=True),
}
SUBSETS = {name_of(levels): {"network": {"levels": levels}} for size in (1, 2) for levels in combinations(LEVELS, size)}
SWITCHES = {
    "Without hierarchical consistency": {"losses": {"hierarchy": 0}},
    "Without cross-temporal matching": {"losses": {"matching": 0}},
    "Without coupled neurons": {"network": {"coupled": False}},
}
_MEMBERS = {"network": NETWORK, "trees": TREES, "linear": LINEAR}
_TRAINERS: dict[str, Callable[[Corpus, int], Scorer]] = {
    **BASELINES,
    **{NETWORK: members.network, LINEAR: members.linear, TREES: members.trees},
    **{name: partial(members.network, changes=changes) for name, changes in (SUBSETS | SWITCHES).items()},
}


class Contest:
    def __init__(self, corpus: Corpus, seeds: int) -> None:
        self.corpus, self.seeds = corpus, range(seeds)
        self._trained: dict[tuple[str, int], tuple[Scorer, float]] = {}

    def measured(self, name: str, tests: Sequence[Posts] | None = None) -> np.ndarray:
        """The mean of `measure` over the seeds, each on its own test posts, or else on the corpus's."""
        found = []
        for seed in self.seeds:
            (score, threshold), test = self._model(name, seed), tests[seed] if tests else self.corpus.test
            found.append(measure(test.labels, score(test), threshold))
        return np.mean(found, axis=0)

    def _model(self, name: str, seed: int) -> tuple[Scorer, float]:
        """With the threshold of its best F1 on the clean validation posts."""
        if (name, seed) not in self._trained:
            if name == BLEND:
                score = members.blend(self.corpus, {key: self._model(one, seed)[0] for key, one in _MEMBERS.items()})
            else:
                began = time.process_time()
                score = _TRAINERS[name](self.corpus, seed)
                print(f"{name}, seed {seed}: {time.process_time() - began:.1f} CPU seconds", file=sys.stderr)
            validation = self.corpus.validation
            self._trained[name, seed] = score, best_threshold(validation.labels, score(validation))
        return self._trained[name, seed]
