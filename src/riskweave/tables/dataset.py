"""A data set in memory: every table with the same columns, types and row order, whatever it came from."""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

import numpy as np
import polars as pl
import xxhash

from riskweave.errors import InvalidInput
from riskweave.tables.folders import Folder, is_remote, open_location, stem_of
from riskweave.tables.order import id_key_expr
from riskweave.tables.problems import listing
from riskweave.tables.schema import EVENT_TABLES, TABLES, Table
from riskweave.tables.spelling import spell_column
from riskweave.tables.writing import check_suffix, make_folder, write_frame


class Dataset:
    """Canonical frames by table name: the schema's columns, then the others as text, by name.

    `notes` say what reading left out or found odd. `location` is the folder that the data was read from,
    which a stream's `media` is relative to. Neither is part of the content.
    """

    def __init__(
        self, frames: Mapping[str, pl.DataFrame], notes: Iterable[str] = (), location: str | None = None
    ) -> None:
        self._frames = {
            name: _sort(table_named(name), conform(table_named(name), frame))
            for name, frame in frames.items()
            if frame.height
        }
        self.notes = list(notes)
        self.location = location

    @classmethod
    def _of_canonical(cls, frames: Mapping[str, pl.DataFrame], location: str | None) -> "Dataset":
        dataset = cls({}, location=location)
        dataset._frames = {name: conform(TABLES[name], f) for name, f in frames.items() if f.height}
        return dataset

    @classmethod
    def load(cls, folder: str | Path) -> "Dataset":
        """Reopen the Parquet files of `write`, with no checks."""
        found = Folder.open(folder)
        files = {name: f"{name}.parquet" for name in TABLES if f"{name}.parquet" in found.entries}
        frames = {name: pl.read_parquet(found.read(file)) for name, file in files.items()}
        return cls._of_canonical(frames, found.location)

    def __getitem__(self, name: str) -> pl.DataFrame:
        frame = self._frames.get(name)
        return pl.DataFrame(schema=table_named(name).dtypes) if frame is None else frame

    def __contains__(self, name: str) -> bool:
        return name in self._frames

    def __repr__(self) -> str:
        return f"Dataset({', '.join(f'{name}={self[name].height}' for name in self.names)})"

    @property
    def names(self) -> tuple[str, ...]:
        """The tables that have rows, in the schema's order."""
        return tuple(name for name in TABLES if name in self._frames)

    def fingerprint(self) -> str:
        """A hash of the content. Polars' hashes change between releases, so it is over plain bytes."""
        digest = xxhash.xxh3_128()
        for name in self.names:
            for column in self[name]:
                if column.null_count() < len(column):
                    digest.update(f"{name}\0{column.name}\0{len(column)}\0".encode())
                    for chunk in _plain_bytes(column):
                        digest.update(chunk)
        return digest.hexdigest()

    def before(self, time: datetime) -> "Dataset":
        """The events before `time`, and the labels and groups known before it. No zone means UTC.

        Those with no `known_at` feed no feature, and stay as training targets unless their event is cut.
        """
        time = time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
        frames = {}
        for name, frame in self._frames.items():
            keep = pl.col("time" if "time" in TABLES[name].names else "known_at") < time
            if name == "labels":
                keep = keep.fill_null(~self._about_events_from(time))
            frames[name] = frame.filter(keep.fill_null(True))
        return self._of_canonical(frames, self.location)

    def _about_events_from(self, time: datetime) -> pl.Expr:
        later = (pl.col("start") >= time).fill_null(False)
        if self["labels"]["known_at"].has_nulls():
            for level, name in EVENT_TABLES.items():
                ids = self[name].filter(pl.col("time") >= time)["id"]
                later |= (pl.col("level") == level) & pl.col("id").is_in(ids.implode())
        return later

    def write(self, folder: str | Path, format: Literal["parquet", "csv", "jsonl"] = "parquet") -> None:
        """Write one file per table. Media files are not copied."""
        check_suffix(f"table.{format}")
        files = {name: f"{name}.{format}" for name in self.names}
        make_folder(folder)
        if not is_remote(folder) or open_location(folder)[0].exists(str(folder)):
            found = Folder.open(folder)
            others = [name for name in found.entries if stem_of(name) in TABLES and name not in files.values()]
            if stale := [name for name in others if found.files(name)]:
                raise InvalidInput(
                    f"{folder} already holds {listing(stale)}, which would be read as part of this data set. "
                    "Remove that, or write to an empty folder."
                )
        for name, file in files.items():
            write_frame(self[name], f"{str(folder).rstrip('/')}/{file}")


def table_named(name: str) -> Table:
    if name not in TABLES:
        raise InvalidInput(f"{name!r} is not a table. The tables are {', '.join(TABLES)}.")
    return TABLES[name]


def conform(table: Table, frame: pl.DataFrame) -> pl.DataFrame:
    """The frame with the canonical columns and types, in its own row order."""
    columns = []
    for column in table.columns:
        if column.name in frame.columns:
            cells = frame[column.name]
            columns.append(spell_column(cells) if column.dtype == pl.String else cells.cast(column.dtype))
        elif column.required and frame.height:
            raise InvalidInput(f"{table.name}: the required column {column.name} is missing.")
        else:
            columns.append(pl.Series(column.name, dtype=column.dtype).clear(frame.height))
    others = (spell_column(frame[name]) for name in sorted(set(frame.columns) - set(table.names)))
    return pl.DataFrame([*columns, *(cells for cells in others if cells.null_count() < len(cells))])


def _sort(table: Table, frame: pl.DataFrame) -> pl.DataFrame:
    if table.keyed:
        return frame.sort("time", id_key_expr("id"))
    first = ("level", "id", "known_at", "label") if table.name == "labels" else ()
    names = dict.fromkeys([*first, *frame.columns])  # down, move and up are in alphabetical order
    return frame.sort([name for name in names if frame[name].null_count() < frame.height])


def _plain_bytes(column: pl.Series) -> Iterable[bytes]:
    yield np.packbits(column.is_null().to_numpy()).tobytes()
    present = column.drop_nulls()
    if column.dtype == pl.String:
        yield present.str.len_bytes().to_numpy().astype("<u4").tobytes()
        for start in range(0, len(present), 100_000):
            yield present.slice(start, 100_000).str.join("").item().encode()
    elif column.dtype == pl.Float64:
        yield (present.to_numpy() + 0.0).astype("<f8").tobytes()  # -0.0 is 0.0
    else:
        yield present.to_physical().to_numpy().astype("<i8").tobytes()
