"""Choosing and opening the addresses to listen on."""

import os
import socket

from riskweave.errors import InvalidInput, RiskweaveError


def resolve(host: str) -> str:
    """The IP address to bind for a name, IPv4 if it has one."""
    try:
        found = socket.getaddrinfo(host.strip("[]") or None, 0, flags=socket.AI_PASSIVE)
    except (OSError, UnicodeError):
        raise InvalidInput(f"{host!r} is not an address to listen on. Try 127.0.0.1.") from None
    return str(min(found, key=lambda entry: entry[0] != socket.AF_INET)[4][0])


def authority(address: str, port: int) -> str:
    return f"[{address}]:{port}" if ":" in address else f"{address}:{port}"


def listen(address: str, port: int) -> socket.socket:
    if not 0 <= port <= 65535:
        raise InvalidInput(f"{port} is not a port. Choose one up to 65535, or 0 for any free one.")
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    try:
        return socket.create_server((address, port), family=family, dualstack_ipv6=address == "::")
    except OSError as error:
        raise cannot_listen(address, port, os.strerror(error.errno or 0).lower()) from None


def cannot_listen(address: str, port: int, reason: str) -> RiskweaveError:
    return RiskweaveError(f"Cannot listen on {authority(address, port)}: {reason}. Choose another port.")


def grpc_port_for(address: str, http_port: int, wanted: int | None) -> int:
    """The wanted port, else the one after HTTP's if it is free, else 0 for any.

    It is tried here first, because gRPC reports a port in use by writing to stderr.
    """
    port = wanted if wanted is not None else http_port and http_port + 1
    try:
        listen(address, port).close()
    except RiskweaveError:
        if wanted is not None:
            raise
        return 0
    return port
