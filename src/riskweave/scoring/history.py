"""The store's events and labels, from and to data sets."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

import polars as pl

from riskweave.families.base import Family, Featurizer
from riskweave.scoring.intake import conflict, pinner
from riskweave.store.store import Origin, Store
from riskweave.tables.dataset import Dataset
from riskweave.tables.requests import to_frame, to_tuples
from riskweave.tables.rows import Rows
from riskweave.tables.schema import TABLES

SIMULATED_ID = r"^sim\d+-"  # simulators begin every id so, which keeps their entities apart from real ones

_ROWS_PER_COMMIT = 20_000  # short enough not to hold up a server that shares the store
_COMPLETE = "complete"


def is_simulated(dataset: Dataset) -> bool:
    keyed = [name for name in dataset.names if TABLES[name].keyed]
    return bool(keyed) and all(dataset[name]["id"].str.contains(SIMULATED_ID).all() for name in keyed)


def check_conflicts(store: Store, dataset: Dataset) -> None:
    with store.reading() as work:
        for table in dataset.names:
            for rows in _pieces(dataset, table) if TABLES[table].keyed else ():
                stored = work.events.stored(table, [row[0] for row in rows])
                for row in rows:
                    if stored.get(row[0], row) != row:
                        raise conflict(table, row, stored[row[0]], table)


def admit(store: Store, dataset: Dataset, featurizers: Mapping[str, Featurizer]) -> None:
    """Hold loaded rows to the same pins as served ones."""
    pins: dict[str, str] = {}
    with store.reading() as work:
        for family, featurizer in featurizers.items():
            for table in dataset.names:
                featurizer.admit(table, Rows.from_frame(dataset[table]), pinner(work, family, pins))
    if pins and not is_simulated(dataset):
        with store.writing("load") as work:
            for name, value in pins.items():
                work.set_note(name, value)


def load(store: Store, dataset: Dataset, families: Sequence[Family], origin: Origin) -> dict[str, int]:
    """Add the rows that the store lacks, and count them by table. Real data ends a family's simulated history."""
    simulated = is_simulated(dataset)
    for family in () if simulated else families:
        with store.reading() as work:
            had_simulated = work.note(_note(family, simulated=True))
        if had_simulated:
            store.forget_simulated(family.tables, [view.level for view in family.views.values()])
            with store.writing("load") as work:
                for name in ("boundary", "state"):
                    work.set_note(f"{family.name}.{name}", "")
            _set_note(store, [family], "", simulated=True)
    _set_note(store, families, dataset.fingerprint(), simulated=simulated)
    added = dict.fromkeys(dataset.names, 0)
    # Labels and readings go first: an event that arrives after them needs no update.
    for table in sorted(dataset.names, key=lambda name: TABLES[name].keyed):
        for rows in _pieces(dataset, table):
            with store.writing("simulated" if simulated else origin) as work:
                added[table] += work.events.add(table, rows)
    _set_note(store, families, _COMPLETE, simulated=simulated)
    return added


def lacks_history(store: Store, family: Family, dataset: Dataset) -> bool:
    """Whether `run` should load this data: none was loaded, or only simulated data, or this very load broke off."""
    with store.reading() as work:
        real, simulated = (work.note(_note(family, simulated=flag)) for flag in (False, True))
    state = real or (simulated if is_simulated(dataset) else None)
    return not state or state == dataset.fingerprint()


def read_store(store: Store, tables: Sequence[str], origins: Sequence[Origin]) -> Dataset:
    frames = {}
    with store.reading() as work:
        for table in tables:
            if pieces := [to_frame(table, rows) for rows in work.events.scan(table, origins) if rows]:
                frames[table] = pl.concat(pieces, how="diagonal")
    return Dataset(frames)


def _pieces(dataset: Dataset, table: str) -> Iterator[list[tuple]]:
    rows = iter(to_tuples(table, dataset[table]))
    while piece := list(islice(rows, _ROWS_PER_COMMIT)):
        yield piece


def _note(family: Family, *, simulated: bool) -> str:
    return f"{family.name}.{'simulated_' if simulated else ''}history"


def _set_note(store: Store, families: Sequence[Family], value: str, *, simulated: bool) -> None:
    with store.writing("load") as work:
        for family in families:
            work.set_note(_note(family, simulated=simulated), value)
