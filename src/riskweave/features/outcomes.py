"""Labels as ledger rows, timed by when they became known.

A correction adds the new label and retracts the old one, so rows are only ever appended.
"""

from dataclasses import dataclass

import numpy as np
from numba import njit

from riskweave.features.ledger import RANK, Ledger, Span, changes, table
from riskweave.features.profiles import Tail
from riskweave.features.windows import DAY


@dataclass(frozen=True)
class Outcomes:
    event: np.ndarray  # a position in the tail's events
    known: np.ndarray
    fraud: np.ndarray
    sign: np.ndarray  # -1 retracts

    def rows(self, tail: Tail, *measures: np.ndarray) -> np.ndarray:
        """Ledger rows: genuine and fraud counts, then each per-event measure for genuine and for fraud.

        The rank spells out the event's time, the sign and the label, for those who read rows one by one.
        """
        rank = tail.events["time"][self.event] * 4 + (self.sign < 0) * 2 + self.fraud
        counts = (self.sign * ~self.fraud, self.sign * self.fraud)
        weighted = [measure[self.event] * count for measure in measures for count in counts]
        return table(tail.events["@entity"][self.event], self.known, rank, *counts, *weighted)


def outcomes(tail: Tail, normal_after: int | None) -> Outcomes:
    """What the tail's fresh labels change.

    With `normal_after`, an event counts as genuine that many microseconds after its time, unless it
    has a label by then.
    """
    time = tail.events["time"]
    event, fraud = tail.labels.event, tail.labels.fraud
    known = np.maximum(tail.labels.known, time[event])  # so that no event sees its own label
    first = changes(event)
    flipped = ~first & changes(fraud)
    added, retracted = np.ones(len(event), np.int64), np.full(len(event), -1)
    parts = [
        table(event, known, fraud, added)[tail.labels.fresh & (first | flipped)],
        table(event, known, ~fraud, retracted)[tail.labels.fresh & flipped],
    ]
    if normal_after is not None:
        matured, each = time + normal_after, np.arange(len(time))
        parts += [
            table(each, matured, np.zeros_like(each), np.ones_like(each))[tail.fresh],
            table(event, np.maximum(known, matured[event]), np.zeros_like(event), retracted)[tail.labels.fresh & first],
        ]
    event, known, label, sign = np.concatenate(parts).T
    return Outcomes(event, known, label == 1, sign)


@njit(cache=True)
def standing(ranks: np.ndarray) -> np.ndarray:
    """Of some consecutive outcome rows' ranks, those that no later row retracts."""
    stands = (ranks & 2) == 0
    for at in range(len(ranks)):
        if ranks[at] & 2:
            for earlier in range(at - 1, -1, -1):
                if stands[earlier] and ranks[earlier] == ranks[at] - 2:
                    stands[earlier] = False
                    break
    return ranks[stands]


@njit(cache=True)
def _streaks(rows: np.ndarray, first: np.ndarray, end: np.ndarray, now: np.ndarray) -> np.ndarray:
    out = np.full((4, len(now)), np.nan)
    for at in range(len(now)):
        ranks = standing(rows[first[at] : end[at], RANK])
        last_genuine = last_fraud = -1
        for rank in ranks:
            if rank & 1:
                last_fraud = max(last_fraud, rank >> 2)
            else:
                last_genuine = max(last_genuine, rank >> 2)
        length, began = 0, now[at]
        for rank in ranks:
            if rank & 1 and rank >> 2 > last_genuine:
                length, began = length + 1, min(began, rank >> 2)
        out[0, at] = length
        if length:
            out[1, at] = (now[at] - began) / DAY
        if last_genuine >= 0:
            out[2, at] = (now[at] - last_genuine) / DAY
        if last_fraud >= 0:
            out[3, at] = (now[at] - last_fraud) / DAY
    return out


def streaks(ledger: Ledger, span: Span, now: np.ndarray, count: int) -> np.ndarray:
    """From the latest `count` outcomes: (4, queries).

    The frauds since the last genuine event, then the days since the first of them, since the last
    genuine event, and since the last fraud.
    """
    return _streaks(ledger.rows, *span.latest(count), np.ascontiguousarray(now))
