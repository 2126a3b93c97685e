"""Reads columns of numbers as people write them: 1,234.56, 1.234,56, $ 12 or (12.00)."""

import polars as pl

from riskweave.tables import limits
from riskweave.tables.problems import Fault
from riskweave.tables.spelling import spell_column, without

_CURRENCY = r"[A-Z]{0,2}\p{Sc}|\b[A-Z]{3}\b"
_AFFIXED = rf"^([+-]?)\s*(?:{_CURRENCY})?\s*(.*?)\s*(?:{_CURRENCY})?$"
_GROUPING = r"[\s'\u2019]"


def _pattern(decimal: str, thousands: str) -> str:
    whole = (
        rf"[0-9]+|[1-9][0-9]{{0,2}}(?:(?:[{thousands}]|{_GROUPING})[0-9]{{3}})+"
        rf"|[1-9][0-9]?(?:[{thousands}][0-9]{{2}})+[{thousands}][0-9]{{3}}"  # lakhs and crores
    )
    return rf"^[+-]?(?:(?:{whole})(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][+-]?[0-9]+)?$"


_WRITTEN_WITH = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def settle_decimal(columns: list[pl.Series], option: str | None, separator: str | None) -> str | None:
    """The decimal mark of a file, from all its number columns; None if nothing in them tells."""
    texts = [column for column in columns if column.dtype == pl.String]
    if not texts:
        return "."
    text = pl.concat([column.alias("") for column in texts]).drop_nulls()
    plain = separator != ";" and not text.cast(pl.Float64, strict=False).has_nulls()
    if plain and option != ",":
        return "."
    bare = _bare(text.unique())
    point, comma = (bare.str.contains(_WRITTEN_WITH[mark]) for mark in ".,")
    points, commas = int((point & ~comma).sum()), int((comma & ~point).sum())
    if plain and points:
        return "."  # saved options also meet files that a program wrote
    if option or points or commas:
        return option or ("." if points >= commas else ",")
    return None


def read_numbers(
    column: pl.Series, decimal: str | None, delimited: bool, one_currency: bool
) -> tuple[pl.Series, list[Fault]]:
    """A column as floats, null where it is blank or at fault."""
    faults: list[Fault] = []
    if column.dtype.is_decimal():
        values = column.cast(pl.String).cast(pl.Float64)
    elif column.dtype.is_numeric():
        values = column.cast(pl.Float64).fill_nan(None)
    else:
        text = spell_column(column)
        values = text.cast(pl.Float64, strict=False).fill_nan(None)
        if delimited and decimal != ".":
            values = without(values, text.str.contains(".", literal=True))
        rest = without(text, values.is_not_null())
        if rest.null_count() < len(rest):
            written, faults = _read_written(rest, decimal, one_currency)
            values = values.fill_null(written)
    faults.append(Fault(values.abs() > limits.MAX_NUMBER, limits.LARGE_NUMBER))
    return values, faults


def _bare(text: pl.Series) -> pl.Series:
    """Without its currency, and with any minus sign in front."""
    return (
        text.str.replace("\u2212", "-", literal=True)
        .str.replace(r"^\((.*)\)$", "-${1}")
        .str.replace(r"^(.*[0-9])-$", "-${1}")
        .str.replace(_AFFIXED, "${1}${2}")
    )


def _read_as(bare: pl.Series, decimal: str) -> pl.Series:
    digits = without(bare, ~bare.str.contains(_WRITTEN_WITH[decimal]))
    digits = digits.str.replace_all(f"{_GROUPING}|[{',' if decimal == '.' else '.'}]", "")
    return digits.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)


def _read_written(text: pl.Series, decimal: str | None, one_currency: bool) -> tuple[pl.Series, list[Fault]]:
    bare = _bare(text)
    values = _read_as(bare, decimal or ".")
    other = _read_as(bare, "." if decimal == "," else ",")
    faults = [Fault(text.is_not_null() & values.is_null() & other.is_null(), limits.BAD_NUMBER)]
    if decimal is None:
        cause = 'could have a decimal mark or a thousands separator. Set `decimal: "."` or `decimal: ","`.'
        faults.append(Fault(values != other, cause))
    else:
        cause = f'does not have "{decimal}" as its decimal mark. Use one in a file, and set `decimal`.'
        faults.append(Fault(values.is_null() & other.is_not_null(), cause))
    marks = without(text, values.is_null()).str.extract(_CURRENCY, 0)
    if one_currency and (found := marks.drop_nulls()).n_unique() > 1:
        cause = f"is in another currency than the column's first, {found[0]}. Add a `currency` column."
        faults.append(Fault(marks != found[0], cause))
    return values, faults
