"""Who may call: the holders of bearer tokens, or with none configured, programs on this machine."""

import hashlib
import hmac
import ipaddress
import re
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import yaml

from riskweave.errors import InvalidInput
from riskweave.serving.failures import Forbidden, Unauthenticated

SCOPES = ("score", "label", "admin")
MIN_TOKEN_CHARS = 24


@dataclass(frozen=True)
class Client:
    name: str
    scopes: frozenset[str]

    def require(self, scope: str) -> None:
        if scope not in self.scopes:
            raise Forbidden(f"The token of {self.name} lacks the scope `{scope}`.")

    def require_for(self, instances: object) -> None:
        """Labels train the next model, so they need their own scope wherever they are sent."""
        if "label" in self.scopes or not isinstance(instances, list):
            return
        if any(isinstance(instance, dict) and "labels" in instance for instance in instances):
            self.require("label")


ANYONE = Client("anyone", frozenset())
_LOCAL = Client("this machine", frozenset(SCOPES))


class Access:
    def __init__(self, tokens_file: Path | None, host: str, address: str) -> None:
        """`address` is the IP address that `host` is bound as."""
        if tokens_file is None and not ipaddress.ip_address(address).is_loopback:
            raise InvalidInput(
                f"Other machines can reach {address}, so serving there needs tokens. "
                "Set RISKWEAVE_TOKENS_FILE (see docs/serving.md), or serve on 127.0.0.1."
            )
        self._tokens_file = tokens_file
        self._host = host.lower()
        self._clients = read_tokens(tokens_file) if tokens_file else []

    def reload(self) -> None:
        if self._tokens_file:
            self._clients = read_tokens(self._tokens_file)

    def identify(self, authorization: bytes | None) -> Client:
        if self._tokens_file is None:
            return _LOCAL
        scheme, _, token = (authorization or b"").partition(b" ")
        if scheme.lower() != b"bearer":
            raise Unauthenticated("Send a token, in the header `Authorization: Bearer TOKEN`.")
        token = token.strip()
        digest = hashlib.sha256(token).digest()
        matches = [client for known, client in self._clients if hmac.compare_digest(known, digest)]
        if not matches or len(token) < MIN_TOKEN_CHARS:  # a listed hash does not show its token's length
            raise Unauthenticated("This token is unknown to the server, or too short.")
        return matches[0]

    def refuse_web_pages(self, host: bytes | None, origin: bytes | None) -> None:
        """Any web page can make a browser call loopback, but cannot choose these two headers.

        `Origin` gives away a cross-site request, and `Host` a name that was rebound to loopback.
        """
        if self._tokens_file is not None:
            return
        if host is not None and not _is_local(host, self._host):
            raise Forbidden("With no tokens configured, call this server as localhost or 127.0.0.1.")
        if origin is not None and origin != b"http://" + (host or b""):
            raise Forbidden("With no tokens configured, this server refuses requests from web pages.")


@lru_cache(maxsize=16)
def _is_local(header: bytes, own_name: str) -> bool:
    name = re.sub(r":\d*$", "", header.decode("latin-1").lower()).strip("[]")
    try:
        return ipaddress.ip_address(name).is_loopback
    except ValueError:
        return name in ("localhost", own_name)


def read_tokens(path: Path) -> list[tuple[bytes, Client]]:
    """Each client with its token's SHA-256. No message quotes the file, since it holds secrets."""
    try:
        entries = yaml.safe_load(path.read_bytes())
    except OSError as error:
        raise InvalidInput(f"The tokens file {path} cannot be read: {error.strerror}.") from None
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        raise InvalidInput(f"{path}{f', line {mark.line + 1}' if mark else ''}: this is not YAML.") from None
    if not isinstance(entries, dict) or not entries:
        raise InvalidInput(f"{path} names no client. Write `NAME: {{token: TOKEN, scopes: [score]}}`.")

    clients: dict[bytes, Client] = {}
    for name, entry in entries.items():
        where = f"{path}, client {name}"
        if not isinstance(entry, dict) or set(entry) not in ({"token", "scopes"}, {"sha256", "scopes"}):
            raise InvalidInput(f"{where}: give `scopes`, and either `token` or `sha256`.")
        scopes = entry["scopes"]
        if not isinstance(scopes, list) or any(scope not in SCOPES for scope in scopes):
            raise InvalidInput(f"{where}: `scopes` must be a list from {', '.join(SCOPES)}.")
        digest = _digest(entry, where)
        if digest in clients:
            raise InvalidInput(f"{where}: {clients[digest].name} has the same token. Give each its own.")
        clients[digest] = Client(str(name), frozenset(SCOPES if "admin" in scopes else scopes))
    return list(clients.items())


def _digest(entry: dict[str, object], where: str) -> bytes:
    if "token" in entry:
        token = entry["token"]
        if not isinstance(token, str) or not re.fullmatch(f"[!-~]{{{MIN_TOKEN_CHARS},}}", token):
            raise InvalidInput(
                f"{where}: `token` must be text of at least {MIN_TOKEN_CHARS} ASCII characters, with no "
                "spaces. `openssl rand -hex 32` makes one."
            )
        return hashlib.sha256(token.encode()).digest()
    sha256 = entry["sha256"]
    if not isinstance(sha256, str) or not re.fullmatch("[0-9a-fA-F]{64}", sha256):
        raise InvalidInput(f"{where}: `sha256` must be 64 hex digits, from `printf %s TOKEN | sha256sum`.")
    return bytes.fromhex(sha256)
