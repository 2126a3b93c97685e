"""Errors that a user can act on. Each carries the HTTP status that it is served with."""


class RiskweaveError(Exception):
    """Says where, what, and how to mend it. The command line prints it without a traceback."""

    status = 500


class InvalidInput(RiskweaveError):
    """A file, request, config or argument that cannot be used as it is."""

    status = 422


class NotFound(RiskweaveError):
    status = 404


class Conflict(RiskweaveError):
    """An id that is already stored with other content."""

    status = 409


class TooLarge(RiskweaveError):
    status = 413


class Overloaded(RiskweaveError):
    status = 429


class Unavailable(RiskweaveError):
    """A service that we depend on does not answer; the same request may succeed later."""

    status = 503
