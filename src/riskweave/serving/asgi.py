"""The ASGI application: route, admit, read the body, answer, count.

A web framework's middleware and validation would cost several times what all of this does.
"""

import re
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from riskweave.errors import NotFound, TooLarge
from riskweave.serving.access import ANYONE, SCOPES, Access, Client
from riskweave.serving.failures import Malformed, WrongMethod, describe
from riskweave.serving.limits import Limits
from riskweave.serving.metrics import Metrics
from riskweave.serving.tensors import dump_json

Headers = tuple[tuple[bytes, bytes], ...]
_Receive = Callable[[], Awaitable[dict[str, Any]]]
_Send = Callable[[dict[str, Any]], Awaitable[None]]

JSON: Headers = ((b"content-type", b"application/json"),)
_RETRY: Headers = ((b"retry-after", b"1"),)
_ADVICE: dict[int, Headers] = {401: ((b"www-authenticate", b"Bearer"),), 429: _RETRY, 503: _RETRY}


class Call(NamedTuple):
    client: Client
    path: dict[str, str]  # the values of the route's {names}
    query: bytes
    headers: dict[bytes, bytes]
    body: bytes


class Reply(NamedTuple):
    body: bytes
    headers: Headers = JSON


@dataclass(frozen=True)
class Route:
    name: str  # its label in the metrics
    method: str
    path: str
    needs: str  # a scope, "token" for any client's, or "nothing"
    handler: Callable[[Call], Awaitable[Any]]  # gives a Reply, or a value for JSON; its docstring is public
    takes: str | None = None  # these two name schemas of the OpenAPI document
    gives: str | None = None


class Application:
    def __init__(self, routes: Sequence[Route], access: Access, limits: Limits, metrics: Metrics) -> None:
        self._routes = [(_pattern(route.path), route) for route in routes]
        self._find = lru_cache(maxsize=256)(self._search)
        self._access = access
        self._body_bytes = limits.body_bytes
        self._metrics = metrics

    async def __call__(self, scope: dict[str, Any], receive: _Receive, send: _Send) -> None:
        started, name, status = time.perf_counter(), "unknown", 200
        try:
            route, path = self._find(scope["path"])
            name, headers = route.name, dict(scope["headers"])
            if scope["method"] != route.method and (scope["method"], route.method) != ("HEAD", "GET"):
                raise WrongMethod(f"{route.path} takes {route.method}.")
            client = self._admit(route, headers)
            body = await self._read(receive, headers) if route.method == "POST" else b""
            reply = await route.handler(Call(client, path, scope["query_string"], headers, body))
            content, fields = reply if isinstance(reply, Reply) else (dump_json(reply), JSON)
        except Exception as error:
            status, message = describe(error)
            advice = ((b"allow", route.method.encode()),) if status == 405 else _ADVICE.get(status, ())
            content, fields = dump_json({"error": message}), JSON + advice
        fields += ((b"content-length", b"%d" % len(content)),)
        await send({"type": "http.response.start", "status": status, "headers": fields})
        await send({"type": "http.response.body", "body": content})
        self._metrics.request(name, status, time.perf_counter() - started)

    def _search(self, path: str) -> tuple[Route, dict[str, str]]:
        for pattern, route in self._routes:
            if match := pattern.fullmatch(path):
                return route, match.groupdict()
        raise NotFound(f"There is no {path}. /openapi.json lists the endpoints.")

    def _admit(self, route: Route, headers: dict[bytes, bytes]) -> Client:
        self._access.refuse_web_pages(headers.get(b"host"), headers.get(b"origin"))
        if route.needs == "nothing":
            return ANYONE
        client = self._access.identify(headers.get(b"authorization"))
        if route.needs in SCOPES:
            client.require(route.needs)
        return client

    async def _read(self, receive: _Receive, headers: dict[bytes, bytes]) -> bytes:
        declared, size, chunks = int(headers.get(b"content-length", 0)), 0, []
        while declared <= self._body_bytes:
            message = await receive()
            if message["type"] == "http.disconnect":
                raise Malformed("The client left before it had sent the whole body.")
            chunks.append(message["body"])
            size += len(chunks[-1])
            if size > self._body_bytes:
                break
            if not message["more_body"]:
                return b"".join(chunks)
        raise TooLarge(f"A body may hold {self._body_bytes:,} bytes. Send fewer rows in each request.")


def _pattern(path: str) -> re.Pattern[str]:
    """A decision's id may hold any printable character; the other names stop at `/` and `:`."""
    pattern = re.sub(r"\\{(\w+)\\}", r"(?P<\1>[^/:]+)", re.escape(path))
    return re.compile(pattern.replace("(?P<id>[^/:]+)", r"(?P<id>[^\x00-\x1f]+)"))
