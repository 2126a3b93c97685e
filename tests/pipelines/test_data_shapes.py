"""A run on data that lacks tables, columns or labels, or that brings its own."""

import json
import math
import os
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
import yaml
from runs import START, card_payments, changed, run_steps, written
from safetensors.numpy import load_file
from traffic import ask, features_served, json_rows, payment

from riskweave.errors import InvalidInput
from riskweave.features.user_views import FeastViews, UserViews
from riskweave.registry.models import Registry
from riskweave.tables.rows import Rows

BRIEF = {"training": {"epochs": 2}, "habit_training": {"epochs": 1, "steps": 3}}


def bundle_of(platform):
    return Registry(platform.settings).fetch(platform.models()[-1])


def only(labels, level):
    return labels.filter(pl.col("level") == level)


def run_and_serve(platform, serving, data, folder, simulated, config=BRIEF):
    """Train, then score the data and a request with every table. Returns the levels that were evaluated."""
    outcome = run_steps(platform, written(data, folder), config)
    platform.promote("payments", outcome.version)
    scores = platform.score("payments", folder)["score"]
    assert len(scores) == len(data["transactions"]) + len(data["sessions"])
    assert scores.is_between(0, 1, "none").all()
    day = simulated.before(START + timedelta(days=1))
    renamed = pl.col("^(id|session)$") + "-live"
    request = {name: json_rows(day[name].with_columns(renamed)) for name in day.names if name != "labels"}
    answers = ask(serving(platform), explain=True, **request)
    assert len(answers) == len(day["transactions"]) + len(day["sessions"]) > 0
    assert all(0 < answer["score"] < 1 and answer["reasons"] for answer in answers)
    return {name.partition(".")[0] for name in outcome.summary}


def test_sessions_alone_with_no_motion_or_optional_columns(untrained, serving, simulated, tmp_path):
    data = changed(
        simulated,
        transactions=None,
        motion=None,
        sessions=simulated["sessions"].select("id", "time", "account"),
        touches=simulated["touches"].select("session", "time", "action"),
        labels=only(simulated["labels"], "session").drop("known_at"),
    )
    assert run_and_serve(untrained, serving, data, tmp_path / "data", simulated) == {"session"}


def test_readings_with_no_sessions_table_still_reach_the_network(untrained, serving, simulated, tmp_path):
    data = changed(simulated, sessions=None, labels=only(simulated["labels"], "transaction"))
    assert run_and_serve(untrained, serving, data, tmp_path / "data", simulated) == {"transaction"}
    weights = load_file(bundle_of(untrained) / "encoder.safetensors")
    assert all(np.isfinite(weights[f"tokens.encoders.{name}.spread"]).any() for name in ("behaviour", "motion"))


def test_a_level_with_no_labels_is_scored_from_the_other_and_not_evaluated(untrained, serving, simulated, tmp_path):
    data = changed(simulated, touches=None, motion=None, labels=only(simulated["labels"], "session"))
    assert run_and_serve(untrained, serving, data, tmp_path / "data", simulated) == {"session"}
    levels = json.loads((bundle_of(untrained) / "evaluation.json").read_bytes())["levels"]
    assert "scored from the other levels" in levels[0]["note"]


def test_one_account_with_very_few_labels_makes_a_first_champion(untrained, serving, simulated, tmp_path):
    data = card_payments(200, accounts=1)
    labels = data["labels"].filter(pl.col("id").is_in([f"t{n}" for n in range(25)]))
    data = changed(
        data,
        transactions=data["transactions"].drop("counterparty"),
        labels=labels.with_columns(label=pl.col("id").is_in(["t3", "t7"]) * 1.0),
    )
    assert run_and_serve(untrained, serving, data, tmp_path / "data", simulated) == set()
    assert (untrained.models()[0].gate, "too few labels" in untrained.changes("payments")[0].why) == ("undecided", True)


@pytest.mark.parametrize(
    ("change", "config", "words"),
    [
        (lambda data: {"labels": None}, {}, "needs events labelled 0 and events labelled 1"),
        (lambda data: {"labels": data["labels"].filter(label=1)}, {}, "unlabelled: normal"),
        (lambda data: {"transactions": None}, {}, "holds no rows of transactions or sessions"),
        (
            lambda data: {"transactions": data["transactions"].with_columns(currency=pl.Series(["EUR", "USD"] * 250))},
            {},
            "EUR, USD, which cannot be added",
        ),
    ],
)
def test_data_that_cannot_be_trained_on_is_refused_with_a_mend(untrained, change, config, words, tmp_path):
    data = card_payments(500)
    with pytest.raises(InvalidInput, match=words):
        run_steps(untrained, written(changed(data, **change(data)), tmp_path / "data"), config, until="prepare")


MAPPING = """
timezone: Europe/Berlin
unlabelled: normal
label_delay: 2d
currency: eur
rates: {usd: 0.5}
tables:
  transactions:
    file: export.csv
    columns: {id: Txn No, time: Booked, account: Customer, amount: Sum, currency: Ccy, account_month: Age (months)}
    features: {account_month: number, channel: category}
    entities: [card]
  labels:
    file: export.csv
    columns: {label: is_fraud}
    values: {label: {Y: 1}}
    constants: {level: transaction}
"""


def test_a_messy_export_with_its_own_columns_goes_through_run_score_and_serve(untrained, serving, tmp_path):
    data = card_payments()
    rows = data["transactions"].join(data["labels"].select("id", "label"), on="id", maintain_order="left")
    lines = ["Monthly export", "", "Txn No;Booked;Customer;Sum;Ccy;Age (months);Channel;Card;is_fraud;Chargeback Date"]
    for n, row in enumerate(rows.iter_rows(named=True)):
        amount = f"{row['amount'] * (1 + n % 2):,.2f}".translate(str.maketrans(".,", ",."))
        cells = [f"{n:05}", f"{row['time']:%d.%m.%Y %H:%M}", f" {row['account']}", amount, ["EUR", "usd"][n % 2]]
        cells += [
            n % 40 or "N/A",
            ["Web", "shop", ""][n % 3],
            f"c{n % 90}",
            *(["Y", "1.5.2025"] if row["label"] else [""] * 2),
        ]
        lines.append(";".join(map(str, cells)))
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "export.csv").write_text("\r\n".join(lines), encoding="utf-8-sig")

    outcome = run_steps(untrained, tmp_path / "data", yaml.safe_load(MAPPING))
    assert outcome.alias == "champion" and outcome.summary["transaction.blend.ap"] > 0.7
    scored = untrained.score("payments", tmp_path / "data")
    assert scored.row(7, named=True).items() > {("id", "00007"), ("time", START + timedelta(hours=2.5))}

    service = serving(untrained)
    row = payment("new", "2025-03-05T09:00:00", amount=30, currency="USD", card="c1", channel="WEB", account_month=3)
    [answer] = ask(service, explain=True, transactions=[row])
    evidence = answer["evidence"]
    expected = {"amount": 15, "transactions_account_month": 3, "transactions_channel=web": 1, "card_month_7d": 4}
    assert {name: evidence["features"][name] for name in expected} == expected
    assert answer["time"] == "2025-03-05T08:00:00Z"
    assert not any("chargeback" in name.lower() for name in evidence["features"])
    logit = math.log(answer["score"] / (1 - answer["score"]))
    assert evidence["baseline"] + sum(evidence["signals"].values()) == pytest.approx(logit, abs=1e-6)
    assert features_served(service, transactions=[payment("plain")])["transactions_account_month"] is None
    with pytest.raises(InvalidInput, match="account_month"):
        ask(service, transactions=[payment("bad", account_month="old")])


@pytest.fixture
def feast_repo(tmp_path):
    """Customer N's limit is N from the first day, and 100 + N from the thirtieth. Customer 0 has none."""
    from feast import Entity, FeatureStore, FeatureView, Field, FileSource, ValueType
    from feast.data_format import ParquetFormat
    from feast.types import Float64, Int64

    repo = tmp_path / "repo"
    repo.mkdir()
    settings = {"project": "bank", "provider": "local", "registry": "registry.db", "offline_store": {"type": "duckdb"}}
    settings |= {"online_store": {"type": "sqlite", "path": "online.db"}, "entity_key_serialization_version": 3}
    (repo / "feature_store.yaml").write_text(yaml.safe_dump(settings))
    rows = [
        (n, START + timedelta(days=day), float(n + more)) for n in range(1, 40) for day, more in ((0, 0), (30, 100))
    ]
    pl.DataFrame(rows, ["customer", "at", "credit"], orient="row").write_parquet(repo / "limits.parquet")
    customer = Entity(name="customer", value_type=ValueType.INT64)
    source = FileSource(path=os.fspath(repo / "limits.parquet"), file_format=ParquetFormat(), timestamp_field="at")
    schema = [Field(name="customer", dtype=Int64), Field(name="credit", dtype=Float64)]
    store = FeatureStore(repo)
    store.apply([customer, FeatureView(name="limits", entities=[customer], schema=schema, source=source)])
    store.materialize(START, START + timedelta(days=99))
    return {"repo": str(repo), "features": ["limits:credit"], "keys": {"customer": "account"}}


def test_the_users_feast_views_are_joined_point_in_time_and_read_online(untrained, serving, feast_repo, tmp_path):
    data = card_payments()
    payments = data["transactions"].with_columns(pl.col("account").str.strip_prefix("a"))
    joined = UserViews(FeastViews(**feast_repo)).read(Rows.from_frame(payments), live=False)["limits__credit"]
    customer = payments["account"].cast(int).replace(0, None)
    np.testing.assert_array_equal(joined, customer + 100 * (payments["time"] >= START + timedelta(days=30)).cast(int))

    run_steps(untrained, written(changed(data, transactions=payments), tmp_path / "data"), {"feast": feast_repo})
    rows = [payment(f"n{account}", account=account) for account in ("7", "0", "007", "guest")]
    answers = ask(serving(untrained), explain=True, transactions=rows)
    assert [answer["evidence"]["features"]["limits__credit"] for answer in answers] == [107, None, None, None]
