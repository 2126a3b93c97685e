"""Reads one decoded JSON value by the rules that `cells` applies to a file's column."""

import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from riskweave.tables import limits
from riskweave.tables.schema import Column
from riskweave.tables.spelling import TRUTH_WORDS, spell, spell_number, tidy

Reader = Callable[[object], object]

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_PLAIN_NUMBER = re.compile(r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")
_EPOCH_TEXT = re.compile(r"[0-9]{9,19}(\.[0-9]{1,9})?")


class BadField(Exception):
    """Its text completes `amount: "abc" ...`."""


def reader_for(column: Column, zone: str) -> Reader:
    """A function from a value that is not None to the tuple's item; blank text gives None."""
    if column.name == "label":
        return _label
    if column.kind == "time":
        info = ZoneInfo(zone)
        return lambda value: _time(value, info)
    if column.kind == "choice":
        return lambda value: _choice(value, column.choices)
    if column.kind == "text":
        return {"text": _message, "currency": _currency, "media": _media}.get(column.name, _name)
    return _id if column.kind == "id" else _number


def check_text(text: str, most: int = limits.MAX_TEXT_LENGTH, too_long: str = limits.LONG_TEXT) -> str:
    if len(text) > most:
        raise BadField(too_long)
    if "\0" in text:
        raise BadField(limits.HAS_NUL)
    if not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError:
            raise BadField("holds half of a surrogate pair. Send whole Unicode characters.") from None
    return text


def other_field(value: object) -> str | None:
    text = _name(value)
    return TRUTH_WORDS.get(text, text) if text else None


def number_feature(value: object) -> str | None:
    """A number, or its text as a canonical frame holds it."""
    if isinstance(value, str):
        if not (text := value.strip()):
            return None
        if not _PLAIN_NUMBER.fullmatch(text):
            raise BadField(limits.BAD_NUMBER)
        value = float(text)
    number = _number(value)
    return None if number is None else spell_number(number)


def _id(value: object) -> str | None:
    if type(value) is str:
        text = tidy(value)
        return text and check_text(text, limits.MAX_ID_LENGTH, limits.LONG_ID)
    if type(value) is int:
        if value.bit_length() > 800:
            raise BadField(limits.LONG_ID)
        return str(value)
    if type(value) is float:
        if value != value:
            return None
        if value.is_integer() and abs(value) < limits.MAX_EXACT_FLOAT:
            return str(int(value))
    raise BadField(limits.BAD_ID)


def _number(value: object) -> float | None:
    if type(value) is not float and type(value) is not int:
        raise BadField("is not a number. Send a JSON number, such as 1234.56, without quotes.")
    if -limits.MAX_NUMBER <= value <= limits.MAX_NUMBER:
        return value + 0.0
    if value != value:
        return None
    raise BadField(limits.LARGE_NUMBER)


def _label(value: object) -> float:
    if isinstance(value, str):
        text = value.strip().lower()
        value = float(text) if _PLAIN_NUMBER.fullmatch(text) else limits.LABEL_WORDS.get(text)
    if isinstance(value, int | float) and value in (0, 0.5, 1):
        return value + 0.0
    raise BadField(limits.BAD_LABEL)


def _name(value: object) -> str | None:
    if type(value) is not str:
        if isinstance(value, dict | list):
            raise BadField("is nested. Send text or a number, one value to a field.")
        if isinstance(value, int) and value.bit_length() > 800:
            raise BadField(limits.LARGE_NUMBER)
        return spell(value)
    text = tidy(value)
    return text and check_text(text)


def _message(value: object) -> str:
    if type(value) is not str:
        raise BadField("is not text. Send a JSON string.")
    return check_text(value)


def _currency(value: object) -> str | None:
    text = _name(value)
    return text and text.upper()


def _media(value: object) -> str | None:
    text = _name(value)
    if text and limits.OUTSIDE_FOLDER.search(text):
        raise BadField(limits.BAD_MEDIA)
    return text


def _choice(value: object, choices: tuple[str, ...]) -> str | None:
    if type(value) is str and ((text := value.strip().lower()) in choices or not text):
        return text or None
    raise BadField(limits.BAD_CHOICE.format(choices=", ".join(choices)))


def _time(value: object, zone: ZoneInfo) -> int | None:
    if type(value) is str:
        if not (text := value.strip()):
            return None
        if text[4:5] != "-" and (epoch := _EPOCH_TEXT.fullmatch(text)):
            micros = _epoch(float(text) if epoch[1] else int(text))
        else:
            micros = _iso(text, zone)
    elif type(value) is int or type(value) is float:
        if value != value:
            return None
        micros = _epoch(value)
    else:
        raise BadField(limits.BAD_TIME)
    if not 0 <= micros < limits.END_OF_TIME_US:
        raise BadField(limits.FAR_TIME)
    return micros


def _epoch(number: float) -> int:
    if not 0 <= number < 9e18:
        raise BadField(limits.FAR_TIME)
    if number < limits.EPOCH_SECONDS_BELOW:
        return round(number * 1_000_000)
    if number < limits.EPOCH_MS_BELOW:
        return round(number * 1000)
    return round(number) if number < limits.EPOCH_US_BELOW else int(number) // 1000


def _iso(text: str, zone: ZoneInfo) -> int:
    try:
        moment = datetime.fromisoformat(text.upper())
    except ValueError:
        raise BadField(limits.BAD_TIME) from None
    # Python takes any character for the T, and so the offset in 2026-03-04+02:00 for a time of day.
    if text[10 if text[4] == "-" else 8 :][:1] not in "Tt " or "\0" in text:
        raise BadField(limits.BAD_TIME)
    if moment.tzinfo is None:
        moment = moment.replace(tzinfo=zone)
        if moment.utcoffset() != moment.replace(fold=1).utcoffset():
            raise BadField(limits.UNCLEAR_LOCAL_TIME.format(zone=zone.key))
    return (moment - _EPOCH) // _MICROSECOND
