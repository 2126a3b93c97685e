"""One file's cells as they were saved, each row with its place in the file."""

import io
import json
import re
from dataclasses import dataclass, field
from itertools import chain
from types import NoneType
from urllib.parse import unquote

import orjson
import polars as pl

from riskweave.errors import InvalidInput
from riskweave.tables.limits import MAX_EXACT_FLOAT
from riskweave.tables.problems import Problems, quote
from riskweave.tables.spelling import spell

_CHUNK_LINES = 50_000


@dataclass(frozen=True)
class Source:
    name: str
    columns: list[pl.Series]  # a list, since a header may repeat a name
    lines: pl.Series
    unit: str = "line"
    separator: str | None = None  # only a delimited file has one
    not_ids: dict[str, pl.Series] = field(default_factory=dict)  # cells whose JSON type no id has
    notes: list[str] = field(default_factory=list)

    def place(self, row: int) -> str:
        return f"{self.name}, {self.unit} {self.lines[row]}"


def with_partitions(source: Source) -> Source:
    """Add the columns that Spark and Hive keep in folder names, such as `currency=EUR/`."""
    for folder in source.name.split("/")[1:-1]:
        key, is_partition, value = map(unquote, folder.partition("="))
        if is_partition and all(column.name != key for column in source.columns):
            cell = None if value == "__HIVE_DEFAULT_PARTITION__" else value
            source.columns.append(pl.repeat(cell, len(source.lines), dtype=pl.String, eager=True).alias(key))
    return source


def decode(name: str, content: bytes, encoding: str) -> str:
    try:
        return content.decode(encoding).removeprefix("\ufeff")
    except UnicodeError as error:
        line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise InvalidInput(
            f"{name}, line {line}: the text is not {encoding}. Save the file as UTF-8, "
            "or set `encoding` to what it is, such as cp1252 or utf-16."
        ) from None


def read_parquet(name: str, content: bytes) -> Source:
    try:
        frame = pl.read_parquet(io.BytesIO(content))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        cause = str(error).partition("\n")[0]
        raise InvalidInput(f"{name}: not a readable Parquet file ({cause}). Export it again.") from None
    columns = [_decode_binary(column) if column.dtype == pl.Binary else column for column in frame]
    return Source(name, columns, pl.int_range(1, frame.height + 1, eager=True), unit="row")


def _decode_binary(column: pl.Series) -> pl.Series:
    """Older writers do not mark text as text. Real bytes, such as UUIDs, stay bytes."""
    try:
        return column.cast(pl.String)
    except pl.exceptions.PolarsError:
        return column


def read_jsonl(name: str, text: str) -> Source:
    if re.match(r"\s*\[\s*[{\]]", text):
        raise InvalidInput(f"{name}: is one JSON array. Write JSON Lines: one whole object on each line.")
    lines = text.split("\n" if "\n" in text else "\r")
    numbers = [number for number, line in enumerate(lines, 1) if line and not line.isspace()]
    cells: dict[str, list[object]] = {}
    bad: list[str] = []
    for start in range(0, len(numbers), _CHUNK_LINES):
        rows = [_row(name, n, lines[n - 1], bad) for n in numbers[start : start + _CHUNK_LINES]]
        for key in dict.fromkeys(chain.from_iterable(rows)):
            if key not in cells:
                cells[key] = [None] * start
        for key, values in cells.items():
            values += [row.get(key) for row in rows]
    problems = Problems()
    problems.add(bad, len(bad))
    problems.raise_any()

    source = Source(name, [], pl.Series(numbers, dtype=pl.Int64))
    for key, values in cells.items():
        column = _typed(key, values)
        if column is None:
            column = pl.Series(key, [spell(value) for value in values], pl.String)
            source.not_ids[key] = pl.Series([not _may_be_id(value) for value in values])
        source.columns.append(column)
    return source


def _row(name: str, number: int, line: str, bad: list[str]) -> dict[str, object]:
    try:
        row = orjson.loads(_nan_as_null(line) if "NaN" in line else line)
    except orjson.JSONDecodeError as error:
        cause = f"is not valid JSON ({error.msg}, at character {error.pos + 1})"
    else:
        if isinstance(row, dict):
            return row
        cause = "is not a JSON object"
    bad.append(f"{name}, line {number}: {quote(line.strip())} {cause}. Write one whole object on each line.")
    return {}


def _nan_as_null(line: str) -> str:
    """Python's json module writes a missing number as NaN, which is not JSON."""
    try:
        return json.dumps(json.loads(line, parse_constant=lambda word: None if word == "NaN" else float(word)))
    except (ValueError, RecursionError):
        return line


def _typed(key: str, values: list) -> pl.Series | None:
    """The values as a column of their one type; None if they have several."""
    types = set(map(type, values)) - {NoneType}
    if types <= {str}:
        return pl.Series(key, values, pl.String)
    if types == {bool}:
        return pl.Series(key, values, pl.Boolean)
    if types <= {int, float}:
        largest = max((abs(value) for value in values if type(value) is int), default=0)
        if types == {int} and largest < 2**63:
            return pl.Series(key, values, pl.Int64)
        if largest < MAX_EXACT_FLOAT:
            return pl.Series(key, values, pl.Float64)
    return None


def _may_be_id(value: object) -> bool:
    if isinstance(value, float):
        return value.is_integer() and abs(value) < MAX_EXACT_FLOAT
    return type(value) in (str, int, NoneType)
