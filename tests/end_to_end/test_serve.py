"""`riskweave serve` as a process, with a trained model behind it and torch out of reach."""

import asyncio
import contextlib
import itertools
import json
import math
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from commands import served, without_torch
from kserve import InferenceGRPCClient, InferenceRESTClient, InferInput, InferRequest, RESTConfig
from servers import wait_for
from traffic import json_rows, payment

import riskweave
from riskweave.serving.server import running

PREDICT, EXPLAIN = "/v1/models/payments:predict", "/v1/models/payments:explain"
FIELDS = {"decision_id", "level", "id", "time", "score", "decision", "reasons", "model_version", "as_of", "stage"}


def body(*rows):
    return {"instances": [{"transactions": list(rows)}]}


def client(url):
    return httpx.Client(base_url=url, trust_env=False, timeout=120)


@pytest.fixture(scope="module")
def server(trained, tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    platform = riskweave.Riskweave(shutil.copytree(trained / "home", folder / "home"))
    with served(platform, **without_torch(folder / "site")) as server, client(server.http) as server.client:
        yield server
    assert server.process.returncode == 0


@contextlib.contextmanager
def load(url):
    """Four clients that send payments until the block ends or the server does. Yields their responses."""
    responses, numbers, stop = [], itertools.count(), threading.Event()

    def send():
        with client(url) as http:
            while not stop.is_set():
                number = next(numbers)
                try:
                    responses.append(http.post(PREDICT, json=body(payment(f"n{number}", account=f"a{number % 50}"))))
                except httpx.TransportError as error:
                    responses.append(error)
                    break

    with ThreadPoolExecutor(4) as pool:
        try:
            for _ in range(4):
                pool.submit(send)
            yield responses
        finally:
            stop.set()


def test_kserves_own_clients_get_the_same_decision(server):
    instance = {"transactions": [payment("k1")]}

    def tensors():
        return InferRequest("payments", [InferInput("instances", [1], "BYTES", [json.dumps(instance)])])

    async def calls():
        async with (
            InferenceRESTClient(RESTConfig(protocol="v1", timeout=120)) as v1,
            InferenceRESTClient(RESTConfig(protocol="v2")) as v2,
            InferenceGRPCClient(server.grpc) as rpc,
        ):
            assert await v2.is_model_ready(server.http, "payments") and await rpc.is_model_ready("payments")
            first = await v1.infer(server.http, {"instances": [instance]}, "payments")
            return first, await v2.infer(server.http, tensors(), "payments"), await rpc.infer(tensors())

    first, *others = asyncio.run(calls())
    [[decision]] = first["predictions"]
    assert set(decision) == FIELDS and 0 < decision["score"] < 1 and decision["reasons"]
    assert [json.loads(other.outputs[0].as_numpy()[0]) for other in others] == [[decision]] * 2


def test_events_and_labels_reach_later_decisions_and_decisions_reach_the_log(server):
    http = server.client
    assert http.post("/v1/events", json=body(payment("e1", account="e"))).json() == {"stored": 1}
    label = {"level": "transaction", "id": "e1", "label": 1, "known_at": "2025-04-01T12:00:00Z"}
    assert [http.post("/v1/labels", json={"labels": [label]}).json()["stored"] for _ in range(2)] == [1, 0]
    [[decision]] = http.post(EXPLAIN, json=body(payment("e2", "2025-04-01T13:00:00Z", "e"))).json()["predictions"]
    features = decision["evidence"]["features"]
    assert (features["account_day_1d"], features["account_fraud_7d"]) == (1, 1)
    logged = http.get(f"/v1/decisions/{decision['decision_id']}").json()
    assert logged == {name: decision[name] for name in FIELDS}
    feed = http.get("/v1/decisions", params={"limit": 1000}).json()
    assert feed["decisions"][-1] == logged
    assert http.get("/v1/decisions", params={"cursor": feed["cursor"]}).json()["decisions"] == []
    assert http.get("/v1/decisions", params={"cursor": 10**30}).status_code < 500
    assert http.get("/v1/decisions/none").status_code == 404
    assert 'riskweave_model_info{family="payments",version="1"} 1' in http.get("/metrics").text


@pytest.mark.parametrize(
    "path",
    [
        *("/", "/v1/models", "/v1/models/payments", "/openapi.json", "/v2", "/v2/models", "/v2/models/payments"),
        *("/v2/models/payments/ready", "/v2/health/live", "/v2/health/ready"),
    ],
)
def test_health_and_metadata_answer(server, path):
    assert server.client.get(path).raise_for_status().json()


def test_contributions_add_up_and_reasons_are_true_of_the_event(server, simulated, trained_until):
    tables = ("transactions", "sessions", "touches", "motion")
    later = {name: simulated[name].filter(simulated[name]["time"] >= trained_until) for name in tables}
    instance = {name: json_rows(frame) for name, frame in later.items()}
    [decisions] = server.client.post(EXPLAIN, json={"instances": [instance]}).raise_for_status().json()["predictions"]
    amounts, checked = dict(later["transactions"].select("id", "amount").rows()), set()
    for decision in decisions:
        evidence, score = decision["evidence"], decision["score"]
        total = evidence["baseline"] + sum(evidence["signals"].values())
        assert total == pytest.approx(math.log(score / (1 - score)), abs=1e-3)
        assert decision["rationale"]["source"] == "reasons"
        truths = {
            "amount": amounts.get(decision["id"]),
            "time_of_day": int(decision["time"][11:13]),
            "account_hour": evidence["features"]["account_hour_1h"],
            "counterparty_novelty": evidence["features"]["counterparty_novelty_count"],
        }
        for reason in decision["reasons"]:
            assert reason["text"] in decision["rationale"]["text"] and "nan" not in reason["text"].split()
            if score > 0.5:
                assert reason["contribution"] == pytest.approx(evidence["signals"][reason["signal"]], abs=1e-3)
                assert reason["contribution"] > 0
            if reason["signal"] in truths:
                assert reason["value"] == truths[reason["signal"]]
                checked.add(reason["signal"])
    assert len(checked) > 1 and any(decision["score"] > 0.5 for decision in decisions)


def test_a_bad_request_names_its_field_and_fails_no_other(server):
    server.client.post(PREDICT, json=body(payment("taken"))).raise_for_status()
    bad = [
        (body(payment("b", amount="much")), 422, "amount"),
        (body(payment("b", account=None)), 422, "account"),
        (body(payment("b", time="2199-01-01T00:00:00Z")), 422, "time"),
        (body(payment("b", currency="XXX")), 422, "currency"),
        (body(payment("taken", amount=1)), 409, "amount"),
        ({"instances": [{"payments": []}]}, 422, "payments"),
        ({"instances": [{"posts": []}]}, 422, "posts"),
        ({"instances": [{"touches": [{"session": "s", "time": 1743501600, "action": "tap"}]}]}, 422, "action"),
        ({"instances": 3}, 422, "instances"),
    ]
    bodies = [one for at, (wrong, _, _) in enumerate(bad) for one in (wrong, body(payment(f"good{at}")))]
    with ThreadPoolExecutor(len(bodies)) as pool:
        responses = list(pool.map(lambda one: server.client.post(PREDICT, json=one), bodies))
    assert {response.status_code for response in responses[1::2]} == {200}
    for response, (_, status, field) in zip(responses[::2], bad, strict=True):
        assert (response.status_code, field in response.json()["error"]) == (status, True)


TOUCH = {"session": "lone", "time": "2025-04-01T09:59:00Z", "action": "up"}
SHAKE = {"session": "lone", "time": "2025-04-01T09:59:00Z", "sensor": "gyroscope", "x": 1e12, "y": 0, "z": 0}


@pytest.mark.parametrize(
    ("instance", "count"),
    [
        ({}, 0),
        ({"transactions": []}, 0),
        ({"touches": [TOUCH]}, 0),
        ({"sessions": [{"id": "bare", "time": "2025-04-01T10:00:00Z", "account": "x"}]}, 1),
        ({"transactions": [payment("p1", session="unknown")]}, 1),
        ({"transactions": [payment("p2", session="lone")], "touches": [TOUCH], "motion": [SHAKE]}, 1),
        ({"transactions": [payment(f"p{n}", account="odd", amount=n) for n in (0, -5, -(10**12), 10**12)]}, 4),
        ({"transactions": [payment("p3", "1970-01-01T00:00:00Z", "ünï\"'%?", kind="{new}", method="Ü")]}, 1),
    ],
)
def test_sparse_and_odd_requests_are_scored(server, instance, count):
    [decisions] = server.client.post(EXPLAIN, json={"instances": [instance]}).raise_for_status().json()["predictions"]
    assert [0 < one["score"] < 1 and all(reason["text"] for reason in one["reasons"]) for one in decisions] == [
        True
    ] * count


def test_after_kill_9_under_load_every_answered_decision_is_in_the_log(bare, serving):
    with served(bare) as server, load(server.http) as responses:
        wait_for(lambda: len(responses) > 100)
        server.process.kill()
        server.process.wait()
    answered = [one.json()["predictions"][0][0] for one in responses if isinstance(one, httpx.Response)]
    service = serving(bare)
    assert len(answered) > 100
    assert [service.decision(one["decision_id"]) for one in answered] == answered


def test_a_moved_alias_is_picked_up_with_no_failed_request(cards, cards_trained, serving):
    def versions():
        return [one.raise_for_status().json()["predictions"][0][0]["model_version"] for one in responses[-5:]]

    with running(serving(cards), cards.settings, refresh_s=0.2) as urls, load(urls.http) as responses:
        wait_for(lambda: versions() == ["1"] * 5)
        cards.recalibrate("payments", cards_trained / "data", config={"thresholds": {"budget": 0.05}})
        wait_for(lambda: versions() == ["2"] * 5)
        cards.rollback("payments")
        wait_for(lambda: versions() == ["1"] * 5)
    assert {response.status_code for response in responses} == {200}
