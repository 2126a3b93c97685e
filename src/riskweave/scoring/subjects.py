"""Everything in a data set that gets a decision."""

from collections import defaultdict
from collections.abc import Collection

import numpy as np
import polars as pl

from riskweave.families.base import Family
from riskweave.families.config import RunConfig
from riskweave.features.dataset_history import DatasetHistory
from riskweave.tables.schema import INSTANT

ORIGIN = "@origin"  # when the thread, account or group that a subject belongs to began


def subjects_of(
    family: Family, config: RunConfig, history: DatasetHistory, views: Collection[str] | None = None
) -> dict[str, pl.DataFrame]:
    """Each view's subjects in time order. Those of a boundary have that as their time."""
    clock, found = family.clock(config), {}
    wanted = {name: view for name, view in family.views.items() if views is None or name in views}
    periodic: dict[str, list[dict]] = defaultdict(list)
    if clock and any(view.periodic for view in wanted.values()):
        times = np.concatenate([history.dataset[table]["time"].dt.epoch("us") for table in clock.tables])
        state = None
        for boundary in np.unique((times // clock.period_us + 1) * clock.period_us).tolist():
            rows, state = clock.at_boundary(history, boundary, state)
            for name, some in rows.items():
                periodic[name] += some
    for name, view in wanted.items():
        if clock and view.periodic:
            found[name] = periodic_frame(periodic[name]).with_columns(pl.col("time").min().over("id").alias(ORIGIN))
        else:
            events = history.events(family.levels[view.level])
            found[name] = events.with_columns((clock.origins(events) if clock else events["time"]).alias(ORIGIN))
    return found


def periodic_frame(rows: list[dict]) -> pl.DataFrame:
    frame = pl.DataFrame(rows, {"id": pl.String, "time": pl.Int64, "about": pl.String})
    return frame.with_columns(pl.col("time").cast(INSTANT))
