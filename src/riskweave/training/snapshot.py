"""The data that a run trains on: the data set that it was given, and what the store has gained since."""

import polars as pl

from riskweave.families.base import Family
from riskweave.families.config import RunConfig
from riskweave.scoring.history import SIMULATED_ID, is_simulated, read_store
from riskweave.store.store import Store
from riskweave.tables.dataset import Dataset
from riskweave.tables.schema import TABLES


def snapshot(base: Dataset, store: Store, family: Family, config: RunConfig) -> Dataset:
    """The base wins where both hold an id. Stored events after the last label teach nothing, and are left out."""
    gained = read_store(store, [*family.tables, "labels"], ["live", "load"])
    if not gained.names:
        return base
    frames = {}
    for name in (*family.tables, "labels"):
        stored, schema = gained[name], TABLES[name]
        if not is_simulated(base):
            stored = stored.filter(
                ~pl.col(
                    "id"
                    if "id" in schema.names
                    else next(column.name for column in schema.columns if column.kind == "id")
                )
                .cast(pl.String)
                .str.contains(SIMULATED_ID)
            )
        both = pl.concat([base[name], stored], how="diagonal")
        frames[name] = both.unique("id" if schema.keyed else None, keep="first", maintain_order=True)
    ends = [base[table]["time"][-1] for table in family.levels.values() if table in base]
    linked = []
    for level, table in family.levels.items():
        labels = frames["labels"].filter(pl.col("level") == level).join(frames[table], on="id", how="semi")
        linked.append(labels)
        labelled = frames[table].join(labels, on="id", how="semi") if config.unlabelled == "unknown" else frames[table]
        ends += labelled["time"].top_k(1).to_list()
    periodic = [view.level for view in family.views.values() if view.periodic]
    linked.append(frames["labels"].filter(pl.col("level").is_in(periodic)))
    frames["labels"] = pl.concat([base["labels"], *linked], how="diagonal").unique()
    for name in family.tables:
        if "time" in TABLES[name].names:
            in_base = pl.int_range(pl.len()) < len(base[name])
            frames[name] = frames[name].filter(in_base | (pl.col("time") <= max(ends)))
    return Dataset(frames, location=base.location)
