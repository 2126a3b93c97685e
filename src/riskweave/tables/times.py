"""Reads columns of times: typed, ISO 8601, epoch numbers, or dates as people write them."""

import polars as pl

from riskweave.tables import limits
from riskweave.tables.problems import Fault
from riskweave.tables.schema import INSTANT
from riskweave.tables.spelling import spell_column, without

_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_MONTH_NAMES = {n: name.title() for n, name in enumerate(_MONTHS, 1)}
_MONTH_NUMBERS = {name[:length]: n for n, name in enumerate(_MONTHS, 1) for length in (3, 4, len(name))}

_DAY = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}"
_CLOCK = r"[0-9]{2}:[0-9]{2}:[0-5][0-9](?:\.[0-9]{1,9})?"
_ZONE = r"(?:Z|[+-][0-9]{2}(?::?[0-9]{2})?)"
_NUMERIC_DATE = r"^(?:[A-Za-z]+,?\s+)?([0-9]{1,2})[-/. ]+([0-9]{1,2})[-/. ]+[0-9]{2}"
_BASIC = r"^([0-9]{4})([0-9]{2})([0-9]{2})t([0-9]{2}):?([0-9]{2}):?([0-9]{2})"
_WRITTEN = r"""(?x)^
    (?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\s+)?
    (?P<first>[0-9]{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?(?P<gap>[-/.\s\u5e74]+)
    (?P<second>[0-9]{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?[-/.,\s\u6708]+
    (?P<third>[0-9]{1,4})\u65e5?
    (?:
        (?:t|[,_\s]+(?:at\s+)?)
        (?P<hour>[0-9]{1,2})[:.](?P<minute>[0-9]{2})
        (?:[:.](?P<seconds>[0-5][0-9])(?:[.,](?P<fraction>[0-9]+))?)?
        \s*(?:(?P<half>[ap])\.?m\.?)?
        \s*(?P<utc>z|utc|gmt)?
        \s*(?:(?P<sign>[+-])(?P<offset_hours>[01]?[0-9]|2[0-3])(?::?(?P<offset_minutes>[0-5][0-9]))?)?
    )?$"""
_COMPACT = {8: "", 12: "%H%M", 14: "%H%M%S"}
_SPREADSHEET_DAYS = (32_874, 54_789)  # 1990 to 2050, as Excel counts

Reading = tuple[pl.Series, list[Fault]]


def settle_date_order(columns: list[pl.Series], option: str | None) -> str | None:
    """Whether a file's dates have the day or the month first; None if nothing in them tells."""
    if option:
        return option
    day_first = month_first = 0
    for column in columns:
        if column.dtype == pl.String:
            dates = column.filter(column.str.contains(_NUMERIC_DATE)).str.head(24).unique()
            day_first += int((dates.str.extract(_NUMERIC_DATE, 1).cast(pl.Int32) > 12).sum())
            month_first += int((dates.str.extract(_NUMERIC_DATE, 2).cast(pl.Int32) > 12).sum())
    if not day_first and not month_first:
        return None
    return "dmy" if day_first >= month_first else "mdy"


def read_times(column: pl.Series, zone: str, order: str | None, order_is_set: bool) -> Reading:
    """A column as instants, null where it is blank or at fault."""
    dtype = column.dtype
    faults: list[Fault]
    if isinstance(dtype, pl.Datetime):
        ticks = column.to_physical()
        if dtype.time_unit == "ms":
            ticks = ticks.clip(-(10**15), 10**15) * 1000  # clipped so that it cannot wrap into range
        elif dtype.time_unit == "ns":
            ticks //= 1000
        micros, faults = _localise(ticks.cast(pl.Datetime("us")), "UTC" if dtype.time_zone else zone)
    elif dtype == pl.Date:
        micros, faults = _localise(column.cast(pl.Datetime("us")), zone)
    elif dtype.is_integer() or dtype.is_float():
        micros, faults = _read_numeric(column.fill_nan(None) if dtype.is_float() else column, zone)
    else:
        micros, faults = _read_text(spell_column(column), zone, order, order_is_set)
    far = (micros < 0) | (micros >= limits.END_OF_TIME_US)
    return without(micros, far).cast(INSTANT).alias(column.name), [*faults, Fault(far, limits.FAR_TIME)]


def _localise(clock: pl.Series, zone: str) -> Reading:
    if zone == "UTC":
        return clock.dt.epoch("us"), []
    micros = clock.dt.epoch("us").clip(-(10**12), limits.END_OF_TIME_US + 10**12)
    local = micros.cast(pl.Datetime("us")).dt.replace_time_zone(zone, ambiguous="null", non_existent="null")
    unclear = clock.is_not_null() & local.is_null()
    return local.dt.epoch("us"), [Fault(unclear, limits.UNCLEAR_LOCAL_TIME.format(zone=zone))]


def _read_numeric(column: pl.Series, zone: str) -> Reading:
    """Epoch numbers, unless the whole column is dates like 20260304, or could be a spreadsheet's days."""
    size = column.cast(pl.Float64)
    present = size.drop_nulls()
    if len(present) and present.is_between(*_SPREADSHEET_DAYS).all():
        cause = "could be a spreadsheet's day number or epoch seconds. Format the column as dates."
        return column.cast(pl.Int64).clear(len(column)), [Fault(column.is_not_null(), cause)]
    for digits, clock_format in _COMPACT.items():
        if len(present) and present.is_between(1.97 * 10 ** (digits - 1), 2.2 * 10 ** (digits - 1)).all():
            clock = spell_column(column).str.to_datetime(f"%Y%m%d{clock_format}", time_unit="us", strict=False)
            if clock.null_count() == column.null_count():
                return _localise(clock, zone)

    size = size.clip(-1, 9e18)
    scale = (
        pl.when(size < limits.EPOCH_SECONDS_BELOW)
        .then(pl.lit(1_000_000, pl.Int64))
        .when(size < limits.EPOCH_MS_BELOW)
        .then(1000)
        .otherwise(1)
    )
    number = size if column.dtype.is_float() else column.cast(pl.Int64, strict=False).clip(-1)
    scaled = (pl.lit(number) * scale).round().cast(pl.Int64).fill_null(pl.lit(size).cast(pl.Int64))
    return pl.select(pl.when(size < limits.EPOCH_US_BELOW).then(scaled).otherwise(scaled // 1000)).to_series(), []


def _read_text(text: pl.Series, zone: str, order: str | None, order_is_set: bool) -> Reading:
    micros = text.cast(pl.Int64, strict=False).clear(len(text))
    faults: list[Fault] = []
    rest = text

    def take(mask: pl.Series, reading: Reading) -> None:
        nonlocal micros, rest
        micros, rest = micros.fill_null(reading[0]), without(rest, mask)
        faults.extend(reading[1])

    for tail, zoned in ((f"{_ZONE}$", True), ("$", False)):
        if (iso := rest.str.contains(f"{_DAY}[T ]{_CLOCK}{tail}")).any():
            pattern = "%Y-%m-%dT%H:%M:%S%.f" + ("%#z" if zoned else "")
            cells = without(rest, ~iso).str.replace(" ", "T", literal=True)
            clock = cells.str.to_datetime(pattern, time_unit="us", strict=False, cache=False)
            take(clock.is_not_null(), _localise(clock, "UTC" if zoned else zone))
    if (numeric := rest.str.contains(r"^-?[0-9]+(?:[.,][0-9]+)?$")).any():
        cells = without(rest, ~numeric).str.replace(",", ".", literal=True)
        numbers = cells.cast(pl.Int64, strict=False)
        exact = numbers.null_count() == cells.null_count()
        take(numeric, _read_numeric(numbers if exact else cells.cast(pl.Float64), zone))
    if rest.null_count() < len(rest):
        take(rest.is_not_null(), _read_written(rest, zone, order, order_is_set))
    return micros, faults


def _read_written(text: pl.Series, zone: str, order: str | None, order_is_set: bool) -> Reading:
    lower = text.str.to_lowercase().str.replace(_BASIC, "${1}-${2}-${3}t${4}:${5}:${6}")
    parts = lower.str.extract_groups(_WRITTEN).struct.unnest()

    def number(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Int64, strict=False)

    def month_named(name: str) -> pl.Expr:
        return pl.col(name).replace_strict(_MONTH_NUMBERS, default=None, return_dtype=pl.Int64)

    first, second, third = number("first"), number("second"), number("third")
    year_first = first.is_not_null() & (pl.col("first").str.len_chars() == 4)
    all_digits = ~year_first & first.is_not_null() & second.is_not_null()
    month_first = first.is_null() | (all_digits & pl.lit(order == "mdy"))
    year_digits = pl.col("third").str.len_chars()
    year = (
        pl.when(year_first)
        .then(first)
        .when(year_digits == 4)
        .then(third)
        .when(year_digits == 2)
        .then(third + pl.when(third < 70).then(2000).otherwise(1900))
    )
    month = (
        pl.when(month_first)
        .then(pl.coalesce(first, month_named("first")))
        .otherwise(pl.coalesce(second, month_named("second")))
    )
    day = pl.when(year_first).then(third).when(month_first).then(second).otherwise(first)
    hour = (
        pl.when(pl.col("half").is_null())
        .then(number("hour").fill_null(0))
        .when(number("hour") <= 12)
        .then(number("hour") % 12 + pl.when(pl.col("half") == "p").then(12).otherwise(0))
    )
    clock = pl.format(
        "{}-{}-{} {}:{}:{}.{}",
        *(year, month, day, hour),
        *(pl.col(name).fill_null("00") for name in ("minute", "seconds")),
        pl.col("fraction").fill_null("0").str.head(6),
    ).str.to_datetime("%Y-%m-%d %H:%M:%S%.f", time_unit="us", strict=False)
    minutes = number("offset_hours") * 60 + number("offset_minutes").fill_null(0)
    offset = pl.when(pl.col("sign") == "-").then(-minutes).otherwise(minutes)
    read = parts.select(
        clock=clock,
        offset_us=pl.coalesce(offset * 60_000_000, pl.when(pl.col("utc").is_not_null()).then(0)),
        either=pl.when(all_digits & (first != second) & pl.lit(order is None)).then(
            pl.format("{} or {}", *(part.replace_strict(_MONTH_NAMES, default=None) for part in (first, second)))
        ),
        year_unclear=all_digits & (year_digits == 2) & (pl.col("gap") == "-") & pl.lit(not order_is_set),
        swapped=all_digits & (month > 12) & (day <= 12),
    ).with_columns(pl.col(pl.Boolean).fill_null(False))

    micros, faults = _localise(without(read["clock"], read["offset_us"].is_not_null()), zone)
    micros = micros.fill_null(read["clock"].dt.epoch("us") - read["offset_us"])
    mend = "Set `date_order: dmy` or `mdy`."
    either = read["either"]
    lead = "month" if order == "mdy" else "day"
    return micros, [
        Fault(read["swapped"], f"does not have the {lead} first. Use one order in a file. {mend}"),
        Fault(text.is_not_null() & read["clock"].is_null(), limits.BAD_TIME),
        *(
            Fault(either == months, f"could be {months}. {mend}")
            for months in either.drop_nulls().unique(maintain_order=True)
        ),
        Fault(read["year_unclear"], f"could have the year first or last. Write it in full, or: {mend}"),
        *faults,
    ]
