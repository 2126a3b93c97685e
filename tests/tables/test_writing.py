import csv
import json
from datetime import UTC, datetime

import polars as pl
import pytest

from riskweave.errors import InvalidInput
from riskweave.tables.dataset import Dataset
from riskweave.tables.reading import read_dataset
from riskweave.tables.writing import FrameWriter, check_suffix, write_frame

MOMENT = datetime(2026, 3, 4, 10, 30, tzinfo=UTC)
READERS = {".parquet": pl.read_parquet, ".csv": pl.read_csv, ".jsonl": pl.read_ndjson}


def cells(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_times_carry_their_zone_and_nested_columns_are_json(tmp_path):
    reasons = [{"signal": "amount", "value": -1.5}]
    frame = pl.DataFrame({"time": [MOMENT, None], "reasons": [reasons, None], "score": [-0.5, 1.0]})
    write_frame(frame, tmp_path / "new/out.csv")
    write_frame(frame, tmp_path / "out.jsonl")
    first, second = cells(tmp_path / "new/out.csv")
    expected = {"time": "2026-03-04T10:30:00.000000Z", "reasons": reasons, "score": -0.5}
    assert first | {"reasons": json.loads(first["reasons"]), "score": float(first["score"])} == expected
    assert second["reasons"] == ""
    assert json.loads((tmp_path / "out.jsonl").read_text().splitlines()[0]) == expected


def test_formulas_stay_text_and_read_back(tmp_path):
    texts = ["=1+1", "+1", "-1+1", "@all", "\tx", "\rx", "'=1", "''@", "'plain", "-5", "a=b"]
    frame = pl.DataFrame({"id": range(len(texts)), "time": MOMENT, "author": "@a", "text": texts})
    dataset = Dataset({"posts": frame})
    dataset.write(tmp_path, "csv")
    assert [row["text"] for row in cells(tmp_path / "posts.csv")] == ["'" + t for t in texts[:8]] + texts[8:]
    assert read_dataset(tmp_path)["posts"].equals(dataset["posts"])


def test_apostrophes_in_a_file_that_we_did_not_write_are_kept(read):
    dataset = read({"posts.csv": "id,time,author,text\n1,1,a,'@b said'\n2,2,a,@b\n"})
    assert dataset["posts"]["text"].to_list() == ["'@b said'", "@b"]


@pytest.mark.parametrize("suffix", READERS)
def test_chunks_make_one_file_that_appears_at_the_end(tmp_path, suffix):
    path = tmp_path / f"out{suffix}"
    with FrameWriter(path) as writer:
        writer.write(pl.DataFrame(schema={"a": pl.Int64, "b": pl.String}))
        writer.write(pl.DataFrame({"a": [1], "b": ["x"]}))
        writer.write(pl.DataFrame({"b": [None], "a": [2]}))
        assert not path.exists()
    assert READERS[suffix](path).rows() == [(1, "x"), (2, None)]
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("suffix", READERS)
def test_a_failure_leaves_the_old_file(tmp_path, suffix):
    path = tmp_path / f"out{suffix}"
    path.write_text("old")
    with pytest.raises(ValueError, match="does not fit"), FrameWriter(path) as writer:
        writer.write(pl.DataFrame({"a": [1]}))
        writer.write(pl.DataFrame({"b": [1]}))
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_no_chunks_make_an_empty_file(tmp_path):
    with FrameWriter(tmp_path / "out.parquet"):
        pass
    assert pl.read_parquet(tmp_path / "out.parquet").is_empty()


def test_a_path_that_cannot_be_written_is_refused(tmp_path):
    with pytest.raises(InvalidInput, match=r"End the name in \.parquet, \.csv or \.jsonl"):
        check_suffix("out.xlsx")
    (tmp_path / "file").touch()
    with pytest.raises(InvalidInput, match="cannot be written"):
        write_frame(pl.DataFrame({"a": [1]}), tmp_path / "file/out.csv")
