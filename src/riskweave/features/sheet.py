"""A model's inputs, grouped into the signals that reasons speak of."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict


class Signal(BaseModel):
    """Features that tell one thing about an event. Where its sentence is empty, it is not given as a reason."""

    model_config = ConfigDict(frozen=True)

    name: str
    modality: str
    sentence: str  # with {value} and {usual}
    absent: str  # said when there is no value
    needs: tuple[str, ...] = ()  # optional columns or tables, without any of which it is masked
    words: tuple[str, ...] = ()  # if given, values are positions in this list


class Layout(BaseModel):
    """The input schema. Trees read the columns before `tabular`; the rest are an encoder's outputs."""

    model_config = ConfigDict(frozen=True)

    signals: tuple[Signal, ...]
    columns: tuple[str, ...]
    signal_of: tuple[int, ...]
    tabular: int

    def with_gaps(self, values: np.ndarray, share: float, random: np.random.Generator) -> np.ndarray:
        """A copy in which a share of the rows lack one optional source each, as a request may."""
        values = values.copy()
        sources = sorted({source for signal in self.signals for source in signal.needs})
        if sources:
            lacking = np.array([[source in self.signals[at].needs for at in self.signal_of] for source in sources])
            rows = np.flatnonzero(random.random(len(values)) < share)
            gaps = lacking[random.integers(len(sources), size=len(rows)), : values.shape[1]]
            values[rows] = np.where(gaps, np.nan, values[rows])
        return values


@dataclass(frozen=True)
class Inputs:
    """NaN is absent. `shown` and `usual` hold, for each signal, the figures that its reason quotes."""

    values: np.ndarray  # (rows, columns), float32
    shown: np.ndarray  # (rows, signals)
    usual: np.ndarray
    evidence: Callable[[int], dict[str, Any]] | None = None  # of one row, worked out on request

    def take(self, index: np.ndarray) -> "Inputs":
        return Inputs(self.values[index], self.shown[index], self.usual[index])

    def arrays(self) -> dict[str, np.ndarray]:
        return {"values": self.values, "shown": self.shown, "usual": self.usual}

    @staticmethod
    def joined(pieces: Sequence["Inputs"], axis: int = 0) -> "Inputs":
        parts = zip(*(piece.arrays().values() for piece in pieces), strict=True)
        values, shown, usual = (np.concatenate(part, axis) for part in parts)
        return Inputs(values, shown, usual)


@dataclass
class Sheet:
    """Collects features. Filling it for no rows gives the layout, so a feature is defined once."""

    size: int
    _signals: list[Signal] = field(default_factory=list)
    _columns: list[tuple[str, int, np.ndarray | float]] = field(default_factory=list)
    _quoted: list[tuple[np.ndarray | float, np.ndarray | float]] = field(default_factory=list)
    _absent: list[np.ndarray | None] = field(default_factory=list)
    _encoded: int = 0

    def add(
        self,
        signal: Signal,
        features: dict[str, np.ndarray],
        shown: np.ndarray,
        usual: np.ndarray | float = np.nan,
        absent: np.ndarray | None = None,
    ) -> None:
        """Add a signal. All of it is masked in the `absent` rows. With no `usual`, the population's is quoted."""
        self._columns += [(name, len(self._signals), values) for name, values in features.items()]
        self._signals.append(signal)
        self._quoted.append((shown, usual))
        self._absent.append(absent)

    def add_encoded(self, signal: Signal, vectors: np.ndarray) -> None:
        """Add an encoder's output to a signal, after all features."""
        at = self._signals.index(signal)
        self._columns += [(f"{signal.name}_token_{n}", at, column) for n, column in enumerate(vectors.T)]
        self._encoded += vectors.shape[1]

    def layout(self) -> Layout:
        names = _distinct([signal.name for signal in self._signals])
        return Layout(
            signals=tuple(
                one.model_copy(update={"name": name}) for one, name in zip(self._signals, names, strict=True)
            ),
            columns=_distinct([name for name, _, _ in self._columns]),
            signal_of=tuple(signal for _, signal, _ in self._columns),
            tabular=len(self._columns) - self._encoded,
        )

    def inputs(self) -> Inputs:
        absent = np.zeros((len(self._signals), self.size), bool)
        quoted = np.empty((2, len(self._signals), self.size))
        for at, (shown, usual) in enumerate(self._quoted):
            quoted[0, at], quoted[1, at] = shown, usual
            if self._absent[at] is not None:
                absent[at] = self._absent[at]
        values = np.empty((len(self._columns), self.size), np.float32)
        for at, (_, _, column) in enumerate(self._columns):
            values[at] = column
        values[absent[[signal for _, signal, _ in self._columns]] | np.isinf(values)] = np.nan
        quoted[absent | np.isinf(quoted)] = np.nan
        return Inputs(np.ascontiguousarray(values.T), quoted[0].T, quoted[1].T)


def _distinct(names: list[str]) -> tuple[str, ...]:
    """A user's column may be named as one of ours is, and evidence is keyed by name."""
    return tuple(f"{name}#{at}" if name in names[:at] else name for at, name in enumerate(names))
