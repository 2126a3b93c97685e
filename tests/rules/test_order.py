"""Order is (time, id), however rows are batched, repeated or delayed."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from runs import written
from traffic import ask, features_served, payment, play, scores_of, timeline

from riskweave.errors import Conflict, InvalidInput


def test_two_replicas_that_take_turns_give_the_scores_of_score(
    bare, trained, simulated, trained_until, serving, tmp_path
):
    end = trained_until + timedelta(days=3)
    expected = bare.score("payments", written(simulated.before(end), tmp_path / "all"), since=trained_until)
    bare.load_history(trained / "data")
    served = play([serving(bare), serving(bare)], timeline(simulated, trained_until, end), batch=3)
    assert served == pytest.approx(scores_of(expected), abs=1e-6)


def test_a_files_row_order_changes_nothing(platform, simulated, tmp_path):
    data = simulated.before(datetime(2025, 1, 20, tzinfo=UTC))
    (tmp_path / "shuffled").mkdir()
    for name in data.names:
        data[name].sample(fraction=1, shuffle=True, seed=0).write_parquet(tmp_path / "shuffled" / f"{name}.parquet")
    ordered = platform.score("payments", written(data, tmp_path / "ordered"))
    assert len(ordered) > 500
    assert platform.score("payments", tmp_path / "shuffled").equals(ordered)


def test_a_row_sees_the_earlier_rows_of_its_request_and_ties_go_by_id(bare, serving):
    rows = [payment("late", "2025-04-01T10:00:01Z"), payment("b"), payment(10), payment("a"), payment(9)]
    answers = ask(serving(bare), explain=True, transactions=rows)
    seen = [(one["id"], one["evidence"]["features"]["account_hour_1h"]) for one in answers]
    assert seen == [("late", 4), ("b", 3), ("10", 1), ("a", 2), ("9", 0)]


def test_a_retry_returns_the_logged_decision_and_counts_once(bare, serving):
    replicas = [serving(bare), serving(bare)]
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda n: ask(replicas[n % 2], transactions=[payment("t1")] * 2), range(8)))
    assert answers == [[answers[0][0]] * 2] * 8
    assert replicas[0].feed(0, 100)[0] == answers[0][:1]
    assert features_served(replicas[1], transactions=[payment("t2")])["account_hour_1h"] == 1


def test_the_same_id_with_other_content_is_refused_and_stores_nothing(bare, serving):
    service = serving(bare)
    ask(service, transactions=[payment("t1")])
    with pytest.raises(Conflict, match=r"transactions\[1\]\.id.*amount") as refusal:
        ask(service, transactions=[payment("t0"), payment("t1", amount=21)])
    assert refusal.value.status == 409
    assert features_served(service, transactions=[payment("t2")])["account_hour_1h"] == 1


def test_a_time_may_be_five_minutes_ahead_and_no_more(cards, serving):
    service, now = serving(cards), datetime.now(UTC)
    assert ask(service, transactions=[payment("t", (now + timedelta(minutes=4)).isoformat())])
    with pytest.raises(InvalidInput, match=r"transactions\[0\]\.time") as refusal:
        ask(service, transactions=[payment("u", (now + timedelta(minutes=8)).isoformat())])
    assert refusal.value.status == 422


def test_a_late_event_changes_no_answered_decision_and_counts_from_then_on(bare, serving):
    service = serving(bare)
    answered = ask(service, explain=True, transactions=[payment("t2")])
    bare.refresh_profiles()
    service = serving(bare)
    assert features_served(service, transactions=[payment("t1", "2025-04-01T09:59:00Z")])["account_hour_1h"] == 0
    assert ask(service, explain=True, transactions=[payment("t2")]) == answered
    assert features_served(service, transactions=[payment("t3", "2025-04-01T10:01:00Z")])["account_hour_1h"] == 2


def test_a_refused_request_leaves_the_rest_of_its_batch_alone(bare, serving):
    service = serving(bare)
    rows = [payment("t1"), payment("t1", amount=1), payment("t2", currency="XXX"), payment("t3")]
    first, conflict, foreign, last = service.decide(
        [service.parse("payments", [{"transactions": [row]}], explain=True) for row in rows]
    )
    assert (conflict.status, foreign.status, "currency" in str(foreign)) == (409, 422, True)
    assert [one[0][0]["evidence"]["features"]["account_hour_1h"] for one in (first, last)] == [0, 1]
