"""The profile of an account, counterparty, device or other entity: what each of its events adds."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from riskweave.families.payments.features.money import Money, log_amount
from riskweave.features.ledger import MEASURES, Ledger, Span, Totals, fixed, table
from riskweave.features.outcomes import outcomes
from riskweave.features.profiles import Entity, History, LedgerKind, Tail
from riskweave.features.sightings import Sightings, sighting_rows
from riskweave.features.windows import DAY
from riskweave.tables.rows import Rows, numbered, positions

LATEST_EVENTS = 16
LATEST_OUTCOMES = 48

# Each measure, and the unit in which it is stored.
_TIMING = {"count": 1.0, "sine": 1e-6, "cosine": 1e-6}
_AMOUNTS = {"priced": 1.0, "amount": 1e-4, "log": 1e-6, "log_squared": 1e-6}
_ACTIVITY = {**_TIMING, **_AMOUNTS, "failed": 1.0}
_OUTCOMES = {
    f"{outcome}_{name}": unit for name, unit in {"count": 1.0, **_AMOUNTS}.items() for outcome in ("genuine", "fraud")
}


@dataclass(frozen=True)
class EventEntity(Entity):
    column: str
    sighted: tuple[tuple[str, str], ...]  # columns whose values it remembers, and for how long
    normal_after: int | None
    money: Money | None  # None for sessions
    failed_statuses: tuple[str, ...]

    @cached_property
    def kinds(self) -> Mapping[str, LedgerKind]:
        return {
            "activity": Totals(LATEST_EVENTS),
            "outcomes": Totals(LATEST_OUTCOMES),
            **{f"seen_{column}": Sightings(horizon) for column, horizon in self.sighted},
        }

    def facts(self, tail: Tail, history: History) -> Mapping[str, np.ndarray]:
        events = tail.events
        angle = day_angle(events["time"])
        timing = [np.ones(len(events), np.int64), fixed(np.sin(angle), 1e-6), fixed(np.cos(angle), 1e-6)]
        amounts = self._amounts(events, self.money) if self.money else []
        failed = [self._failed(events)] if self.money else []
        activity = table(events["@entity"], events["time"], events["@rank"], *timing, *amounts, *failed)
        return {
            "activity": activity[tail.fresh],
            "outcomes": outcomes(tail, self.normal_after).rows(tail, *amounts),
            **{f"seen_{column}": sighting_rows(tail.new, column) for column, _ in self.sighted},
        }

    @staticmethod
    def _amounts(events: Rows, money: Money) -> list[np.ndarray]:
        amount = money.amounts(events).clip(-1e12, 1e12)
        log = log_amount(amount)
        measures = (np.isfinite(amount), amount, log, log**2)
        return [fixed(measure, unit) for measure, unit in zip(measures, _AMOUNTS.values(), strict=True)]

    def _failed(self, events: Rows) -> np.ndarray:
        statuses = numbered(events["status"])
        failed = [status.lower() in self.failed_statuses for status in statuses]
        return np.array([*failed, False])[positions(events["status"], statuses)]


def day_angle(times: np.ndarray) -> np.ndarray:
    return times % DAY * (2 * np.pi / DAY)


class Measured:
    """A ledger's totals for some subjects, by window and measure: `measured["1h"]["count"]`."""

    def __init__(self, ledger: Ledger, queries: np.ndarray, units: Mapping[str, float]) -> None:
        self.ledger = ledger
        self.span: Span = ledger.locate(queries)
        self._units = dict(list(units.items())[: ledger.rows.shape[1] - MEASURES])
        self._totals: dict[str, dict[str, np.ndarray]] = {}

    def __getitem__(self, window: str) -> dict[str, np.ndarray]:
        if window not in self._totals:
            totals = self.ledger.totals(self.span, window, list(self._units.values()))
            self._totals[window] = dict(zip(self._units, totals, strict=True))
        return self._totals[window]

    def latest(self, measure: str) -> np.ndarray:
        column = MEASURES + list(self._units).index(measure)
        return self.ledger.latest(self.span, LATEST_EVENTS, column) * self._units[measure]


def activity_of(ledgers: Mapping[str, Ledger], queries: np.ndarray) -> Measured:
    return Measured(ledgers["activity"], queries, _ACTIVITY)


def outcomes_of(ledgers: Mapping[str, Ledger], queries: np.ndarray) -> Measured:
    return Measured(ledgers["outcomes"], queries, _OUTCOMES)
