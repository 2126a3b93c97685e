"""The order of ids, which breaks ties between events of the same instant.

Canonical non-negative integers ("7", not "007") come first, by value; all other ids follow, by code point.
Both functions give the same text, whose plain order is that order.
"""

import polars as pl


def id_key(id: str) -> str:
    """The sort key of one id."""
    if id.isdigit() and id.isascii() and (id[0] != "0" or id == "0"):
        return f"0{len(id):03d}{id}"
    return "1" + id


def id_key_expr(column: str | pl.Expr) -> pl.Expr:
    """The sort keys of a text column of ids."""
    ids = pl.col(column) if isinstance(column, str) else column
    digits = ids.str.len_bytes().cast(pl.String).str.zfill(4)
    prefix = pl.when(ids.str.contains(r"^(?:0|[1-9][0-9]*)$")).then(digits).otherwise(pl.lit("1"))
    return prefix + ids
