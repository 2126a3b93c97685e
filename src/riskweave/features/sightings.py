"""Which values an entity has been seen with: an account's devices, a device's accounts."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import xxhash
from numba import njit

from riskweave.features import windows
from riskweave.features.ledger import ENTITY, MEASURES, TIME, Ledger, changes, table
from riskweave.tables.rows import Rows, numbered, positions

COUNT, VALUE, FIRST = MEASURES, MEASURES + 1, MEASURES + 2


def hashed(values: np.ndarray) -> np.ndarray:
    """A positive integer for each text, and 0 for None."""
    distinct = numbered(values)
    hashes = [xxhash.xxh3_64_intdigest(value.encode()) >> 2 | 1 for value in distinct]
    return np.array([*hashes, 0], np.int64)[positions(values, distinct)]


def sighting_rows(events: Rows, column: str) -> np.ndarray:
    value, time = hashed(events[column]), events["time"]
    return table(events["@entity"], time, events["@rank"], np.ones(len(events), int), value, time)[value > 0]


@njit(cache=True)
def _distinct(previous: np.ndarray, following: np.ndarray, first: np.ndarray, end: np.ndarray) -> np.ndarray:
    """Slide one window over ranges that are sorted by their end."""
    counts = np.empty(len(end), np.int64)
    low = high = count = 0
    for at in range(len(end)):
        if first[at] >= high or first[at] < low:
            low, high, count = first[at], first[at], 0
        while high < end[at]:
            count += previous[high] < low
            high += 1
        while low < first[at]:
            count -= following[low] >= high
            low += 1
        counts[at] = count
    return counts


class SightingLedger(Ledger):
    def distinct(self, queries: np.ndarray, window: str) -> np.ndarray:
        """How many different values were seen in the window."""
        span = self.locate(queries)
        order = np.lexsort((span.start(window), span.end))
        counts = np.empty(len(queries))
        counts[order] = _distinct(*self._neighbours, span.start(window)[order], span.end[order])
        return counts

    def familiarity(self, queries: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How often each value was seen in the longest window, and the days since it first was."""
        wanted, value = queries.copy(), hashed(values)
        wanted[:, ENTITY] = _pair(queries[:, ENTITY], value)
        pairs = self.pairs
        span = pairs.locate(wanted)
        count = pairs.totals(span, "90d", (1.0, 0.0, 0.0))[0]
        days = np.zeros(len(queries))
        seen = count > 0
        days[seen] = (queries[seen, TIME] - pairs.rows[span.start("90d")[seen], FIRST]) / windows.DAY
        count[value == 0] = days[value == 0] = np.nan
        return count, days

    @cached_property
    def pair_order(self) -> np.ndarray:
        return np.argsort(_pair(self.rows[:, ENTITY], self.rows[:, VALUE]), kind="stable")

    @cached_property
    def pairs(self) -> Ledger:
        """The same rows, with each (entity, value) as an entity of its own."""
        rows = self.rows[self.pair_order]
        rows[:, ENTITY] = _pair(rows[:, ENTITY], rows[:, VALUE])
        return Ledger(rows, ordered=True)

    @cached_property
    def _neighbours(self) -> tuple[np.ndarray, np.ndarray]:
        """For each row, the previous and the next one with the same entity and value."""
        order = self.pair_order
        again = np.flatnonzero(~changes(self.pairs.rows[:, ENTITY]))
        previous, following = np.full(len(order), -1), np.full(len(order), len(order))
        previous[order[again]], following[order[again - 1]] = order[again - 1], order[again]
        return previous, following


def _pair(entity: np.ndarray, value: np.ndarray) -> np.ndarray:
    return value ^ (entity * 0x2545F4914F6CDD1D)


@dataclass(frozen=True)
class Sightings:
    """A ledger of sightings that is asked about no window longer than `horizon`."""

    horizon: str = "90d"

    def open(self, rows: np.ndarray) -> SightingLedger:
        return SightingLedger(rows)

    def compact(self, ledger: SightingLedger, cutoffs: np.ndarray) -> np.ndarray:
        """One row for each value and week, with its count and its first and last time."""
        oldest = windows.starts(cutoffs)[:, windows.NAMES.index(self.horizon)]
        order = ledger.pair_order
        order = order[ledger.rows[order, TIME] >= oldest[ledger.rows[order, ENTITY]]]
        if not len(order):
            return ledger.rows[order]
        rows = ledger.rows[order]
        begins = np.flatnonzero(changes(rows[:, ENTITY], rows[:, VALUE], rows[:, TIME] // windows.BUCKETS[-1]))
        lasts = np.append(begins[1:], len(rows)) - 1
        merged = rows[lasts]
        merged[:, COUNT], merged[:, FIRST] = np.add.reduceat(rows[:, COUNT], begins), rows[begins, FIRST]
        return merged[np.argsort(order[lasts])]
