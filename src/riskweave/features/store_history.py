"""The history of live traffic: profiles from Feast, and from the store what has arrived since."""

from collections import OrderedDict
from collections.abc import Callable, Sequence

import numpy as np

from riskweave.features.ledger import BEFORE_TIES, Ledger
from riskweave.features.ledger import table as stacked
from riskweave.features.profiles import NOTHING, Arrivals, Entity, Past, Profile
from riskweave.features.timeline import Moments, Nearest, nearest
from riskweave.features.windows import MINUTE
from riskweave.store.links import Column
from riskweave.store.store import Transaction
from riskweave.tables.order import id_key
from riskweave.tables.rows import Rows, numbered, positions
from riskweave.tables.schema import TABLES

_LONG_TAIL = 48  # events of one entity, past which they are folded into its cached profile
_LONG_TAIL_WITH_READINGS = 3  # each of those is dozens of rows, and a pass through an encoder
_UNSETTLED = 256  # at most this many of the last minute's events stay out of a fold
_ENTRY_BYTES = 600


class ProfileCache:
    """Recently read profiles. An old one is never wrong, only slower, so none has to be invalidated."""

    def __init__(self, fetch: Callable[[Entity, list[str]], list[Profile]], limit_bytes: int = 1 << 29) -> None:
        self._fetch = fetch
        self._room = limit_bytes
        self._profiles: OrderedDict[tuple[str, str], Profile] = OrderedDict()

    def get(self, entity: Entity, keys: list[str]) -> list[Profile]:
        found = {key: self._profiles.get((entity.key, key)) for key in keys}
        if missing := [key for key, profile in found.items() if profile is None]:
            found.update(zip(missing, self._fetch(entity, missing), strict=True))
            for key in missing:
                self.put(entity, key, found[key] or NOTHING)
        return [found[key] or NOTHING for key in keys]

    def put(self, entity: Entity, key: str, profile: Profile) -> None:
        if replaced := self._profiles.pop((entity.key, key), None):
            self._room += _size(replaced)
        self._profiles[entity.key, key] = profile
        self._room -= _size(profile)
        while self._room < 0:
            self._room += _size(self._profiles.popitem(last=False)[1])

    def clear(self) -> None:
        self._room += sum(map(_size, self._profiles.values()))
        self._profiles.clear()


def _size(profile: Profile) -> int:
    return _ENTRY_BYTES + sum(rows.nbytes for rows in profile.ledgers)


class StoreHistory:
    """Reads within one transaction of the store."""

    live = True

    def __init__(self, work: Transaction, cache: ProfileCache) -> None:
        self._events, self._lookups = work.events, work.lookups
        self._cache = cache

    def rows(self, table: str, column: str, keys: Sequence[str]) -> Rows:
        return self._events.matching(table, column, keys)

    def between(self, table: str, start: int, end: int) -> Rows:
        return self._lookups.between(table, start, end)

    def whole(self, table: str) -> Rows:
        return self._lookups.whole(table)

    def nearest(self, table: str, column: Column, moments: Moments, before: int, after: int = 0) -> Nearest:
        self._lookups.link(table, column)
        known = numbered(moments.keys)
        wanted = zip(moments.keys.tolist(), moments.time.tolist(), moments.until.tolist(), strict=True)
        found = self._lookups.around(table, column, [one for one in wanted if one[0] is not None], before, after)
        rows = Rows.from_tuples(table, found)
        own = np.full(len(moments.keys), BEFORE_TIES)
        if TABLES[table].keyed:
            ranks = _ranks(rows["id"], () if moments.events is None else moments.events["id"])
            rank = positions(rows["id"], ranks)
            own = own if moments.events is None else positions(moments.events["id"], ranks)
        else:
            content = [["" if value is None else value for value in row] for row in found]
            rank = np.argsort(sorted(range(len(found)), key=content.__getitem__))
        entity = np.array([known[row[-1]] for row in found], np.int64)
        ledger = Ledger(stacked(entity, rows["time"], rank, np.arange(len(found))))
        return nearest(
            ledger, rows, stacked(positions(moments.keys, known), moments.time, own), moments.until, before, after
        )

    def past(self, entity: Entity, keys: np.ndarray, table: str, subjects: Rows) -> Past:
        self._lookups.link(entity.table, entity.column)
        known = numbered(keys)
        number, time = positions(keys, known), subjects["time"]
        earliest = np.full(len(known) + 1, np.iinfo(np.int64).max)  # the last takes subjects with no key
        np.minimum.at(earliest, number, time)
        profiles = [
            profile if profile.cutoff <= start else NOTHING
            for profile, start in zip(self._cache.get(entity, list(known)), earliest.tolist(), strict=False)
        ]
        same_table = table == entity.table
        profiles, arrivals, ranks = self.catch_up(entity, known, profiles, subjects["id"] if same_table else ())
        ledgers = entity.ledgers(profiles, arrivals.between(_arrivals_of(profiles)), self)
        self._shorten(entity, known, profiles, arrivals, earliest)
        rank = positions(subjects["id"], ranks) if same_table else np.full(len(keys), BEFORE_TIES)
        return Past(ledgers, stacked(number, time, rank))

    def catch_up(
        self,
        entity: Entity,
        known: dict[str, int],
        profiles: list[Profile],
        ids: Sequence[str] | np.ndarray = (),
    ) -> tuple[list[Profile], Arrivals, dict[str, int]]:
        """What each profile lacks, and a rank for its events' ids and for `ids`.

        A profile that cannot take what has arrived is set aside, and its entity is read whole.
        """
        after = _arrivals_of(profiles)
        events, labelled, labels = self._lookups.since(entity.table, entity.column, entity.level, list(known), after)
        ranks = _ranks(events["id"], ids)
        arrivals = Arrivals(events.adding(**{"@rank": positions(events["id"], ranks)}), labelled, labels)
        if outdated := _outdated(entity, profiles, after, arrivals):
            profiles = [NOTHING if at in outdated else profile for at, profile in enumerate(profiles)]
            return self.catch_up(entity, known, profiles, ids)
        return profiles, arrivals, ranks

    def _shorten(
        self,
        entity: Entity,
        known: dict[str, int],
        profiles: list[Profile],
        arrivals: Arrivals,
        earliest: np.ndarray,
    ) -> None:
        """Fold long tails into the cache, so that a busy entity costs no more than a quiet one."""
        events = arrivals.events
        number = events["@entity"]
        limit = _LONG_TAIL_WITH_READINGS if entity.has_readings else _LONG_TAIL
        long = np.flatnonzero(np.bincount(number) > limit).tolist()
        if not long:
            return
        after = _arrivals_of(profiles)
        upto = after.copy()
        for at in long:
            own = np.flatnonzero((number == at) & (events["@arrival"] > after[at]))
            settled = _settled(events["@arrival"][own], events["time"][own], earliest[at], self._lookups.committed)
            if (events["@touched"][number == at] <= settled).sum() > limit // 2:
                upto[at] = settled
        if moved := np.flatnonzero(upto > after).tolist():
            keys, folded = list(known), entity.fold(profiles, arrivals, upto, self)
            for at in moved:
                owned = tuple(rows.copy() for rows in folded[at].ledgers)
                self._cache.put(entity, keys[at], Profile(folded[at].arrival, folded[at].cutoff, owned))


def _ranks(stored: np.ndarray, others: Sequence[str] | np.ndarray) -> dict[str, int]:
    ordered = sorted({*stored.tolist(), *others}, key=id_key)
    return dict(zip(ordered, range(len(ordered)), strict=True))


def _arrivals_of(profiles: list[Profile]) -> np.ndarray:
    return np.array([profile.arrival for profile in profiles], np.int64)


def _outdated(entity: Entity, profiles: list[Profile], after: np.ndarray, arrivals: Arrivals) -> set[int]:
    """Profiles that something has arrived behind: a late event or reading, or a backdated correction."""
    events = arrivals.events
    number = events["@entity"]
    tail = arrivals.between(after)
    cutoffs = np.array([profile.cutoff for profile in profiles], np.int64)
    behind = tail.fresh & (events["time"] < cutoffs[number])
    if entity.has_readings:
        behind |= ~tail.fresh & (events["@revised"] > after[number])
    event, fresh = tail.labels.event, tail.labels.fresh
    behind[event[1:][(event[1:] == event[:-1]) & fresh[:-1] & ~fresh[1:]]] = True
    return set(number[behind].tolist())


def _settled(arrival: np.ndarray, time: np.ndarray, subject_time: int, committed: int) -> int:
    """The latest arrival up to which all events are older than everything that came after.

    The newest events are left out, since their neighbours in time may still be on their way.
    """
    recent = np.sort(time[time < subject_time])[-_UNSETTLED:]
    limit = subject_time - MINUTE
    if len(recent) == _UNSETTLED:
        limit = max(limit, recent[0])
    order = np.argsort(arrival, kind="stable")
    arrival, time = np.append(arrival[order], committed + 1), np.append(time[order], limit)
    oldest_after = np.minimum.accumulate(time[::-1])[::-1]
    clean = (np.maximum.accumulate(time)[:-1] < oldest_after[1:]) & (arrival[:-1] < arrival[1:])
    return min(int(arrival[np.flatnonzero(np.append(True, clean))[-1]]) - 1, committed)
