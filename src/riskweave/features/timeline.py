"""An entity's events one by one: the nearest on either side of a moment."""

from dataclasses import dataclass

import numpy as np

from riskweave.features.ledger import BEFORE_TIES, ENTITY, MEASURES, RANK, TIME, Ledger, table
from riskweave.tables.rows import Rows


@dataclass(frozen=True)
class Moments:
    """One query for each key, which may be None.

    With `events`, a moment is one of the table's own events: others of its instant fall on either side of it by
    id, and it is on neither. Without, they all count as after it. Later events are seen until just before `until`.
    """

    keys: np.ndarray
    time: np.ndarray
    until: np.ndarray
    events: Rows | None = None


@dataclass(frozen=True)
class Nearest:
    """Positions in `rows`, nearest first, and -1 where there are fewer."""

    rows: Rows
    before: np.ndarray
    after: np.ndarray


def nearest(ledger: Ledger, rows: Rows, queries: np.ndarray, until: np.ndarray, before: int, after: int) -> Nearest:
    """The ledger's one measure is a position in `rows`. It looks back no further than the longest window."""
    first, end = ledger.locate(queries).latest(before)
    start = ledger.locate(table(queries[:, ENTITY], queries[:, TIME], queries[:, RANK] + 1)).end
    stop = ledger.locate(table(queries[:, ENTITY], until, np.full(len(until), BEFORE_TIES))).end
    earlier, later = end[:, None] - 1 - np.arange(before), start[:, None] + np.arange(after)
    return Nearest(rows, _held(ledger, earlier, earlier >= first[:, None]), _held(ledger, later, later < stop[:, None]))


def _held(ledger: Ledger, index: np.ndarray, seen: np.ndarray) -> np.ndarray:
    found = np.full(index.shape, -1)
    found[seen] = ledger.rows[index[seen], MEASURES]
    return found
