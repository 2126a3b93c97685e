"""The peer in KServe's stock ModelServer, which reads `--http_port` and `--workers` itself."""

import argparse
import gc
import logging
from functools import partialmethod
from pathlib import Path

import kserve
from kserve.protocol.rest.multiprocess.server import RESTServerProcess
from kserve.protocol.rest.server import RESTServer

from peers.usual_stack.decider import Decider

LOADED = "A worker has loaded the model"


class PaymentsModel(kserve.Model):
    def __init__(self, folder: Path, bundle: Path) -> None:
        super().__init__("payments")
        self._paths = (folder, bundle)
        self._decider = Decider(folder, bundle)
        self.ready = True
        logging.disable(logging.INFO)  # no access log, as in Riskweave
        gc.freeze()
        print(LOADED, flush=True)

    def __reduce__(self) -> tuple:
        """Each worker process opens its own connections."""
        return PaymentsModel, self._paths

    def predict(self, payload: dict, headers: dict | None = None) -> dict:
        instances = payload["instances"]
        return {"predictions": [list(map(self._decider.decide, one["transactions"])) for one in instances]}


def _listen_on_loopback() -> None:
    """KServe has no setting for its host, which is 0.0.0.0."""
    configure = RESTServer.__init__

    def on_loopback(server: RESTServer, *arguments: object, **options: object) -> None:
        configure(server, *arguments, **options)
        server.config.host = "127.0.0.1"

    RESTServer.__init__ = on_loopback


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("bundle", type=Path)
    options, _ = parser.parse_known_args()
    _listen_on_loopback()
    # KServe kills a worker that is silent for 5 seconds, and importing PyTorch and Feast takes longer.
    RESTServerProcess.is_alive = partialmethod(RESTServerProcess.is_alive, timeout=120)
    server = kserve.ModelServer(enable_grpc=False, enable_latency_logging=False)
    server.start([PaymentsModel(options.folder, options.bundle)])


if __name__ == "__main__":
    main()
