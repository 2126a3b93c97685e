"""Writes frames as Parquet, CSV or JSON Lines. A file appears whole, or not at all."""

import secrets
import tempfile
from pathlib import Path, PurePosixPath
from types import TracebackType
from typing import IO, TYPE_CHECKING, Self

import polars as pl

from riskweave.errors import InvalidInput
from riskweave.tables.folders import is_remote, open_location
from riskweave.tables.spelling import spell_column
from riskweave.tables.spreadsheet import protect

if TYPE_CHECKING:
    from pyarrow.parquet import ParquetWriter

SUFFIXES = (".parquet", ".csv", ".jsonl")


def check_suffix(path: str | Path) -> str:
    """The suffix of a path that can be written. Call it before the work whose result goes there."""
    suffix = PurePosixPath(path).suffix.lower()
    if suffix not in SUFFIXES:
        raise InvalidInput(f"{path}: cannot tell the format. End the name in .parquet, .csv or .jsonl.")
    if not is_remote(path) and Path(path).expanduser().is_dir():
        raise InvalidInput(f"{path}: is a folder. Name a file.")
    return suffix


def make_folder(folder: str | Path) -> None:
    if not is_remote(folder):
        try:
            Path(folder).expanduser().mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise _unwritable(folder, error) from None


def write_frame(frame: pl.DataFrame, path: str | Path) -> None:
    with FrameWriter(path) as writer:
        writer.write(frame)


class FrameWriter:
    """Appends chunks to a hidden file, which takes the path's place when the block ends without an error.

    The first chunk sets the columns and their types. Write an empty frame to get a header with no rows.
    """

    _file: IO[bytes]

    def __init__(self, path: str | Path) -> None:
        self._suffix = check_suffix(path)
        self._path = path if is_remote(path) else Path(path).expanduser()
        folder = self._path.parent if isinstance(self._path, Path) else Path(tempfile.gettempdir())
        self._draft = folder / f".{secrets.token_hex(8)}.partial"
        self._schema: pl.Schema | None = None
        self._parquet: ParquetWriter | None = None

    def __enter__(self) -> Self:
        make_folder(self._draft.parent)
        try:
            self._file = self._draft.open("xb")
        except OSError as error:
            raise _unwritable(self._path, error) from None
        return self

    def write(self, frame: pl.DataFrame) -> None:
        first = self._schema is None
        if self._schema is None:
            self._schema = frame.schema
        elif frame.schema != self._schema:
            frame = pl.concat([pl.DataFrame(schema=self._schema), frame], how="diagonal_relaxed")
            typed = self._suffix == ".parquet"
            if frame.columns != self._schema.names() or (typed and frame.schema != self._schema):
                raise ValueError(f"a chunk with {frame.schema} does not fit the first, with {self._schema}")
        if self._suffix == ".parquet":
            self._write_parquet(frame)
        elif self._suffix == ".csv":
            _as_cells(frame).write_csv(self._file, include_header=first)
        else:
            pl.DataFrame([_with_iso_times(column) for column in frame]).write_ndjson(self._file)

    def _write_parquet(self, frame: pl.DataFrame) -> None:
        from pyarrow.parquet import ParquetWriter  # slow to import, and only needed here

        table = frame.to_arrow()
        if self._parquet is None:
            self._parquet = ParquetWriter(self._file, table.schema, compression="zstd")
        self._parquet.write_table(table)

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        try:
            with self._file:
                if kind is None and self._schema is None and self._suffix == ".parquet":
                    self.write(pl.DataFrame())
                if self._parquet is not None:
                    self._parquet.close()
            if kind is None:
                self._publish()
        except OSError as failure:
            raise _unwritable(self._path, failure) from None
        finally:
            self._draft.unlink(missing_ok=True)

    def _publish(self) -> None:
        if isinstance(self._path, Path):
            self._draft.replace(self._path)
        else:
            system, path = open_location(self._path)
            system.put_file(str(self._draft), path)


def _with_iso_times(column: pl.Series) -> pl.Series:
    """Times in UTC with six decimals, so that one pattern reads them all and they sort as text."""
    if not isinstance(column.dtype, pl.Datetime):
        return column
    return column.dt.convert_time_zone("UTC").dt.to_string("%Y-%m-%dT%H:%M:%S%.6fZ")


def _as_cells(frame: pl.DataFrame) -> pl.DataFrame:
    cells = []
    for column, name in zip(frame, protect(pl.Series(frame.columns, dtype=pl.String)), strict=True):
        if column.dtype.is_nested():
            wrapped = column.alias("v").to_frame().to_struct().struct.json_encode()
            column = wrapped.str.strip_prefix('{"v":').str.strip_suffix("}").replace("null", None)
        elif column.dtype == pl.Datetime:
            column = _with_iso_times(column)
        elif not column.dtype.is_numeric():
            column = protect(spell_column(column))
        cells.append(column.alias(name))
    return pl.DataFrame(cells)


def _unwritable(path: str | Path, error: OSError) -> InvalidInput:
    return InvalidInput(f"{path}: cannot be written ({error.strerror or error}). Choose another place.")
