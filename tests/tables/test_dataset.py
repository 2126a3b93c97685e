from datetime import UTC, datetime

import polars as pl
import pytest

from riskweave.errors import InvalidInput
from riskweave.tables.dataset import Dataset
from riskweave.tables.schema import TABLES
from riskweave.tables.summary import summarise


def day(number):
    return datetime(2026, 3, number, tzinfo=UTC)


FRAMES = {
    "transactions": pl.DataFrame(
        {
            "id": ["b", "10", "9", "late"],
            "time": [day(1), day(1), day(1), day(5)],
            "account": [1, 1, 2, 3],
            "amount": [1, 2, 3, 4],
            "currency": ["USD", "EUR", None, "EUR"],
            "promo": [None, None, None, 5.0],
        }
    ),
    "touches": pl.DataFrame(
        {"session": "s", "time": day(1), "action": ["up", "move", "move", "down"], "x": [1.0, 3.0, 2.0, 4.0]}
    ),
    "groups": pl.DataFrame({"id": "g", "account": ["1", "2", "3"], "known_at": [None, day(2), day(5)]}),
    "labels": pl.DataFrame(
        {
            "level": "transaction",
            "id": ["9", "9", "b", "late"],
            "label": [1, 0, 1, 0],
            "known_at": [day(6), day(2), None, None],
        }
    ),
}


def test_rows_are_in_canonical_order():
    dataset = Dataset(FRAMES)
    assert dataset["transactions"]["id"].to_list() == ["9", "10", "b", "late"]
    assert dataset["touches"]["x"].to_list() == [4, 2, 3, 1]
    assert dataset["labels"].select("id", "label").rows() == [("9", 0), ("9", 1), ("b", 1), ("late", 0)]


def test_an_absent_table_is_empty_and_typed():
    dataset = Dataset(FRAMES | {"posts": pl.DataFrame()})
    assert dataset.names == ("transactions", "touches", "groups", "labels")
    assert dataset["posts"].schema == pl.Schema(TABLES["posts"].dtypes)


def test_the_fingerprint_is_stable_across_releases_and_row_orders():
    assert Dataset(FRAMES).fingerprint() == "c4b92bf0c2c0a21da575f6a9998558dd"
    assert Dataset({name: f.reverse() for name, f in FRAMES.items()}).fingerprint() == Dataset(FRAMES).fingerprint()


def test_the_fingerprint_sees_where_values_begin_and_are_missing():
    pairs = [("ab", "c"), ("a", "bc"), ("abc", None), (None, "abc"), ("abc", "")]
    frames = [pl.DataFrame({"id": [1, 2], "time": day(1), "host": list(pair)}) for pair in pairs]
    assert len({Dataset({"streams": frame}).fingerprint() for frame in frames}) == len(pairs)


def test_before_keeps_only_what_was_known():
    earlier = Dataset(FRAMES).before(day(5))
    assert earlier["transactions"]["id"].to_list() == ["9", "10", "b"]
    assert "promo" not in earlier["transactions"].columns
    assert earlier["groups"]["account"].to_list() == ["1", "2"]
    assert earlier["labels"].select("id", "label").rows() == [("9", 0), ("b", 1)]


def test_load_reopens_what_was_written(tmp_path):
    dataset = Dataset(FRAMES)
    dataset.write(tmp_path / "new/set")
    loaded = Dataset.load(tmp_path / "new/set")
    assert loaded.names == dataset.names
    assert all(loaded[name].equals(dataset[name]) for name in TABLES)


def test_writing_does_not_mix_with_tables_already_there(tmp_path):
    Dataset(FRAMES).write(tmp_path)
    Dataset(FRAMES).write(tmp_path)
    with pytest.raises(InvalidInput, match=r'already holds "groups\.parquet"'):
        Dataset(FRAMES).write(tmp_path, "csv")


def test_the_summary_counts_each_id_by_its_latest_label():
    summary = summarise(Dataset(FRAMES, notes=["a note"]))
    assert summary.tables["transactions"].model_dump() == {
        "rows": 4,
        "first": day(1),
        "last": day(5),
        "filled": {"currency": 3},
        "other_columns": ["promo"],
        "accounts": 3,
        "currencies": ["EUR", "USD"],
    }
    assert summary.levels["transaction"].model_dump() == {"labelled": 3, "positives": 2, "with_known_at": 1}
    assert summary.notes == ["a note"]
