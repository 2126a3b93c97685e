"""One store is the truth."""

import contextlib
import shutil
import time
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest
from runs import START, card_payments, changed, run_steps, written
from traffic import ask, features_served, payment, play, timeline

import riskweave
from riskweave.errors import Conflict, InvalidInput, NotFound, RiskweaveError
from riskweave.pipelines.job import Job
from riskweave.scoring.history import read_store
from riskweave.store.decisions import DecisionLog
from riskweave.store.store import Store
from riskweave.tables.dataset import Dataset
from riskweave.tables.reading import read_dataset
from riskweave.tables.schema import TABLES


def held(platform):
    with contextlib.closing(Store(platform.settings)) as store:
        return read_store(store, list(TABLES), ["live", "load", "run", "simulated"])


def test_run_loads_history_only_where_there_is_none_and_alias_moves_keep_it(cards, serving, tmp_path):
    first = card_payments().fingerprint()
    assert held(cards).fingerprint() == first
    assert run_steps(cards, written(card_payments(4000), tmp_path / "more"), {"gate": {"margin": 1}}).version == 2
    assert held(cards).fingerprint() == first
    answered = ask(serving(cards), transactions=[payment("live")])
    with_live = held(cards).fingerprint()
    assert (cards.rollback("payments").number, cards.promote("payments", 2).number) == (1, 2)
    cards.rollback("payments")
    assert held(cards).fingerprint() == with_live != first
    assert ask(serving(cards), explain=True, transactions=[payment("live")])[0].items() > answered[0].items()


def test_real_data_replaces_simulated_history(bare, simulated, tmp_path):
    bare.load_history(written(simulated.before(START + timedelta(days=5)), tmp_path / "simulated"))
    assert "touches" in held(bare)
    bare.load_history(written(card_payments(200), tmp_path / "real"))
    assert held(bare).fingerprint() == card_payments(200).fingerprint()


def test_a_run_on_real_data_replaces_simulated_history_and_a_champion_that_cannot_read_it(platform, tmp_path):
    data = card_payments()
    data = changed(data, transactions=data["transactions"].with_columns(currency=pl.lit("JPY")))
    outcome = run_steps(platform, written(data, tmp_path / "real"))
    assert (outcome.alias, "cannot read" in outcome.why) == ("champion", True)
    assert held(platform).fingerprint() == data.fingerprint()


@pytest.mark.parametrize("format", ["parquet", "csv"])
def test_exported_history_is_what_was_loaded(bare, simulated, format, tmp_path):
    data = simulated.before(START + timedelta(days=4))
    data = changed(data, transactions=data["transactions"].with_columns(note=pl.lit('naïve, "quoted"')))
    sizes = {name: len(data[name]) for name in data.names}
    assert bare.load_history(written(data, tmp_path / "in")) == sizes
    assert not any(bare.load_history(tmp_path / "in").values())
    assert bare.export_history(tmp_path / "out", format) == sizes
    assert read_dataset(tmp_path / "out").fingerprint() == data.fingerprint()
    with pytest.raises(InvalidInput, match="would be overwritten"):
        bare.export_history(tmp_path / "in")


def test_a_load_with_one_conflict_adds_nothing(bare, tmp_path):
    bare.load_history(written(card_payments(10), tmp_path / "first"))
    more = card_payments(50)
    altered = more["transactions"].with_columns(amount=pl.when(pl.col("id") == "t9").then(1.0).otherwise("amount"))
    with pytest.raises(Conflict, match=r"t9.*amount"):
        bare.load_history(written(changed(more, transactions=altered), tmp_path / "second"))
    assert held(bare).fingerprint() == card_payments(10).fingerprint()


def test_a_batch_that_cannot_be_logged_leaves_no_trace(bare, serving, monkeypatch):
    service = serving(bare)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(DecisionLog, "add", lambda *_: 1 / 0)
        ask(service, transactions=[payment("t1")])
    assert features_served(service, transactions=[payment("t2")])["account_hour_1h"] == 0


def test_retraining_reads_served_events_and_their_labels(cards_trained, backend, serving, tmp_path):
    shutil.copytree(cards_trained / "home" / "mlflow", tmp_path / "mlflow")
    platform, whole = riskweave.Riskweave(tmp_path, **backend), card_payments(3400)
    later = Dataset({"transactions": whole["transactions"][3000:], "labels": whole["labels"]})
    later = changed(later, labels=whole["labels"].join(later["transactions"], on="id", how="semi"))
    play([serving(platform)], timeline(later, START, datetime.now(UTC)), batch=200)

    job = Job(platform.settings, run_steps(platform, cards_trained / "data", until="prepare"))
    assert job.dataset.fingerprint() == whole.fingerprint()
    job = Job(platform.settings, run_steps(platform, cards_trained / "data", {"include_store": False}, until="prepare"))
    assert job.dataset.fingerprint() == card_payments().fingerprint()


def test_rows_and_decisions_go_after_the_retention_period(bare, serving, monkeypatch):
    service, now = serving(bare), time.time_ns()

    def days_on(days):
        monkeypatch.setattr(time, "time_ns", lambda: now + days * 86_400 * 10**9)

    [old] = ask(service, transactions=[payment("old")])
    days_on(399)
    [new] = ask(service, transactions=[payment("new")])
    service.refresh()
    assert service.feed(0, 10)[0] == [old, new]
    days_on(401)
    service.refresh()
    assert service.feed(0, 10) == ([new], 2)
    assert held(bare)["transactions"]["id"].to_list() == ["new"]
    with pytest.raises(NotFound):
        service.decision(old["decision_id"])


def test_a_store_of_a_newer_release_is_refused(backend, tmp_path):
    settings = riskweave.Riskweave(tmp_path, **backend).settings
    with contextlib.closing(Store(settings)) as store, store.writing("load") as work:
        work.set_note("format", "99")
    with pytest.raises(RiskweaveError, match=r"format 99.*Upgrade"):
        Store(settings)


def test_loaded_history_fixes_the_currency_of_a_model_that_knows_none(cards, serving, tmp_path):
    rows = pl.DataFrame([payment("eur", datetime(2025, 4, 1, tzinfo=UTC), currency="EUR")])
    cards.load_history(written(Dataset({"transactions": rows}), tmp_path / "eur"))
    with pytest.raises(InvalidInput, match="'JPY' cannot be added to EUR"):
        ask(serving(cards), transactions=[payment("jpy", currency="JPY")])
    with pytest.raises(InvalidInput, match="'JPY' cannot be added to EUR"):
        rows = rows.with_columns(id=pl.lit("jpy"), currency=pl.lit("JPY"))
        cards.load_history(written(Dataset({"transactions": rows}), tmp_path / "jpy"))


def test_two_labels_of_one_instant_may_not_contradict_each_other(bare, serving):
    service = serving(bare)
    label = {"level": "transaction", "id": "t1", "label": 1, "known_at": "2025-04-01T00:00:00Z"}
    assert [service.add_labels([label]), service.add_labels([label])] == [1, 0]
    with pytest.raises(Conflict, match=r"^labels\[1\].label: .* same known_at"):
        service.add_labels([label | {"id": "t2"}, label | {"label": 0}])
    assert service.add_labels([label | {"id": "t2"}, label | {"label": 0, "known_at": "2025-04-02T00:00:00Z"}]) == 2
