"""Features against values worked out by hand."""

from datetime import UTC, datetime, timedelta
from math import nan

import numpy as np
import polars as pl
import pytest

from riskweave.errors import InvalidInput
from riskweave.families.payments.config import PaymentsConfig
from riskweave.families.payments.features.featurizer import PaymentsFeaturizer
from riskweave.families.payments.schema import LEVELS, survey
from riskweave.features.dataset_history import DatasetHistory
from riskweave.scoring.batch import admit
from riskweave.scoring.decisions import _reason
from riskweave.tables.dataset import Dataset
from riskweave.tables.rows import Rows

NOW = datetime(2025, 6, 7, 12, tzinfo=UTC)  # a Saturday


def ago(**span):
    return NOW - timedelta(**span)


def paid(id, time=NOW, amount=10.0, account="a", **others):
    return {"id": id, "time": time, "account": account, "amount": float(amount), **others}


def label(id, label, known_at, level="transaction"):
    return {"level": level, "id": id, "label": float(label), "known_at": known_at}


class PressureEncoder:
    """Puts a session on the unit circle, at an angle of its first pressure in degrees."""

    def run(self, graph, inputs):
        angle = np.radians(inputs["strokes"][:, -1, 13])
        point = np.stack([np.cos(angle), np.sin(angle)], axis=1)
        return [np.stack([point, point * np.nan, point], axis=1), np.zeros((len(point), 2, 1))]

    def digest(self, graph):
        return "pressure"


def last(level="transaction", config=None, **tables):
    """The features of the level's last event, and the sentence of each signal."""
    config = PaymentsConfig(network={"embedding": 2, "token": 1}, **config or {})
    dataset = Dataset({name: pl.DataFrame(rows) for name, rows in tables.items()})
    featurizer = PaymentsFeaturizer(config, survey(dataset, dataset, config), PressureEncoder())
    admit(featurizer, dataset)
    history, layout = DatasetHistory(dataset), featurizer.layout
    inputs = featurizer.inputs(level, Rows.from_frame(history.events(LEVELS[level])[-1:]), history)
    features = dict(zip(layout.columns, inputs.values[0].tolist(), strict=True))
    quoted = zip(layout.signals, inputs.shown[0], inputs.usual[0], strict=True)
    return features, {signal.name: _reason(signal, value, usual, 0)["text"] for signal, value, usual in quoted}


def assert_has(features, **expected):
    assert {name: features[name] for name in expected} == pytest.approx(expected, rel=1e-3, nan_ok=True)


def test_velocity_and_amounts():
    earlier = [(ago(days=200), 999), (ago(days=20), 10), (ago(days=3), 10), (ago(hours=5), 10), (ago(minutes=30), 20)]
    rows = [paid(str(n), time, amount) for n, (time, amount) in enumerate([*earlier, (ago(minutes=3), 100)])]
    features, said = last(transactions=[*rows, paid("other", ago(minutes=1), account="b"), paid("now", amount=90)])
    assert_has(features, account_hour_5m=1, account_hour_1h=2, account_day_1d=3, account_month_7d=4)
    assert_has(features, account_month_30d=5, account_hour_hours_since=0.05, account_day_surge=3 / (5 / 30 + 0.5))
    assert_has(features, account_amount_usual=30, account_amount_ratio=3, account_spending_1d_total=130)
    assert_has(features, account_spikes_3d=1, account_spikes_last=100 / 30, weekend=1, hour_cosine=-1)
    assert said["account_amount"] == "The amount is 90.00; this account's usual amount is 30.00."
    assert said["account_spending"] == "The account spent 130.00 in the last day; its daily mean is 5.00."


def test_a_window_starts_on_its_buckets_boundary():
    now = NOW + timedelta(minutes=40)
    rows = [paid("out", ago(days=1, seconds=1)), paid("in", ago(days=1)), paid("now", now)]
    assert_has(last(transactions=rows)[0], account_day_1d=1)


def test_what_is_unknown_is_masked_and_not_zero():
    features, said = last(transactions=[paid("b", ago(days=1), account="b", device="d"), paid("now", device=None)])
    assert_has(features, account_day_1d=0, account_amount_usual=nan, device_day_1d=nan, device_novelty_count=nan)
    assert "not given" in said["device_novelty"]


def test_fraud_rates_and_streaks_count_labels_from_when_they_were_known():
    days = {"g": 20, "f1": 12, "f2": 10, "pending": 5, "cleared": 15}
    rows = [paid(id, ago(days=n), 50, account=id, counterparty="m") for id, n in days.items()]
    labels = [label("g", 0, ago(days=19)), label("f1", 1, ago(days=9)), label("f2", 1, ago(days=2))]
    labels += [label("pending", 1, ago(days=-1)), label("cleared", 1, ago(days=14)), label("cleared", 0, ago(days=13))]
    features, said = last(transactions=[*rows, paid("now", counterparty="m")], labels=labels)
    assert_has(features, counterparty_fraud_7d=1, counterparty_fraud_30d=2, counterparty_fraud_rate_30d=2 / 4.1)
    assert_has(features, counterparty_fraud_streak=2, counterparty_fraud_streak_days=12, account_fraud_30d=0)
    assert_has(features, counterparty_fraud_days_since=10, counterparty_fraud_days_since_genuine=15)
    assert said["counterparty_fraud"].endswith("in the last 30 days: 2.")


def test_unlabelled_payments_count_as_genuine_only_after_the_delay():
    rows = [paid("old", ago(days=9)), paid("fraud", ago(days=8)), paid("young", ago(days=2)), paid("now")]
    tables = {"transactions": rows, "labels": [label("fraud", 1, ago(days=1))]}
    assert_has(last(**tables)[0], account_fraud_rate_30d=1 / 1.1)
    assert_has(last(config={"unlabelled": "normal", "label_delay": "3d"}, **tables)[0], account_fraud_rate_30d=1 / 2.1)


def test_novelty_sharing_and_declines():
    rows = [paid("1", ago(days=10), device="d", status="ok"), paid("2", ago(days=4), device="d", status="ok")]
    rows += [paid("3", ago(hours=2), device="e", status="Declined")]
    rows += [paid(f"{who}{n}", ago(minutes=n), account=who, device="d", status="ok") for who in "bc" for n in (5, 6)]
    features, _ = last(transactions=[*rows, paid("now", device="d", status="declined")])
    assert_has(features, device_novelty_count=2, device_novelty_days_known=10, device_novelty_share=2 / 4)
    assert_has(features, device_novelty_distinct_1d=1, device_accounts_1h=2, device_accounts_30d=3)
    assert_has(features, account_declines_1d=1, account_declines_1h=0)


def test_money_that_has_just_come_in_is_seen_when_it_is_passed_on():
    rows = [paid(f"old{n}", ago(days=50 + n), account="b", counterparty="a") for n in range(10)]
    rows += [paid("in", ago(minutes=30), 500, account="b", counterparty="a"), paid("now", NOW, 450, counterparty="c")]
    assert_has(last(transactions=rows)[0], money_in_1h=500, money_in_share_of_last=0.9, money_in_hours_since=0.5)


def test_the_hour_is_local():
    rows = [paid("1", ago(days=1, hours=3)), paid("now")]
    _, said = last(config={"timezone": "Asia/Tokyo"}, transactions=rows)
    assert said["time_of_day"] == "It happened in the hour from 21:00."
    assert said["account_hours"].startswith("The time is 3.0 hours from")


def test_currencies_are_converted_and_never_added_as_they_are():
    rows = [paid("1", ago(hours=2), 1000, currency="JPY"), paid("2", ago(hours=1), 4, currency="EUR")]
    rows.append(paid("now", amount=500, currency="JPY"))
    features, _ = last(config={"currency": "eur", "rates": {"jpy": 0.006}}, transactions=rows)
    assert_has(features, amount=3, account_spending_1d_total=10)
    with pytest.raises(InvalidInput, match="'JPY' cannot be added to EUR"):
        last(config={"currency": "EUR"}, transactions=rows)


def test_a_session_is_compared_with_the_accounts_sessions_that_are_not_known_as_fraud():
    pressures = {"s1": 0.0, "s2": 60.0, "stolen": 80.0, "stranger": 90.0, "now": 90.0}
    sessions, touches = [], []
    for at, (id, pressure) in enumerate(pressures.items()):
        time = ago(days=4 - at)
        sessions.append({"id": id, "time": time, "account": "b" if id == "stranger" else "a"})
        for action, early_ms in (("down", 300), ("up", 200)):
            touch = {"session": id, "time": time - timedelta(milliseconds=early_ms), "action": action}
            touches.append(touch | {"pressure": pressure})
    labels = [label("stolen", 1, ago(days=1), "session")]
    features, said = last("session", sessions=sessions, touches=touches, labels=labels)

    def chord(degrees):
        return 2 - 2 * np.cos(np.radians(degrees))

    assert_has(features, touch_habit_sessions=2, touch_habit_nearest=chord(30), touch_habit_near=(chord(30) + 2) / 2)
    assert_has(features, touch_habit_nearest_fraud=chord(10), touch_habit_centre=0.75**2 + (1 - 0.75**0.5 / 2) ** 2)
    assert_has(features, hold=100, pressure_deviation=60 / (1800**0.5 + 0.6))
    assert said["pressure"] == "Touch pressure is 90; 30 is usual."
