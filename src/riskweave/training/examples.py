"""Which events are examples, with which label, and on which side of each split."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import xxhash
from pydantic import BaseModel

from riskweave.errors import InvalidInput
from riskweave.families.base import Family
from riskweave.families.config import RunConfig, Splits
from riskweave.features.dataset_history import DatasetHistory
from riskweave.tables.dataset import Dataset

LABEL = "@label"
SPLITS = ("train", "validation", "gate", "test")
_LEAST_LABELS = 20


@dataclass(frozen=True)
class Labelled:
    """Each level's events, with a LABEL that is null where it is unknown."""

    events: dict[str, pl.DataFrame]
    own: list[str]  # the levels with both classes among labels of their own; the others' are borrowed


def label_events(dataset: Dataset, family: Family, config: RunConfig) -> Labelled:
    history = DatasetHistory(dataset)
    events = {level: history.events(table) for level, table in family.levels.items()}
    end = max((frame["time"][-1] for frame in events.values() if len(frame)), default=None)
    targets = {}
    for level, frame in events.items():
        # Labels are sorted by when they became known, so the last is the latest correction.
        given = dataset["labels"].filter(pl.col("level") == level).unique("id", keep="last").select("id", "label")
        found = frame.select("id", "time").join(given, on="id", how="left")
        if config.unlabelled == "normal" and len(given) and end is not None:
            # Of newer events only the frauds are known, so keeping those would inflate the rate.
            found = found.filter(pl.col("time") <= end - config.label_delay).fill_null(0)
        targets[level] = found.select("id", "label").drop_nulls()
    own = [level for level, found in targets.items() if found["label"].n_unique() > 1]
    for level, frame in events.items():
        found = targets[level]
        if level not in own:
            borrowed = family.borrowed_targets(dataset, level, targets) if own else found.clear()
            found = pl.concat([found, borrowed]).unique("id", keep="first") if len(borrowed) else borrowed
        events[level] = frame.join(found.rename({"label": LABEL}), on="id", how="left", maintain_order="left")
    return Labelled(events, own)


class Periods(BaseModel):
    """When each of SPLITS begins, and when the last one ends."""

    bounds: list[datetime]

    def of(self, split: str) -> tuple[datetime, datetime]:
        at = SPLITS.index(split)
        return self.bounds[at], self.bounds[at + 1]

    def holds(self, split: str) -> pl.Expr:
        return pl.col("time").is_between(*self.of(split), closed="left")


def split_by_time(labelled: Labelled, splits: Splits) -> Periods:
    """Shares are of the labelled events. Events of one instant stay on one side."""
    if not labelled.own:
        raise InvalidInput(
            "labels: training needs events labelled 0 and events labelled 1, at a level that this family scores "
            f"({', '.join(labelled.events)}). If only fraud is labelled, set `unlabelled: normal`, with a "
            "`label_delay` shorter than the data."
        )
    known = [labelled.events[level].drop_nulls(LABEL).select("time", LABEL) for level in labelled.own]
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


def sample_negatives(events: dict[str, pl.DataFrame], most: int, seed: int) -> dict[str, pl.DataFrame]:
    """Every fraud, and at most about `most` genuine events."""
    share = most / max(sum(int((frame[LABEL] == 0).sum()) for frame in events.values()), 1)
    random = np.random.default_rng(seed)
    return {
        level: frame.filter((pl.col(LABEL) == 1) | pl.Series(random.random(len(frame)) < share, dtype=pl.Boolean))
        for level, frame in events.items()
    }


def row_hashes(level: str, events: pl.DataFrame) -> np.ndarray:
    """Names for rows that a bundle can keep without keeping their ids."""
    names = events.select(
        pl.concat_str(pl.lit(level), "id", pl.col("time").dt.epoch("us"), separator="\0").cast(pl.Binary)
    )
    return np.fromiter(map(xxhash.xxh3_64_intdigest, names.to_series().to_list()), np.uint64, len(events))
