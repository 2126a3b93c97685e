"""Starting the HTTP and gRPC servers on one event loop, keeping them current, and draining them."""

import asyncio
import gc
import queue
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from socket import socket
from typing import TYPE_CHECKING

import uvloop

from riskweave.errors import RiskweaveError
from riskweave.serving import ports
from riskweave.serving.access import Access
from riskweave.serving.asgi import Application
from riskweave.serving.batching import Batcher
from riskweave.serving.dataplane import Plane, Threads
from riskweave.serving.failures import log
from riskweave.serving.http1 import http_server
from riskweave.serving.limits import Limits
from riskweave.serving.metrics import Metrics
from riskweave.serving.rest import Endpoints
from riskweave.serving.rpc import grpc_server
from riskweave.settings import Settings

if TYPE_CHECKING:
    from riskweave.scoring.service import Service


@dataclass(frozen=True)
class Addresses:
    http: str  # http://HOST:PORT
    grpc: str  # HOST:PORT, as gRPC clients take it


def serve(settings: Settings, *, host: str = "127.0.0.1", port: int = 8080, grpc_port: int | None = None) -> None:
    """Serve every family's champion until SIGTERM or SIGINT, then answer what is in flight and return."""
    # Loading the models takes seconds, so first find the mistakes that take none.
    address = ports.resolve(host)
    Access(settings.tokens_file, host, address)
    with ports.listen(address, port):
        ports.grpc_port_for(address, port, grpc_port)

    from riskweave.scoring.service import Service

    with (
        closing(Service(settings)) as service,
        running(service, settings, host=host, port=port, grpc_port=grpc_port) as addresses,
        _stop_signals() as signals,
    ):
        gc.freeze()  # or each full collection walks every loaded library while requests wait
        serving = ", ".join(f"{family} ({version})" for family, version in sorted(service.versions().items()))
        print(f"Serving {serving} on {addresses.http}", flush=True)
        print(f"Serving gRPC on {addresses.grpc}", flush=True)
        while True:
            with suppress(queue.Empty):  # a signal that lands on another thread does not end a wait
                signals.get(timeout=0.5)
                return


@contextmanager
def running(
    service: "Service",
    settings: Settings,
    *,
    host: str = "127.0.0.1",
    port: int = 0,
    grpc_port: int | None = None,
    limits: Limits | None = None,
    refresh_s: float = 2.0,
) -> Iterator[Addresses]:
    """Serve in the background, on free ports unless told others. Closing `service` is left to the caller."""
    address = ports.resolve(host)
    access = Access(settings.tokens_file, host, address)
    metrics = Metrics(service.versions)
    stop = threading.Event()
    started: Future[Addresses] = Future()

    with ExitStack() as stack:
        listener = stack.enter_context(ports.listen(address, port))
        grpc_port = ports.grpc_port_for(address, port, grpc_port)

        def run() -> None:
            try:
                uvloop.run(_run(service, access, limits or Limits(), metrics, listener, grpc_port, started, stop))
            except BaseException as error:
                if started.done():
                    raise
                started.set_exception(error)

        for name, work in {
            "server": run,
            "refresh": lambda: _repeat("models", service.refresh, refresh_s, stop, metrics),
            "tokens": lambda: _repeat("tokens", access.reload, refresh_s, stop, metrics),
        }.items():
            thread = threading.Thread(target=work, name=f"riskweave-{name}", daemon=True)
            thread.start()
            stack.callback(thread.join)
        stack.callback(stop.set)
        yield started.result()


async def _run(
    service: "Service",
    access: Access,
    limits: Limits,
    metrics: Metrics,
    listener: socket,
    grpc_port: int,
    started: Future[Addresses],
    stop: threading.Event,
) -> None:
    address, port = listener.getsockname()[:2]
    batcher, threads = Batcher(service, limits, metrics), Threads(limits)
    try:
        plane = Plane(service, batcher, threads)
        routes = Endpoints(service, plane, threads, limits, metrics).routes()
        http = http_server(Application(routes, access, limits, metrics), limits)
        rpc = grpc_server(plane, access, limits, metrics)
        try:
            grpc_port = rpc.add_insecure_port(ports.authority(address, grpc_port))
        except RuntimeError:
            raise ports.cannot_listen(address, grpc_port, "address already in use") from None
        await rpc.start()
        serving = asyncio.create_task(http.serve([listener]))
        while not (http.started or serving.done()):
            await asyncio.sleep(0.001)
        if http.started:
            url = f"http://{ports.authority(address, port)}"
            started.set_result(Addresses(url, ports.authority(address, grpc_port)))
        while not (stop.is_set() or serving.done()):
            await asyncio.sleep(0.05)
        http.should_exit = True
        await asyncio.gather(rpc.stop(limits.drain_s), serving)
    finally:
        await batcher.close()


def _repeat(what: str, refresh: Callable[[], None], every_s: float, stop: threading.Event, metrics: Metrics) -> None:
    """Refresh until stopped. A failure is logged when it begins, and serving goes on as before."""
    failures, failing = metrics.refresh_failures.labels(what), None
    while not stop.wait(every_s):
        try:
            refresh()
            failing = None
        except Exception as error:
            failures.inc()
            if type(error) is not failing:
                bug = not isinstance(error, RiskweaveError)
                log.warning("Cannot refresh the %s, so the loaded ones stay: %s", what, error, exc_info=bug)
            failing = type(error)


@contextmanager
def _stop_signals() -> Iterator["queue.SimpleQueue[int]"]:
    """Catch SIGTERM and SIGINT. On leaving they act as before, so a second one cuts the drain short."""
    caught: queue.SimpleQueue[int] = queue.SimpleQueue()
    with ExitStack() as stack:
        for number in (signal.SIGTERM, signal.SIGINT):
            stack.callback(signal.signal, number, signal.signal(number, lambda n, _: caught.put(n)))
        yield caught
