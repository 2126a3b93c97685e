import asyncio
import json
import re
import socket

import pytest
from kserve import InferenceRESTClient, RESTConfig
from serving.stand_in import payment, predict

from riskweave.serving.limits import Limits

PREDICT = "/v1/models/payments:predict"
LABEL = {"level": "transaction", "id": "t1", "label": 1}


def test_kserves_v1_client_predicts_and_explains(server):
    async def calls(url=server.addresses.http):
        body = {"instances": [payment("t1", 250), payment("t2", 900)]}
        async with InferenceRESTClient(RESTConfig(protocol="v1")) as client:
            assert await client.is_server_live(url)
            assert await client.is_model_ready(url, "payments")
            return await client.infer(url, body, "payments"), await client.explain(url, "payments", body)

    predicted, explained = asyncio.run(calls())
    assert [[(d["id"], d["score"]) for d in one] for one in predicted["predictions"]] == [
        [("t1", 0.25)],
        [("t2", 0.9)],
    ]
    assert "rationale" not in predicted["predictions"][0][0]
    assert explained["predictions"][1][0]["rationale"] == {"text": "Large.", "source": "reasons"}


def test_a_long_request_is_answered_in_order(server):
    answer = server.http.post(PREDICT, json={"instances": [payment(f"t{i}") for i in range(5000)]})
    assert [one[0]["id"] for one in answer.json()["predictions"]] == [f"t{i}" for i in range(5000)]


def test_events_come_wrapped_or_bare(server):
    for body in ({"instances": [payment("a")]}, payment("b"), [payment("c")]):
        assert server.http.post("/v1/events", json=body).json() == {"stored": 1}
    assert server.service.events == [payment("a"), payment("b"), payment("c")]


def test_labels_come_as_a_table_a_list_or_instances(server):
    for body in ({"labels": [LABEL]}, [LABEL], {"instances": [{"labels": [LABEL]}]}):
        assert server.http.post("/v1/labels", json=body).json() == {"stored": 1}
    assert server.service.labels == [LABEL] * 3


def test_the_feed_pages_through_decisions_that_can_each_be_fetched(start):
    http = start(limits=Limits(feed_decisions=2)).http
    logged = [predict(http, id).json()["predictions"][0][0] for id in "abc"]
    assert http.get("/v1/decisions?cursor=&limit=500").json() == {"decisions": logged[:2], "cursor": 2}
    assert http.get("/v1/decisions?cursor=2").json() == {"decisions": logged[2:], "cursor": 3}
    assert http.get(f"/v1/decisions/{logged[1]['decision_id']}").json() == logged[1]


def test_bad_requests_get_their_status_and_say_what_is_wrong(server):
    predict(server.http, "t1")
    for method, path, body, status, words in [
        ("POST", PREDICT, b"", 400, "not JSON"),
        ("POST", PREDICT, b'{"instances": [', 400, "not JSON"),
        ("POST", PREDICT, b"\xff\xfe", 400, "not JSON"),
        ("POST", PREDICT, b"[" * 100_000, 400, "not JSON"),
        ("POST", PREDICT, b'{"instances": NaN}', 400, "not JSON"),
        ("POST", PREDICT, b"[]", 422, '{"instances"'),
        ("POST", PREDICT, b'{"instances": [{}]}', 422, "`amount`"),
        ("POST", PREDICT, json.dumps({"instances": [payment("t1", 7)]}), 409, "other content"),
        ("POST", "/v1/models/social:predict", b'{"instances": []}', 404, "These are: payments"),
        ("POST", "/v1/events", b"7", 422, "must be a list"),
        ("POST", "/v1/events", b'{"instances": [], "posts": []}', 422, "`posts`"),
        ("POST", "/v1/labels", b'{"instances": [{"labels": [], "posts": []}]}', 422, "`posts`"),
        ("POST", "/v2/repository/models/payments/unload", b"", 404, "/openapi.json"),
        ("GET", PREDICT, None, 405, "takes POST"),
        ("GET", "/v1/decisions/none", None, 404, "No decision"),
        ("GET", "/v1/decisions/%00", None, 404, "There is no"),
        ("GET", "/v1/decisions?cursor=-1", None, 422, "`cursor`"),
        ("GET", "/v1/decisions?cursor=" + "9" * 19, None, 422, "`cursor`"),
        ("GET", "/v1/decisions?limit=0", None, 422, "`limit`"),
        ("GET", "/v1/decisions?after=3", None, 422, "`after`"),
    ]:
        answer = server.http.request(method, path, content=body)
        assert (answer.status_code, words in answer.json()["error"]) == (status, True), (path, answer.text)


def test_a_bug_is_logged_and_not_shown(server, caplog):
    answer = predict(server.http, "t1", "no number")
    assert (answer.status_code, "operand" in answer.text) == (500, False)
    assert "unsupported operand" in caplog.text


@pytest.mark.parametrize(
    "rest", [b"Content-Length: 1001\r\n\r\n", b"Transfer-Encoding: chunked\r\n\r\n3e9\r\n" + b" " * 1001]
)
def test_too_long_a_body_is_refused_before_it_ends(start, rest):
    http = start(limits=Limits(body_bytes=1000)).http
    with socket.create_connection(("127.0.0.1", http.base_url.port), timeout=60) as connection:
        connection.sendall(b"POST /v1/events HTTP/1.1\r\nHost: localhost\r\n" + rest)
        assert connection.recv(1000).startswith(b"HTTP/1.1 413")
    assert http.post("/v1/events", content=b"[]".ljust(1000)).status_code == 200
    assert http.post("/v1/events", content=b" " * 5_000_000).status_code == 413


def test_a_client_that_offers_http2_is_served_in_http1(server):
    offer = {"connection": "Upgrade, HTTP2-Settings", "upgrade": "h2c", "http2-settings": "AAMAAABk"}
    assert [predict(server.http, id, headers=offer).json()["predictions"][0][0]["id"] for id in "ab"] == [
        "a",
        "b",
    ]


@pytest.mark.parametrize("sent", [b"CONNECT localhost:1 HTTP/1.1\r\n\r\n", b"\x16\x03\x01"])
def test_what_is_no_http_request_gets_400(server, sent):
    with socket.create_connection(("127.0.0.1", server.http.base_url.port), timeout=60) as connection:
        connection.sendall(sent)
        assert connection.recv(1000).startswith(b"HTTP/1.1 400")


def test_the_openapi_document_describes_endpoints_that_answer(server):
    text = server.http.get("/openapi.json").text
    document = json.loads(text)
    schemas = document["components"]["schemas"]
    assert set(re.findall(r"#/components/schemas/(\w+)", text)) == set(schemas)
    assert schemas["transactions"]["required"] == ["id", "time", "account", "amount"]

    example = {"instances": schemas["Instance"]["examples"]}
    assert server.http.post(PREDICT, json=example).json()["predictions"][0][0]["id"] == "t1"
    for path, operations in document["paths"].items():
        content = operations.get("get", {}).get("responses", {}).get("200", {}).get("content", {})
        if "application/json" in content and "{id}" not in path:
            schema = schemas[content["application/json"]["schema"]["$ref"].rpartition("/")[2]]
            answer = server.http.get(path.format(family="payments", version="1"))
            assert answer.status_code == 200 and set(schema.get("required", [])) <= set(answer.json()), path


def test_metrics_count_requests_and_decisions_under_bounded_labels(server):
    predict(server.http, "t1", 900)
    predict(server.http, "t2", family="made-up")
    server.http.get("/made-up")
    server.http.get("/metrics")
    server.service.serving["payments"] = "2"
    text = server.http.get("/metrics").text
    assert {
        'riskweave_requests_total{route="predict",status="200"} 1.0',
        'riskweave_requests_total{route="predict",status="404"} 1.0',
        'riskweave_request_seconds_count{route="predict"} 2.0',
        'riskweave_batch_rows_sum{family="payments"} 1.0',
        'riskweave_decisions_total{decision="review",family="payments",level="transaction"} 1.0',
        'riskweave_model_info{family="payments",version="2"} 1.0',
        "riskweave_queue_rows 0.0",
    } <= set(text.splitlines())
    assert "made-up" not in text and 'version="1"' not in text
