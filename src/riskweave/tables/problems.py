"""Collects what is wrong with a data set's rows, so that one run reports many of them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice

import polars as pl

from riskweave.errors import InvalidInput

SHOWN = 20


@dataclass(frozen=True)
class Fault:
    """The rows of one column that share a cause. The cause completes `amount "abc" ...`."""

    rows: pl.Series
    cause: str


@dataclass
class Problems:
    count: int = 0
    _causes: list[list[str]] = field(default_factory=list)

    def add(self, messages: Iterable[str], count: int) -> None:
        """Record `count` problems of one cause. Only the first messages are drawn."""
        if count:
            self.count += count
            self._causes.append(list(islice(messages, SHOWN)))

    def raise_any(self) -> None:
        if not self.count:
            return
        # Causes take turns, so that one bad column does not hide the others.
        turns = sorted((turn, cause) for cause, found in enumerate(self._causes) for turn in range(len(found)))
        lines = [self._causes[cause][turn] for turn, cause in sorted(turns[:SHOWN], key=lambda pair: pair[1])]
        if self.count > len(lines):
            lines.append(f"... and {self.count - len(lines):,} more, {self.count:,} problems in all.")
        raise InvalidInput("\n".join(lines))


def quote(value: object) -> str:
    """A user's value for a message: short, on one line, and with no control characters."""
    text = str(value)
    text = text if len(text) <= 60 else text[:57] + "..."
    return '"' + "".join(char if char.isprintable() else repr(char)[1:-1] for char in text) + '"'


def listing(values: Iterable[object], most: int = 12) -> str:
    shown = [quote(value) for value in islice(values, most + 1)]
    return ", ".join(shown[:most]) + (", ..." if len(shown) > most else "")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
