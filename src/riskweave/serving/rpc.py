"""The Open Inference Protocol over gRPC, on KServe's protos. Its load and unload calls are not served."""

import time
from collections.abc import Awaitable, Callable
from typing import Any

import grpc
from google.protobuf.message import DecodeError
from kserve.protocol.grpc import grpc_predict_v2_pb2 as pb
from kserve.protocol.grpc.servicer import InferenceServicer

from riskweave.errors import InvalidInput
from riskweave.serving import tensors
from riskweave.serving.access import ANYONE, SCOPES, Access, Client
from riskweave.serving.dataplane import Instances, Plane
from riskweave.serving.failures import Malformed, describe
from riskweave.serving.limits import Limits
from riskweave.serving.metrics import Metrics

_CODES = {
    400: grpc.StatusCode.INVALID_ARGUMENT,
    401: grpc.StatusCode.UNAUTHENTICATED,
    403: grpc.StatusCode.PERMISSION_DENIED,
    404: grpc.StatusCode.NOT_FOUND,
    409: grpc.StatusCode.ALREADY_EXISTS,
    413: grpc.StatusCode.RESOURCE_EXHAUSTED,
    422: grpc.StatusCode.INVALID_ARGUMENT,
    429: grpc.StatusCode.RESOURCE_EXHAUSTED,
    503: grpc.StatusCode.UNAVAILABLE,
}

# Each method's label in the metrics, and what it needs, as for the HTTP routes.
_METHODS = {
    "ServerLive": ("grpc_health", "nothing"),
    "ServerReady": ("grpc_health", "nothing"),
    "ModelReady": ("grpc_health", "nothing"),
    "ServerMetadata": ("grpc_metadata", "token"),
    "ModelMetadata": ("grpc_metadata", "token"),
    "ModelInfer": ("grpc_infer", "score"),
}


class _Servicer(InferenceServicer):
    """Each method gets the admitted client in place of gRPC's context."""

    def __init__(self, plane: Plane) -> None:
        super().__init__(plane, model_repository_extension=None)
        self._plane = plane

    async def ModelReady(self, request: pb.ModelReadyRequest, client: Client) -> pb.ModelReadyResponse:
        self._plane.check_version(request.name, request.version)
        return await super().ModelReady(request, client)

    async def ModelMetadata(self, request: pb.ModelMetadataRequest, client: Client) -> pb.ModelMetadataResponse:
        self._plane.check_version(request.name, request.version)
        return pb.ModelMetadataResponse(**await self._plane.model_metadata(request.name))

    async def ModelInfer(self, request: pb.ModelInferRequest, client: Client) -> pb.ModelInferResponse:
        family, parameters = request.model_name, request.parameters
        self._plane.check_version(family, request.model_version)
        tensors.check_names([one.name for one in request.inputs], [one.name for one in request.outputs])
        tensor, raw = request.inputs[0], request.raw_input_contents
        if len(raw) + tensor.HasField("contents") > 1:
            raise InvalidInput(f"Send `{tensors.INPUT}` once: in `contents` or in `raw_input_contents`.")
        elements = tensors.unpack(raw[0]) if raw else list(tensor.contents.bytes_contents)
        items = tensors.read_instances(tensor.datatype, list(tensor.shape), elements)
        explain = "explain" in parameters and parameters["explain"].bool_param
        predictions = await self._plane.decide(client, family, Instances(items, sum(map(len, elements))), explain)

        elements = [tensors.dump_json(decisions) for decisions in predictions]
        response = pb.ModelInferResponse(model_name=family, id=request.id)
        output = response.outputs.add(name=tensors.OUTPUT, datatype="BYTES", shape=[len(elements)])
        if raw:  # answer in the form that was sent
            response.raw_output_contents.append(tensors.pack(elements))
        else:
            output.contents.bytes_contents.extend(elements)
        return response


def grpc_server(plane: Plane, access: Access, limits: Limits, metrics: Metrics) -> grpc.aio.Server:
    """A server with no port yet."""
    servicer = _Servicer(plane)

    def handler(name: str, route: str, needs: str) -> grpc.RpcMethodHandler:
        method: Callable[[Any, Client], Awaitable[Any]] = getattr(servicer, name)
        message = getattr(pb, f"{name}Request")

        async def call(body: bytes, context: grpc.aio.ServicerContext) -> bytes:
            started, status = time.perf_counter(), 200
            try:
                client = ANYONE if needs == "nothing" else access.identify(_authorization(context))
                if needs in SCOPES:
                    client.require(needs)
                return (await method(_decode(message, body), client)).SerializeToString()
            except Exception as error:
                status, details = describe(error)
                context.set_code(_CODES.get(status, grpc.StatusCode.INTERNAL))
                context.set_details(details)
                return b""
            finally:
                metrics.request(route, status, time.perf_counter() - started)

        return grpc.unary_unary_rpc_method_handler(call)

    handlers = {name: handler(name, route, needs) for name, (route, needs) in _METHODS.items()}
    return grpc.aio.server(
        handlers=[grpc.method_handlers_generic_handler("inference.GRPCInferenceService", handlers)],
        options=[
            ("grpc.so_reuseport", 0),  # or a second server would silently share the port
            ("grpc.max_receive_message_length", limits.body_bytes),
        ],
    )


def _decode(message: Any, body: bytes) -> Any:
    try:
        return message.FromString(body)
    except DecodeError:
        raise Malformed(f"The message is not a {message.DESCRIPTOR.name}.") from None


def _authorization(context: grpc.aio.ServicerContext) -> bytes | None:
    for key, value in context.invocation_metadata() or ():
        if key == "authorization":
            return value.encode(errors="replace")
    return None
