"""Fitting boosted trees, and turning them into the arrays that scoring walks."""

import os
from typing import Any

import lightgbm
import numpy as np

from riskweave import progress
from riskweave.families.config import Trees
from riskweave.scoring.trees import Forest

_PATIENCE = 60


def fit_trees(
    train: tuple[np.ndarray, np.ndarray], validation: tuple[np.ndarray, np.ndarray], config: Trees, seed: int
) -> tuple[Forest, list[tuple[float, float]]]:
    """Each pair is (values, labels). Also returns the training and validation loss of each round."""
    parameters = {
        **{
            "objective": "binary",
            "verbosity": -1,
            "seed": seed,
            "deterministic": True,
            "force_col_wise": True,
        },
        "num_threads": min(os.cpu_count() or 1, 8),
        "num_leaves": config.leaves,
        "learning_rate": config.learning_rate,
        "min_data_in_leaf": min(config.min_leaf, max(len(train[1]) // 20, 1)),
        "lambda_l2": config.l2,
        "feature_fraction": config.column_share,
        "extra_trees": config.extra,
        "bagging_fraction": 0.8,
        "bagging_freq": 1,
    }
    training = lightgbm.Dataset(*train)
    checked = lightgbm.Dataset(*(validation if len(validation[1]) else train), reference=training)
    record: dict[str, Any] = {}

    def report(state: lightgbm.callback.CallbackEnv) -> None:
        if state.iteration % 10 == 0:
            progress.working("Fitting the trees", state.iteration, config.rounds)

    callbacks: list[Any] = [
        lightgbm.early_stopping(_PATIENCE, verbose=False),
        lightgbm.record_evaluation(record),
        report,
    ]
    booster = lightgbm.train(parameters, training, config.rounds, [training, checked], ["t", "v"], callbacks=callbacks)
    losses = list(zip(record["t"]["binary_logloss"], record["v"]["binary_logloss"], strict=True))
    return forest_of(booster), losses


def forest_of(booster: lightgbm.Booster) -> Forest:
    links: list[tuple[int, int, int, int]] = []
    thresholds: list[float] = []
    means: list[float] = []

    def add(node: dict[str, Any]) -> tuple[int, float]:
        """The node's number, and how many training rows reached it."""
        if "leaf_value" in node:
            link, threshold, mean, rows = (
                (-1, 0, 0, 0),
                0.0,
                node["leaf_value"],
                node.get("leaf_count", 1) or 1,
            )
        else:
            (left, left_rows), (right, right_rows) = add(node["left_child"]), add(node["right_child"])
            # Where training saw no absent value LightGBM would read one as zero. It follows the crowd instead.
            goes_left = node["default_left"] if node["missing_type"] == "NaN" else left_rows >= right_rows
            link, threshold = (
                (node["split_feature"], left, right, left if goes_left else right),
                node["threshold"],
            )
            rows = left_rows + right_rows
            mean = (means[left] * left_rows + means[right] * right_rows) / rows
        links.append(link)
        thresholds.append(threshold)
        means.append(mean)
        return len(links) - 1, rows

    roots = [add(tree["tree_structure"])[0] for tree in booster.dump_model()["tree_info"]]
    return Forest(np.array(roots, np.int32), np.array(links, np.int32), np.array(thresholds), np.array(means))
