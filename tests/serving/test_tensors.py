import asyncio
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from kserve import InferenceRESTClient, InferInput, InferRequest, RESTConfig
from serving.stand_in import payment

from riskweave.errors import RiskweaveError
from riskweave.serving import tensors

INFER = "/v2/models/payments/infer"


def request(*elements, **changes):
    data = [json.dumps(element) for element in elements]
    return {"inputs": [{"name": "instances", "datatype": "BYTES", "shape": [len(data)], "data": data} | changes]}


def ids(answer):
    return [json.loads(element)[0]["id"] for element in answer.json()["outputs"][0]["data"]]


@pytest.mark.parametrize("binary", [False, True])
def test_kserves_v2_client_infers(server, binary):
    tensor = InferInput("instances", [2], "BYTES")
    elements = [json.dumps(one, ensure_ascii=False) for one in (payment("é", 250), payment("t2", 900))]
    tensor.set_data_from_numpy(np.array(elements, dtype=object), binary_data=binary)
    parameters, headers = {"binary_data_output": binary, "explain": True}, {}

    async def calls(url=server.addresses.http):
        async with InferenceRESTClient(RESTConfig(protocol="v2")) as client:
            assert await client.is_server_live(url) and await client.is_server_ready(url)
            assert [await client.is_model_ready(url, name) for name in ("payments", "social")] == [
                True,
                False,
            ]
            sent = InferRequest("payments", [tensor], request_id="r1", parameters=parameters)
            return await client.infer(url, sent, "payments", response_headers=headers)

    answer = asyncio.run(calls())
    decisions = [json.loads(element)[0] for element in answer.outputs[0].as_numpy()]
    assert (answer.id, answer.outputs[0].name) == ("r1", "predictions")
    assert [(d["id"], d["score"], "rationale" in d) for d in decisions] == [
        ("é", 0.25, True),
        ("t2", 0.9, True),
    ]
    assert ("inference-header-content-length" in headers) == binary


def test_one_element_may_hold_every_instance_and_a_shape_may_be_a_column(server):
    assert ids(server.http.post(INFER, json=request([payment("a"), payment("b")]))) == ["a", "b"]
    column = request(shape=[2, 1], data=[[json.dumps(payment("c"))], [json.dumps(payment("d"))]])
    assert ids(server.http.post(INFER, json=column)) == ["c", "d"]


def test_only_the_serving_version_can_be_named(server):
    assert server.http.get("/v2/models/payments").json()["versions"] == ["1"]
    assert ids(server.http.post("/v2/models/payments/versions/1/infer", json=request(payment("a")))) == ["a"]
    assert server.http.post("/v2/models/payments/versions/2/infer", json=request(payment("a"))).status_code == 404


def test_a_misshapen_tensor_is_refused_with_the_reason(server):
    for body, status, words in [
        (request(payment("a"), name="input"), 422, "named `instances`"),
        (request(payment("a"), datatype="FP32"), 422, "BYTES"),
        (request(payment("a"), shape=[2]), 422, "holds 1"),
        (request(payment("a"), data=[7]), 422, "instances[0]"),
        (request(payment("a"), data=["{"]), 400, "instances[0] is not JSON"),
        (request(payment("a"), parameters={"binary_data_size": 9}), 400, "0 bytes follow"),
        (request(payment("a")) | {"outputs": [{"name": "scores"}]}, 422, "`predictions`"),
    ]:
        answer = server.http.post(INFER, json=body)
        assert (answer.status_code, words in answer.json()["error"]) == (status, True), answer.text


values = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 9) | st.sampled_from(["{}", "[]", "x"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["name", "binary_data_size", "explain"]), inner, max_size=2)
    ),
    max_leaves=4,
)


@given(
    st.dictionaries(st.sampled_from(["shape", "data", "parameters", "datatype"]), values, max_size=2),
    st.dictionaries(st.sampled_from(["id", "inputs", "outputs", "parameters"]), values, max_size=1),
    st.binary(max_size=9),
)
def test_any_request_is_read_or_refused_as_the_clients_mistake(tensor, top, raw):
    head = json.dumps(request({}, **tensor) | top).encode()
    for read in (lambda: tensors.read_rest(head + raw, b"%d" % len(head)), lambda: tensors.unpack(raw)):
        try:
            read()
        except RiskweaveError as error:
            assert error.status in (400, 422)
