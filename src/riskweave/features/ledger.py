"""Ledgers: what is known about entities, as rows of integers that can be added up.

A row is (entity, time, rank, measures...), where rank orders rows of the same time. A row may stand
for one event or for a whole time bucket. Features cannot tell which, so a compacted ledger followed
by newer events gives exactly the features of the full history. Integers make that exact: totals do
not depend on the order of summing.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numba import njit

from riskweave.features import windows

ENTITY, TIME, RANK, MEASURES = 0, 1, 2, 3
BEFORE_TIES = -2  # as a query's rank: see only rows of an earlier time
MERGED = -1  # the rank of a bucket's row


def fixed(values: np.ndarray, unit: float) -> np.ndarray:
    """Values as whole multiples of `unit`. What is absent adds nothing to a total."""
    return np.rint(np.where(np.isnan(values), 0.0, values) / unit).astype(np.int64)


def table(*columns: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(np.array(columns, np.int64).T)


@njit(cache=True)
def _index(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The entities, where each one's rows begin, and the times: what a search reads, packed closely."""
    entities, begins, count = np.empty(len(rows), np.int64), np.empty(len(rows) + 1, np.int64), 0
    for at in range(len(rows)):
        if count == 0 or rows[at, ENTITY] != entities[count - 1]:
            entities[count], begins[count] = rows[at, ENTITY], at
            count += 1
    begins[count] = len(rows)
    return entities[:count].copy(), begins[: count + 1].copy(), rows[:, TIME].copy()


@njit(cache=True, nogil=True)
def _locate(
    rows: np.ndarray, index: tuple[np.ndarray, np.ndarray, np.ndarray], queries: np.ndarray, starts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    entities, begins, times = index
    first, end = np.empty(starts.shape, np.int64), np.empty(len(queries), np.int64)
    for at in range(len(queries)):
        entity, time, rank = queries[at, ENTITY], queries[at, TIME], queries[at, RANK]
        found = np.searchsorted(entities, entity)
        low = below = begins[found]
        high = begins[found + 1] if found < len(entities) and entities[found] == entity else low
        while below < high:
            middle = (below + high) // 2
            if times[middle] < time or (times[middle] == time and rows[middle, RANK] < rank):
                below = middle + 1
            else:
                high = middle
        end[at] = high
        for window in range(starts.shape[1]):
            if high > low and times[high - 1] >= starts[at, window]:
                high = low + np.searchsorted(times[low:high], starts[at, window])
            first[at, window] = high
    return first, end


@dataclass(frozen=True)
class Span:
    """For each query, the ledger rows that it may see: from `first` (one per window) up to `end`."""

    first: np.ndarray
    end: np.ndarray

    def start(self, window: str) -> np.ndarray:
        return self.first[:, windows.NAMES.index(window)]

    def latest(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The range of the latest `count` rows, no further back than the longest window."""
        return np.maximum(self.end - count, self.first[:, -1]), self.end


class Ledger:
    def __init__(self, rows: np.ndarray, *, ordered: bool = False) -> None:
        self.rows = rows if ordered else rows.take(_order(rows), axis=0)

    def locate(self, queries: np.ndarray) -> Span:
        """Queries are (entity, time, rank) too, and see the rows that sort before them."""
        return Span(*_locate(self.rows, self._index, queries, windows.starts(queries[:, TIME])))

    def totals(self, span: Span, window: str, units: Sequence[float]) -> np.ndarray:
        """Each measure's total over the window: (measures, queries)."""
        return ((self._running.take(span.end, 0) - self._running.take(span.start(window), 0)) * np.array(units)).T

    def latest(self, span: Span, count: int, column: int) -> np.ndarray:
        """One column of the latest rows, newest first, NaN where there are fewer: (queries, count)."""
        first, end = span.latest(count)
        index = end[:, None] - 1 - np.arange(count)
        seen = index >= first[:, None]
        values = np.full(index.shape, np.nan)
        values[seen] = self.rows[index[seen], column]
        return values

    @cached_property
    def _index(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return _index(self.rows)

    @cached_property
    def _running(self) -> np.ndarray:
        return _running_totals(self.rows)


@njit(cache=True)
def _running_totals(rows: np.ndarray) -> np.ndarray:
    """These may wrap around; the difference of two of them is right all the same."""
    running = np.zeros((len(rows) + 1, rows.shape[1] - MEASURES), np.int64)
    for at in range(len(rows)):
        for measure in range(running.shape[1]):
            running[at + 1, measure] = running[at, measure] + rows[at, MEASURES + measure]
    return running


def _order(rows: np.ndarray) -> np.ndarray:
    """Sort by (entity, time, rank). Most ledgers arrive in time order, and need only the first key."""
    order = np.argsort(rows[:, ENTITY], kind="stable")
    return order if _sorted(rows, order) else np.lexsort((rows[:, RANK], rows[:, TIME], rows[:, ENTITY]))


@njit(cache=True)
def _sorted(rows: np.ndarray, order: np.ndarray) -> bool:
    for at in range(1, len(order)):
        one, other = rows[order[at - 1]], rows[order[at]]
        if one[ENTITY] == other[ENTITY] and (one[TIME], one[RANK]) > (other[TIME], other[RANK]):
            return False
    return True


def changes(*columns: np.ndarray) -> np.ndarray:
    """Where a run of equal values in all columns begins."""
    begins = np.zeros(len(columns[0]), bool)
    begins[:1] = True
    for column in columns:
        begins[1:] |= column[1:] != column[:-1]
    return begins


@dataclass(frozen=True)
class Totals:
    """A ledger of measures to add up, whose latest `keep` rows are also read one by one."""

    keep: int
    merge: bool = True  # without it, the ledger is a sequence only, and older rows are dropped

    def open(self, rows: np.ndarray) -> Ledger:
        return Ledger(rows)

    def compact(self, ledger: Ledger, cutoffs: np.ndarray) -> np.ndarray:
        """Fewer rows that answer any query from each entity's cut-off on in the same way."""
        entities = np.arange(len(cutoffs))
        span = ledger.locate(table(entities, cutoffs, np.full(len(cutoffs), BEFORE_TIES)))
        at, entity = np.arange(len(ledger.rows)), ledger.rows[:, ENTITY]
        window = sum(at < first[entity] for first in span.first.T)  # the shortest one that holds the row
        single = at >= span.latest(self.keep)[0][entity]
        wanted = single | (window < len(windows.NAMES)) if self.merge else single
        rows, single, window = ledger.rows[wanted], single[wanted], np.asarray(window)[wanted]
        bucket = rows[:, TIME] // windows.BUCKETS[window.clip(max=len(windows.NAMES) - 1)]
        begins = np.flatnonzero(changes(rows[:, ENTITY], window, bucket) | single)
        merged = rows[begins]
        if len(begins):
            merged[:, MEASURES:] = np.add.reduceat(rows[:, MEASURES:], begins)
        merged[~single[begins], RANK] = MERGED
        return merged
