"""The co-action graph: accounts are tied by acting on the same key close in time."""

from typing import NamedTuple

import numpy as np
from numba import njit

from riskweave.families.social.groups.actions import KINDS, Actions
from riskweave.families.social.groups.settings import Discovery

NEIGHBOURS = 16
"""An action meets this many earlier ones on its key at most, which keeps the graph linear in the actions."""

_ANCHORS = 4
_OCCASION_US = 60_000_000
_NEGLIGIBLE = 0.02
_KIND_COUNT = len(KINDS)


class Ties(NamedTuple):
    """One row for each pair of accounts, ordered by the pair, with `first < second`."""

    first: np.ndarray
    second: np.ndarray
    weight: np.ndarray
    occasions: np.ndarray
    kind: np.ndarray  # the kind that gave most of the weight
    lag_s: np.ndarray  # the median
    keys: np.ndarray  # how many distinct keys


def ties_of(actions: Actions, settings: Discovery, lightest: float) -> Ties:
    """The ties that weigh at least `lightest`.

    A co-action weighs (its kind's weight) x (how rare its key is) x (how close in time it is), and a tie is their sum.
    """
    worth = np.array([getattr(settings, f"{kind}_weight") for kind in KINDS], np.float64)
    counted = np.flatnonzero(worth[actions.kind])
    order = counted[np.argsort(actions.key[counted])]
    shared = _on_shared_keys(order, actions.account, actions.time_us, actions.key, actions.kind)
    lags_us = float(settings.max_lag_s * 1e6), float(settings.half_lag_s * 1e6)
    found, weights = _co_actions(shared, worth, float(settings.crowd), *lags_us)
    return Ties(*_totals(found, weights, np.lexsort((found[:, 2], found[:, 1], found[:, 0])), float(lightest)))


@njit(cache=True)
def _on_shared_keys(
    by_key: np.ndarray, account: np.ndarray, time_us: np.ndarray, key: np.ndarray, kind: np.ndarray
) -> np.ndarray:
    """The distinct rows (key, time, account, kind) of the keys that several accounts used, sorted."""
    rows = np.empty((len(by_key), 4), np.int64)
    size = start = 0
    while start < len(by_key):
        end, shared = start + 1, False
        while end < len(by_key) and key[by_key[end]] == key[by_key[start]]:
            shared |= account[by_key[end]] != account[by_key[start]]
            end += 1
        if shared:
            run = sorted([(time_us[at], account[at], kind[at]) for at in by_key[start:end]])
            for at in range(len(run)):
                if at == 0 or run[at][:2] != run[at - 1][:2]:
                    rows[size, 0] = key[by_key[start]]
                    rows[size, 1], rows[size, 2], rows[size, 3] = run[at]
                    size += 1
        start = end
    return rows[:size]


@njit(cache=True)
def _co_actions(
    rows: np.ndarray, worth: np.ndarray, crowd: float, max_lag_us: float, half_lag_us: float
) -> tuple[np.ndarray, np.ndarray]:
    """Rows (first account, second account, later time, lag, key, kind), and their weights."""
    key, time_us, account, kind = rows[:, 0], rows[:, 1], rows[:, 2], rows[:, 3]
    met = []
    start = 0
    while start < len(rows):
        end = start + 1
        while end < len(rows) and key[end] == key[start]:
            end += 1
        value = worth[kind[start]] / (1 + (len(np.unique(account[start:end])) - 2) / crowd)
        while start < end and value >= _NEGLIGIBLE:
            stop = start + 1
            while stop < end and time_us[stop] - time_us[stop - 1] <= max_lag_us:
                stop += 1
            if stop - start > 1:
                for earlier, later in _meetings(account[start:stop]):
                    lag_us = time_us[start + later] - time_us[start + earlier]
                    if lag_us <= max_lag_us:
                        met.append((start + earlier, start + later, value / (1 + lag_us / half_lag_us)))
            start = stop
        start = end

    found, weights = np.empty((len(met), 6), np.int64), np.empty(len(met))
    for at, (earlier, later, weight) in enumerate(met):
        found[at, 0], found[at, 1] = min(account[earlier], account[later]), max(account[earlier], account[later])
        found[at, 2], found[at, 3] = time_us[later], time_us[later] - time_us[earlier]
        found[at, 4], found[at, 5], weights[at] = key[later], kind[later], weight
    return found, weights


@njit(cache=True)
def _meetings(account: np.ndarray) -> list[tuple[int, int]]:
    """Pairs of positions in one burst of actions on a key.

    An action meets those since its account's last, so repeating oneself adds nothing. In a large burst, neighbours in
    time differ from one burst to the next and no tie would build up. So everyone also meets the accounts with the
    lowest hashes, which are the same whenever the same accounts come back.
    """
    pairs = []
    for later in range(1, len(account)):
        for earlier in range(later - 1, max(later - NEIGHBOURS, 0) - 1, -1):
            if account[earlier] == account[later]:
                break
            pairs.append((earlier, later))
    if len(account) > NEIGHBOURS + 1:
        order = np.argsort(account, kind="mergesort")
        firsts = [order[at] for at in range(len(order)) if at == 0 or account[order[at]] != account[order[at - 1]]]
        for rank in range(min(_ANCHORS, len(firsts))):
            for other in firsts[rank + 1 :]:
                if abs(other - firsts[rank]) > NEIGHBOURS:
                    pairs.append((min(other, firsts[rank]), max(other, firsts[rank])))
    return pairs


@njit(cache=True)
def _totals(found: np.ndarray, weights: np.ndarray, order: np.ndarray, lightest: float) -> tuple:
    """Sum each pair's occasions. Two posts often share several keys, so only the best within a minute counts."""
    whole, real = np.empty((5, len(order)), np.int64), np.empty((2, len(order)))
    best, by_kind = np.empty(len(order), np.int64), np.empty(_KIND_COUNT)
    size = at = 0
    while at < len(order):
        first, second = found[order[at], 0], found[order[at], 1]
        count, began_us = 0, 0
        while at < len(order) and found[order[at], 0] == first and found[order[at], 1] == second:
            row = order[at]
            if count == 0 or found[row, 2] - began_us > _OCCASION_US:
                best[count], began_us = row, found[row, 2]
                count += 1
            elif weights[row] > weights[best[count - 1]]:
                best[count - 1] = row
            at += 1
        by_kind[:] = 0
        for row in best[:count]:
            by_kind[found[row, 5]] += weights[row]
        if by_kind.sum() >= lightest:
            whole[0, size], whole[1, size], whole[2, size], whole[3, size] = first, second, count, by_kind.argmax()
            whole[4, size] = len(np.unique(found[:, 4][best[:count]]))
            real[0, size], real[1, size] = by_kind.sum(), np.median(found[:, 3][best[:count]]) / 1e6
            size += 1
    whole, real = whole[:, :size].copy(), real[:, :size].copy()
    return whole[0], whole[1], real[0], whole[2], whole[3], real[1], whole[4]
