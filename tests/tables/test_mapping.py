import pytest
from pydantic import ValidationError

from riskweave.tables.options import ReadOptions

EXPORT = (
    "Txn No;Booked;Customer;Sum;amount;status;Card Age (days);card;is_fraud\n"
    "1;14.03.2026 10:00;c1;1.234,50;9;P;1.200;k1;Y\n"
    "2;14.03.2026 11:00;c2;5;9;w;3,50;k2;N\n"
    "3;14.03.2026 12:00;c2;6;9;P;;k2;\n"
)
TABLES = {
    "transactions": {
        "file": "export.csv",
        "columns": {
            **{"id": "Txn No", "time": "booked", "account": "Customer", "amount": "Sum"},
            **{"kind": "status", "card_age": "Card Age (days)"},
        },
        "values": {"kind": {"P": "purchase", "W": "withdrawal"}},
        "constants": {"currency": "eur"},
        "features": {"card_age": "number"},
        "entities": ["card"],
    },
    "labels": {
        "file": "export.csv",
        "columns": {"label": "is_fraud"},
        "values": {"label": {"Y": 1, "N": 0}},
        "constants": {"level": "transaction"},
    },
}
STANDARD = "id,time,account,amount,kind,status,currency,card_age,card\n1,5,c1,2.5,P,ok,USD,7,k\n"


def test_an_export_maps_onto_transactions_and_labels(read):
    dataset = read({"export.csv": EXPORT}, tables=TABLES)
    payments = dataset["transactions"]
    assert payments.select("id", "amount", "kind", "status", "currency", "card_age", "card").rows() == [
        ("1", 1234.5, "purchase", None, "EUR", "1200", "k1"),
        ("2", 5, "withdrawal", None, "EUR", "3.5", "k2"),
        ("3", 6, "purchase", None, "EUR", None, "k2"),
    ]
    assert payments["original_amount"].to_list() == ["9"] * 3
    assert dataset["labels"].rows() == [
        ("transaction", "1", 1, *[None] * 4),
        ("transaction", "2", 0, *[None] * 4),
    ]


def test_saved_options_read_a_standard_folder(read):
    files = {"transactions.csv": STANDARD, "labels.csv": "level,id,label\nsession,s,1\n"}
    assert read(files, tables=TABLES).fingerprint() == read(files).fingerprint()


def test_labels_follow_their_file_to_its_standard_name(read):
    renamed = read({"transactions.csv": EXPORT}, tables=TABLES)
    assert renamed.fingerprint() == read({"export.csv": EXPORT}, tables=TABLES).fingerprint()


def test_a_later_export_needs_no_label_column(read):
    files = {"export.csv": "".join(line.rpartition(";")[0] + "\n" for line in EXPORT.splitlines())}
    dataset = read(files, tables=TABLES)
    assert dataset.names == ("transactions",)
    assert dataset.notes == ['labels: the file of transactions has no column "is_fraud".']
    labelled = read(files | {"labels.csv": "id,label\n3,1\n"}, tables=TABLES)
    assert labelled["labels"].select("level", "id", "label").rows() == [("transaction", "3", 1)]


def test_the_start_of_a_session_is_not_the_span_of_its_label(read):
    labels = {"file": "sessions.csv", "columns": {"label": "stolen"}, "constants": {"level": "session"}}
    dataset = read({"sessions.csv": "id,time,account,start,stolen\ns,9,a,5,1\n"}, tables={"labels": labels})
    assert dataset["labels"].rows() == [("session", "s", 1, *[None] * 4)]


def test_a_number_feature_must_be_a_number(refusal):
    message = refusal({"export.csv": EXPORT.replace("3,50", "new")}, tables=TABLES)
    assert message.startswith('export.csv, line 3: card_age (column "Card Age (days)") "new" is not a number')


def test_a_missing_mapped_column_is_named(read, refusal):
    assert 'account (mapped to "Customer")' in refusal({"export.csv": EXPORT.replace("Customer", "X")}, tables=TABLES)
    notes = read({"export.csv": EXPORT.replace(";card;", ";pan;")}, tables=TABLES).notes
    assert 'export.csv: has no column "card", so card is absent.' in notes


def test_options_survive_being_saved():
    options = ReadOptions(tables={"labels": {"values": {"label": {2: True, "?": None}}}})
    assert options.tables["labels"].values == {"label": {"2": "true", "?": None}}
    assert ReadOptions.model_validate_json(options.model_dump_json()) == options


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tables": {"payments": {}}}, "is not a table"),
        ({"tables": {"posts": {"colums": {}}}}, "Extra inputs"),
        ({"tables": {"posts": {"columns": {"body": "text"}}}}, "Our name comes first"),
        ({"tables": {"posts": {"features": {"a b": "number"}}}}, "not a plain name"),
        ({"tables": {"posts": {"entities": ["author"]}}}, "is a standard column"),
        ({"tables": {"posts": {"file": "../posts.csv"}}}, "relative to the data set's folder"),
        ({"timezone": "Mars/Olympus"}, "is not a time zone"),
        ({"encoding": "base64"}, "is not an encoding"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ValidationError, match=message):
        ReadOptions(**options)
