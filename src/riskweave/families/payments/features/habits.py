"""How far a session's touch and motion are from the account's own earlier sessions.

Everything here is a comparison within one account, so it works for accounts that training never saw.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numba import njit

from riskweave.families.payments import explain
from riskweave.families.payments.features.readings import MOTION_TRAITS, TOUCH_TRAITS, Sequences, sequences
from riskweave.families.payments.schema import Schema
from riskweave.features.ledger import MEASURES, RANK, TIME, Ledger, Totals, fixed, table
from riskweave.features.outcomes import outcomes, standing
from riskweave.features.profiles import Entity, History, LedgerKind, Past, Tail
from riskweave.features.sheet import Sheet
from riskweave.features.sightings import hashed

VIEWS = ("touch", "motion", "handling")  # the last joins the other two
_TRAITS = len(TOUCH_TRAITS) + len(MOTION_TRAITS)
_MEASURES = ("sessions", "nearest", "near", "centre", "spread", "near_genuine", "nearest_fraud")
_NEAR = 5
_UNIT = 1e-4
_ABSENT = -(2**40)
_SESSION = MEASURES

# A session's views: (sessions, views, embedding), of unit length, NaN where a view has no readings.
Embed = Callable[[Sequences], np.ndarray]


class HabitLedger(Ledger):
    @cached_property
    def vectors(self) -> np.ndarray:
        stored = self.rows[:, _SESSION + 1 :]
        return np.where(stored == _ABSENT, np.nan, stored * _UNIT).astype(np.float32)


@dataclass(frozen=True)
class _Habits(Totals):
    def open(self, rows: np.ndarray) -> Ledger:
        return HabitLedger(rows)


@dataclass(frozen=True)
class HabitEntity(Entity):
    sessions: int
    normal_after: int | None
    encoder: str  # its hash
    schema: Schema = field(repr=False)
    embed: Embed = field(repr=False)

    @cached_property
    def kinds(self) -> Mapping[str, LedgerKind]:
        return {
            "habits": _Habits(self.sessions, merge=False),
            "outcomes": Totals(2 * self.sessions, merge=False),
        }

    def facts(self, tail: Tail, history: History) -> Mapping[str, np.ndarray]:
        new = tail.new
        read = sequences(history, new["id"], new["time"], self.schema)
        vectors = _vectors(read, self.embed(read))
        stored = np.where(np.isnan(vectors), _ABSENT, fixed(vectors.clip(-1e7, 1e7), _UNIT))
        rows = np.hstack([table(new["@entity"], new["time"], new["@rank"], hashed(new["id"])), stored])
        return {
            "habits": rows[read.touched | read.moved],
            "outcomes": outcomes(tail, self.normal_after).rows(tail),
        }

    def add_features(self, sheet: Sheet, past: Past, sessions: np.ndarray, read: Sequences, views: np.ndarray) -> None:
        habits, verdicts = past.ledgers["habits"], past.ledgers["outcomes"]
        own = _vectors(read, views)
        distances, usual, spread = _compare(
            own,
            hashed(sessions),
            habits.rows,
            habits.vectors,
            table(*habits.locate(past.queries).latest(self.sessions)),
            verdicts.rows,
            table(*verdicts.locate(past.strictly_before).latest(2 * self.sessions)),
        )
        read_by_model = {"touch": self.schema.strokes, "motion": self.schema.motion_steps}
        read_by_model["handling"] = min(read_by_model.values())
        absent = {"touch": ~read.touched, "motion": ~read.moved, "handling": ~read.touched}
        for at, view in enumerate(VIEWS):
            if read_by_model[view]:
                found = dict(zip(_MEASURES, distances[:, at].T, strict=True))
                found["excess"] = found["centre"] / (found["spread"] + 0.05)
                features = {f"{view}_habit_{name}": values for name, values in found.items()}
                sheet.add(explain.HABITS[view], features, found["centre"], found["spread"], absent[view])
        for at, trait in enumerate((*TOUCH_TRAITS, *MOTION_TRAITS)):
            view = "touch" if trait in TOUCH_TRAITS else "motion"
            if read_by_model[view]:
                deviation = (own[:, at] - usual[:, at]) / (spread[:, at] + 0.02 * np.abs(usual[:, at]) + _UNIT)
                features = {trait: own[:, at], f"{trait}_deviation": deviation}
                sheet.add(explain.TRAITS[trait], features, own[:, at], usual[:, at], absent[view])


def _vectors(read: Sequences, views: np.ndarray) -> np.ndarray:
    flat = views.reshape(len(views), views.shape[1] * views.shape[2])
    return np.hstack([read.traits(), flat]).astype(np.float32)


@njit(cache=True)
def _compare(
    own: np.ndarray,
    session: np.ndarray,
    rows: np.ndarray,
    vectors: np.ndarray,
    ranges: np.ndarray,
    verdicts: np.ndarray,
    verdict_ranges: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each view's _MEASURES, and each trait's mean and spread, over earlier sessions not known as fraud."""
    size = (own.shape[1] - _TRAITS) // len(VIEWS)
    distances = np.full((len(own), len(VIEWS), len(_MEASURES)), np.nan)
    usual, spread = np.full((len(own), _TRAITS), np.nan), np.full((len(own), _TRAITS), np.nan)
    for at in range(len(own)):
        if session[at] == 0:
            continue
        first, end = ranges[at]
        times = rows[first:end, TIME]
        label = np.full(end - first, -1)  # -1 unknown, 0 genuine, 1 fraud, 2 the session itself
        for rank in standing(verdicts[verdict_ranges[at, 0] : verdict_ranges[at, 1], RANK]):
            for row in range(np.searchsorted(times, rank >> 2), np.searchsorted(times, rank >> 2, "right")):
                label[row] = max(label[row], rank & 1)
        label[rows[first:end, _SESSION] == session[at]] = 2
        for trait in range(_TRAITS):
            count, total, squares = 0, 0.0, 0.0
            for row in range(end - first):
                value = np.float64(vectors[first + row, trait])
                if label[row] < 1 and not np.isnan(value):
                    count, total, squares = count + 1, total + value, squares + value * value
            if count > 1:
                usual[at, trait] = total / count
                spread[at, trait] = np.sqrt(max(squares - total * total / count, 0.0) / (count - 1))
        for view in range(len(VIEWS)):
            low = _TRAITS + view * size
            if not np.isnan(own[at, low]):
                _measure(own[at, low : low + size], vectors[first:end], low, label, distances[at, view])
    return distances, usual, spread


@njit(cache=True)
def _measure(own: np.ndarray, vectors: np.ndarray, low: int, label: np.ndarray, out: np.ndarray) -> None:
    near, near_genuine = np.full(_NEAR, np.inf), np.full(_NEAR, np.inf)
    total, count, nearest_fraud = np.zeros(len(own)), 0, np.inf
    for row in range(len(vectors)):
        if label[row] == 2 or np.isnan(vectors[row, low]):
            continue
        distance = 0.0
        for column in range(len(own)):
            distance += (vectors[row, low + column] - own[column]) ** 2
        if label[row] == 1:
            nearest_fraud = min(nearest_fraud, distance)
            continue
        count += 1
        for column in range(len(own)):
            total[column] += vectors[row, low + column]
        _keep_smallest(near, distance)
        if label[row] == 0:
            _keep_smallest(near_genuine, distance)
    out[0], out[6] = count, nearest_fraud
    if count:
        centre = total / count
        out[1], out[2] = near[0], near[: min(count, _NEAR)].mean()
        out[3], out[5] = ((own - centre) ** 2).sum(), near_genuine.mean()
        if count > 1:  # what `centre` would be for one more session like the others
            out[4] = max(1 - (centre**2).sum(), 0.0) * (count + 1) / (count - 1)


@njit(cache=True)
def _keep_smallest(smallest: np.ndarray, value: float) -> None:
    if value < smallest[-1]:
        for at in range(len(smallest)):
            if value < smallest[at]:
                smallest[at], value = value, smallest[at]
