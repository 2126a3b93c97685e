"""Checks the rows of a request, in plain Python, and gives the tuples that the same rows in a file would."""

from functools import lru_cache

import orjson

from riskweave.errors import InvalidInput
from riskweave.tables import limits
from riskweave.tables.fields import BadField, check_text, number_feature, other_field, reader_for
from riskweave.tables.options import ReadOptions, TableOptions
from riskweave.tables.problems import quote
from riskweave.tables.schema import TABLES
from riskweave.tables.spelling import header_key
from riskweave.tables.tuples import to_frame, to_tuples

__all__ = ["parse_instance", "to_frame", "to_tuples"]


def parse_instance(instance: object, options: ReadOptions, where: str, now_us: int) -> dict[str, list[tuple]]:
    """Turn `{table: [row, ...]}` into tuples. `where` is the instance's place in the request."""
    if not isinstance(instance, dict):
        raise InvalidInput(f'{where}: must be an object of tables, such as {{"transactions": [{{...}}]}}.')
    parsed = {}
    for name, rows in instance.items():
        if name not in TABLES:
            raise InvalidInput(f"{where}: {quote(name)} is not a table. The tables are {', '.join(TABLES)}.")
        if not isinstance(rows, list):
            raise InvalidInput(f"{where}.{name}: must be a list of rows.")
        parser, listed = _parser(name, options.timezone), options.table(name)
        tuples = []
        try:
            for row in rows:
                tuples.append(parser.parse(row, listed, now_us))
        except _BadRow as bad:
            raise InvalidInput(f"{where}.{name}[{len(tuples)}]{bad}") from None
        parsed[name] = tuples
    return parsed


class _BadRow(Exception):
    """Its text follows the row's place: `.amount: ...`."""


def _bad(name: str, value: object, cause: object) -> _BadRow:
    if isinstance(value, dict | list) or (isinstance(value, int) and value.bit_length() > 200):
        shown = "the value"
    else:
        shown = quote(value) if isinstance(value, str) else str(value).lower()
    return _BadRow(f".{quote(name)[1:-1]}: {shown} {cause}")


class _RowParser:
    def __init__(self, table: str, zone: str) -> None:
        columns, names = TABLES[table].columns, TABLES[table].names
        self.steps = [(column.name, reader_for(column, zone), column.required) for column in columns]
        self.names = frozenset(names)
        self.index = {name: index for index, name in enumerate(names)}
        self.clock = "time" if "time" in names else "known_at"
        self.span_end = limits.SPAN_ENDS.get(table)
        self.is_labels = table == "labels"

    def parse(self, row: object, options: TableOptions, now_us: int) -> tuple:
        if not isinstance(row, dict):
            raise _BadRow(": must be an object of fields.")
        others = None if self.names.issuperset(row) else self._others(row, options)
        values: list = []
        for name, read, required in self.steps:
            value = row.get(name)
            if value is not None:
                try:
                    value = read(value)
                except BadField as cause:
                    raise _bad(name, value, cause) from None
            if value is None and required:
                if name != "text" or name not in row:
                    raise _BadRow(f".{name}: is required, and is missing or blank.")
                value = ""
            values.append(value)

        time = values[self.index[self.clock]]
        if time is not None and time > now_us + limits.MAX_AHEAD_US:
            raise _bad(self.clock, row[self.clock], limits.AHEAD)
        if self.span_end:
            start, end = values[self.index["start"]], values[self.index[self.span_end]]
            if start is not None and end is not None and start > end:
                raise _bad("start", row["start"], limits.LATE_START.format(end=self.span_end))
        if self.is_labels and values[self.index["label"]] == 0.5 and values[self.index["level"]] != "stream":
            raise _bad("label", row["label"], limits.HALF_LABEL)
        values.append(others)
        return tuple(values)

    def _others(self, row: dict, options: TableOptions) -> str | None:
        names = [name for name in row if name not in self.names]
        if len(names) > limits.MAX_EXTRA_FIELDS:
            raise _BadRow(f": has {len(names)} non-standard fields. Send at most {limits.MAX_EXTRA_FIELDS}.")
        fields = {}
        for name in names:
            kind = options.features.get(name)
            if kind is None and name not in options.entities:
                self._check_name(name, options)
            value = row[name]
            if value is None:
                continue
            try:
                text = number_feature(value) if kind == "number" else other_field(value)
            except BadField as cause:
                raise _bad(name, value, cause) from None
            if text is not None:
                fields[name] = text
        return orjson.dumps(fields, option=orjson.OPT_SORT_KEYS).decode() if fields else None

    def _check_name(self, name: object, options: TableOptions) -> None:
        """A near miss of a known name would be taken for another field, and the real one for absent."""
        try:
            if not isinstance(name, str) or not name or name != name.strip() or limits.UNUSABLE_NAME.search(name):
                raise BadField("cannot name a field. Use a plain name, with no spaces around it.")
            check_text(name, limits.MAX_ID_LENGTH, f"is longer than {limits.MAX_ID_LENGTH} characters.")
        except BadField as cause:
            raise _BadRow(f": the field name {quote(name)} {cause}") from None
        key = _key(name)
        meant = key if key in self.names else None
        for listed in (*options.features, *options.entities):
            if _key(listed) == key:
                meant = listed
        if meant:
            raise _BadRow(f".{quote(name)[1:-1]}: field names are exact. Write {meant}.")


_key = lru_cache(maxsize=1024)(header_key)
_parser = lru_cache(maxsize=64)(_RowParser)
