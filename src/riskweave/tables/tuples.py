"""Rows as plain tuples, the form that requests and the store use, to and from canonical frames.

A tuple has the schema's columns in order (times as microseconds since the epoch), then the other fields as
JSON text with sorted keys, or None.
"""

from collections.abc import Iterator, Sequence
from itertools import chain
from operator import itemgetter

import orjson
import polars as pl

from riskweave.tables.dataset import conform, table_named

_CHUNK_ROWS = 65_536


def to_tuples(table: str, frame: pl.DataFrame) -> Iterator[tuple]:
    """The frame's rows, in its order."""
    schema = table_named(table)
    width = len(schema.names)
    for chunk in conform(schema, frame).iter_slices(_CHUNK_ROWS):
        columns = chunk.get_columns()
        standard = (column.to_physical().to_list() for column in columns[:width])
        yield from zip(*standard, _encode(columns[width:], chunk.height), strict=True)


def to_frame(table: str, rows: Sequence[tuple]) -> pl.DataFrame:
    """A frame with the canonical columns, in the rows' order. `Dataset` sorts it."""
    columns = []
    for index, column in enumerate(table_named(table).columns):
        values = list(map(itemgetter(index), rows))
        if column.kind == "time":
            columns.append(pl.Series(column.name, values, pl.Int64).cast(column.dtype))
        else:
            columns.append(pl.Series(column.name, values, column.dtype))
    return pl.DataFrame([*columns, *_decode(list(map(itemgetter(len(columns)), rows)))])


def _encode(others: list[pl.Series], height: int) -> list[str | None]:
    if not others:
        return [None] * height
    pairs = (
        pl.when(column.is_not_null()).then(column.to_frame().to_struct().struct.json_encode()) for column in others
    )
    joined = pl.concat_str(
        (pair.str.strip_prefix("{").str.strip_suffix("}") for pair in pairs), separator=",", ignore_nulls=True
    )
    return pl.select(pl.when(joined != "").then("{" + joined + "}")).to_series().to_list()


def _decode(texts: list[str | None]) -> list[pl.Series]:
    if not any(texts):
        return []
    chunks = []
    for start in range(0, len(texts), _CHUNK_ROWS):
        fields: list[dict[str, str]] = [orjson.loads(text or "{}") for text in texts[start : start + _CHUNK_ROWS]]
        names = set(chain.from_iterable(fields)) or {""}  # a frame with no column has no height
        columns = [pl.Series(name, [row.get(name) for row in fields], pl.String) for name in names]
        chunks.append(pl.DataFrame(columns).with_row_index(" row").drop("", strict=False))
    frame = pl.concat(chunks, how="diagonal", rechunk=True)
    return [frame[name] for name in sorted(frame.columns) if name != " row"]
