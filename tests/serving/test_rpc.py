import asyncio
import json

import grpc
import numpy as np
import pytest
from kserve import InferenceGRPCClient, InferInput, InferRequest
from kserve.protocol.grpc import grpc_predict_v2_pb2 as pb
from serving.stand_in import infer_request, payment

from riskweave.serving.limits import Limits


@pytest.mark.parametrize("raw", [False, True])
def test_kserves_grpc_client_infers(server, raw):
    elements = np.array([json.dumps(payment("t1", 250)), json.dumps(payment("t2", 900))], dtype=object)
    tensor = InferInput("instances", [2], "BYTES")
    tensor.set_data_from_numpy(elements, binary_data=raw)

    async def calls():
        async with InferenceGRPCClient(server.addresses.grpc) as client:
            assert await client.is_server_live() and await client.is_server_ready()
            assert await client.is_model_ready("payments")
            return await client.infer(InferRequest("payments", [tensor], "r1", parameters={"explain": raw}))

    answer = asyncio.run(calls())
    decisions = [json.loads(element)[0] for element in answer.outputs[0].as_numpy()]
    assert (answer.id, answer.outputs[0].name) == ("r1", "predictions")
    assert [(d["id"], d["score"], "rationale" in d) for d in decisions] == [
        ("t1", 0.25, raw),
        ("t2", 0.9, raw),
    ]


def test_metadata_names_the_tensors_and_the_version(server):
    model = server.grpc.ModelMetadata(pb.ModelMetadataRequest(name="payments"))
    assert (model.inputs[0].name, model.outputs[0].name, model.versions) == (
        "instances",
        "predictions",
        ["1"],
    )
    assert server.grpc.ServerMetadata(pb.ServerMetadataRequest()).extensions == ["binary_tensor_data"]


def test_errors_have_matching_codes(start):
    server = start(limits=Limits(body_bytes=50_000))
    infer = server.grpc.ModelInfer
    infer(infer_request(payment("t1")))
    cut_short = pb.ModelInferRequest(
        model_name="payments", inputs=[{"name": "instances"}], raw_input_contents=[b"\x09\0\0\0{}"]
    )
    for call, request, code, words in [
        (infer, infer_request(payment("t1", 7)), "ALREADY_EXISTS", "other content"),
        (infer, infer_request({}), "INVALID_ARGUMENT", "`amount`"),
        (infer, cut_short, "INVALID_ARGUMENT", "cut short"),
        (infer, pb.ModelInferRequest(model_name="payments"), "INVALID_ARGUMENT", "named `instances`"),
        (infer, infer_request(payment("t2"), "é" * 20_000), "NOT_FOUND", "No model"),
        (infer, infer_request(payment("t" * 50_000)), "RESOURCE_EXHAUSTED", "larger than max"),
        (infer, infer_request(payment("t3", "no number")), "INTERNAL", "Its log"),
        (
            server.channel.unary_unary("/inference.GRPCInferenceService/ModelInfer"),
            b"\xff",
            "INVALID_ARGUMENT",
            "",
        ),
        (server.grpc.RepositoryModelUnload, pb.RepositoryModelUnloadRequest(), "UNIMPLEMENTED", ""),
    ]:
        with pytest.raises(grpc.RpcError) as failure:
            call(request)
        assert (failure.value.code().name, words in failure.value.details()) == (code, True)
