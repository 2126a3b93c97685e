"""One spelling for a value that is kept as text, whichever format it came in.

Each rule has a scalar form, for requests, and a column form, for files. They must agree.
"""

import re
from decimal import Decimal

import orjson
import polars as pl

BLANKS = "".join(filter(str.isspace, map(chr, range(0x3001))))  # what `str.strip` removes
TRUTH_WORDS = {"True": "true", "TRUE": "true", "False": "false", "FALSE": "false"}

# pandas writes a column of integers with gaps as 7.0.
_WHOLE = re.compile(r"^(0|-?[1-9][0-9]*)\.0$")
_YEAR_10000 = {"ms": 253_402_300_800_000, "us": 253_402_300_800_000_000, "ns": 2**63 - 1}
_GAPS = re.compile(r"[\s_-]+")


def header_key(name: str) -> str:
    """What is left of a column's name without its case and spacing: `Known At` is `known_at`."""
    return _GAPS.sub("_", name.strip().casefold())


def spell_number(value: float) -> str:
    """The shortest digits that give the number back, with no exponent and no `.0`."""
    text = repr(value + 0.0)
    return format(Decimal(text), "f") if "e" in text else text.removesuffix(".0")


def spell(value: object) -> str | None:
    """A decoded JSON value as text."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, int):
        return str(value)
    if isinstance(value, float):
        return None if value != value else spell_number(value)
    return orjson.dumps(value, default=str, option=orjson.OPT_SORT_KEYS).decode()


def tidy(text: str) -> str | None:
    """A name or id without its padding; blank is None."""
    text = text.strip()
    if text.endswith(".0") and _WHOLE.match(text):
        return text[:-2]
    return text or None


def spell_column(column: pl.Series) -> pl.Series:
    """A column of any type as text."""
    dtype = column.dtype
    if dtype.is_float() or dtype.is_decimal():
        return _spell_numbers(column)
    if dtype.is_nested() or dtype == pl.Object:
        return pl.Series(column.name, [spell(value) for value in column.to_list()], pl.String)
    if isinstance(dtype, pl.Datetime):
        return _spell_times(column, dtype)
    if dtype == pl.Duration:
        return column.dt.to_string("iso")
    if dtype == pl.Binary:
        return column.bin.encode("hex")
    return column.cast(pl.String)


def tidy_column(text: pl.Series) -> pl.Series:
    text = text.str.strip_chars(BLANKS)
    if text.str.ends_with(".0").any():
        text = text.str.replace(_WHOLE.pattern, "${1}")
    return without(text, text == "")


def without(column: pl.Series, mask: pl.Series) -> pl.Series:
    """The column with nulls where the mask is true."""
    if not mask.any():
        return column
    return pl.select(pl.when(mask).then(None).otherwise(column).alias(column.name)).to_series()


def _spell_times(column: pl.Series, dtype: pl.Datetime) -> pl.Series:
    """A time saved in the wrong unit can lie beyond any calendar, and is spelled as its number."""
    ticks = column.to_physical()
    far = ~ticks.is_between(-_YEAR_10000[dtype.time_unit], _YEAR_10000[dtype.time_unit])
    near = without(ticks, far).cast(pl.Datetime(dtype.time_unit))
    text = near.dt.to_string("%Y-%m-%dT%H:%M:%S%.f" + ("Z" if dtype.time_zone else ""))
    return text.fill_null(ticks.cast(pl.String)) if far.any() else text


def _spell_numbers(column: pl.Series) -> pl.Series:
    if column.dtype.is_decimal():
        return column.cast(pl.String).str.replace(r"(?:\.0*|(\.[0-9]*[1-9])0*)$", "${1}")
    text = column.cast(pl.Float64).fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    unusual = text.filter(text.str.contains("e", literal=True) | (text == "-0")).unique()
    return text.replace({value: spell_number(float(value)) for value in unusual}) if len(unusual) else text
