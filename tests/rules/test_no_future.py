"""A score uses only what was known at its decision time."""

import json
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from runs import START, card_payments, changed, written
from traffic import ask, features_served, payment, scores_of

from riskweave.families import family_named
from riskweave.families.config import Splits
from riskweave.families.payments.config import PaymentsConfig
from riskweave.registry.bundle import EVALUATION, FITTED, load_arrays
from riskweave.training.examples import LABEL, SPLITS, label_events, row_hashes, split_by_time

PAYMENTS = family_named("payments")


def test_later_rows_do_not_change_earlier_scores(platform, trained, simulated, tmp_path):
    earlier = scores_of(platform.score("payments", trained / "data"))
    whole = scores_of(platform.score("payments", written(simulated, tmp_path / "all")))
    assert len(whole) > len(earlier) > 4000
    assert {key: whole[key] for key in earlier} == earlier


def test_labels_without_known_at_feed_no_score(cards, tmp_path):
    data = card_payments(600)
    variants = {"dated": data["labels"], "undated": data["labels"].drop("known_at"), "none": None}
    scores = {
        name: scores_of(cards.score("payments", written(changed(data, labels=labels), tmp_path / name)))
        for name, labels in variants.items()
    }
    assert scores["undated"] == scores["none"] != scores["dated"]


def test_a_label_counts_only_after_its_known_at(bare, serving):
    service = serving(bare)
    ask(service, transactions=[payment("t1", "2025-04-01T10:00:00Z")])
    service.add_labels([{"level": "transaction", "id": "t1", "label": 1, "known_at": "2025-04-03T00:00:00Z"}])
    frauds = [
        features_served(service, transactions=[payment(time, time)])["account_fraud_30d"]
        for time in ("2025-04-02T23:59:59Z", "2025-04-03T00:00:00Z", "2025-04-03T00:00:01Z")
    ]
    assert frauds == [0, 0, 1]


def test_a_label_with_no_known_at_counts_from_its_arrival(bare, serving):
    service = serving(bare)
    ask(service, transactions=[payment("t1")])
    service.add_labels([{"level": "transaction", "id": "t1", "label": 1}])
    assert features_served(service, transactions=[payment("t2", "2025-04-02T10:00:00Z")])["account_fraud_30d"] == 0


def test_an_event_never_sees_its_own_label(bare, serving):
    service = serving(bare)
    service.add_labels([{"level": "transaction", "id": "t1", "label": 1, "known_at": "2025-03-01T00:00:00Z"}])
    assert features_served(service, transactions=[payment("t1")])["account_fraud_90d"] == 0
    assert features_served(service, transactions=[payment("t2", "2025-04-01T10:00:01Z")])["account_fraud_90d"] == 1


def test_a_payment_sees_its_session_from_the_start_and_its_readings_up_to_its_own_time(bare, serving):
    service = serving(bare)
    session = {"id": "s", "account": "a1", "start": "2025-04-01T10:00:00Z", "time": "2025-04-01T10:05:00Z"}
    touches = [
        {"session": "s", "time": f"2025-04-01T10:{time}Z", "action": action, "pressure": pressure}
        for time, action, pressure in (
            ("00:10.0", "down", 0.2),
            ("00:10.1", "up", 0.2),
            ("02:00.0", "down", 0.8),
            ("02:00.1", "up", 0.8),
        )
    ]
    service.add_events([{"sessions": [session | {"city": "Leeds"}], "touches": touches}])
    seen = [
        features_served(service, transactions=[payment(time, f"2025-04-01T{time}Z", session="s")])
        for time in ("09:59:59", "10:01:00", "10:03:00")
    ]
    assert [one["session_seconds"] for one in seen] == [None, 60, 180]
    assert [one["session_city_novelty_count"] for one in seen] == [None, 0, 0]
    assert [one["pressure"] for one in seen] == [None, pytest.approx(0.2), pytest.approx(0.5)]


def test_splits_are_by_time_and_the_test_period_is_the_last_fifth():
    labelled = label_events(card_payments(1000), PAYMENTS, PaymentsConfig())
    periods = split_by_time(labelled, PAYMENTS, Splits())
    events = labelled.events["transaction"]
    ranks = [events.filter(periods.holds(split))["@rank"].to_list() for split in SPLITS]
    assert ranks == [list(range(*ends)) for ends in ((0, 600), (600, 700), (700, 800), (800, 1000))]


def test_nothing_is_fitted_on_the_gate_or_test_rows(cards):
    bundle = cards._registry.fetch(cards.models()[0])
    fitted, rows = load_arrays(bundle, FITTED), row_hashes("transaction", card_payments()["transactions"])
    np.testing.assert_array_equal(fitted["trained"], rows[:1800])
    np.testing.assert_array_equal(fitted["calibrated"], rows[1800:2100])
    assert json.loads((bundle / EVALUATION).read_bytes())["levels"][0]["splits"]["test"]["blend"]["rows"] == 600


def test_an_unlabelled_event_is_unknown_unless_declared_normal_and_old_enough():
    data = card_payments(1000)
    data = changed(data, labels=data["labels"].filter(pl.col("label") == 1))
    assert label_events(data, PAYMENTS, PaymentsConfig()).own == []
    events = label_events(data, PAYMENTS, PaymentsConfig(unlabelled="normal", label_delay="5d")).events["transaction"]
    matured = START + timedelta(minutes=30 * 999) - timedelta(days=5)
    assert (events[LABEL].is_not_null() == (events["time"] <= matured)).all()
    assert set(events[LABEL].drop_nulls()) == {0, 1}
