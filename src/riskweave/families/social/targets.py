"""Training labels for accounts, groups and posts that have none of their own."""

from collections import Counter, defaultdict
from collections.abc import Mapping

import polars as pl

from riskweave.families.social.clock import About
from riskweave.tables.dataset import Dataset

_SAME_GROUP = 0.5  # Jaccard similarity, from which a found group takes a given one's label


def borrowed_labels(
    dataset: Dataset, level: str, subjects: pl.DataFrame, targets: Mapping[str, pl.DataFrame]
) -> pl.Series:
    both_classes = targets[level]["label"].n_unique() > 1
    if level == "group":
        labels = _group_labels(dataset, subjects, targets["group"], _account_labels(dataset, targets))
        return pl.Series(labels, dtype=pl.Float64)
    if both_classes:
        return pl.Series(dtype=pl.Float64).clear(len(subjects))
    accounts = subjects.select(id="author" if level == "post" else "id")
    lender = _account_labels(dataset, targets if level == "user" else {**targets, "post": targets["post"].clear()})
    return accounts.join(lender, on="id", how="left", maintain_order="left")["label"]


def _account_labels(dataset: Dataset, targets: Mapping[str, pl.DataFrame]) -> pl.DataFrame:
    """An account's own label; or else it is as bad as its worst post; or else as its worst group."""
    posts = dataset["posts"].select("id", account="author").join(targets["post"], on="id")
    groups = dataset["groups"].select("id", "account").join(targets["group"], on="id")
    lent = [labelled.group_by(id="account").agg(pl.col("label").max()) for labelled in (posts, groups)]
    return pl.concat([targets["user"], *lent]).unique("id", keep="first")


def _group_labels(
    dataset: Dataset, subjects: pl.DataFrame, given: pl.DataFrame, accounts: pl.DataFrame
) -> list[float | None]:
    """The label of the given group that it matches; or else that of most of its members, if half have one."""
    label_of, account_label = dict(given.rows()), dict(accounts.rows())
    groups_of, sizes = defaultdict(list), Counter[str]()
    for id, account in dataset["groups"].select("id", "account").unique().sort("id").rows():
        if id in label_of:
            groups_of[account].append(id)
            sizes[id] += 1
    labels: list[float | None] = []
    for about in map(About.parse, subjects["about"]):
        members = [name for name, _ in about.members]
        shared = Counter(id for name in members for id in groups_of.get(name, ()))
        likeness = ((count / (len(members) + sizes[id] - count), id) for id, count in shared.items())
        similarity, closest = max(likeness, default=(0.0, ""))
        known = [account_label[name] for name in members if name in account_label]
        if similarity >= _SAME_GROUP:
            labels.append(label_of[closest])
        else:
            labels.append(float(2 * sum(known) > len(known)) if 2 * len(known) >= len(members) else None)
    return labels
