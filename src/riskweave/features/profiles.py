"""Profiles: an entity's compacted ledgers, and how they combine with what has arrived since."""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import xxhash

from riskweave.features.ledger import BEFORE_TIES, ENTITY, RANK, TIME, Ledger
from riskweave.features.timeline import Moments, Nearest
from riskweave.store.links import Column
from riskweave.tables.rows import NO_TIME, Rows

PROFILE_FORMAT = 1


@dataclass(frozen=True)
class Profile:
    """Everything about one entity that arrived up to `arrival`. All its events precede `cutoff`."""

    arrival: int
    cutoff: int
    ledgers: tuple[np.ndarray, ...]

    def to_bytes(self) -> bytes:
        shapes = [size for rows in self.ledgers for size in rows.shape]
        header = np.array([self.arrival, self.cutoff, len(self.ledgers), *shapes], np.int64)
        columns = [np.diff(rows, axis=0, prepend=0).T.ravel() for rows in self.ledgers]
        return zlib.compress(np.concatenate([header, *columns]).astype("<i8").tobytes(), 1)

    @classmethod
    def from_bytes(cls, data: bytes) -> "Profile":
        numbers = np.frombuffer(zlib.decompress(data), "<i8")
        arrival, cutoff, count = numbers[:3].tolist()
        at, ledgers = 3 + 2 * count, []
        for length, width in numbers[3:at].reshape(count, 2).tolist():
            ledgers.append(numbers[at : at + length * width].reshape(width, length).cumsum(axis=1).T)
            at += length * width
        return cls(arrival, cutoff, tuple(ledgers))


NOTHING = Profile(NO_TIME, NO_TIME, ())


@dataclass(frozen=True)
class TailLabels:
    """Every dated label of the tail's events, sorted by (event, known, fraud)."""

    event: np.ndarray
    known: np.ndarray
    fraud: np.ndarray
    fresh: np.ndarray


@dataclass(frozen=True)
class Tail:
    """The events that profiles lack (`fresh`), and the older ones that have a fresh label.

    Events carry `@entity`, the position of their profile, and `@rank`.
    """

    events: Rows
    fresh: np.ndarray
    labels: TailLabels

    @cached_property
    def new(self) -> Rows:
        return self.events if self.fresh.all() else self.events.take(np.flatnonzero(self.fresh))


@dataclass(frozen=True)
class Arrivals:
    """Events and their labels, each with its place in the order of arrival."""

    events: Rows  # with @entity, @rank and @arrival
    labelled: np.ndarray  # for each label, a position in `events`
    labels: Rows  # with @arrival

    def between(self, after: np.ndarray, upto: np.ndarray | None = None) -> Tail:
        """What arrived after each entity's `after`, and no later than its `upto`."""
        entity, arrival = self.events["@entity"], self.events["@arrival"]
        known, fraud = self.labels["known_at"], self.labels["label"] == 1
        order = np.lexsort((fraud, known, self.labelled))
        event = self.labelled[order]
        labelled = np.maximum(self.labels["@arrival"][order], arrival[event])
        fresh, fresh_label = arrival > after[entity], labelled > after[entity[event]]
        wanted = known[order] != NO_TIME
        if upto is not None:
            fresh &= arrival <= upto[entity]
            wanted &= labelled <= upto[entity[event]]
        order = order[wanted]
        return Tail(self.events, fresh, TailLabels(event[wanted], known[order], fraud[order], fresh_label[wanted]))


class LedgerKind(Protocol):
    def open(self, rows: np.ndarray) -> Ledger: ...

    def compact(self, ledger: Any, cutoffs: np.ndarray) -> np.ndarray: ...


@dataclass(frozen=True)
class Past:
    """An entity's ledgers, and where in them each subject stands."""

    ledgers: Mapping[str, Any]
    queries: np.ndarray

    @property
    def absent(self) -> np.ndarray:
        return self.queries[:, ENTITY] < 0

    @property
    def times(self) -> np.ndarray:
        return self.queries[:, TIME]

    def later(self, times: np.ndarray) -> np.ndarray:
        """Queries that see all before these times, where they are after the subjects' own."""
        moved = np.stack([self.queries[:, ENTITY], times, np.full(len(times), BEFORE_TIES)], axis=1)
        return np.where((times > self.times)[:, None], moved, self.queries)

    @cached_property
    def strictly_before(self) -> np.ndarray:
        queries = self.queries.copy()
        queries[:, RANK] = BEFORE_TIES
        return queries


class History(Protocol):
    """Where features look things up: a data set, or the store and Feast."""

    def rows(self, table: str, column: str, keys: Sequence[str]) -> Rows:
        """The rows whose column is one of the keys, in no stated order."""

    def past(self, entity: "Entity", keys: np.ndarray, table: str, subjects: Rows) -> Past:
        """The ledgers for each subject's key, which may be None. Subjects are rows of `table`."""

    def nearest(self, table: str, column: Column, moments: Moments, before: int, after: int = 0) -> Nearest:
        """Each key's events on either side of its moment."""

    def between(self, table: str, start: int, end: int) -> Rows:
        """The events from `start` until just before `end`, in no stated order."""

    def whole(self, table: str) -> Rows:
        """All of a small table."""

    @property
    def live(self) -> bool:
        """Whether the subjects are happening now."""


@dataclass(frozen=True)
class Entity(ABC):
    """A kind of profile: the events of `table`, grouped by `column`. Its fields are its definition."""

    name: str
    table: str
    column: Column
    level: str | None  # whose labels it reads
    has_readings: bool  # whether it reads the rows of other tables that belong to its events

    @cached_property
    def key(self) -> str:
        return f"{self.name}_{xxhash.xxh3_64_hexdigest(f'{PROFILE_FORMAT}{self!r}{self.kinds!r}'.encode())[:10]}"

    @property
    @abstractmethod
    def kinds(self) -> Mapping[str, LedgerKind]:
        """Its ledgers, by name."""

    @abstractmethod
    def facts(self, tail: Tail, history: History) -> Mapping[str, np.ndarray]:
        """The rows that the tail adds to each ledger."""

    def ledgers(self, profiles: Sequence[Profile], tail: Tail, history: History) -> dict[str, Ledger]:
        facts = self.facts(tail, history)
        held = [at for at, profile in enumerate(profiles) if profile.ledgers]
        ledgers = {}
        for slot, (name, kind) in enumerate(self.kinds.items()):
            rows = facts[name]
            if held:
                parts = [profiles[at].ledgers[slot] for at in held]
                rows = np.concatenate([*parts, rows], out=_room(parts, rows))
                owners = np.repeat(held, [len(part) for part in parts])
                rows[: len(owners), ENTITY] = owners
            ledgers[name] = kind.open(rows)
        return ledgers

    def fold(
        self,
        profiles: Sequence[Profile],
        arrivals: Arrivals,
        upto: np.ndarray,
        history: History,
    ) -> list[Profile]:
        """Each profile, brought forward to its arrival `upto`."""
        tail = arrivals.between(np.array([profile.arrival for profile in profiles], np.int64), upto)
        cutoffs = np.array([max(profile.cutoff, 0) for profile in profiles], np.int64)
        np.maximum.at(cutoffs, tail.new["@entity"], tail.new["time"] + 1)
        parts = []
        for name, ledger in self.ledgers(profiles, tail, history).items():
            rows = self.kinds[name].compact(ledger, cutoffs)
            parts.append(np.split(rows, np.searchsorted(rows[:, ENTITY], np.arange(1, len(profiles)))))
        return [
            Profile(arrival, cutoff, tuple(part[at] for part in parts))
            for at, (arrival, cutoff) in enumerate(zip(upto.tolist(), cutoffs.tolist(), strict=True))
        ]


def _room(parts: list[np.ndarray], rows: np.ndarray) -> np.ndarray:
    """Row-major whatever the parts are, so that kernels are compiled for one layout."""
    return np.empty((sum(map(len, parts)) + len(rows), rows.shape[1]), np.int64)
