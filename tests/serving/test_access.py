import hashlib
import json

import pytest
from kserve.protocol.grpc import grpc_predict_v2_pb2 as pb
from serving.stand_in import infer_request, payment, predict, until

from riskweave.errors import InvalidInput
from riskweave.serving import ports
from riskweave.serving.access import read_tokens
from riskweave.serving.server import serve
from riskweave.settings import Settings

TOKENS = {name: name.ljust(32, "-") for name in ("checkout", "disputes", "operator", "prometheus", "unknown")}


def bearer(name):
    return {"authorization": f"Bearer {TOKENS[name]}"} if name else {}


@pytest.fixture
def tokens_file(tmp_path):
    path = tmp_path / "tokens.yaml"
    path.write_text(f"""
checkout: {{token: {TOKENS["checkout"]}, scopes: [score]}}
disputes: {{sha256: {hashlib.sha256(TOKENS["disputes"].encode()).hexdigest()}, scopes: [label]}}
operator: {{token: {TOKENS["operator"]}, scopes: [admin]}}
prometheus: {{token: {TOKENS["prometheus"]}, scopes: []}}
short: {{sha256: {hashlib.sha256(b"short").hexdigest()}, scopes: [admin]}}
""")
    return path


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1"])
def test_other_addresses_are_refused_without_tokens_before_anything_is_bound(tmp_path, monkeypatch, host):
    monkeypatch.setattr(ports, "listen", lambda *_: pytest.fail("It tried to listen."))
    with pytest.raises(InvalidInput, match="RISKWEAVE_TOKENS_FILE"):
        serve(Settings(home=tmp_path), host=host)


def test_each_endpoint_needs_its_scope(start, tokens_file):
    http = start(tokens_file=tokens_file).http
    infer = {"inputs": [{"name": "instances", "datatype": "BYTES", "shape": [0], "data": []}]}
    with_labels = {"instances": [payment("t1") | {"labels": []}]}
    everyone = ("checkout", "disputes", "operator", "prometheus")
    for path, body, allowed in [
        ("/v1/models/payments:predict", {"instances": [payment("t1")]}, ("checkout", "operator")),
        ("/v1/models/payments:explain", {"instances": [payment("t1")]}, ("checkout", "operator")),
        ("/v1/models/payments:predict", with_labels, ("operator",)),
        ("/v2/models/payments/infer", infer, ("checkout", "operator")),
        ("/v1/events", payment("t2"), ("checkout", "operator")),
        ("/v1/events", with_labels, ("operator",)),
        ("/v1/labels", [], ("disputes", "operator")),
        ("/v1/decisions", None, ("checkout", "operator")),
        ("/v1/decisions/payments/t1", None, ("checkout", "operator")),
        ("/metrics", None, everyone),
        ("/v2/models/payments", None, everyone),
    ]:
        expected = {name: 200 if name in allowed else 403 for name in everyone} | {None: 401, "unknown": 401}
        method = "GET" if body is None else "POST"
        statuses = {n: http.request(method, path, json=body, headers=bearer(n)).status_code for n in expected}
        assert statuses == expected, path
    assert http.get("/metrics", headers={"authorization": "Bearer short"}).status_code == 401


def test_grpc_follows_the_same_rules(start, tokens_file):
    stub = start(tokens_file=tokens_file).grpc

    def code(method, request, name):
        return method.future(request, metadata=tuple(bearer(name).items())).code().name

    assert [
        code(stub.ModelInfer, infer_request(payment("t1")), n) for n in (None, "unknown", "disputes", "checkout")
    ] == [
        "UNAUTHENTICATED",
        "UNAUTHENTICATED",
        "PERMISSION_DENIED",
        "OK",
    ]
    assert code(stub.ModelInfer, infer_request({"labels": []}), "checkout") == "PERMISSION_DENIED"
    assert code(stub.ServerMetadata, pb.ServerMetadataRequest(), None) == "UNAUTHENTICATED"


def test_health_probes_need_no_token(start, tokens_file):
    server = start(tokens_file=tokens_file)
    for path in (
        "/",
        "/v2/health/live",
        "/v2/health/ready",
        "/v1/models/payments",
        "/v2/models/payments/ready",
    ):
        assert server.http.get(path, headers={"host": "riskweave.example"}).status_code == 200
    assert server.grpc.ServerReady(pb.ServerReadyRequest()).ready


def test_a_token_taken_out_of_the_file_stops_working_with_no_restart(start, tokens_file):
    http = start(tokens_file=tokens_file, refresh_s=0.01).http
    assert predict(http, "t1", headers=bearer("checkout")).status_code == 200
    tokens_file.write_text(f"operator: {{token: {TOKENS['operator']}, scopes: [admin]}}")
    until(lambda: predict(http, "t1", headers=bearer("checkout")).status_code == 401)
    assert predict(http, "t1", headers=bearer("operator")).status_code == 200


def test_a_web_page_can_neither_write_nor_read(server):
    for headers in (
        {"origin": "https://shop.example"},
        {"origin": "http://127.0.0.1:3000"},
        {"origin": "null"},
        {"host": "rebound.example", "origin": "http://rebound.example"},
        {"host": "127.0.0.1.rebound.example:8080"},
    ):
        assert server.http.post("/v1/events", json=payment("t1"), headers=headers).status_code == 403
        assert server.http.get("/v1/decisions", headers=headers).status_code == 403
    assert server.service.events == []


def test_curl_needs_no_content_type_and_may_use_any_name_of_loopback(server):
    for host in ("localhost:9000", "127.0.0.1", "[::1]:8080"):
        headers = {"host": host, "content-type": "application/x-www-form-urlencoded"}
        answer = server.http.post("/v1/events", content=json.dumps(payment("t1")), headers=headers)
        assert answer.json() == {"stored": 1}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "names no client"),
        ("a: {token: SECRET", "line 1: this is not YAML"),
        ("a: {token: SECRET, scopes: [score]}", "at least 24"),
        (f"a: {{token: {'SECRET' * 5}, scope: [score]}}", "give `scopes`"),
        (f"a: {{token: {'SECRET' * 5}, scopes: [scoring]}}", "score, label, admin"),
        ("a: {sha256: SECRET, scopes: []}", "64 hex digits"),
        (f"a: &same {{token: {'SECRET' * 5}, scopes: []}}\nb: *same", "client b: a has the same token"),
    ],
)
def test_a_faulty_tokens_file_is_refused_without_quoting_it(tokens_file, text, words):
    tokens_file.write_text(text)
    with pytest.raises(InvalidInput, match=words) as refusal:
        read_tokens(tokens_file)
    assert "SECRET" not in str(refusal.value).replace(str(tokens_file), "")
