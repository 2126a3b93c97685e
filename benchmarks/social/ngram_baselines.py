"""Logistic regression and a random forest on character n-gram TF-IDF, with settings chosen on validation rows."""

from collections.abc import Sequence

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.pipeline import Pipeline, make_pipeline

_SPANS = ((1, 2), (1, 3), (2, 4), (2, 5))
_STRENGTHS = (1, 3, 10, 30, 100)
_LEAVES = (1, 3)
_TREES = 200

Labelled = tuple[Sequence[str], np.ndarray]


def logistic_regression(train: Labelled, validation: Labelled) -> Pipeline:
    trials = []
    for span in _SPANS:
        models = [
            LogisticRegression(C=strength, class_weight=weights, solver="liblinear", random_state=0)
            for strength in _STRENGTHS
            for weights in (None, "balanced")
        ]
        trials += _trials(_tfidf(span, None), models, train, validation)
    return max(trials, key=lambda trial: trial[0])[1]


def random_forest(train: Labelled, validation: Labelled, seed: int) -> Pipeline:
    models = [
        RandomForestClassifier(_TREES, min_samples_leaf=leaf, class_weight="balanced", random_state=seed)
        for leaf in _LEAVES
    ]
    return max(_trials(_tfidf((1, 4), 20_000), models, train, validation), key=lambda trial: trial[0])[1]


def _tfidf(span: tuple[int, int], most: int | None) -> TfidfVectorizer:
    return TfidfVectorizer(analyzer="char_wb", ngram_range=span, min_df=2, max_features=most, sublinear_tf=True)


def _trials(
    tfidf: TfidfVectorizer, models: list, train: Labelled, validation: Labelled
) -> list[tuple[float, Pipeline]]:
    """Each fitted model, after its validation AP."""
    seen, unseen = tfidf.fit_transform(train[0]), tfidf.transform(validation[0])
    return [
        (
            average_precision_score(validation[1], model.fit(seen, train[1]).predict_proba(unseen)[:, 1]),
            make_pipeline(tfidf, model),
        )
        for model in models
    ]
