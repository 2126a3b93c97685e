"""Rows on their way into the store: a repeat counts once, and an id never changes its content."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from riskweave.errors import Conflict
from riskweave.families.base import Featurizer, Pin
from riskweave.store.store import Transaction
from riskweave.tables.rows import Rows
from riskweave.tables.schema import TABLES

Instance = Mapping[str, Sequence[tuple]]


def conflict(table: str, row: tuple, stored: tuple, where: str) -> Conflict:
    names = (*TABLES[table].names, "a non-standard field")
    differing = ", ".join(name for name, ours, theirs in zip(names, row, stored, strict=True) if ours != theirs)
    return Conflict(
        f"{where}: id {row[0]!r} is already known with other content ({differing}). "
        "Send the same row again, or give a new event a new id."
    )


class Intake:
    """Takes the requests of one transaction, each whole or not at all."""

    def __init__(self, work: Transaction, instances: Iterable[Instance]) -> None:
        self._work = work
        ids: dict[str, list[str]] = defaultdict(list)
        labelled: dict[str, list[str]] = defaultdict(list)
        for instance in instances:
            for table, rows in instance.items():
                if TABLES[table].keyed:
                    ids[table] += [row[0] for row in rows]
            for level, id, *_ in instance.get("labels", ()):
                labelled[level].append(id)
        self.stored = {table: work.events.stored(table, wanted) for table, wanted in ids.items()}
        self._labels = {
            _moment_of(row): row for level, wanted in labelled.items() for row in work.events.labels_of(level, wanted)
        }
        self._taken: dict[tuple[str, str], tuple] = {}
        self._rows: dict[str, list[tuple]] = defaultdict(list)

    def take(self, instances: Sequence[Instance], featurizers: Mapping[str, Featurizer]) -> None:
        """Raises for a request that cannot be taken, which leaves the others as they are."""
        own: dict[tuple[str, str], tuple] = {}
        labels: dict[tuple, tuple] = {}
        pins: dict[str, str] = {}
        for at, instance in enumerate(instances):
            for index, row in enumerate(instance.get("labels", ())):
                if (self._labels.get(_moment_of(row)) or labels.setdefault(_moment_of(row), row))[2] != row[2]:
                    raise Conflict(
                        f"instances[{at}].labels[{index}].label: {row[0]} {row[1]!r} has another label with the same "
                        "known_at. Give a correction a later one."
                    )
            for table, rows in instance.items():
                for index, row in enumerate(rows if TABLES[table].keyed else ()):
                    key = (table, row[0])
                    known = self.stored[table].get(row[0]) or self._taken.get(key) or own.setdefault(key, row)
                    if known != row:
                        raise conflict(table, row, known, f"instances[{at}].{table}[{index}].id")
                for family, featurizer in featurizers.items():
                    featurizer.admit(table, Rows.from_tuples(table, rows), pinner(self._work, family, pins))
        self._taken.update(own)
        self._labels.update(labels)
        for name, value in pins.items():
            self._work.set_note(name, value)
        for instance in instances:
            for table, rows in instance.items():
                self._rows[table] += rows

    def store(self) -> int:
        return sum(self._work.events.add(table, self._rows[table]) for table in TABLES if table in self._rows)


def _moment_of(label: tuple) -> tuple:
    level, id, _, known_at, _, start, end, _ = label
    return level, id, known_at, start, end


def pinner(work: Transaction, family: str, new: dict[str, str]) -> Pin:
    """Pins are notes in the store. Those that it lacks are put in `new`, for the caller to keep or drop."""

    def pin(name: str, value: str) -> str:
        return work.note(f"{family}.{name}") or new.setdefault(f"{family}.{name}", value)

    return pin
