"""Rows that say the same thing twice count once; rows that contradict each other are refused."""

from collections.abc import Callable, Iterator

import polars as pl

from riskweave.tables.problems import SHOWN, Problems, counted, quote
from riskweave.tables.schema import Table

ROW = " row"  # headers are stripped, so no file has a column of this name
_LABEL_KEY = ("level", "id", "known_at", "start", "end")


def drop_repeats(
    table: Table, frame: pl.DataFrame, place: Callable[[int], str], problems: Problems, notes: list[str]
) -> pl.DataFrame:
    """`frame` has each row's position in the column ROW, and `place` says where in the files that is."""
    content = [name for name in frame.columns if name != ROW]
    is_labels = table.name == "labels"
    if (table.keyed or is_labels) and frame["id"].hash().n_unique() == frame.height:
        return frame
    distinct = frame.unique(content, keep="first", maintain_order=True)
    if repeats := frame.height - distinct.height:
        first = frame.filter(~pl.col(ROW).is_in(distinct[ROW].implode()))[ROW][0]
        notes.append(f"{table.name}: {counted(repeats, 'exact duplicate row')} counted once ({place(first)}).")

    if table.keyed:
        later = distinct.filter(~pl.col("id").is_first_distinct())
        problems.add(_id_clashes(distinct, later, content, place), later.height)
    elif is_labels:
        key = [name for name in _LABEL_KEY if name in content]
        earliest = pl.col(ROW, "label").first().over(key).name.prefix(" first")
        later = distinct.with_columns(earliest).filter(pl.col("label") != pl.col(" firstlabel"))
        messages = (
            f"{place(row[ROW])}: label {row['label']:g} for {row['level']} {quote(row['id'])} contradicts "
            f"{place(row[' first' + ROW])}. Remove one, or give the correction a later known_at."
            for row in later.head(SHOWN).iter_rows(named=True)
        )
        problems.add(messages, later.height)
    return distinct


def _id_clashes(
    frame: pl.DataFrame, later: pl.DataFrame, content: list[str], place: Callable[[int], str]
) -> Iterator[str]:
    for row in later.head(SHOWN).iter_rows(named=True):
        first = frame.filter(pl.col("id") == row["id"]).row(0, named=True)
        name = next(name for name in content if row[name] != first[name])
        yield (
            f"{place(row[ROW])}: id {quote(row['id'])} is also on {place(first[ROW])}, with another "
            f"{quote(name)}. Give each event its own id, or keep one of the rows."
        )
