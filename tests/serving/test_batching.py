from concurrent.futures import ThreadPoolExecutor

import grpc
import httpx
import pytest
from serving.stand_in import infer_request, payment, predict, until

from riskweave.serving.limits import Limits


@pytest.fixture
def pool():
    pool = ThreadPoolExecutor(8)
    yield pool
    pool.shutdown(wait=False)


def hold(server, pool):
    """Keeps the worker busy, so that later requests queue."""
    server.service.open.clear()
    pool.submit(predict, server.http, "first")
    until(lambda: server.service.batches)


def queued(server, count):
    until(lambda: f"riskweave_queue_requests {count}.0" in server.http.get("/metrics").text)


def enqueue(server, pool, *requests):
    answers = []
    for request in requests:
        answers.append(pool.submit(predict, server.http, *request))
        queued(server, len(answers))
    return answers


def test_requests_of_every_protocol_that_wait_share_one_batch(server, pool):
    hold(server, pool)
    [rest] = enqueue(server, pool, ("a", 100))
    rpc = server.grpc.ModelInfer.future(infer_request(payment("b", 200)))
    queued(server, 2)
    server.service.open.set()
    assert rest.result().json()["predictions"][0][0]["score"] == 0.1
    assert b'"score":0.2' in rpc.result().outputs[0].contents.bytes_contents[0]
    assert server.service.batches == [["first"], ["a", "b"]]


def test_a_batch_holds_one_family_and_no_more_rows_than_its_cap(start, pool):
    server = start(limits=Limits(batch_rows=3))
    server.service.serving["social"] = "1"
    hold(server, pool)
    answers = enqueue(server, pool, ("a",), ("b", 1, "social"), ("c",), ("d",), ("e",))
    server.service.open.set()
    assert [answer.result().json()["predictions"][0][0]["id"] for answer in answers] == list("abcde")
    assert server.service.batches[1:] == [["a", "c"], ["b"], ["d", "e"]]


@pytest.mark.parametrize(("bad", "status"), [(("first", 7), 409), (("b", "no number"), 500)])
def test_a_bad_request_fails_alone(server, pool, bad, status):
    hold(server, pool)
    answers = enqueue(server, pool, ("a",), bad, ("c",))
    server.service.open.set()
    assert [answer.result().status_code for answer in answers] == [200, status, 200]


def test_clients_that_leave_do_not_fail_their_batch(server, pool, caplog):
    hold(server, pool)
    rpc = server.grpc.ModelInfer.future(infer_request(payment("a")))
    queued(server, 1)
    rpc.cancel()
    with pytest.raises(httpx.ReadTimeout):
        predict(server.http, "b", timeout=httpx.Timeout(60, read=0.05))
    queued(server, 2)
    stayed = pool.submit(predict, server.http, "c")
    queued(server, 3)
    server.service.open.set()
    assert stayed.result().status_code == 200
    assert (server.service.batches[1], caplog.text) == (["a", "b", "c"], "")


@pytest.mark.parametrize("limits", [Limits(queue_requests=2), Limits(queue_rows=2)])
def test_a_full_queue_refuses_at_once_and_recovers(start, pool, limits):
    server = start(limits=limits)
    hold(server, pool)
    answers = enqueue(server, pool, ("a",), ("b",))
    refused = predict(server.http, "c")
    assert (refused.status_code, refused.headers["retry-after"]) == (429, "1")
    assert server.grpc.ModelInfer.future(infer_request(payment("c"))).code() == grpc.StatusCode.RESOURCE_EXHAUSTED
    server.service.open.set()
    assert [answer.result().status_code for answer in answers] == [200, 200]
    assert predict(server.http, "c").status_code == 200
