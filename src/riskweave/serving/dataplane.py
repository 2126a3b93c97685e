"""The families as KServe models, behind the data plane that REST and gRPC share."""

import asyncio
from collections.abc import Callable
from importlib import metadata
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from kserve import ModelRepository
from kserve.model import InferenceModel, InferenceVerb
from kserve.protocol.dataplane import DataPlane

from riskweave.errors import NotFound, Overloaded
from riskweave.serving.access import Client
from riskweave.serving.batching import Batcher, Predictions
from riskweave.serving.limits import Limits
from riskweave.serving.tensors import INPUT, OUTPUT

if TYPE_CHECKING:
    from riskweave.scoring.service import Service

T = TypeVar("T")

_INLINE_BYTES = 64 * 1024  # a longer request is parsed in a thread, so that others need not wait for it


class Instances(NamedTuple):
    """What a request holds, as yet unchecked, and its size on the wire."""

    items: object
    size_bytes: int


class Threads:
    """Runs the service's blocking calls off the event loop, and refuses more than it may queue."""

    def __init__(self, limits: Limits) -> None:
        self._room = limits.queue_requests

    async def run(self, call: Callable[[], T]) -> T:
        if self._room == 0:
            raise Overloaded("The server's queue is full. Send the same request again in a moment.")
        self._room -= 1
        try:
            return await asyncio.get_running_loop().run_in_executor(None, call)
        finally:
            self._room += 1


class FamilyModel(InferenceModel):
    """Not a `kserve.Model`, whose pre- and post-processing hooks are timed on every call, used or not."""

    def __init__(self, name: str, service: "Service", batcher: Batcher, threads: Threads) -> None:
        super().__init__(name)
        self.ready = True  # the service lists a family only once it is warm
        self._service = service
        self._batcher = batcher
        self._threads = threads

    async def __call__(
        self, body: Instances, headers: object = None, verb: InferenceVerb = InferenceVerb.PREDICT
    ) -> tuple[Predictions, dict[str, str]]:
        parse, explain = self._service.parse, verb is InferenceVerb.EXPLAIN
        if body.size_bytes <= _INLINE_BYTES:
            request = parse(self.name, body.items, explain=explain)
        else:
            request = await self._threads.run(lambda: parse(self.name, body.items, explain=explain))
        return await self._batcher.submit(request), {}

    def get_input_types(self) -> list[dict[str, Any]]:
        return [{"name": INPUT, "datatype": "BYTES", "shape": [-1]}]

    def get_output_types(self) -> list[dict[str, Any]]:
        return [{"name": OUTPUT, "datatype": "BYTES", "shape": [-1]}]


class _Champions(ModelRepository):
    """Follows the service, so that a family appears when it gets a champion."""

    def __init__(self, service: "Service", batcher: Batcher, threads: Threads) -> None:
        super().__init__()
        self._service = service
        self._new_model = lambda name: FamilyModel(name, service, batcher, threads)

    def get_model(self, name: str) -> FamilyModel:
        serving = self._service.versions()
        if name not in serving:
            raise NotFound(f"No model {name!r} is being served. These are: {', '.join(sorted(serving))}.")
        if name not in self.models:
            self.update(self._new_model(name))
        return self.models[name]


class Plane(DataPlane):
    def __init__(self, service: "Service", batcher: Batcher, threads: Threads) -> None:
        super().__init__(_Champions(service, batcher, threads))
        self._service = service
        self._version = metadata.version("riskweave")

    def metadata(self) -> dict[str, Any]:
        return {"name": "riskweave", "version": self._version, "extensions": ["binary_tensor_data"]}

    async def model_metadata(self, model_name: str) -> dict[str, Any]:
        described = await super().model_metadata(model_name)
        return described | {"platform": "riskweave", "versions": [self._service.versions()[model_name]]}

    def check_version(self, family: str, version: str) -> None:
        """The protocol lets a caller name a version, which here must be the one serving."""
        if version and (serving := self._service.versions().get(family, version)) != version:
            raise NotFound(f"{family} is serving version {serving}, not {version!r}.")

    async def decide(self, client: Client, family: str, instances: Instances, explain: bool) -> Predictions:
        client.require_for(instances.items)
        predictions, _ = await (self.explain if explain else self.infer)(family, instances)
        return predictions
