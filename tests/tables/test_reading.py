import gzip
import importlib.util
from datetime import UTC, datetime
from decimal import Decimal

import fsspec
import polars as pl
import pytest

from riskweave.errors import InvalidInput
from riskweave.tables.reading import read_dataset
from riskweave.tables.schema import TABLES

HEADER = "id,time,account,amount\n"
T = "2026-03-04T10:30:00Z"
MOMENT = datetime(2026, 3, 4, 10, 30, tzinfo=UTC)
CLEAN = f"{HEADER}1,{T},007,57.16\n2,{T},NA,-3\n"
ROW = {"id": [1], "time": [MOMENT], "account": ["a"], "amount": [1.0]}


def test_columns_come_in_schema_order_then_the_others_as_text(read):
    text = f"zone,amount,Age,id,time,account,currency,empty,vip\nnull,5,41.0,1,{T},007, eur ,,True\n"
    frame = read({"transactions.csv": text})["transactions"]
    assert frame.schema == pl.Schema(TABLES["transactions"].dtypes | dict.fromkeys(["Age", "vip", "zone"], pl.String))
    assert frame.row(0) == ("1", MOMENT, "007", 5.0, None, "EUR", *[None] * 6, "41", "true", "null")


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", ", "),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n,,,\n"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.rstrip(),
        "\ufeff" + CLEAN,
        "Payments, March\n\nExported by finance\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(HEADER, '" ID ",Time,ACCOUNT,Amount \n'),
    ],
)
def test_csv_as_people_save_it_gives_the_clean_result(read, text):
    assert read({"transactions.csv": text}).fingerprint() == read({"transactions.csv": CLEAN}).fingerprint()


def test_every_format_gives_the_same_data_set(read):
    frame = pl.DataFrame({"id": [1, 2], "time": [MOMENT] * 2, "account": ["007", "NA"], "amount": [57.16, -3]})
    lines = frame.with_columns(pl.lit(T).alias("time")).write_ndjson()
    typed = frame.with_columns(
        pl.col("id").cast(pl.Float64),
        pl.col("time").dt.cast_time_unit("ns").dt.convert_time_zone("Asia/Tokyo"),
        pl.col("account").cast(pl.Categorical),
        amount=pl.Series([Decimal("57.160"), Decimal("-3")]),
    )
    folders = [
        {"transactions.parquet": frame},
        {"transactions.parquet": typed},
        {"transactions.jsonl": lines},
        {"Transactions.NDJSON": lines.replace('"id":1', '"id":"1"').replace('"id":2', '"id":2.0')},
        {"transactions.csv.gz": gzip.compress(CLEAN.encode())},
        {
            "transactions/a.parquet": frame[1:],
            "transactions/b/c.tsv": f"{HEADER}1,{T},007,57.16",
            "transactions/_SUCCESS": "",
        },
    ]
    for files in folders:
        assert read(files)["transactions"].equals(read({"transactions.csv": CLEAN})["transactions"])


def test_integer_ids_with_gaps_survive_pandas(read):
    parquet = pl.DataFrame({**ROW, "device": [7.0], "session": [float("nan")]})
    csv = f",id,time,account,amount,device,session\n0,1,{T},a,1.0,7.0,\n"
    lines = f'{{"id":1,"time":"{T}","account":"a","amount":1,"device":7.0,"session":NaN}}'
    for files in (
        {"transactions.parquet": parquet},
        {"transactions.csv": csv},
        {"transactions.jsonl": lines},
    ):
        frame = read(files)["transactions"]
        assert frame.select("device", "session").row(0) == ("7", None)
        assert tuple(frame.columns) == TABLES["transactions"].names


def test_partition_folders_are_columns(read):
    dataset = read({"transactions/currency=EUR/part.parquet": pl.DataFrame(ROW)})
    assert dataset["transactions"]["currency"].to_list() == ["EUR"]


@pytest.mark.parametrize("name", ["Amount ($)", "a.b", "=x", "备注"])
def test_any_header_may_name_another_column(read, tmp_path, name):
    text = f"time,source,target,{name}\n{T},a,b, x\n{T},a,b,y\n{T},a,b,y\n"
    dataset = read({"interactions.csv": text})
    assert dataset["interactions"].rows() == [(MOMENT, "a", "b", None, "x"), (MOMENT, "a", "b", None, "y")]
    for format in ("csv", "jsonl", "parquet"):
        dataset.write(tmp_path / format, format)
        assert read_dataset(tmp_path / format).fingerprint() == dataset.fingerprint()


def test_a_message_is_kept_as_written_and_may_be_empty(read):
    text = f'id,time,author,text,kind\n1,{T},a," two\r\nlines ",POST\n2,{T},a,,Repost\n3,{T},a,5" disk,\n'
    assert read({"posts.csv": text})["posts"].select("text", "kind").rows() == [
        (" two\r\nlines ", "post"),
        ("", "repost"),
        ('5" disk', None),
    ]


def test_a_row_that_starts_like_a_compressed_file_is_text(read):
    assert read({"transactions.csv": f"{HEADER}x^1,{T},a,1\n"})["transactions"]["id"].to_list() == ["x^1"]


@pytest.mark.parametrize("gap", ["", "\n"])
def test_an_error_names_the_true_line(refusal, gap):
    text = f'Title\nid,time,account,amount,note\n1,{T},a,1,"x\ny\nz"\n{gap}2,{T},a,lots,\n'
    assert refusal({"transactions.csv": text}) == (
        f'transactions.csv, line {6 + len(gap)}: amount "lots" is not a number. Write it like 1234.56.'
    )


def test_many_errors_are_counted_and_no_cause_is_hidden(refusal):
    text = HEADER + "".join(f"{n},never,a,1\n" for n in range(500)) + f"x,{T},a,lots\n"
    lines = refusal({"transactions.csv": text}).splitlines()
    assert len(lines) == 21
    assert lines[-2].startswith("transactions.csv, line 502: amount")
    assert lines[-1] == "... and 481 more, 501 problems in all."


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"amount": [float("inf")]}, 'amount "inf" is out of range'),
        ({"amount": [-1.1e12]}, "is out of range"),
        ({"amount": [float("nan")]}, "is required"),
        ({"amount": [True]}, 'amount "true" is not a number'),
        ({"id": [1.5]}, 'id "1.5" is not an id'),
        ({"id": [2.0**60]}, "is not an id"),
        ({"id": [True]}, "is not an id"),
        ({"id": [[1]]}, "is not an id"),
        ({"id": ["x" * 257]}, "longer than 256"),
        ({"account": [" "]}, "is required"),
        ({"account": [None]}, "is required"),
        ({"account": ["a\0"]}, 'account "a\\x00" holds a NUL'),
        ({"note": ["x" * 100_001]}, "longer than 100,000"),
        ({"time": [datetime(1969, 12, 31)]}, "between 1970 and 2200"),
        ({"time": [datetime(9999, 12, 31, tzinfo=UTC)]}, "between 1970 and 2200"),
        ({"time": pl.Series([1_773_502_200 * 10**9]).cast(pl.Datetime("ms"))}, "between 1970 and 2200"),
        ({"time": [True]}, "is not a time"),
    ],
)
def test_a_bad_parquet_cell_is_named_by_row(refusal, change, message):
    found = refusal({"transactions.parquet": pl.DataFrame(ROW | change)})
    assert found.startswith("transactions.parquet, row 1: ")
    assert message in found


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("transactions.csv", f"{HEADER}1,{T},a,1,234\n", "line 2: has 5 cells, and the header has 4"),
        ("transactions.csv", f'{HEADER}1,{T},a,"1\n2,{T},a,2\n', "line 2: a quoted cell does not end"),
        ("transactions.csv", f"{HEADER}1.23457E+11,{T},a,1\n", "a spreadsheet has rounded"),
        ("transactions.csv", f"{HEADER}1,{T},Köln,1\n".encode("cp1252"), "line 2: the text is not utf-8"),
        ("transactions.csv", f"id,time,amount\n1,{T},1\n", 'no column for account. The file has "id"'),
        ("transactions.csv", f"id,time,account,amount,Amount\n1,{T},a,1,2\n", "could each be amount"),
        ("transactions.csv", f"id,time,account,amount,x,x\n1,{T},a,1,2,3\n", '"x" is repeated'),
        ("transactions.csv", f"id,time,account,amount,*\n1,{T},a,1,2\n", '"*" cannot name a column'),
        ("transactions.csv.gz", b"plain", "not a whole gzip file"),
        ("transactions.parquet", b"PAR1 cut short", "not a readable Parquet file"),
        ("transactions.jsonl", '\n{"id": 1,\n', 'line 2: "{"id": 1," is not valid JSON'),
        ("transactions.jsonl", '[{"id": 1}]', "is one JSON array"),
        (
            "transactions.jsonl",
            '{"id":"a","time":1,"account":1,"amount":1}\n{"id":true,"time":1,"account":1,"amount":1}',
            'line 2: id "true" is not an id',
        ),
        ("sessions.csv", f"id,time,account,start\n1,{T},a,2026-03-05\n", "is after the row's time"),
        ("touches.csv", f"session,time,action\n1,{T},tap\n", '"tap" is not one of down, move, up'),
        ("streams.csv", f"id,time,media\n1,{T},../other.mp4\n", "is outside the data set"),
        ("labels.csv", "level,id,label\npost,1,2\n", 'label "2" is not 0 or 1'),
        ("labels.csv", "level,id,label\npost,1,0.5\n", "only for level stream"),
        ("payments.csv", CLEAN, 'no table found; it holds "payments.csv"'),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(refusal, name, content, message):
    assert message in refusal({name: content})


def test_another_encoding_is_read_when_named(read):
    dataset = read({"transactions.csv": f"{HEADER}1,{T},Köln,1\n".encode("utf-16")}, encoding="utf-16")
    assert dataset["transactions"]["account"].to_list() == ["Köln"]


def test_two_candidates_for_a_table_are_refused(refusal):
    message = refusal({"transactions.csv": CLEAN, "transactions.parquet": pl.DataFrame(ROW)})
    assert '"transactions.csv", "transactions.parquet" could each be' in message


def test_an_id_with_two_contents_names_both_places(refusal):
    message = refusal({"transactions/a.csv": CLEAN, "transactions/b.csv": f"{HEADER}2,{T},NA,4\n"})
    assert message.startswith(
        'transactions/b.csv, line 2: id "2" is also on transactions/a.csv, line 3, with another "amount"'
    )


def test_whatever_is_left_out_or_odd_is_noted(read):
    dataset = read(
        {
            "transactions.csv": f"{CLEAN}1,{T},007,57.160\n",
            "labels.csv": "level,id,label,known_at\ntransaction,9,1,\ntransaction,1,,\ntransaction,2,1,2026-01-01",
            "touches.csv": f"session,time,action,x\ns,{T},up\n",
            "streams.csv": f"id,time,media\n1,{T},streams/1.mp4\n",
            "streams/1.mp4": b"",
            "lables.csv": "",
        }
    )
    assert dataset["transactions"].height == 2
    assert dataset.notes == [
        "transactions: 1 exact duplicate row counted once (transactions.csv, line 4).",
        "touches.csv: 1 row shorter than the header, first on line 2; the last cells were taken as blank.",
        "labels: 1 row with a blank label, taken as unknown.",
        'Ignored, since no table is read from them: "lables.csv".',
        'labels: 1 row for ids that are not in transactions, such as "9".',
        'labels: 1 row with a known_at before the transaction itself, such as "2".',
        'touches: 1 row of unknown sessions, such as "s".',
    ]


def test_later_labels_are_corrections(read):
    text = "level,id,label,Known At\nPost,1,no,2026-03-05\npost,1,YES,2026-03-04\npost,1,false,\n"
    assert read({"labels.csv": text})["labels"]["label"].to_list() == [0, 1, 0]


@pytest.mark.parametrize("known_at", ["", T])
def test_labels_that_contradict_at_one_time_are_refused(refusal, known_at):
    message = refusal({"labels.csv": f"level,id,label,known_at\npost,1,0,{known_at}\npost,1,1,{known_at}\n"})
    assert message.startswith('labels.csv, line 3: label 1 for post "1" contradicts labels.csv, line 2.')


def test_spans_of_one_stream_may_differ(read):
    text = "level,id,label,start,end\nstream,s,1,100,200\nstream,s,0.5,200,300\n"
    assert read({"labels.csv": text})["labels"]["label"].to_list() == [0.5, 1]


def test_only_the_asked_tables_are_read(tmp_path):
    (tmp_path / "transactions.csv").write_text(CLEAN)
    (tmp_path / "posts.csv").write_text("broken\nfile\n")
    dataset = read_dataset(tmp_path, tables=["transactions", "labels"])
    assert (dataset.names, dataset.notes) == (("transactions",), [])
    assert read_dataset(tmp_path / "transactions.csv").fingerprint() == dataset.fingerprint()


def test_linked_folders_and_files_are_followed(tmp_path):
    (tmp_path / "parts").mkdir()
    (tmp_path / "set[1]").mkdir()
    (tmp_path / "real.csv").write_text(CLEAN)
    (tmp_path / "parts/a.csv").symlink_to(tmp_path / "real.csv")
    (tmp_path / "set[1]/transactions").symlink_to(tmp_path / "parts")
    (tmp_path / "link").symlink_to(tmp_path / "set[1]")
    assert read_dataset(tmp_path / "link")["transactions"].height == 2


def test_an_object_store_is_written_and_read(read, tmp_path):
    dataset, address = read({"transactions.csv": CLEAN}), f"memory://{tmp_path.name}/set"
    dataset.write(address)
    assert read_dataset(address).fingerprint() == dataset.fingerprint()
    fsspec.filesystem("memory").rm(address, recursive=True)


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(InvalidInput, match="absent: there is no such folder"):
        read_dataset(tmp_path / "absent")


@pytest.mark.skipif(importlib.util.find_spec("s3fs") is not None, reason="s3fs is installed")
def test_s3_without_its_package_says_what_to_install():
    with pytest.raises(InvalidInput, match="pip install s3fs"):
        read_dataset("s3://bucket/data")
