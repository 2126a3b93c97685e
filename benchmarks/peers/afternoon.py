"""What a good engineer builds in an afternoon: LightGBM on the usual features of each problem."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
from lightgbm import LGBMClassifier

from riskweave.tables.dataset import Dataset

_WINDOW_DAYS = (1, 7, 30)
_HABIT_ENTRIES = 50
_KEYS = 6


def peer_scores(events: pl.DataFrame, features: pl.DataFrame, since: datetime) -> np.ndarray:
    """Train on the events before `since`, and score the rest. The latest eighth of the former stops the training."""
    values = events.select("id").join(features, on="id", how="left", maintain_order="left").drop("id").to_numpy()
    labels, end = events["label"].to_numpy(), int((events["time"] < since).sum())
    settings = {"learning_rate": 0.05, "min_child_samples": 50, "reg_lambda": 10, "colsample_bytree": 0.8}
    settings |= {"random_state": 0, "n_jobs": 1, "verbose": -1}
    stop = end * 7 // 8
    trial = LGBMClassifier(n_estimators=1000, early_stopping_round=30, **settings)
    trial.fit(values[:stop], labels[:stop], eval_X=values[stop:end], eval_y=labels[stop:end])
    final = LGBMClassifier(n_estimators=trial.best_iteration_, **settings).fit(values[:end], labels[:end])
    return final.booster_.predict(values[end:])


def card_features(dataset: Dataset) -> pl.DataFrame:
    """Counts, mean amounts and rates of known fraud over 1, 7 and 30 days, by account and by terminal."""
    payments = dataset["transactions"]
    known = payments.drop("time").join(dataset["labels"].select("id", "label", time="known_at"), on="id").sort("time")
    time, amount = pl.col("time"), payments["amount"]
    features = payments.select("id", "amount", hour=time.dt.hour(), weekend=(time.dt.weekday() > 5).cast(pl.Int8))
    for key in ("account", "counterparty"):
        for facts, column in ((payments, "amount"), (known, "label")):
            now = _totals_before(payments, facts, key, column, 0)
            for days in _WINDOW_DAYS:
                window, name = now - _totals_before(payments, facts, key, column, days), f"{key}_{column}_{days}d"
                mean = window["sum"] / window["count"]
                columns = {f"{name}_count": window["count"], f"{name}_mean": mean}
                if column == "amount":
                    columns[f"{name}_ratio"] = amount / (mean + 1)
                features = features.with_columns(**columns)
    return features


def _totals_before(payments: pl.DataFrame, facts: pl.DataFrame, key: str, column: str, days: int) -> pl.DataFrame:
    """For each payment, the count and sum of its key's facts up to some days before it."""
    value = pl.col(column).cast(pl.Float64)
    running = facts.select(key, "time", count=value.cum_count().over(key), sum=value.cum_sum().over(key))
    moments = payments.select(key, pl.col("time") - timedelta(days=days))
    found = moments.join_asof(running, on="time", by=key, allow_exact_matches=False, check_sortedness=False)
    return found.select(pl.col("count", "sum").cast(pl.Float64).fill_null(0))


def pin_features(dataset: Dataset) -> pl.DataFrame:
    """How far each trait of an entry is from the account's last 50 entries, in their standard deviations."""
    traits = _touch_traits(dataset["touches"]).join(_motion_traits(dataset["motion"]), on="session", how="left")
    names = traits.drop("session").columns
    entries = dataset["sessions"].join(traits, left_on="id", right_on="session", how="left", maintain_order="left")

    def deviation(name: str) -> pl.Expr:
        earlier = pl.col(name).shift()
        usual = earlier.rolling_median(_HABIT_ENTRIES, min_samples=3)
        spread = earlier.rolling_std(_HABIT_ENTRIES, min_samples=3)
        return ((pl.col(name) - usual) / (spread + 1e-6)).over("account")

    distances = [pl.col(name).abs() for name in names]
    return entries.select("id", *map(deviation, names)).with_columns(
        mean_distance=pl.mean_horizontal(distance.clip(upper_bound=5) for distance in distances),
        greatest_distance=pl.max_horizontal(distances),
    )


def _touch_traits(touches: pl.DataFrame) -> pl.DataFrame:
    ms = pl.col("time").dt.epoch("us") / 1e3
    keys = (
        touches.with_columns(key=(pl.col("action") == "down").cum_sum().over("session"))
        .group_by("session", "key", maintain_order=True)
        .agg(pl.col("x", "y", "pressure", "size").mean(), down=ms.min(), hold=ms.max() - ms.min())
        .with_columns(pace=pl.col("down").diff().over("session"))
    )
    traits = pl.col("x", "y", "pressure", "size", "hold", "pace")
    return keys.group_by("session").agg(
        traits.mean().name.suffix("_mean"),
        traits.std().name.suffix("_spread"),
        *(traits.filter(pl.col("key") == key).first().name.suffix(f"_{key}") for key in range(1, _KEYS + 1)),
    )


def _motion_traits(motion: pl.DataFrame) -> pl.DataFrame:
    traits = []
    for sensor in ("accelerometer", "gyroscope"):
        axes = pl.col("x", "y", "z").filter(pl.col("sensor") == sensor)
        traits += [axes.mean().name.suffix(f"_{sensor}_mean"), axes.std().name.suffix(f"_{sensor}_spread")]
    return motion.group_by("session").agg(traits)
