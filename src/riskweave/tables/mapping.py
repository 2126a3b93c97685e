"""Matches a file's columns to a table's, by the user's mapping or by name."""

from dataclasses import dataclass, field

import polars as pl

from riskweave.errors import InvalidInput
from riskweave.tables.limits import UNUSABLE_NAME
from riskweave.tables.options import TableOptions
from riskweave.tables.problems import listing, quote
from riskweave.tables.schema import Table
from riskweave.tables.sources import Source
from riskweave.tables.spelling import header_key, spell_column, tidy, tidy_column

_PANDAS_INDEX = ("__index_level_0__", "Unnamed: 0")


@dataclass
class Mapped:
    """Cells by our names. Each series keeps the name that the file gave it."""

    cells: dict[str, pl.Series] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def expected_headers(table: Table, options: TableOptions) -> list[str]:
    return [*table.names, *options.listed, *options.columns.values()]


def find_column(source: Source, name: str) -> pl.Series | None:
    """The column of that name, whatever its case and spacing."""
    found = [column for column in source.columns if header_key(column.name) == header_key(name)]
    if len(found) > 1:
        names = listing(column.name for column in found)
        raise InvalidInput(f"{source.name}: the columns {names} could each be {name}. Rename or remove one.")
    return found[0] if found else None


def map_columns(source: Source, table: Table, options: TableOptions, host: Table | None = None) -> Mapped:
    """`host` is the table that the file is mainly for, when labels ride along in it."""
    mapped = Mapped()
    used: set[str] = set()
    renames, taken = _renames_in_force(source, table, options)
    taken |= set(host.names if host else ())
    required = {column.name for column in table.columns if column.required}
    for name in (*table.names, *options.listed):
        theirs = options.columns.get(name)
        translate = theirs is None or name in renames
        column = None
        if name in renames or name in required or header_key(name) not in taken:
            column = find_column(source, renames.get(name, name))
        if column is not None:
            used.add(column.name)
            if translate and name in options.values:
                column = _translate(column, options.values[name])
        if name in options.constants:
            column = _fill(column, name, options.constants[name], len(source.lines))
        if column is not None:
            mapped.cells[name] = column
        elif theirs or name in options.listed:
            mapped.notes.append(f"{source.name}: has no column {quote(theirs or name)}, so {name} is absent.")
    _check_required(source, table, options, mapped)
    if host is None:
        _add_others(source, {*table.names, *options.listed}, used, mapped)
    return mapped


def _renames_in_force(source: Source, table: Table, options: TableOptions) -> tuple[dict[str, str], set[str]]:
    """The part of the mapping that fits this file, and the headers that it gives another meaning.

    Their `status` may be our `kind`. But a file that has a standard name in place of a mapped one was written
    to the standard, and its standard names mean what they say.
    """
    headers = {header_key(column.name) for column in source.columns}
    renames = {ours: theirs for ours, theirs in options.columns.items() if header_key(theirs) in headers}
    if any(ours not in renames and header_key(ours) in headers for ours in options.columns):
        renames = {
            ours: theirs
            for ours, theirs in renames.items()
            if not (theirs in table.names and header_key(ours) in headers)
        }
    return renames, set(map(header_key, renames.values()))


def _translate(column: pl.Series, values: dict[str, str | None]) -> pl.Series:
    """Swap their values for ours: as written, or failing that, in any case."""
    text = tidy_column(spell_column(column))
    exact = {tidy(theirs): ours for theirs, ours in values.items()}
    folded = {theirs and theirs.casefold(): ours for theirs, ours in exact.items()}
    swaps = {value: exact.get(value, folded.get(value and value.casefold(), value)) for value in text.unique()}
    return text.replace_strict(swaps, return_dtype=pl.String) if swaps else text


def _fill(column: pl.Series | None, name: str, value: str, height: int) -> pl.Series:
    if column is None:
        return pl.repeat(value, height, dtype=pl.String, eager=True).alias(name)
    return tidy_column(spell_column(column)).fill_null(value)


def _check_required(source: Source, table: Table, options: TableOptions, mapped: Mapped) -> None:
    missing = [column.name for column in table.columns if column.required and column.name not in mapped.cells]
    if not missing:
        return
    wanted = ", ".join(
        f"{name} (mapped to {quote(options.columns[name])})" if name in options.columns else name for name in missing
    )
    mend = f"columns: {{{missing[0]}: YOUR_COLUMN}}"
    if missing[0] == "level":
        mend = "constants: {level: transaction}"
    raise InvalidInput(
        f"{source.name}: no column for {wanted}. The file has {listing(c.name for c in source.columns)}. "
        f"Add a header of that name, or set `tables: {{{table.name}: {{{mend}}}}}` in the config."
    )


def _add_others(source: Source, reserved: set[str], used: set[str], mapped: Mapped) -> None:
    keys = {header_key(name) for name in reserved}
    for position, column in enumerate(source.columns, 1):
        name = column.name.strip()
        if column.name in used:
            continue
        if not name or name in _PANDAS_INDEX:
            if (spell_column(column).str.strip_chars() != "").any():
                mapped.notes.append(f"{source.name}: column {position} has no name, and was ignored.")
            continue
        if header_key(name) in keys:  # the mapping gave its name to another column
            name = f"original_{name}"
        if name in mapped.cells or UNUSABLE_NAME.search(name):
            cause = "is repeated" if name in mapped.cells else "cannot name a column"
            raise InvalidInput(f"{source.name}: the header {quote(name)} {cause}. Rename it.")
        mapped.cells[name] = column
