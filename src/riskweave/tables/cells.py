"""Turns one file's cells into a table's typed columns, and says which cells cannot be."""

from dataclasses import dataclass

import polars as pl

from riskweave.tables import limits
from riskweave.tables.numbers import read_numbers, settle_decimal
from riskweave.tables.options import ReadOptions
from riskweave.tables.problems import SHOWN, Fault, Problems, quote
from riskweave.tables.schema import Column, Table
from riskweave.tables.sources import Source
from riskweave.tables.spelling import BLANKS, TRUTH_WORDS, spell_column, tidy_column, without
from riskweave.tables.times import Reading, read_times, settle_date_order

# How R, pandas and databases export a missing number or time. As an id or as text, each is itself.
_MISSING = r"(?i)^(?:|na|n/a|#n/a|nan|nat|null|none|\\N)$"
_NO_VALUE = "is blank or missing, but is required. Fill it in, or remove the row."
_ROUNDED_ID = r"^[0-9][.,][0-9]+E\+[0-9]+$"


@dataclass(frozen=True)
class _Habits:
    """How one file writes its values."""

    options: ReadOptions
    decimal: str | None
    date_order: str | None
    delimited: bool
    has_currency: bool


def convert(
    source: Source, table: Table, cells: dict[str, pl.Series], options: ReadOptions, problems: Problems
) -> pl.DataFrame:
    """The typed rows of a file. What is wrong with them goes to `problems`."""
    columns = {column.name: column for column in table.columns}
    features = options.table(table.name).features
    columns |= {name: Column(name, "number") for name, kind in features.items() if kind == "number"}
    kinds = {name: columns[name].kind for name in cells if name in columns}
    measures = {name: _blank_missing(cells[name]) for name in kinds if kinds[name] in ("number", "time")}
    numbers = [cell for name, cell in measures.items() if kinds[name] == "number" and name != "label"]
    habits = _Habits(
        options,
        settle_decimal(numbers, options.decimal, source.separator),
        settle_date_order([measures[name] for name in kinds if kinds[name] == "time"], options.date_order),
        delimited=source.separator is not None,
        has_currency="currency" in cells,
    )

    typed: dict[str, pl.Series] = {}
    faults: dict[str, list[Fault]] = {}
    for name, cell in cells.items():
        if name not in columns:
            typed[name], faults[name] = _read_other(cell)
            continue
        values, faults[name] = _read(table, columns[name], measures.get(name, cell), habits)
        if kinds[name] == "id" and cell.name in source.not_ids:
            faults[name].append(Fault(source.not_ids[cell.name], limits.BAD_ID))
        if columns[name].required and name != "label":
            faults[name].append(Fault(values.is_null(), _NO_VALUE))
        typed[name] = values if name in table.names else spell_column(values)
    for name, fault in _row_faults(table, typed):
        faults[name].append(fault)
    for name, found in faults.items():
        _report(source, name, cells[name], found, problems)
    return pl.DataFrame(typed)


def _blank_missing(cell: pl.Series) -> pl.Series:
    if cell.dtype not in (pl.String, pl.Categorical, pl.Enum, pl.Null):
        return cell
    text = cell.cast(pl.String).str.strip_chars(BLANKS)
    return without(text, text.str.contains(_MISSING))


def _read(table: Table, column: Column, cell: pl.Series, habits: _Habits) -> Reading:
    options = habits.options
    if table.name == "labels" and column.name == "label":
        return _read_labels(cell)
    if column.kind == "number":
        return read_numbers(cell, habits.decimal, habits.delimited, one_currency=not habits.has_currency)
    if column.kind == "time":
        return read_times(cell, options.timezone, habits.date_order, options.date_order is not None)
    if column.kind == "id":
        return _read_ids(cell, habits.delimited)
    if column.kind == "choice":
        return _read_choices(cell, column)
    text = spell_column(cell)
    # A message is kept as it was written, and may be empty, as a bare repost is.
    text = text.fill_null("") if column.required else tidy_column(text)
    faults = _text_faults(text, limits.MAX_TEXT_LENGTH, limits.LONG_TEXT)
    if column.name == "media":
        faults.append(Fault(text.str.contains(limits.OUTSIDE_FOLDER.pattern), limits.BAD_MEDIA))
    return (text.str.to_uppercase() if column.name == "currency" else text), faults


def _text_faults(text: pl.Series, most: int, too_long: str) -> list[Fault]:
    faults = [Fault(text.str.contains("\0", literal=True), limits.HAS_NUL)]
    if (text.str.len_bytes() > most).any():
        faults.append(Fault(text.str.len_chars() > most, too_long))
    return faults


def _read_ids(cell: pl.Series, delimited: bool) -> Reading:
    dtype, text = cell.dtype, spell_column(cell)
    if dtype.is_integer():
        return text, []
    if dtype.is_float():
        exact_below = 2**24 if dtype == pl.Float32 else limits.MAX_EXACT_FLOAT
        inexact = (cell != cell.floor()) | (cell.abs() >= exact_below)
        return text, [Fault(inexact & text.is_not_null(), limits.BAD_ID)]
    if dtype == pl.Boolean or dtype.is_nested():
        return text, [Fault(text.is_not_null(), limits.BAD_ID)]
    text = tidy_column(text)
    faults = _text_faults(text, limits.MAX_ID_LENGTH, limits.LONG_ID)
    if delimited:
        cause = "is an id that a spreadsheet has rounded. Export it again, with the column formatted as text."
        faults.append(Fault(text.str.contains(_ROUNDED_ID), cause))
    return text, faults


def _read_choices(cell: pl.Series, column: Column) -> Reading:
    text = spell_column(cell)
    if text.is_in(column.choices).all():
        return text, []
    text = tidy_column(text).str.to_lowercase()
    cause = limits.BAD_CHOICE.format(choices=", ".join(column.choices))
    return text, [Fault(~text.is_in(column.choices), f"{cause} Translate it with `values` in the config.")]


def _read_labels(cell: pl.Series) -> Reading:
    if cell.dtype.is_numeric() or cell.dtype == pl.Boolean:
        values = cell.cast(pl.Float64).fill_nan(None)
        present = values.is_not_null()
    else:
        text = spell_column(cell)
        values = text.cast(pl.Float64, strict=False)
        present = text.is_not_null()
        if values.null_count() > text.null_count():
            words = text.str.to_lowercase().replace_strict(limits.LABEL_WORDS, default=None)
            values = words.fill_null(text.str.replace(",", ".").cast(pl.Float64, strict=False))
    bad = present & ~values.is_in([0.0, 0.5, 1.0]).fill_null(False)
    return values, [Fault(bad, f"{limits.BAD_LABEL} Translate it with `values` in the config.")]


def _read_other(cell: pl.Series) -> Reading:
    text = spell_column(cell)
    if cell.dtype.is_numeric():
        return text, []
    text = tidy_column(text)
    if text.is_in(list(TRUTH_WORDS)).any():
        text = text.replace(TRUTH_WORDS)
    return text, _text_faults(text, limits.MAX_TEXT_LENGTH, limits.LONG_TEXT)


def _row_faults(table: Table, typed: dict[str, pl.Series]) -> list[tuple[str, Fault]]:
    faults = []
    end = limits.SPAN_ENDS.get(table.name)
    if end in typed and "start" in typed:
        faults.append(("start", Fault(typed["start"] > typed[end], limits.LATE_START.format(end=end))))
    if table.name == "labels":
        half = (typed["label"] == 0.5) & (typed["level"] != "stream")
        faults.append(("label", Fault(half, limits.HALF_LABEL)))
    return faults


def _report(source: Source, name: str, cell: pl.Series, faults: list[Fault], problems: Problems) -> None:
    """A cell is reported once, for its first cause."""
    title = name if cell.name.strip().lower() == name.lower() else f"{name} (column {quote(cell.name)})"
    title = title if title.isprintable() else quote(title)
    seen = None
    for fault in faults:
        if not fault.rows.any():
            continue
        mask = fault.rows.fill_null(False)
        rows = (mask if seen is None else mask & ~seen).arg_true()
        seen = mask if seen is None else mask | seen
        first = rows.head(SHOWN)
        messages = (
            f"{source.place(row)}: {title} {quote(value or '')} {fault.cause}"
            for row, value in zip(first, spell_column(cell.gather(first)), strict=True)
        )
        problems.add(messages, len(rows))
