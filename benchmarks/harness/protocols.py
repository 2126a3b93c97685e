"""Lean clients of the three protocols. Bodies are built before a measurement, and read after it."""

import asyncio
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, closing
from typing import Protocol

import grpc
import orjson
from kserve.protocol.grpc.grpc_predict_v2_pb2 import ModelInferRequest, ModelInferResponse

from harness.servers import HOST

Send = Callable[[bytes], Awaitable[bytes]]
_LENGTH = re.compile(rb"content-length: *(\d+)", re.IGNORECASE)


class Client(Protocol):
    name: str

    def encode(self, instance: bytes) -> bytes: ...

    def connect(self) -> AbstractAsyncContextManager[Send]: ...

    def decisions(self, answer: bytes) -> list[dict]: ...


class _Rest:
    def __init__(self, port: int) -> None:
        self._port = port

    def _post(self, path: str, body: bytes) -> bytes:
        headers = f"Host: {HOST}:{self._port}\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
        return f"POST {path} HTTP/1.1\r\n{headers}\r\n\r\n".encode() + body

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[Send]:
        reader, writer = await asyncio.open_connection(HOST, self._port)

        async def send(request: bytes) -> bytes:
            writer.write(request)
            head = await reader.readuntil(b"\r\n\r\n")
            body = await reader.readexactly(int(_LENGTH.search(head)[1]))
            if not head.startswith(b"HTTP/1.1 200"):
                raise RuntimeError(f"{head.splitlines()[0].decode()}: {body.decode()}")
            return body

        with closing(writer):
            yield send


class V1(_Rest):
    name = "V1 REST"

    def encode(self, instance: bytes) -> bytes:
        return self._post("/v1/models/payments:predict", b'{"instances":[%b]}' % instance)

    def decisions(self, answer: bytes) -> list[dict]:
        return orjson.loads(answer)["predictions"][0]


class V2(_Rest):
    name = "V2 REST"

    def encode(self, instance: bytes) -> bytes:
        tensor = {"name": "instances", "shape": [1], "datatype": "BYTES", "data": [instance.decode()]}
        return self._post("/v2/models/payments/infer", orjson.dumps({"inputs": [tensor]}))

    def decisions(self, answer: bytes) -> list[dict]:
        return orjson.loads(orjson.loads(answer)["outputs"][0]["data"][0])


class Grpc:
    name = "gRPC"

    def __init__(self, port: int) -> None:
        self._port = port

    def encode(self, instance: bytes) -> bytes:
        tensor = {"name": "instances", "shape": [1], "datatype": "BYTES", "contents": {"bytes_contents": [instance]}}
        return ModelInferRequest(model_name="payments", inputs=[tensor]).SerializeToString()

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[Send]:
        options = [("grpc.use_local_subchannel_pool", 1), ("grpc.enable_http_proxy", 0)]  # a connection of its own
        async with grpc.aio.insecure_channel(f"{HOST}:{self._port}", options) as channel:
            await channel.channel_ready()
            yield channel.unary_unary("/inference.GRPCInferenceService/ModelInfer")

    def decisions(self, answer: bytes) -> list[dict]:
        return orjson.loads(ModelInferResponse.FromString(answer).outputs[0].contents.bytes_contents[0])
