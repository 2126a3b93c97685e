"""Errors that arise only on the wire, and what a client is told of any error."""

import logging
from typing import Any

import orjson

from riskweave.errors import RiskweaveError

log = logging.getLogger("riskweave.serving")


class Malformed(RiskweaveError):
    """Bytes that are not JSON, or not the tensor that they claim to be."""

    status = 400


class Unauthenticated(RiskweaveError):
    status = 401


class Forbidden(RiskweaveError):
    status = 403


class WrongMethod(RiskweaveError):
    status = 405


def load_json(text: bytes | str, what: str) -> Any:
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError as error:
        raise Malformed(f"{what} is not JSON: {error}.") from None


def describe(error: Exception) -> tuple[int, str]:
    """The status and message to answer with. A bug's details go to the log, since they may quote data."""
    if isinstance(error, RiskweaveError):
        # A message may quote the request, and gRPC carries it in a header of 8 KiB at most.
        return error.status, str(error).encode(errors="replace")[:2000].decode(errors="ignore")
    log.error("A request failed", exc_info=error)
    return 500, "The server failed on this request. Its log has the cause."
