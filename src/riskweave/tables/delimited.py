"""Splits a CSV file into cells: finds its separator and header, and keeps each row's line number."""

import csv
import io
from collections.abc import Collection
from dataclasses import dataclass
from itertools import islice

import polars as pl

from riskweave.errors import InvalidInput
from riskweave.tables.problems import Problems, counted
from riskweave.tables.sources import Source
from riskweave.tables.spelling import header_key
from riskweave.tables.spreadsheet import restore

_SEPARATORS = ",;\t|"
_HEADER_WITHIN_LINES = 50
_HEADER_WITHIN_CHARACTERS = 1_000_000


@dataclass(frozen=True)
class _Header:
    names: list[str]
    separator: str
    padded: bool  # a space follows each separator
    last_line: int
    end: int  # where the rows begin in the text


def read_delimited(name: str, text: str, expected: Collection[str]) -> Source:
    """Read a file whose header is the first line that names the most `expected` columns."""
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InvalidInput(
            f"{name}, line {line}: holds a NUL character. Remove it, "
            "or if the file is UTF-16, set `encoding: utf-16-le`."
        )
    header = _find_header(text, {header_key(column) for column in expected})
    if header is None:
        return Source(name, [], pl.Series([], dtype=pl.Int64), separator=",")
    body = text[header.end :]
    notes: list[str] = []
    cells, lines = _split_regular(body, header) or _split_any(name, body, header, notes)

    filled = cells.select(pl.any_horizontal(pl.all().str.contains(r"\S")).fill_null(False)).to_series()
    if not filled.all():
        cells, lines = cells.filter(filled), lines.filter(filled)
    names = restore(pl.Series(header.names, dtype=pl.String))
    columns = [restore(column).alias(title) for column, title in zip(cells, names, strict=True)]
    return Source(name, columns, lines, separator=header.separator, notes=notes)


def _find_header(text: str, expected: set[str]) -> _Header | None:
    lines = list(islice(io.StringIO(text[:_HEADER_WITHIN_CHARACTERS], newline=""), _HEADER_WITHIN_LINES))
    best: tuple[tuple[int, int, int], _Header] | None = None
    end = 0
    for start, line in enumerate(lines):
        for separator in _SEPARATORS if line.strip() else "":
            reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True)
            try:
                names = next(reader)
            except csv.Error:
                continue
            rank = (len(expected & set(map(header_key, names))), -start, len(names))
            if best is None or rank > best[0]:
                padded = line.count(separator + " ") >= len(names) - 1 > 0
                last = start + reader.line_num
                length = sum(map(len, lines[start:last]))
                best = rank, _Header(names, separator, padded, last, end + length)
        end += len(line)
    return best[1] if best else None


def _split_regular(body: str, header: _Header) -> tuple[pl.DataFrame, pl.Series] | None:
    """Polars' fast reader, trusted only if its cells account for every separator and line of the text."""
    width = len(header.names)
    if header.padded or not body:
        return None
    try:
        cells = pl.read_csv(
            body.encode(),
            has_header=False,
            separator=header.separator,
            schema={str(index): pl.String for index in range(width)},
        )
    except (pl.exceptions.PolarsError, OSError):
        return None
    spans = pl.repeat(1, cells.height, dtype=pl.Int64, eager=True)
    separators = cells.height * (width - 1)
    if '"' in body:
        for column in cells:
            spans += column.str.count_matches("\n", literal=True).fill_null(0)
            separators += int(column.str.count_matches(header.separator, literal=True).sum())
    line_count = body.count("\n") + (not body.endswith("\n"))
    if separators != body.count(header.separator) or spans.sum() != line_count:
        return None
    return cells, spans.cum_sum() - spans + header.last_line + 1


def _split_any(name: str, body: str, header: _Header, notes: list[str]) -> tuple[pl.DataFrame, pl.Series]:
    """The standard library's reader, which can say where a file goes wrong."""
    width = len(header.names)
    reader = csv.reader(
        io.StringIO(body, newline=""), delimiter=header.separator, skipinitialspace=header.padded, strict=True
    )
    columns: list[list[str]] = [[] for _ in range(width)]
    lines: list[int] = []
    short: list[int] = []
    bad: list[str] = []
    line = header.last_line + 1
    try:
        for row in reader:
            if len(row) > width and "".join(row[width:]).strip():
                bad.append(
                    f"{name}, line {line}: has {len(row)} cells, and the header has {width}. "
                    f"Put double quotes around a cell that holds {header.separator!r}."
                )
            elif "".join(row).strip():
                if len(row) < width:
                    short.append(line)
                    row += [""] * (width - len(row))
                for column, cell in zip(columns, row, strict=False):
                    column.append(cell)
                lines.append(line)
            line = header.last_line + reader.line_num + 1
    except csv.Error as error:
        bad.append(
            f"{name}, line {line}: a quoted cell does not end properly, or is too long ({error}). "
            'Close the quote, and write a quote inside a cell as "".'
        )
    problems = Problems()
    problems.add(bad, len(bad))
    problems.raise_any()
    if short:
        notes.append(
            f"{name}: {counted(len(short), 'row')} shorter than the header, first on line {short[0]}; "
            "the last cells were taken as blank."
        )
    cells = pl.DataFrame([pl.Series(str(index), column, pl.String) for index, column in enumerate(columns)])
    return cells, pl.Series(lines, dtype=pl.Int64)
