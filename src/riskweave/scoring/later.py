"""Decisions that come later than their request: final scores, and those of each boundary."""

import time
from collections.abc import Sequence

from riskweave.families.base import Clock
from riskweave.features.store_history import ProfileCache, StoreHistory
from riskweave.scoring.decisions import decided
from riskweave.scoring.model import Model
from riskweave.scoring.subjects import periodic_frame
from riskweave.store.store import Store, Transaction
from riskweave.tables.rows import Rows

_AT_ONCE = 256
_QUIET_US = 5_000_000
_TURN_S = 1.0


class LaterWork:
    """A moment has passed once an event from after it has come, or once the wall clock says so and events have
    paused. So a replay of old events is scored in its own time, and live traffic in real time.
    """

    def __init__(self, store: Store, model: Model, clock: Clock, profiles: ProfileCache) -> None:
        self._store, self._model, self._clock, self._profiles = store, model, clock, profiles
        self._family = model.family
        self._boundary_note, self._state_note = f"{self._family.name}.boundary", f"{self._family.name}.state"

    def run(self) -> bool:
        """Do what is due for about a second, and say whether more may be left."""
        deadline = time.monotonic() + _TURN_S
        while self._finals() | self._boundary(score=True):
            if time.monotonic() > deadline:
                return True
        return False

    def skip_loaded(self) -> None:
        """Follow the groups through loaded history, deciding nothing. Live traffic's boundaries are left to `run`."""
        with self._store.reading() as work:
            live = work.decisions.last_served(self._family.name)
        while live is None and self._boundary(score=False):
            pass

    def _passed(self, work: Transaction) -> int:
        """Scored events tell the time while they keep coming, since a client may send the others ahead of them.

        Ask again in the transaction that writes: what looked like a pause may have been a slow request.
        """
        now = time.time_ns() // 1000
        sources: list[Sequence[str]] = [list(self._family.levels.values()), self._clock.tables]
        for tables in sources:
            if now - (work.lookups.last_received(tables) or 0) <= _QUIET_US:
                return min(now, work.lookups.last_time(tables) or 0)
        return now

    def _due(self, work: Transaction, level: str) -> list[str]:
        return work.due.by(self._family.name, level, self._passed(work) - self._clock.wait_us, _AT_ONCE)

    def _finals(self) -> bool:
        done = False
        for name, view in self._family.views.items():
            if not view.waits:
                continue
            with self._store.reading() as work:
                if not self._due(work, view.level):
                    continue
            with self._store.writing("live") as work:  # another replica may have taken them meanwhile
                ids, table = self._due(work, view.level), self._family.levels[view.level]
                subjects = work.events.matching(table, "id", ids)
                if len(subjects):
                    history = StoreHistory(work, self._profiles)
                    work.decisions.add(
                        self._family.name, decided(self._model, name, subjects, history), subjects["time"].tolist()
                    )
                work.due.settle(self._family.name, view.level, ids)
            done = True
        return done

    def _boundary(self, *, score: bool) -> bool:
        """Take the next boundary that has events before it. It is scored from a snapshot, so requests go on."""
        period = self._clock.period_us
        with self._store.reading() as work:
            last = work.note(self._boundary_note)
            first_event = work.lookups.next_time(self._clock.tables, int(last or 0))
            newest = work.lookups.last_time(self._clock.tables) or 0
            passed = self._passed(work) if score else newest
            if first_event is None or (boundary := (first_event // period + 1) * period) > passed:
                return False
            served = work.decisions.last_served(self._family.name) is not None
        if score and not served:
            return False  # loaded history alone asks for no decision
        with self._store.writing("live") as work:
            for entity in self._model.featurizer.entities:
                work.lookups.link(entity.table, entity.column)
        entries = []
        with self._store.reading() as work:
            if score and boundary > self._passed(work):
                return False
            history = StoreHistory(work, self._profiles)
            rows, state = self._clock.at_boundary(history, boundary, work.note(self._state_note))
            for name, some in rows.items() if score else ():
                for chunk in periodic_frame(some).iter_slices(_AT_ONCE):
                    entries += decided(self._model, name, Rows.from_frame(chunk), history)
        with self._store.writing("live") as work:
            if work.note(self._boundary_note) == last and not (score and boundary > self._passed(work)):
                work.decisions.add(self._family.name, entries, [boundary] * len(entries))
                work.set_note(self._boundary_note, str(boundary))
                work.set_note(self._state_note, state)
        return True
