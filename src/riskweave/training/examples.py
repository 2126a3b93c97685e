"""Which events are examples, with which label, and on which side of each split."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

import numpy as np
import polars as pl
import xxhash
from pydantic import BaseModel

from riskweave.errors import InvalidInput
from riskweave.families.base import Family
from riskweave.families.config import RunConfig, Splits
from riskweave.features.dataset_history import DatasetHistory
from riskweave.scoring.subjects import ORIGIN, subjects_of
from riskweave.tables.dataset import Dataset

LABEL, BORROWED = "@label", "@borrowed"
SPLITS = ("train", "validation", "gate", "test")
_LEAST_LABELS = 20
_BOUNDARIES_EACH = 6


@dataclass(frozen=True)
class Labelled:
    """Each view's subjects, with a LABEL that is null where it is unknown, and whether that is BORROWED."""

    events: dict[str, pl.DataFrame]

    @cached_property
    def own(self) -> list[str]:
        """The views with both classes among labels of their own."""
        return [name for name, frame in self.events.items() if own_labels(frame)[LABEL].n_unique() > 1]


def own_labels(subjects: pl.DataFrame) -> pl.DataFrame:
    return subjects.filter(pl.col(LABEL).is_not_null(), ~pl.col(BORROWED))


def label_events(dataset: Dataset, family: Family, config: RunConfig) -> Labelled:
    events = subjects_of(family, config, DatasetHistory(dataset))
    end = max((dataset[table]["time"][-1] for table in family.levels.values() if table in dataset), default=None)
    targets = {}
    for level in dict.fromkeys(view.level for view in family.views.values()):
        # Labels are sorted by when they became known, so the last is the latest correction.
        found = dataset["labels"].filter(pl.col("level") == level).unique("id", keep="last").select("id", "label")
        if config.unlabelled == "normal" and len(found) and end is not None:
            # Of newer events only the frauds are known, so keeping those would inflate the rate.
            matured = events[level].filter(pl.col("time") <= end - config.label_delay).select("id").unique()
            found = matured.join(found, on="id", how="left").fill_null(0)
        elif level in family.levels:
            found = found.join(events[level], on="id", how="semi")
        # Known offenders alone say nothing of how common they are, and would push the whole level's scores up.
        targets[level] = found if found["label"].n_unique() > 1 else found.clear()
    for name, frame in events.items():
        level = family.views[name].level
        own = frame.select("id").join(targets[level], on="id", how="left", maintain_order="left")["label"]
        label = own.fill_null(family.borrowed_labels(dataset, level, frame, targets)) if len(frame) else own
        if label.drop_nulls().n_unique() < 2:  # one class would only teach the model which level this is
            label = label.clear(len(label))
        events[name] = frame.with_columns(label.alias(LABEL), own.is_null().alias(BORROWED))
    return Labelled(events)


class Periods(BaseModel):
    """When each of SPLITS begins, and when the last one ends."""

    bounds: list[datetime]

    def of(self, split: str) -> tuple[datetime, datetime]:
        at = SPLITS.index(split)
        return self.bounds[at], self.bounds[at + 1]

    def holds(self, split: str) -> pl.Expr:
        return pl.col("time").is_between(*self.of(split), closed="left")

    def unshared(self, labelled: Labelled) -> Labelled:
        """A thread, account or group keeps its labels only on the side where it began, so none is on two."""
        time, origin = pl.col("time"), pl.col(ORIGIN)
        crosses = pl.any_horizontal((origin < cut) & (time >= cut) for cut in self.bounds[1:-1])
        kept = pl.when(~crosses).then(LABEL).alias(LABEL)
        return Labelled({name: frame.with_columns(kept) for name, frame in labelled.events.items()})


def split_by_time(labelled: Labelled, family: Family, splits: Splits) -> Periods:
    """Shares are of the labelled events; with none, of accounts and groups. One instant stays on one side."""
    if not labelled.own:
        levels = ", ".join(dict.fromkeys(view.level for view in family.views.values()))
        raise InvalidInput(
            "labels: training needs events labelled 0 and events labelled 1, at a level that this family scores "
            f"({levels}). If only fraud is labelled, set `unlabelled: normal`, with a "
            "`label_delay` shorter than the data."
        )
    views = [name for name in labelled.own if name in family.levels] or labelled.own
    known = [own_labels(labelled.events[name]).unique("id", keep="first").select("time", LABEL) for name in views]
    rows = pl.concat(known).sort("time")
    if len(rows) < _LEAST_LABELS:
        raise InvalidInput(f"labels: {len(rows)} labelled events are too few to split. Give at least {_LEAST_LABELS}.")
    times = [*rows["time"].gather([0, len(rows) - 1])]
    end = times[1] + timedelta(microseconds=1)
    shares = 1 - np.cumsum([splits.test, splits.gate, splits.validation])[::-1]
    cuts = [rows["time"][at] if (at := int(share * len(rows) + 1e-6)) < len(rows) else end for share in shares]
    periods = Periods(bounds=[times[0], *cuts, end])
    if rows.filter(periods.holds("train"))[LABEL].n_unique() < 2:
        raise InvalidInput(
            f"labels: the events before {cuts[0]:%Y-%m-%d %H:%M}, which train the model, are not of both classes. "
            "Give labels from that period too, or start the data where the labels start."
        )
    return periods


def sample_examples(events: dict[str, pl.DataFrame], family: Family, most: int, seed: int) -> dict[str, pl.DataFrame]:
    """Every fraud, and at most about `most` genuine events.

    An account or group comes up at many boundaries with one label, so only some of those are taken.
    """
    random = np.random.default_rng(seed)
    for name, frame in events.items():
        if family.views[name].periodic:
            drawn = frame.with_columns(pl.Series("@draw", random.random(len(frame))))
            kept = drawn.filter(pl.col("@draw").rank().over("id") <= _BOUNDARIES_EACH).drop("@draw")
            events = events | {name: kept}
    share = most / max(sum(int((frame[LABEL] == 0).sum()) for frame in events.values()), 1)
    return {
        name: frame.filter((pl.col(LABEL) == 1) | pl.Series(random.random(len(frame)) < share, dtype=pl.Boolean))
        for name, frame in events.items()
    }


def row_hashes(level: str, events: pl.DataFrame) -> np.ndarray:
    """Names for rows that a bundle can keep without keeping their ids."""
    names = events.select(
        pl.concat_str(pl.lit(level), "id", pl.col("time").dt.epoch("us"), separator="\0").cast(pl.Binary)
    )
    return np.fromiter(map(xxhash.xxh3_64_intdigest, names.to_series().to_list()), np.uint64, len(events))
