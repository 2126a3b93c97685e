"""Uvicorn, set up to cost little for each request and to keep to HTTP/1.1."""

import httptools
import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from riskweave.serving.asgi import Application
from riskweave.serving.limits import Limits


def http_server(application: Application, limits: Limits) -> uvicorn.Server:
    config = uvicorn.Config(
        application,
        interface="asgi3",
        http=_DecliningUpgrades,
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=75,  # longer than most clients' pools keep a connection, so they close it first
        timeout_graceful_shutdown=limits.drain_s,
    )
    return uvicorn.Server(config)


class _DecliningUpgrades(HttpToolsProtocol):
    """Reads a request that offers an upgrade again without the offer.

    Java's HttpClient and `curl --http2` offer HTTP/2 unasked, and the parser skips such a request's body.
    """

    def _should_upgrade(self) -> bool:
        return True  # so that uvicorn does not answer the first reading

    def data_received(self, data: bytes) -> None:
        self._unset_keepalive_if_required()
        while data:
            try:
                self.parser.feed_data(data)
                return
            except httptools.HttpParserUpgrade as upgrade:
                kept = [b"%s: %s\r\n" % header for header in self.headers if header[0] != b"upgrade"]
                if len(kept) == len(self.headers):  # CONNECT
                    self.send_400_response("This server is not a proxy.")
                    return
                line = b"%s %s HTTP/1.1\r\n" % (self.parser.get_method(), self.url)
                data = b"".join([line, *kept, b"\r\n", data[upgrade.args[0] :]])
                self.parser = httptools.HttpRequestParser(self)
            except httptools.HttpParserError:
                self.send_400_response("This is not an HTTP/1.1 request.")
                return
