"""What `run social` and `score social` cost with no flags, and how well they rank the last 20% of labelled posts.

    python benchmarks/social_quality.py DATA/telegram-pumps DATA/weibo-rumours

The peer is logistic regression on character n-gram TF-IDF. The latest eighth of the first 80% chooses its settings,
and it is then fitted on all of the 80%. Brackets are 95% bootstrap intervals over the test posts.
"""

import argparse
from pathlib import Path

import numpy as np
import polars as pl
from harness.commands import Cost, riskweave
from harness.homes import make_home, scratch
from harness.printing import print_machine, print_table
from social.measures import AP, ROC_AUC, cell, measure
from social.ngram_baselines import logistic_regression

from riskweave.tables.reading import read_dataset


def labelled_posts(data: Path) -> pl.DataFrame:
    dataset = read_dataset(data)
    labels = dataset["labels"].filter(pl.col("level") == "post").unique("id", keep="last").select("id", "label")
    return dataset["posts"].join(labels, on="id", maintain_order="left")


def peer_scores(known: pl.DataFrame, test: pl.DataFrame) -> np.ndarray:
    texts, labels, stop = known["text"].to_list(), known["label"].to_numpy(), len(known) * 7 // 8
    model = logistic_regression((texts[:stop], labels[:stop]), (texts[stop:], labels[stop:]))
    return model.fit(texts, labels).decision_function(test["text"].to_list())


def spent(cost: Cost | None) -> list[str]:
    return [f"{cost.wall_s:,.0f}", f"{cost.peak_gb:.1f}"] if cost else ["not run"] * 2


def report(data: Path, trained: Path | None) -> None:
    with scratch() as folder:
        home, out = folder / "home", folder / "decisions.parquet"
        training = make_home(home, data, trained) if trained else riskweave(home, "run", "social", "--data", data)
        scoring = riskweave(home, "score", "social", data, "--out", out)
        decisions = pl.read_parquet(out, columns=["level", "id", "score"])
    posts, served = labelled_posts(data), decisions.filter(pl.col("level") == "post")
    held_out = pl.col("time") >= posts["time"][len(posts) * 4 // 5]
    test = posts.filter(held_out).join(served, on="id", how="left", validate="1:1", maintain_order="left")
    if missing := test["score"].null_count():
        raise SystemExit(f"{data}: `score` gave no decision for {missing:,} of the test posts.")
    labels = test["label"].to_numpy()
    ours, peer = (
        measure(labels, scores)[[AP, ROC_AUC]]
        for scores in (test["score"].to_numpy(), peer_scores(posts.filter(~held_out), test))
    )
    print(f"## {data.name}\n")
    print_table(
        ["`run`, seconds", "Peak GB", "`score`, seconds", "Peak GB", "Posts scored", "Test posts", "Of them risky"],
        [[*spent(training), *spent(scoring), f"{len(served):,}", f"{len(test):,}", f"{labels.sum():,.0f}"]],
    )
    models = {"blend, as `score` gives it": ours, "afternoon peer": peer, "difference": ours - peer}
    print_table(["Model", "AP", "ROC-AUC"], ([name, *map(cell, found)] for name, found in models.items()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, nargs="+", help="folders with labelled posts")
    parser.add_argument("--home", type=Path, nargs="+", help="for each folder, a home with its champion, to skip `run`")
    options = parser.parse_args()
    if options.home and len(options.home) != len(options.data):
        parser.error("--home needs one home for each data folder, in the same order")
    print_machine()
    for data, trained in zip(options.data, options.home or [None] * len(options.data), strict=True):
        report(data, trained)


if __name__ == "__main__":
    main()
