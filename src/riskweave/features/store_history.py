"""The history of live traffic: profiles from Feast, and from the store what has arrived since."""

from collections import OrderedDict
from collections.abc import Callable, Sequence

import numpy as np

from riskweave.features.ledger import BEFORE_TIES
from riskweave.features.ledger import table as stacked
from riskweave.features.profiles import NOTHING, Arrivals, Entity, Past, Profile
from riskweave.features.windows import MINUTE
from riskweave.store.events import EventLog
from riskweave.tables.order import id_key
from riskweave.tables.rows import Rows, numbered, positions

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

    def __init__(self, log: EventLog, cache: ProfileCache) -> None:
        self._log = log
        self._cache = cache

    def rows(self, table: str, column: str, keys: Sequence[str]) -> Rows:
        return self._log.matching(table, column, keys)

    def past(self, entity: Entity, keys: np.ndarray, table: str, subjects: Rows) -> Past:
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
        events, labelled, labels = self._log.since(entity.table, entity.column, entity.level, list(known), after)
        ordered = sorted({*events["id"].tolist(), *ids}, key=id_key)
        ranks = dict(zip(ordered, range(len(ordered)), strict=True))
        added = {"@entity": positions(events[entity.column], known), "@rank": positions(events["id"], ranks)}
        arrivals = Arrivals(events.adding(**added), labelled, labels)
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
            settled = _settled(events["@arrival"][own], events["time"][own], earliest[at], self._log.committed)
            if (events["@touched"][number == at] <= settled).sum() > limit // 2:
                upto[at] = settled
        if moved := np.flatnonzero(upto > after).tolist():
            keys, folded = list(known), entity.fold(profiles, arrivals, upto, self)
            for at in moved:
                owned = tuple(rows.copy() for rows in folded[at].ledgers)
                self._cache.put(entity, keys[at], Profile(folded[at].arrival, folded[at].cutoff, owned))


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
