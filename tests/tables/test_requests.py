import json
import random
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from riskweave.errors import InvalidInput
from riskweave.tables.dataset import Dataset
from riskweave.tables.options import ReadOptions
from riskweave.tables.reading import read_dataset
from riskweave.tables.requests import parse_instance, to_frame, to_tuples
from riskweave.tables.schema import TABLES

NOW = 1_798_884_000_000_000  # 2027-01-02T10:00:00Z
PAYMENT = {"id": "t1", "time": "2027-01-02T10:00:00Z", "account": "a1", "amount": 57.16}
LABEL = {"level": "post", "id": 1, "label": 1}
SETTINGS = {"timezone": "Asia/Kolkata", "tables": {name: {"features": {"age": "number"}} for name in TABLES}}
OPTIONS = ReadOptions(**SETTINGS)


def parse(instance, options=OPTIONS):
    return parse_instance(instance, options, "instances[0]", NOW)


def test_a_row_becomes_a_tuple_in_schema_order():
    row = PAYMENT | {"id": 7, "currency": "eur", "z": 2.0, "age": "1.50", "vip": True, "gone": None}
    assert parse({"transactions": [row], "labels": [LABEL]}) == {
        "transactions": [("7", NOW, "a1", 57.16, None, "EUR", *[None] * 6, '{"age":"1.5","vip":"true","z":"2"}')],
        "labels": [("post", "1", 1.0, None, None, None, None, None)],
    }


@pytest.mark.parametrize(
    "time", ["2027-01-02T15:30:00", "2027-01-02 11:00+01:00", NOW // 10**6, NOW / 1000, NOW, str(NOW)]
)
def test_times_are_iso_or_epoch(time):
    assert parse({"transactions": [PAYMENT | {"time": time}]})["transactions"][0][1] == NOW


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"amount": None}, ".amount: is required"),
        ({"amount": "57.16"}, '.amount: "57.16" is not a number'),
        ({"amount": True}, ".amount: true is not a number"),
        ({"amount": float("inf")}, ".amount: inf is out of range"),
        ({"amount": float("nan")}, ".amount: is required"),
        ({"amount": 10**5000}, ".amount: the value is out of range"),
        ({"id": False}, ".id: false is not an id"),
        ({"id": 1.5}, ".id: 1.5 is not an id"),
        ({"id": " "}, ".id: is required"),
        ({"id": "x" * 257}, "is longer than 256"),
        ({"account": "\ud800"}, '.account: "\\ud800" holds half of a surrogate pair'),
        ({"kind": "a\0"}, "holds a NUL"),
        ({"kind": ["a"]}, ".kind: the value is nested"),
        ({"meta": {"a": 1}}, ".meta: the value is nested"),
        ({"\udc00": 1}, 'the field name "\\udc00" holds half'),
        ({"^a$": 1}, "cannot name a field"),
        ({"Device": "d"}, ".Device: field names are exact. Write device."),
        ({"AGE": 3}, ".AGE: field names are exact. Write age."),
        ({"age": "old"}, '.age: "old" is not a number'),
        ({f"x{n}": n for n in range(101)}, "Send at most 100"),
        ({"time": "03/04/2026"}, '.time: "03/04/2026" is not a time'),
        ({"time": "2026-03-04+02:00"}, "is not a time"),
        ({"time": "0001-01-01T00:00:00"}, "between 1970 and 2200"),
        ({"time": 1e300}, "between 1970 and 2200"),
        ({"time": NOW + 300_000_001}, "more than five minutes ahead"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_field_is_named(change, message):
    with pytest.raises(InvalidInput) as caught:
        parse({"transactions": [PAYMENT | {"time": NOW + 300_000_000}, PAYMENT | change]})
    assert str(caught.value).encode().startswith(b"instances[0].transactions[1]")
    assert message in str(caught.value)


@pytest.mark.parametrize(
    ("instance", "message"),
    [
        ([], "instances[0]: must be an object"),
        ({"payments": []}, 'instances[0]: "payments" is not a table'),
        ({"transactions": PAYMENT}, "instances[0].transactions: must be a list"),
        ({"transactions": [1]}, "instances[0].transactions[0]: must be an object"),
        ({"posts": [{"id": 1, "time": 1, "author": 1}]}, "posts[0].text: is required"),
        ({"labels": [LABEL | {"label": 0.5}]}, "labels[0].label: 0.5 is only for level stream"),
        ({"labels": [LABEL | {"level": "tweet"}]}, "is not one of transaction"),
        ({"labels": [LABEL | {"known_at": "2027-01-03"}]}, "more than five minutes ahead"),
        ({"sessions": [{"id": 1, "time": 1, "account": 1, "start": 2}]}, "start: 2 is after the row's time"),
        ({"streams": [{"id": 1, "time": 1, "media": "/video.mp4"}]}, "is outside the data set"),
    ],
)
def test_a_bad_instance_is_refused(instance, message):
    with pytest.raises(InvalidInput) as caught:
        parse(instance)
    assert message in str(caught.value)


def test_a_repeated_local_time_is_refused():
    with pytest.raises(InvalidInput, match="clocks change in Europe/Berlin"):
        parse({"streams": [{"id": 1, "time": "2026-10-25T02:30"}]}, ReadOptions(timezone="Europe/Berlin"))


def random_text(rng):
    pieces = [*"ab7 ,;\"'=-@\\\n\r\t\x1f\xa0é中😀\u2028", "NA", "null", "True", "0", ".0", "007"]
    return "".join(rng.choices(pieces, k=rng.randint(0, 4)))


def random_number(rng):
    return rng.choice(
        [rng.randint(-9, 9), -0.0, round(rng.uniform(0, 999), 3), rng.random() * 10 ** rng.randint(-12, 11)]
    )


def random_time(rng, earliest):
    micros = earliest + rng.randrange(3) * 10**9 + rng.choice([0, 123_000, 123_456])
    moment = datetime.fromtimestamp(micros / 1e6, UTC)
    local = moment.astimezone(ZoneInfo(SETTINGS["timezone"]))
    return rng.choice([micros, micros / 1e6, moment.isoformat(), local.isoformat(), local.isoformat(" ")[:-6]])


def random_row(rng, table, number):
    row = {}
    for column in table.columns:
        if column.name == "media" or (not column.required and rng.random() < 0.4):
            continue
        if column.name == "id":
            row["id"] = rng.choice([number, float(number), str(number), f"00{number}", f" -x{number}"])
        elif column.name == "label":
            row["label"] = rng.choice([0, 1.0, True, "No", "1"])
        elif column.kind == "id":
            row[column.name] = rng.choice([rng.randrange(12), "7.0", "x" + random_text(rng)])
        elif column.kind == "time":
            row[column.name] = random_time(rng, NOW - (10**12 if column.name == "start" else 10**11))
        elif column.kind == "choice":
            row[column.name] = rng.choice([str.upper, str.lower])(rng.choice(column.choices))
        else:
            row[column.name] = random_number(rng) if column.kind == "number" else random_text(rng)
    others = {
        "age": rng.choice([random_number(rng), None]),
        "serial": number,
        "ratio": rng.choice([random_number(rng), 1e22, 2.5e-9]),
        'odd "é"': rng.choice([random_text(rng), random_number(rng), True, None]),
        "note": random_text(rng),
    }
    return row | {name: value for name, value in others.items() if name == "serial" or rng.random() < 0.6}


@pytest.mark.parametrize("seed", range(5))
def test_requests_and_files_of_every_format_agree(read, tmp_path, seed):
    rng = random.Random(seed)
    instance = {name: [random_row(rng, table, n) for n in range(40)] for name, table in TABLES.items()}
    parsed = parse(instance)
    requested = Dataset({name: to_frame(name, rows) for name, rows in parsed.items()})

    shuffled = {f"{name}.jsonl": "\n".join(map(json.dumps, rng.sample(rows, 40))) for name, rows in instance.items()}
    from_files = read(shuffled, **SETTINGS)
    for name, rows in parsed.items():
        assert set(to_tuples(name, from_files[name])) == set(rows)
        assert from_files[name].equals(requested[name])
    for format in ("csv", "jsonl", "parquet"):
        requested.write(tmp_path / format, format)
        assert read_dataset(tmp_path / format, OPTIONS).fingerprint() == requested.fingerprint()


def test_other_fields_that_first_appear_in_a_late_row_are_kept():
    rows = [("g", "a", None, None)] * 70_000 + [("g", "b", 5, '{"k":"v"}')]
    assert list(to_tuples("groups", to_frame("groups", rows))) == rows


def test_no_rows_make_an_empty_typed_frame():
    assert to_frame("posts", []).schema == Dataset({})["posts"].schema
    assert list(to_tuples("posts", to_frame("posts", []))) == []
