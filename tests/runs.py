"""Small data sets to train on, and the pipeline's steps called in this process, which saves their start-up."""

import contextlib
import importlib
import io
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl

from riskweave.pipelines.request import Outcome, RunRequest
from riskweave.progress import Update
from riskweave.tables.dataset import Dataset

START = datetime(2025, 1, 1, tzinfo=UTC)
STEPS = ("prepare", "train", "evaluate", "gate", "register")


def card_payments(count=3000, accounts=40, seed=0):
    """A payment every half hour. One in twelve is a fraud, usually large, and each is labelled a day later."""
    draws = [np.random.default_rng([seed, n + 1]) for n in range(4)]  # so a longer set starts as a shorter one
    fraud = draws[3].random(count) < 1 / 12
    payments = pl.DataFrame(
        {
            "id": [f"t{n}" for n in range(count)],
            "time": [START + timedelta(minutes=30 * n) for n in range(count)],
            "account": [f"a{n}" for n in draws[0].integers(accounts, size=count)],
            "counterparty": [f"m{n}" for n in draws[1].integers(12, size=count)],
            "amount": (draws[2].lognormal(3, 0.5, count) * np.where(fraud, 5, 1)).round(2),
        }
    )
    labels = payments.select(
        "id", level=pl.lit("transaction"), label=pl.Series(fraud * 1.0), known_at=pl.col("time") + timedelta(days=1)
    )
    return Dataset({"transactions": payments, "labels": labels})


def changed(dataset, **tables):
    """The data set with some tables replaced, or left out where None."""
    frames = {name: dataset[name] for name in dataset.names} | tables
    return Dataset({name: frame for name, frame in frames.items() if frame is not None})


def written(dataset, folder, format="parquet"):
    dataset.write(folder, format)
    return folder


def run_steps(platform, data, config=None, *, family="payments", preset="tiny", until="register"):
    """The outcome; or, when stopped early, the job's fingerprint."""
    request = RunRequest(family=family, data=str(data), preset=preset, settings=config or {})
    argument = request.model_dump_json()
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        for name in STEPS[: STEPS.index(until) + 1]:
            step = getattr(importlib.import_module(f"riskweave.pipelines.steps.{name}"), name)
            argument = argument and step(platform.settings, argument)
    updates = filter(None, map(Update.parse, printed.getvalue().splitlines()))
    return next((Outcome.model_validate_json(one.text) for one in updates if one.kind == "outcome"), argument)
