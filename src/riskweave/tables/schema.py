"""The tables of a data set, and the type that each column has once it is read."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import polars as pl

Kind = Literal["id", "time", "number", "text", "choice"]

INSTANT = pl.Datetime("us", "UTC")
LEVELS = ("transaction", "session", "post", "user", "group", "stream", "comment")


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    required: bool = False
    choices: tuple[str, ...] = ()

    @property
    def dtype(self) -> pl.DataType:
        return {"time": INSTANT, "number": pl.Float64()}.get(self.kind, pl.String())


@dataclass(frozen=True)
class Table:
    name: str
    columns: tuple[Column, ...]
    keyed: bool = False  # `id` names one row; in the other tables, a row is known by its whole content

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)

    @cached_property
    def dtypes(self) -> dict[str, pl.DataType]:
        return {column.name: column.dtype for column in self.columns}


def _required(kind: Kind, *names: str) -> tuple[Column, ...]:
    return tuple(Column(name, kind, required=True) for name in names)


def _optional(kind: Kind, *names: str) -> tuple[Column, ...]:
    return tuple(Column(name, kind) for name in names)


_EVENT = (*_required("id", "id"), *_required("time", "time"))
_READING = (*_required("id", "session"), *_required("time", "time"))

TABLES: dict[str, Table] = {
    table.name: table
    for table in (
        Table(
            "transactions",
            (
                *_EVENT,
                *_required("id", "account"),
                *_required("number", "amount"),
                *_optional("id", "counterparty"),
                *_optional("text", "currency", "kind", "status", "method"),
                *_optional("id", "device", "session", "stream"),
            ),
            keyed=True,
        ),
        Table(
            "sessions",
            (
                *_EVENT,
                *_required("id", "account"),
                *_optional("time", "start"),
                *_optional("id", "device"),
                *_optional("text", "city", "network", "ip"),
            ),
            keyed=True,
        ),
        Table(
            "touches",
            (
                *_READING,
                Column("action", "choice", True, ("down", "move", "up")),
                *_optional("number", "x", "y", "pressure", "size"),
                *_optional("text", "screen"),
            ),
        ),
        Table(
            "motion",
            (
                *_READING,
                Column("sensor", "choice", True, ("accelerometer", "gyroscope")),
                *_required("number", "x", "y", "z"),
            ),
        ),
        Table(
            "posts",
            (
                *_EVENT,
                *_required("id", "author"),
                *_required("text", "text"),
                *_optional("id", "parent"),
                Column("kind", "choice", False, ("post", "reply", "repost")),
                *_optional("text", "platform"),
            ),
            keyed=True,
        ),
        Table(
            "interactions",
            (*_required("time", "time"), *_required("id", "source", "target"), *_optional("text", "kind")),
        ),
        Table("groups", (*_required("id", "id", "account"), *_optional("time", "known_at"))),
        Table("streams", (*_EVENT, *_optional("id", "host"), *_optional("text", "media")), keyed=True),
        Table(
            "comments",
            (*_EVENT, *_required("id", "stream", "author"), *_required("text", "text")),
            keyed=True,
        ),
        Table(
            "labels",
            (
                Column("level", "choice", True, LEVELS),
                *_required("id", "id"),
                *_required("number", "label"),
                *_optional("time", "known_at"),
                *_optional("text", "source"),
                *_optional("time", "start", "end"),
            ),
        ),
    )
}

# The table that holds the events of a level. Users and groups are not events.
EVENT_TABLES = {
    "transaction": "transactions",
    "session": "sessions",
    "post": "posts",
    "stream": "streams",
    "comment": "comments",
}
