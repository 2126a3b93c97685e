"""Two stages and boundaries: what a live service decides, and when."""

import contextlib
import lzma
import threading
import time
from collections import Counter
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx
import polars as pl
import pytest
from runs import written
from servers import wait_for
from traffic import ask, post, replay, timeline

from riskweave.scoring import later
from riskweave.serving.server import running
from riskweave.store.migrations import STORE_FORMAT
from riskweave.store.store import Store
from riskweave.tables.dataset import Dataset
from riskweave.tables.schema import INSTANT

pytestmark = pytest.mark.usefixtures("pause")
DAY = timedelta(days=1)


def send(service, *posts, **tables):
    return ask(service, family="social", posts=list(posts), **tables)


def finals(service, level="post"):
    return [one for one in service.feed(0, 10**6)[0] if (one["level"], one["stage"]) == (level, "final")]


def feed_of(url):
    decisions, cursor = [], 0
    with httpx.Client(base_url=url, trust_env=False, timeout=120) as client:
        while (page := client.get("/v1/decisions", params={"cursor": cursor, "limit": 1000}).json())["decisions"]:
            decisions, cursor = decisions + page["decisions"], page["cursor"]
    return decisions


def coarse(talk):
    """With times to the half hour, so that many tie; ids in another order; and a label in seven corrected."""
    frames = {name: talk[name].with_columns(pl.col(INSTANT).dt.truncate("30m")) for name in talk.names}
    frames["interactions"] = frames["interactions"].unique()
    corrections = frames["labels"][::7].with_columns(pl.col("known_at") + DAY, label=1 - pl.col("label"))
    frames["labels"] = pl.concat([frames["labels"], corrections])
    frames["labels"] = frames["labels"].with_columns(pl.col("id").str.reverse())
    frames["posts"] = frames["posts"].with_columns(pl.col("id", "parent").str.reverse())
    return Dataset(frames)


@pytest.mark.parametrize(("batch", "days"), [(1, 1), (23, 7)])
def test_the_feed_gives_the_final_scores_of_score_at_every_level(bare_social, talk, cut, pause, batch, days, tmp_path):
    if batch > 1:
        talk, cut = coarse(talk), cut + DAY / 2
    end = cut + days * DAY
    expected = bare_social.score("social", written(talk.before(end), tmp_path / "sent"), since=cut)
    bare_social.load_history(written(talk.before(cut), tmp_path / "loaded"))

    with (
        contextlib.closing(bare_social.service()) as service,
        running(service, bare_social.settings, refresh_s=0.3) as urls,
    ):
        answers = replay(urls.http, timeline(talk, cut, end), "social", batch)
        pause()
        service.refresh()
        served = [one for one in feed_of(urls.http) if one["stage"] == "final"]

    assert set(expected["level"]) == {"post", "user", "group"}
    assert {one["stage"] for one in answers.values()} == {"initial"}
    assert len(served) == len(expected)
    assert {(one["decision_id"], one["level"], one["id"]): one["score"] for one in served} == pytest.approx(
        {tuple(key): score for *key, score in expected.select("decision_id", "level", "id", "score").rows()}, abs=1e-4
    )


def test_decisions_with_evidence_fit_the_published_schema(social, pause):
    with contextlib.closing(social.service()) as service, running(service, social.settings) as urls:
        send(service, post("p1"))
        pause()
        service.refresh()
        schema, decisions = httpx.get(f"{urls.http}/openapi.json", trust_env=False).json(), feed_of(urls.http)

    evidence = schema["components"]["schemas"]["Decision"]["properties"]["evidence"]
    assert {one["level"] for one in decisions} == {"post", "user", "group"}
    for one in decisions:
        assert set(evidence.get("required", ())) <= set(one["evidence"]) <= set(evidence["properties"])


def test_a_post_is_answered_at_once_and_gets_its_final_when_its_hour_has_passed(bare_social, serving):
    service = serving(bare_social)
    [first] = send(service, post("p1"))
    send(service, post("p2", "2025-04-01T10:59:59Z", "a2", "so true", parent="p1"))
    service.refresh()
    assert (first["stage"], first["as_of"], finals(service)) == ("initial", "2025-04-01T10:00:00Z", [])

    send(service, post("p3", "2025-04-01T11:00:00Z", "a3", "too late", parent="p1"))
    service.refresh()
    [final] = finals(service)
    assert (final["id"], final["time"], final["as_of"]) == ("p1", first["time"], "2025-04-01T11:00:00Z")
    assert [one["account"] for one in final["evidence"]["accounts"]] == ["a1", "a2"]
    assert service.decision(final["decision_id"]) == final

    assert send(service, post("p1")) == [first]
    service.refresh()
    assert finals(service) == [final]


def test_finals_and_boundaries_come_once_across_a_restart_and_two_replicas(bare_social, serving, pause):
    posts = [post(f"p{n}", f"2025-04-0{1 + n % 3}T10:{n % 60:02}:00Z", f"a{n % 5}", f"note {n}") for n in range(600)]
    with contextlib.closing(bare_social.service()) as before_restart:
        send(before_restart, *posts)
    replicas = [serving(bare_social), serving(bare_social)]
    pause()

    threads = [threading.Thread(target=replica.refresh) for replica in replicas]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()

    assert Counter(one["id"] for one in finals(replicas[0])) == Counter(one["id"] for one in posts)
    assert Counter(one["id"] for one in finals(replicas[1], "user")) == {f"a{n}": 3 for n in range(5)}


def test_when_traffic_pauses_an_old_post_gets_its_final_and_a_new_one_still_waits(social, monkeypatch):
    monkeypatch.setattr(later, "_QUIET_US", 200_000)
    with contextlib.closing(social.service()) as service, running(service, social.settings, refresh_s=0.05):
        send(service, post("old"))
        assert [one["id"] for one in wait_for(lambda: finals(service))] == ["old"]
        send(service, post("new", datetime.now(UTC).isoformat()))
        monkeypatch.setattr(later, "_QUIET_US", -1)
        service.refresh()
        assert [one["id"] for one in finals(service)] == ["old"]


def test_a_slow_request_is_not_taken_for_a_pause(social, serving, monkeypatch):
    service, writing, real_ns = serving(social), Store.writing, time.time_ns
    send(service, post("p1"))
    monkeypatch.setattr(time, "time_ns", lambda: real_ns() + 7200 * 10**9)

    def after_the_request(store, origin):
        monkeypatch.setattr(Store, "writing", writing)
        send(service, post("p2", "2025-04-01T10:01:00Z"))
        return writing(store, origin)

    monkeypatch.setattr(Store, "writing", after_the_request)
    service.refresh()

    assert finals(service) == []
    assert "a1" not in {one["id"] for one in finals(service, "user")}


def test_interactions_sent_ahead_of_their_posts_do_not_end_the_wait(social, serving):
    service = serving(social)
    send(service, post("p1"))
    service.add_events([{"interactions": [{"time": "2025-04-01T13:00:00Z", "source": "a2", "target": "a1"}]}])
    service.refresh()

    assert finals(service) == []


def test_accounts_and_groups_are_scored_at_the_boundary_and_a_group_keeps_its_id(bare_social, serving):
    def wave(day):
        return [
            post(f"p{day}{hour}{n}", f"2025-04-0{day}T{hour}:00:0{n}Z", f"a{n}", f"see https://example.org/{day}{hour}")
            for hour in (10, 14)
            for n in range(3)
        ]

    service = serving(bare_social)
    send(service, *wave(1), post("late", "2025-04-01T23:59:59Z", "loner"))
    service.refresh()
    assert finals(service, "user") == finals(service, "group") == []

    send(service, *wave(2), post("next", "2025-04-03T00:00:00Z", "other"))
    service.refresh()
    first, second = finals(service, "group")
    assert first["id"] == second["id"]
    assert (first["time"], second["time"]) == ("2025-04-02T00:00:00Z", "2025-04-03T00:00:00Z")
    assert {one["account"] for one in first["evidence"]["accounts"]} == {"a0", "a1", "a2"}
    assert first["evidence"]["ties"]
    assert Counter(one["id"] for one in finals(service, "user")) == {"a0": 2, "a1": 2, "a2": 2, "loner": 1}


def test_exported_history_holds_what_was_loaded_and_served(bare_social, social_trained, talk, cut, serving, tmp_path):
    loaded = talk.before(cut)
    assert bare_social.load_history(social_trained / "data") == {name: len(loaded[name]) for name in loaded.names}
    assert not any(bare_social.load_history(social_trained / "data").values())
    service = serving(bare_social)
    service.refresh()
    assert service.feed(0, 10)[0] == []
    send(service, post("zz", text="  稳赚不赔\n"))

    bare_social.export_history(tmp_path / "out")

    for name in loaded.names:
        assert pl.read_parquet(tmp_path / "out" / f"{name}.parquet").head(len(loaded[name])).equals(loaded[name])
    assert pl.read_parquet(tmp_path / "out" / "posts.parquet")["text"][-1] == "  稳赚不赔\n"


def test_a_store_of_format_1_migrates_and_keeps_its_decisions(social, serving, pause):
    old = Path(__file__).parents[2] / "formats" / "format-1" / "store.db.xz"
    for file in social.settings.folder("store").glob("store.db*"):
        file.unlink()
    (social.settings.folder("store") / "store.db").write_bytes(lzma.decompress(old.read_bytes()))
    service = serving(social)
    logged = service.feed(0, 1000)[0]

    send(service, post("p1"))
    pause()
    service.refresh()

    assert logged
    assert service.feed(0, len(logged))[0] == logged
    assert [one["id"] for one in finals(service)] == ["p1"]
    with contextlib.closing(Store(social.settings)) as store, store.reading() as work:
        assert int(work.note("format")) == STORE_FORMAT > 1
