import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest
from kserve.protocol.grpc import grpc_predict_v2_pb2 as pb
from serving.stand_in import StandInService, predict, until

from riskweave.errors import RiskweaveError, Unavailable
from riskweave.serving import ports
from riskweave.serving.server import running, serve
from riskweave.settings import Settings


@pytest.fixture
def taken():
    """A port in use, whose predecessor is free."""
    while True:
        with socket.create_server(("127.0.0.1", 0)) as listener:
            port = listener.getsockname()[1]
            try:
                socket.create_server(("127.0.0.1", port - 1)).close()
            except OSError:
                continue
            yield listener
            return


def refuses_connections(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) != 0


def test_a_port_in_use_is_named_before_any_model_is_loaded(tmp_path, taken):
    port = taken.getsockname()[1]
    for options in ({"port": port}, {"port": 0, "grpc_port": port}):
        with pytest.raises(RiskweaveError, match=f"127.0.0.1:{port}: address already in use"):
            serve(Settings(home=tmp_path), **options)


def test_grpc_takes_the_next_port_or_any_if_that_is_in_use(start, taken):
    port = taken.getsockname()[1]
    server = start(port=port - 1)
    assert server.addresses.grpc != f"127.0.0.1:{port}"
    assert server.grpc.ServerLive(pb.ServerLiveRequest()).live
    taken.close()
    assert ports.grpc_port_for("127.0.0.1", port - 1, None) == port


def test_a_failing_refresh_is_logged_once_and_a_later_one_brings_a_new_family(start, caplog):
    service, failures = StandInService(), iter(range(3))

    def refresh():
        if next(failures, None) is not None:
            raise Unavailable("The registry is away.")
        service.serving["social"] = "4"

    service.refresh = refresh
    http = start(service, refresh_s=0.01).http
    until(lambda: http.get("/v1/models").json() == {"models": ["payments", "social"]})
    assert predict(http, "p1", family="social").status_code == 200
    assert caplog.text.count("The registry is away.") == 1
    assert 'riskweave_refresh_failures_total{of="models"} 3.0' in http.get("/metrics").text


def test_stopping_answers_the_requests_in_flight(tmp_path):
    service, stack = StandInService(), ExitStack()
    addresses = stack.enter_context(running(service, Settings(home=tmp_path)))
    service.open.clear()
    with httpx.Client(base_url=addresses.http, timeout=60) as http, ThreadPoolExecutor() as pool:
        answer = pool.submit(predict, http, "t1")
        until(lambda: service.batches)
        stopped = pool.submit(stack.close)
        until(lambda: refuses_connections(http.base_url.port))
        service.open.set()
        assert answer.result().json()["predictions"][0][0]["id"] == "t1"
        stopped.result()


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_serve_prints_its_addresses_and_exits_cleanly_on_a_signal(stop):
    script = """
import sys, stand_in
from riskweave.serving.server import Settings, serve
stand_in.Service = stand_in.StandInService
sys.modules["riskweave.scoring.service"] = stand_in
serve(Settings(), port=0)
"""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", script], cwd=Path(__file__).parent, **pipes) as process:
        try:
            words, _, url = process.stdout.readline().strip().rpartition(" ")
            assert words == "Serving payments (1) on"
            assert process.stdout.readline().startswith("Serving gRPC on 127.0.0.1:")
            with httpx.Client(base_url=url) as http:
                assert predict(http, "t1").status_code == 200
                process.send_signal(stop)
                assert process.communicate(timeout=60) == ("closed\n", "")
            assert process.returncode == 0
        finally:
            process.kill()
