"""Building profiles in batch: from the store for serving, and from a data set for training."""

import time
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise

import numpy as np

from riskweave.features.dataset_history import DatasetHistory
from riskweave.features.feast_store import FeastProfiles
from riskweave.features.profiles import NOTHING, Entity, Profile
from riskweave.features.store_history import ProfileCache, StoreHistory
from riskweave.store.store import Store
from riskweave.tables.dataset import Dataset
from riskweave.tables.rows import NO_TIME

_KEYS_AT_ONCE = 1_000
_LEAST_EVENTS = 4  # fewer are read from the store as quickly as a profile from Feast


def refresh_profiles(store: Store, feast: FeastProfiles, entities: Sequence[Entity]) -> int:
    """Bring every profile up to date with the store, and materialise those that changed."""
    feast.apply(entities)
    changed = 0
    for entity in entities:
        committed = store.index(entity.table, entity.column)
        as_of, before = time.time_ns() // 1000, changed
        with store.reading() as work:
            history = StoreHistory(work, ProfileCache(feast.online))
            touched = work.lookups.touched(entity.table, entity.column, 1 if entity.has_readings else _LEAST_EVENTS)
            keys = list(touched)
            for start in range(0, len(keys), _KEYS_AT_ONCE):
                some = keys[start : start + _KEYS_AT_ONCE]
                held = zip(some, feast.online(entity, some), strict=True)
                behind = {key: profile for key, profile in held if profile.arrival < touched[key]}
                if behind:
                    known = {key: at for at, key in enumerate(behind)}
                    profiles, arrivals, _ = history.catch_up(entity, known, list(behind.values()))
                    upto = np.full(len(known), committed)
                    feast.write(entity, list(known), entity.fold(profiles, arrivals, upto, history), as_of)
                    changed += len(behind)
        if changed > before:
            feast.materialise(entity, as_of)
    return changed


def periods(
    dataset: Dataset, feast: FeastProfiles, entities: Sequence[Entity], cutoffs: Sequence[int], wait_us: int = 0
) -> Iterator[tuple[int, int, DatasetHistory]]:
    """Each period that ends at a cut-off, with a history that joins its profiles point-in-time.

    Only one period's events are in ledgers at a time, with those that its last subjects wait for.
    """
    feast.apply(entities)
    held: dict[str, dict[str, Profile]] = {entity.key: {} for entity in entities}
    whole = DatasetHistory(dataset)
    for start, end in pairwise([NO_TIME + 1, *cutoffs]):
        joined = partial(feast.joined, as_of=start) if start > NO_TIME + 1 else None
        history = whole.during(start, end + wait_us, joined)
        yield start, end, history
        for entity in entities if end < cutoffs[-1] else ():
            known, arrivals = history.arrivals(entity)
            if known:
                before = [held[entity.key].get(key, NOTHING) for key in known]
                after = entity.fold(before, arrivals, np.full(len(known), end - 1), history)
                held[entity.key] = dict(zip(known, after, strict=True))
                feast.write(entity, list(known), after, end)
