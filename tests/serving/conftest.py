from contextlib import ExitStack
from types import SimpleNamespace

import grpc
import httpx
import pytest
from kserve.protocol.grpc.grpc_predict_v2_pb2_grpc import GRPCInferenceServiceStub
from serving.stand_in import StandInService

from riskweave.serving.server import running
from riskweave.settings import Settings


@pytest.fixture
def start(tmp_path):
    """Starts a server on loopback over a stand-in service, and gives clients for it."""
    with ExitStack() as stack:

        def start(service=None, tokens_file=None, **options):
            service = service or StandInService()
            settings = Settings(home=tmp_path, tokens_file=tokens_file)
            addresses = stack.enter_context(running(service, settings, **options))
            stack.callback(service.open.set)
            http = stack.enter_context(httpx.Client(base_url=addresses.http, timeout=60, verify=False))
            channel = stack.enter_context(grpc.insecure_channel(addresses.grpc))
            stub = GRPCInferenceServiceStub(channel)
            return SimpleNamespace(service=service, addresses=addresses, http=http, channel=channel, grpc=stub)

        yield start


@pytest.fixture
def server(start):
    return start()
