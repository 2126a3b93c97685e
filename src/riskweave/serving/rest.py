"""The HTTP endpoints: KServe V1, the Open Inference Protocol, and Riskweave's own."""

from functools import partial
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl

from riskweave.errors import InvalidInput
from riskweave.serving import openapi, tensors
from riskweave.serving.asgi import Call, Reply, Route
from riskweave.serving.dataplane import Instances, Plane, Threads
from riskweave.serving.failures import load_json
from riskweave.serving.limits import Limits
from riskweave.serving.metrics import Metrics

if TYPE_CHECKING:
    from riskweave.scoring.service import Service

_JSON_LENGTH = b"inference-header-content-length"


class Endpoints:
    def __init__(self, service: "Service", plane: Plane, threads: Threads, limits: Limits, metrics: Metrics) -> None:
        self._service = service
        self._plane = plane
        self._threads = threads
        self._limits = limits
        self._metrics = metrics

    def routes(self) -> list[Route]:
        v1 = "/v1/models/{family}"
        routes = [
            Route("predict", "POST", f"{v1}:predict", "score", self.predict, "Instances", "Predictions"),
            Route("explain", "POST", f"{v1}:explain", "score", self.explain, "Instances", "Predictions"),
            Route("events", "POST", "/v1/events", "score", self.events, "Events", "Stored"),
            Route("labels", "POST", "/v1/labels", "label", self.labels, "Labels", "Stored"),
            Route("decision", "GET", "/v1/decisions/{id}", "score", self.decision, gives="Decision"),
            Route("feed", "GET", "/v1/decisions", "score", self.feed, gives="Feed"),
            Route("metadata", "GET", "/v1/models", "token", self.models, gives="Models"),
            Route("health", "GET", v1, "nothing", self.model_ready, gives="Ready"),
            Route("health", "GET", "/", "nothing", self.alive, gives="Alive"),
            Route("health", "GET", "/v2/health/live", "nothing", self.live, gives="Live"),
            Route("health", "GET", "/v2/health/ready", "nothing", self.ready, gives="Ready"),
            Route("metadata", "GET", "/v2", "token", self.server_metadata, gives="ServerMetadata"),
            Route("metadata", "GET", "/v2/models", "token", self.models, gives="Models"),
            Route("metrics", "GET", "/metrics", "token", self.metrics),
            Route("metadata", "GET", "/openapi.json", "token", self.openapi, gives="OpenAPI"),
        ]
        for v2 in ("/v2/models/{family}", "/v2/models/{family}/versions/{version}"):
            routes += [
                Route("infer", "POST", f"{v2}/infer", "score", self.infer, "InferRequest", "InferResponse"),
                Route("health", "GET", f"{v2}/ready", "nothing", self.model_ready, gives="Ready"),
                Route("metadata", "GET", v2, "token", self.model_metadata, gives="ModelMetadata"),
            ]
        return routes

    async def predict(self, call: Call, explain: bool = False) -> dict[str, Any]:
        """Store the rows, and decide on them."""
        body = load_json(call.body, "The body")
        if not isinstance(body, dict) or "instances" not in body:
            raise InvalidInput('The body must be {"instances": [{TABLE: [ROW, ...]}, ...]}.')
        instances = Instances(body["instances"], len(call.body))
        return {"predictions": await self._plane.decide(call.client, call.path["family"], instances, explain)}

    async def explain(self, call: Call) -> dict[str, Any]:
        """Store the rows and decide on them, adding evidence and a rationale."""
        return await self.predict(call, explain=True)

    async def infer(self, call: Call) -> Reply:
        """Store the rows and decide on them, in the Open Inference Protocol."""
        family = self._family(call)
        request = tensors.read_rest(call.body, call.headers.get(_JSON_LENGTH))
        instances = Instances(request.instances, len(call.body))
        predictions = await self._plane.decide(call.client, family, instances, request.explain)
        head, raw = tensors.write_rest(family, request, predictions)
        if not request.binary_output:
            return Reply(head)
        headers = ((b"content-type", b"application/octet-stream"), (_JSON_LENGTH, b"%d" % len(head)))
        return Reply(head + raw, headers)

    async def events(self, call: Call) -> dict[str, int]:
        """Store rows without scoring them."""
        instances = _unwrap(load_json(call.body, "The body"), "instances")
        call.client.require_for(instances)
        return {"stored": await self._threads.run(partial(self._service.add_events, instances))}

    async def labels(self, call: Call) -> dict[str, int]:
        """Append labels. `known_at` defaults to now."""
        instances = _unwrap(load_json(call.body, "The body"), "instances")
        rows = [row for instance in instances for row in _unwrap(instance, "labels")]
        return {"stored": await self._threads.run(partial(self._service.add_labels, rows))}

    async def decision(self, call: Call) -> dict[str, Any]:
        """One logged decision."""
        return await self._threads.run(partial(self._service.decision, call.path["id"]))

    async def feed(self, call: Call) -> dict[str, Any]:
        """The decisions logged after a cursor, and the cursor to send next."""
        query = dict(parse_qsl(call.query.decode("latin-1")))
        if unknown := query.keys() - {"cursor", "limit"}:
            raise InvalidInput(f"The feed takes `cursor` and `limit`, not `{min(unknown)}`.")
        cursor = _whole_number("cursor", query.get("cursor", "0"), least=0)
        limit = min(_whole_number("limit", query.get("limit", "100"), least=1), self._limits.feed_decisions)
        decisions, cursor = await self._threads.run(partial(self._service.feed, cursor, limit))
        return {"decisions": decisions, "cursor": cursor}

    async def models(self, call: Call) -> dict[str, list[str]]:
        """The families that are being served."""
        return {"models": sorted(self._service.versions())}

    async def model_ready(self, call: Call) -> dict[str, Any]:
        """Whether a family is being served."""
        family = self._family(call)
        return {"name": family, "ready": await self._plane.model_ready(family)}

    async def model_metadata(self, call: Call) -> dict[str, Any]:
        """A family's tensors, and the version that is serving."""
        return await self._plane.model_metadata(self._family(call))

    async def server_metadata(self, call: Call) -> dict[str, Any]:
        """The server's version and protocol extensions."""
        return self._plane.metadata()

    async def alive(self, call: Call) -> dict[str, str]:
        """Liveness, in KServe's V1 protocol."""
        return await self._plane.live()

    async def live(self, call: Call) -> dict[str, bool]:
        """Liveness."""
        return {"live": True}

    async def ready(self, call: Call) -> dict[str, bool]:
        """Readiness. The port opens only once the champions are warm."""
        return {"ready": await self._plane.ready()}

    async def metrics(self, call: Call) -> Reply:
        """Prometheus metrics."""
        return Reply(self._metrics.render(), ((b"content-type", b"text/plain; version=0.0.4; charset=utf-8"),))

    async def openapi(self, call: Call) -> dict[str, Any]:
        """This document."""
        return openapi.document(self.routes(), self._plane.metadata()["version"])

    def _family(self, call: Call) -> str:
        self._plane.check_version(call.path["family"], call.path.get("version", ""))
        return call.path["family"]


def _unwrap(value: object, key: str) -> list[object]:
    """The items of `{key: [...]}`, of a bare list, or of one bare item."""
    if isinstance(value, dict) and key in value:
        if others := value.keys() - {key}:
            raise InvalidInput(f"`{min(others)}` cannot be sent beside `{key}`.")
        value = value[key]
    elif isinstance(value, dict):
        return [value]
    if not isinstance(value, list):
        raise InvalidInput(f"`{key}` must be a list of objects.")
    return value


def _whole_number(name: str, text: str, least: int) -> int:
    if not (text.isascii() and text.isdigit() and len(text) <= 18 and int(text) >= least):
        raise InvalidInput(f"`{name}` must be a whole number from {least}, of at most 18 digits.")
    return int(text)
