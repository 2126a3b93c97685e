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
    if level == "group":
        labels = _group_labels(dataset, subjects, targets["group"], _account_labels(dataset, targets))
        return pl.Series(labels, dtype=pl.Float64)
    if len(targets[level]):
        return pl.Series(dtype=pl.Float64).clear(len(subjects))
    if level == "user" and len(targets["post"]):
        return _worst_post_before(dataset, subjects, targets["post"])
    accounts = subjects.select(id="author" if level == "post" else "id")
    return accounts.join(_account_labels(dataset, targets), on="id", how="left", maintain_order="left")["label"]


def _worst_post_before(dataset: Dataset, subjects: pl.DataFrame, labels: pl.DataFrame) -> pl.Series:
    """An account at a boundary is as bad as the worst labelled post of the period that ends there."""
    boundaries = subjects.select(author="id", boundary="time")
    posts = dataset["posts"].select("id", "time", "author").join(labels, on="id", maintain_order="left")
    placed = posts.join_asof(
        boundaries,
        left_on="time",
        right_on="boundary",
        by="author",
        strategy="forward",
        allow_exact_matches=False,
        check_sortedness=False,
    )
    worst = placed.group_by("author", "boundary").agg(pl.col("label").max())
    return boundaries.join(worst, on=["author", "boundary"], how="left", maintain_order="left")["label"]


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
