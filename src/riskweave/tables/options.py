"""How a user's files map onto the tables, and how their times and numbers are written."""

import re
from datetime import date
from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import polars as pl
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator, model_validator

from riskweave.tables.limits import OUTSIDE_FOLDER
from riskweave.tables.schema import TABLES, Table
from riskweave.tables.spelling import spell

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


def _as_text(value: object) -> object:
    if isinstance(value, date):
        return value.isoformat()
    return spell(value) if isinstance(value, int | float) else value


# YAML gives 1, yes and 2026-03-04 types of their own, where a file's cell is text.
Cell = Annotated[str, BeforeValidator(_as_text)]


class TableOptions(BaseModel):
    """Where one table comes from, and which of its other columns count."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    file: str | None = None
    columns: dict[str, Cell] = Field(default_factory=dict, description="our name: their name")
    values: dict[str, dict[Cell, Cell | None]] = Field(
        default_factory=dict, description="our column: {their value: ours}"
    )
    constants: dict[str, Cell] = Field(default_factory=dict, description="our column: its value where absent")
    features: dict[str, Literal["number", "category"]] = Field(default_factory=dict)
    entities: list[str] = Field(default_factory=list)

    @property
    def listed(self) -> list[str]:
        """The columns beyond the schema that a model reads."""
        return list(dict.fromkeys([*self.features, *self.entities]))

    @field_validator("file")
    @classmethod
    def _inside_folder(cls, file: str | None) -> str | None:
        if file is not None and (not file.strip() or OUTSIDE_FOLDER.search(file)):
            raise ValueError("give a path relative to the data set's folder, without `..`")
        return file

    @model_validator(mode="after")
    def _plain_names(self) -> Self:
        for name in (*self.columns, *self.listed):
            if not _NAME.fullmatch(name):
                raise ValueError(
                    f"{name!r} is not a plain name (letters, digits and _). "
                    f"Rename it with `columns: {{plain_name: {name!r}}}`, and use that name"
                )
        if len(set(self.entities)) < len(self.entities):
            raise ValueError("`entities` names a column twice")
        return self


class ReadOptions(BaseModel):
    """Everything that reading a data set depends on besides its files."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    tables: dict[str, TableOptions] = Field(default_factory=dict)
    timezone: str = "UTC"
    date_order: Literal["dmy", "mdy"] | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str = "utf-8"

    def table(self, name: str) -> TableOptions:
        """The options of a table, or the defaults."""
        return self.tables.get(name, _DEFAULTS)

    @field_validator("tables")
    @classmethod
    def _known_tables(cls, tables: dict[str, TableOptions]) -> dict[str, TableOptions]:
        for name, options in tables.items():
            if name not in TABLES:
                raise ValueError(f"{name!r} is not a table. The tables are {', '.join(TABLES)}")
            _check_columns(TABLES[name], options)
        return tables

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, zone: str) -> str:
        try:
            ZoneInfo(zone)
            pl.Series([0], dtype=pl.Datetime("us")).dt.replace_time_zone(zone)
        except (ZoneInfoNotFoundError, ValueError, OSError, pl.exceptions.PolarsError):
            raise ValueError(f"{zone!r} is not a time zone. Use a name such as Europe/Berlin") from None
        return zone

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str) -> str:
        try:
            "a".encode(encoding)
        except LookupError:
            raise ValueError(f"{encoding!r} is not an encoding. Use utf-8, utf-16 or cp1252, say") from None
        return encoding


def _check_columns(table: Table, options: TableOptions) -> None:
    for name in options.listed:
        if name.lower() in table.names:
            raise ValueError(
                f"{name!r} is a standard column of {table.name}; `features` and `entities` list other columns"
            )
    known = (*table.names, *options.listed)
    for key, names in (
        ("columns", options.columns),
        ("values", options.values),
        ("constants", options.constants),
    ):
        for name in names:
            if name not in known:
                raise ValueError(
                    f"{table.name}.{key} names {name!r}, which is neither a standard column "
                    f"({', '.join(table.names)}) nor under `features` or `entities`. Our name comes first"
                )


_DEFAULTS = TableOptions()
