"""Profiles make scoring fast, and never change a score."""

import shutil
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest
from runs import written
from traffic import features_served, payment, play, scores_of, timeline

import riskweave
from riskweave.store.lookups import Lookups
from riskweave.tables.dataset import Dataset


def wipe_online_store(settings):
    if settings.redis_url:
        import redis

        with redis.from_url(settings.redis_url) as client:
            assert client.dbsize()
            client.flushall()
    else:
        shutil.rmtree(settings.home / "feast")


@pytest.fixture
def events_read(monkeypatch):
    """How many events each look-up in the store returned."""
    sizes, since = [], Lookups.since

    def counted(*arguments):
        found = since(*arguments)
        sizes.append(len(found[0]))
        return found

    monkeypatch.setattr(Lookups, "since", counted)
    return sizes


def test_a_stale_a_refreshed_and_a_wiped_online_store_give_the_same_scores(
    bare, trained, simulated, trained_until, serving, events_read, tmp_path
):
    days = [trained_until + timedelta(days=day) for day in range(0, 11, 2)]
    data = written(simulated.before(days[-1]), tmp_path / "all")
    expected = scores_of(bare.score("payments", data, since=trained_until))
    bare.load_history(trained / "data")
    served, read = {}, []
    upsets = [None, None, bare.refresh_profiles, lambda: wipe_online_store(bare.settings), bare.refresh_profiles]
    for at, upset in enumerate(upsets):
        if upset:
            upset()
        events_read.clear()
        served |= play([serving(bare)], timeline(simulated, days[at], days[at + 1]), batch=500)
        read.append(sum(events_read))
    assert served == pytest.approx(expected, abs=1e-6)
    assert read[3] > 3 * max(read[2], read[4])


def test_a_hot_account_is_counted_in_full_and_not_read_again_for_each_request(bare, serving, events_read, tmp_path):
    start, count = datetime(2025, 4, 1, tzinfo=UTC), 100_000
    times = pl.datetime_range(start, start + timedelta(seconds=(count - 1) / 2), "500ms", eager=True)
    payments = pl.DataFrame({"id": range(count), "time": times, "account": "hot", "counterparty": "m", "amount": 2.0})
    bare.load_history(written(Dataset({"transactions": payments}), tmp_path / "hot"))
    service = serving(bare)
    events_read.clear()
    for n in range(3):
        time = (times[-1] + timedelta(seconds=n + 1)).isoformat()
        seen = features_served(service, transactions=[payment(f"n{n}", time, "hot", 2.0, counterparty="m")])
        assert seen["account_day_1d"] == seen["counterparty_month_30d"] == count + n
        assert seen["counterparty_novelty_count"] == count + n
        assert seen["account_spending_1d_total"] == 2 * (count + n)
    assert max(events_read) <= 3


def test_an_account_that_heats_up_between_refreshes_keeps_a_short_tail(bare, serving, events_read):
    service, start = serving(bare), datetime(2025, 4, 1, tzinfo=UTC)
    for batch in range(20):
        events_read.clear()
        numbers = range(batch * 200, batch * 200 + 200)
        rows = [payment(n, (start + timedelta(seconds=n)).isoformat()) for n in numbers]
        service.add_events([{"transactions": rows[:-1]}])
        assert features_served(service, transactions=rows[-1:])["account_day_1d"] == numbers[-1]
    assert max(events_read) < 700


def test_profiles_that_are_newer_than_a_restored_store_are_ignored(
    platform, simulated, trained_until, serving, tmp_path
):
    days = [trained_until + timedelta(days=day) for day in (0, 5, 8)]
    backup = shutil.copytree(platform.settings.home / "store", tmp_path / "backup")
    platform.load_history(written(simulated.before(days[1]), tmp_path / "lost"))
    shutil.rmtree(platform.settings.home / "store")
    shutil.copytree(backup, platform.settings.home / "store")
    unprofiled = riskweave.Riskweave(shutil.copytree(platform.settings.home, tmp_path / "unprofiled"))
    wipe_online_store(unprofiled.settings)

    steps = timeline(simulated, days[1], days[2])
    served = play([serving(platform)], steps, batch=50)

    assert len(served) > 100
    assert served == play([serving(unprofiled)], steps, batch=50)
