from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.metrics import roc_auc_score

from riskweave.errors import InvalidInput
from riskweave.families.payments.simulate import DRIFTS, simulate
from riskweave.families.payments.simulate.visits import PATTERNS
from riskweave.tables.schema import TABLES

START = datetime(2025, 1, 1, tzinfo=UTC)
DRIFT_BEGINS = START + timedelta(days=63)
EVENTS = ("transactions", "sessions", "touches", "motion")
c = pl.col


@pytest.fixture(scope="module")
def full():
    return simulate()


@pytest.fixture(scope="module")
def small():
    return simulate(seed=3, scale=0.1)


def labelled(data, table="transactions"):
    labels = data["labels"].select("id", "label", "source", "known_at")
    return data[table].join(labels, on="id").sort("time", "id")


def signals(data):
    """Raw and simply derived features of every payment, beside its label."""
    pin = data["touches"].filter(screen="pin", action="down").sort("time")
    typing = pin.group_by("session").agg(
        c("pressure", "size").mean(), pin_ms=(c("time").max() - c("time").min()).dt.total_milliseconds()
    )
    posture = (
        data["motion"]
        .filter(sensor="accelerometer")
        .group_by("session")
        .agg(upright=c("y").median(), shake=c("x").std())
    )
    context = data["sessions"].select("city", "network", "ip", "start", session="id")
    rows = labelled(data)
    for part in (typing, posture, context):
        rows = rows.join(part, on="session", how="left")

    def unusual(value):
        return value - value.median().over("account")

    def first_seen(name):
        return pl.when(c(name).is_not_null()).then(c(name).is_first_distinct().over("account"))

    return rows.sort("time", "id").select(
        "label",
        "source",
        "amount",
        "pressure",
        "size",
        "pin_ms",
        "upright",
        "shake",
        hour=c("time").dt.hour(),
        transfer=c("kind") == "transfer",
        declined=c("status") == "declined",
        vpn=c("network") == "vpn",
        relative_amount=unusual(c("amount").log()),
        odd_amount=unusual(c("amount").log()).abs(),
        odd_pressure=unusual(c("pressure")).abs(),
        relative_pin=unusual(c("pin_ms").log()),
        odd_pin=unusual(c("pin_ms").log()).abs(),
        odd_posture=unusual(c("upright")).abs(),
        since_last=c("time").diff().over("account").dt.total_seconds(),
        into_session=(c("time") - c("start")).dt.total_seconds(),
        device_accounts=c("account").n_unique().over("device"),
        device_uses=pl.int_range(pl.len()).over("account", "device"),
        payee_uses=pl.int_range(pl.len()).over("account", "counterparty"),
        ip_uses=pl.int_range(pl.len()).over("account", "ip"),
        **{f"new_{name}": first_seen(name) for name in ("counterparty", "device", "city", "ip")},
    )


def separation(labels, values):
    values = values.cast(pl.Float64)
    auc = roc_auc_score(labels, values.fill_null(values.median()))
    return max(auc, 1 - auc)


def test_scale_one_has_the_documented_size(full):
    payments = labelled(full)
    assert 580 <= payments["account"].n_unique() <= 600
    assert 28_000 < len(payments) < 32_000
    assert 19_000 < len(full["sessions"]) < 21_000
    assert len(full["touches"]) + len(full["motion"]) < 1_500_000
    assert payments["label"].mean() == pytest.approx(0.03, abs=0.004)
    assert START <= payments["time"].min() < payments["time"].max() < START + timedelta(days=90)


def test_columns_have_the_schema_types(small):
    for name in (*EVENTS, "labels"):
        assert dict(small[name].schema) == TABLES[name].dtypes
        required = [column.name for column in TABLES[name].columns if column.required]
        assert len(small[name].drop_nulls(required)) == len(small[name])


def test_the_seed_decides_everything(small):
    again = simulate(seed=3, scale=0.1)
    for name in (*EVENTS, "labels"):
        assert_frame_equal(again[name], small[name], check_exact=True)
    assert simulate(seed=4, scale=0.1)["transactions"]["amount"].sum() != small["transactions"]["amount"].sum()


@pytest.mark.parametrize("seed", range(4))
def test_a_small_run_has_every_pattern_and_fraud_in_every_tenth(seed):
    payments = labelled(simulate(seed, scale=0.1))
    assert payments["source"].n_unique() == len(PATTERNS)
    frauds = payments.filter(label=1)
    planted = {"takeover", "coercion", "card_testing", "mule_chain"}
    assert set(frauds["source"]) == {f"simulator:{name}" for name in planted}
    assert np.bincount((frauds["time"] - START).dt.total_days() // 9, minlength=10).min() >= 15


def test_the_smallest_scale_still_has_both_classes():
    assert set(simulate(scale=1e-6)["labels"]["label"]) == {0, 1}


def test_every_id_and_address_is_marked_as_simulated(small):
    for name in (*EVENTS, "labels"):
        for column in TABLES[name].columns:
            if column.kind == "id" or column.name == "ip":
                assert small[name][column.name].drop_nulls().str.starts_with("sim3-").all()


def test_ids_are_in_time_order_and_each_has_one_late_label(small):
    for table in ("transactions", "sessions"):
        rows = labelled(small, table)
        assert rows["id"].to_list() == sorted(set(small[table]["id"]))
        delay_days = (rows["known_at"] - rows["time"]).dt.total_days()
        assert 1 <= delay_days.min() < delay_days.median() < delay_days.max() <= 30


def test_events_fall_inside_their_session_and_the_pin_comes_first(full):
    spans = full["sessions"].select("start", session="id", end="time", owner="account")
    for name in ("transactions", "touches", "motion"):
        rows = full[name].drop_nulls("session").join(spans, on="session", how="left")
        assert rows.select(c("time").is_between("start", "end").fill_null(False).all()).item()
    pin = full["touches"].filter(screen="pin").group_by("session").agg(entered=c("time").max())
    payments = full["transactions"].join(pin, on="session").join(spans, on="session")
    assert (payments["entered"] < payments["time"]).all()
    assert (payments["owner"] == payments["account"]).all()
    assert set(full["transactions"].filter(c("session").is_null())["method"]) == {"card"}


def test_a_finger_lifts_before_the_next_lands(small):
    presses = small["touches"].filter(c("action") != "move").sort("time")
    assert presses.select((c("action") != c("action").shift().over("session")).all()).item()


def test_no_single_feature_separates_the_classes(full):
    rows = signals(full)
    aucs = {name: separation(rows["label"], rows[name]) for name in rows.columns[2:]}
    assert 0.7 < max(aucs.values()) < 0.85, aucs


def test_ids_order_and_missingness_say_nothing(full):
    with_motion = full["motion"]["session"].unique().implode()
    rows = labelled(full).select(
        "label",
        *(c(name).str.extract(r"(\d+)$").cast(pl.Int64) for name in ("id", "account", "device")),
        no_session=c("session").is_null(),
        no_device=c("device").is_null(),
        motion=c("session").is_in(with_motion).fill_null(False),
        delay=(c("known_at") - c("time")).dt.total_seconds(),
    )
    aucs = {name: separation(rows["label"], rows[name]) for name in rows.columns[1:]}
    assert max(aucs.values()) < 0.58, aucs


def test_each_fraud_shows_its_tells(full):
    rows = signals(full).group_by("source").mean()
    by = {row["source"].removeprefix("simulator:"): row for row in rows.iter_rows(named=True)}
    usual = by["simulator"]
    assert by["takeover"]["odd_pressure"] > 2 * usual["odd_pressure"]
    assert by["coercion"]["odd_pressure"] < 1.3 * usual["odd_pressure"]
    assert by["coercion"]["relative_pin"] < -0.25
    assert by["coercion"]["upright"] < 0.4 * usual["upright"]
    assert by["card_testing"]["declined"] > 0.35
    assert by["card_testing"]["amount"] < 10


def test_mules_pass_on_money_that_has_just_arrived(small):
    hops = labelled(small).filter(source="simulator:mule_chain")
    arrived = hops.select(account="counterparty", arrived="time")
    quick = hops.join(arrived, on="account").filter((c("time") - c("arrived")).dt.total_minutes().is_between(0, 70))
    assert quick["id"].n_unique() == len(hops) - 20  # all but the first hop of each of the 20 chains


@pytest.mark.parametrize("drift", DRIFTS)
def test_a_drift_leaves_earlier_rows_identical(small, drift):
    drifted, early = simulate(seed=3, scale=0.1, drift=drift), c("time") < DRIFT_BEGINS
    for name in EVENTS:
        assert_frame_equal(drifted[name].filter(early), small[name].filter(early), check_exact=True)
    assert_frame_equal(labelled(drifted).filter(early), labelled(small).filter(early))


def test_each_drift_changes_what_it_names(small):
    def late(drift, table):
        data = simulate(seed=3, scale=0.1, drift=drift) if drift else small
        return (labelled(data) if table == "transactions" else data[table]).filter(c("time") >= DRIFT_BEGINS)

    def ratio(drift, table, column):
        return late(drift, table)[column].mean() / late(None, table)[column].mean()

    assert ratio("amounts", "transactions", "amount") == pytest.approx(2.5, abs=0.01)
    assert ratio("behaviour", "touches", "pressure") == pytest.approx(0.65, abs=0.01)
    assert late("missing_motion", "motion").is_empty()
    assert (late("new_fraud", "transactions").filter(label=1)["kind"] == "top_up").mean() > 0.5
    assert (late(None, "transactions").filter(label=1)["kind"] == "top_up").mean() < 0.2


@pytest.mark.parametrize(
    "arguments", [{"scale": 0}, {"scale": float("nan")}, {"scale": 1e9}, {"drift": "tides"}, {"seed": -1}]
)
def test_a_bad_argument_is_named(arguments):
    with pytest.raises(InvalidInput, match=next(iter(arguments))):
        simulate(**arguments)
