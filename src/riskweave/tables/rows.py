"""A table's rows as NumPy columns, the form in which features read files and the store alike."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
import orjson
import polars as pl

from riskweave.tables.schema import TABLES

NO_TIME = np.iinfo(np.int64).min


class Rows:
    """Columns are converted when they are first read.

    Times are int64 microseconds (`NO_TIME` if absent), numbers float64 (NaN), and the rest are
    objects (None). A column that the rows lack reads as all None.
    """

    def __init__(self, size: int, load: Callable[[str], np.ndarray]) -> None:
        self._size = size
        self._load = load
        self._columns: dict[str, np.ndarray] = {}

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self._columns:
            self._columns[name] = self._load(name)
        return self._columns[name]

    def take(self, index: np.ndarray) -> "Rows":
        return Rows(len(index), lambda name: self[name][index])

    def at(self, index: np.ndarray) -> "Rows":
        """Like `take`, where -1 stands for a row in which everything is absent."""

        def load(name: str) -> np.ndarray:
            column = self[name]
            absent = {"i": NO_TIME, "f": np.nan}.get(column.dtype.kind)
            return np.append(column, np.array([absent], column.dtype))[index]

        return Rows(len(index), load)

    def adding(self, **columns: np.ndarray) -> "Rows":
        return Rows(self._size, lambda name: columns[name] if name in columns else self[name])

    @classmethod
    def from_frame(cls, frame: pl.DataFrame) -> "Rows":
        def load(name: str) -> np.ndarray:
            if name not in frame.columns:
                return np.full(len(frame), None, object)
            if frame[name].dtype == pl.Datetime:
                return frame[name].dt.epoch("us").fill_null(NO_TIME).to_numpy(writable=True)
            return frame[name].to_numpy(writable=True)

        return cls(len(frame), load)

    @classmethod
    def from_tuples(cls, table: str, rows: Sequence[tuple], trailing: Sequence[str] = ()) -> "Rows":
        """Rows as requests and the store hold them: the schema's columns, then the others as JSON.

        `trailing` names integer columns that follow those.
        """
        schema = TABLES[table]
        width = len(schema.columns)
        others = cache(lambda: [orjson.loads(row[width] or "{}") for row in rows])

        def load(name: str) -> np.ndarray:
            if name in trailing:
                at = width + 1 + trailing.index(name)
                return np.array([row[at] for row in rows], np.int64)
            if name not in schema.names:
                return np.array([fields.get(name) for fields in others()], object)
            at = schema.names.index(name)
            values = [row[at] for row in rows]
            kind = schema.columns[at].kind
            if kind == "time":
                return np.array([NO_TIME if value is None else value for value in values], np.int64)
            return np.array(values, np.float64 if kind == "number" else object)

        return cls(len(rows), load)


def positions(keys: np.ndarray, known: dict[str, int]) -> np.ndarray:
    """Each key's number in `known`, or -1."""
    if not known:
        return np.full(len(keys), -1)
    find = known.get
    return np.fromiter([find(key, -1) for key in keys.tolist()], np.int64, len(keys))


def numbered(keys: np.ndarray) -> dict[str, int]:
    """A number for each distinct key but None, in order of appearance."""
    distinct = dict.fromkeys(keys.tolist())
    distinct.pop(None, None)
    return dict(zip(distinct, range(len(distinct)), strict=True))
