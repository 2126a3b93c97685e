"""How well payments models rank the last 20% of two public data sets, and what training them costs."""

import argparse
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

import numpy as np
import polars as pl
from harness.commands import Cost, riskweave
from harness.homes import champion, make_home, scratch
from harness.printing import print_machine, print_table
from harness.ranking import quality
from harness.subsets import LEVELS, events_where
from peers.afternoon import card_features, peer_scores, pin_features

from riskweave.features.dataset_history import DatasetHistory
from riskweave.scoring.batch import member_logits
from riskweave.tables.dataset import Dataset
from riskweave.tables.reading import read_dataset

_SERVED, _PEER = "blend, as `score` gives it", "afternoon peer"


class Task:
    """A data set's labelled events of one level, of which the last 20% are the test."""

    def __init__(self, data: Path, level: str) -> None:
        self.data, self.level, self.dataset = data, level, read_dataset(data)
        labels = self.dataset["labels"].filter(pl.col("level") == level).select("id", "label")
        self.events = self.dataset[LEVELS[level]].join(labels, on="id", maintain_order="left")
        self.since: datetime = self.events["time"][len(self.events) * 4 // 5]
        self.test = self.events.filter(pl.col("time") >= self.since).select("id", "account", "label")

    def scored_by(self, home: Path) -> pl.DataFrame:
        """The test events, with each member's logit and the served score."""
        model, history = champion(home), DatasetHistory(self.dataset)
        events = history.events(LEVELS[self.level]).filter(pl.col("time") >= self.since)
        members = member_logits(model, self.level, events, history).select("id", network="@network", trees="@trees")
        with scratch() as folder:
            out = folder / "decisions.parquet"
            riskweave(home, "score", "payments", self.data, "--since", self.since.isoformat(), "--out", out)
            served = pl.read_parquet(out).filter(pl.col("level") == self.level)
        scores = members.join(served.select("id", pl.col("score").alias(_SERVED)), on="id")
        return self.test.join(scores, on="id", how="left", maintain_order="left")


class Results:
    def __init__(self) -> None:
        self._runs: list[list[str]] = []
        self._models: list[list[str]] = []

    def add(self, name: str, cost: Cost | None, scored: pl.DataFrame) -> None:
        spent = [f"{cost.wall_s:,.0f}", f"{cost.peak_gb:.1f}"] if cost else ["not run"] * 2
        self._runs.append([name, *spent, f"{len(scored):,}", f"{scored['label'].sum():,.0f}"])
        accounts = scored["account"].rank("dense").to_numpy()
        for model in scored.drop("id", "account", "label").columns:
            found = quality(scored["label"].to_numpy(), scored[model].to_numpy(), accounts)
            precision = "{:.3f} ({:.3f} to {:.3f})".format(found.average_precision, *found.interval)
            mean_score = f"{found.top_mean_score:.3f}" if model in (_SERVED, _PEER) else ""
            self._models.append(
                [name, model, precision, f"{found.roc_auc:.3f}", mean_score, f"{found.top_fraud_rate:.3f}"]
            )

    def print(self) -> None:
        print_table(["Data", "`run`, seconds", "Peak GB", "Test rows", "Of them fraud"], self._runs)
        print_table(
            ["Data", "Model", "AP (95% interval)", "ROC-AUC", "Top 1%: mean score", "Top 1%: fraud rate"], self._models
        )


def against_peer(
    task: Task, home: Path, trained: Path | None, features: Callable[[Dataset], pl.DataFrame], results: Results
) -> None:
    cost = make_home(home, task.data, trained)
    peer = peer_scores(task.events, features(task.dataset), task.since)
    results.add(task.data.name, cost, task.scored_by(home).with_columns(pl.Series(_PEER, peer)))


def on_unseen_accounts(task: Task, folder: Path, results: Results) -> None:
    accounts = task.events["account"].unique().sort().to_list()
    unseen = pl.col("account").is_in(np.random.default_rng(0).permutation(accounts)[: len(accounts) // 4].tolist())
    events_where(task.dataset, ~unseen).write(folder / "data", "parquet")
    cost = make_home(folder / "home", folder / "data")
    results.add(f"{task.data.name}, unseen accounts", cost, task.scored_by(folder / "home").filter(unseen))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cards", type=Path, help="the card-transactions folder")
    parser.add_argument("pins", type=Path, help="the pin-sessions folder")
    parser.add_argument("--home", type=Path, help="a home with a champion for the cards, instead of training one")
    parser.add_argument("--pin-home", type=Path, help="the same for the PIN sessions")
    parser.add_argument("--keep", type=Path, help="a new folder in which to leave the cards' champion, as a home")
    parser.add_argument("--only", nargs="+", choices=(parts := ("cards", "pins", "unseen")), default=parts)
    options = parser.parse_args()
    print_machine()
    results = Results()
    with scratch() as folder:
        if "cards" in options.only:
            home = options.keep or folder / "cards"
            against_peer(Task(options.cards, "transaction"), home, options.home, card_features, results)
        if "pins" in options.only:
            against_peer(Task(options.pins, "session"), folder / "pins", options.pin_home, pin_features, results)
        if "unseen" in options.only:
            on_unseen_accounts(Task(options.pins, "session"), folder, results)
    results.print()


if __name__ == "__main__":
    main()
