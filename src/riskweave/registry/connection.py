"""Reaching MLflow, on SQLite under `home` or on a server, and the folders that it holds.

MLflow takes seconds to import, so nothing here imports it until a call needs it.
"""

import logging
import os
import shutil
import tempfile
import threading
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from filelock import FileLock

from riskweave.errors import InvalidInput, RiskweaveError, Unavailable
from riskweave.settings import Settings

if TYPE_CHECKING:
    from mlflow import MlflowClient

PROBE_TIMEOUT_S = 3

# MLflow's client takes these from the environment only. Its own defaults retry for four minutes.
_SERVER_DEFAULTS = {
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "30",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
}


class Refused(RiskweaveError):
    """MLflow answered with an error, whose name is `code`."""

    def __init__(self, message: str, code: str = "") -> None:
        super().__init__(message)
        self.code = code


def connect(settings: Settings) -> "Local | Server":
    return Server(settings, settings.mlflow_url) if settings.mlflow_url else Local(settings)


def _new_client(uri: str) -> "MlflowClient":
    from mlflow import MlflowClient

    if "MLFLOW_LOGGING_LEVEL" not in os.environ:
        logging.getLogger("mlflow").setLevel(logging.WARNING)
    return MlflowClient(tracking_uri=uri, registry_uri=uri)


class _Connection(ABC):
    place: str  # for messages: it holds no password

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._client: MlflowClient | None = None
        self._opening = threading.Lock()

    @abstractmethod
    def _open(self) -> "MlflowClient": ...

    @contextmanager
    def client(self) -> Iterator["MlflowClient"]:
        """The client, with its failures turned into `Unavailable` or `Refused`."""
        try:
            with self._opening:
                client = self._client = self._client or self._open()
            yield client
        except RiskweaveError:
            raise
        except Exception as error:
            from mlflow.exceptions import MlflowException

            if not isinstance(error, MlflowException):
                raise
            # A failed request has no error code of its own, and its text repeats the whole URL.
            if error.error_code == "TEMPORARILY_UNAVAILABLE" or "API request to " in error.message:
                self._client = None
                raise self._unavailable() from error
            raise Refused(f"MLflow at {self.place}: {error.message}", error.error_code) from error

    def _unavailable(self) -> Unavailable:
        return Unavailable(f"MLflow at {self.place} does not answer. Try again.")


class Local(_Connection):
    """MLflow records absolute artifact paths. These are derived from `home` instead, so that it can move."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._database = settings.home / "mlflow" / "mlflow.db"
        self._artifacts = settings.home / "mlflow" / "artifacts"
        self.artifact_location: str | None = self._artifacts.as_uri()
        self.place = str(self._database)

    def exists(self) -> bool:
        return self._database.exists()

    def _open(self) -> "MlflowClient":
        from sqlalchemy import URL

        def uri(path: Path) -> str:
            return URL.create("sqlite", database=str(path)).render_as_string()

        if not self.exists():
            folder = self._settings.folder("mlflow")
            with FileLock(folder / "create.lock"), tempfile.TemporaryDirectory(dir=folder) as draft:
                if not self.exists():  # built aside, since an interrupted migration cannot be resumed
                    _new_client(uri(Path(draft, "mlflow.db")))
                    Path(draft, "mlflow.db").rename(self._database)
        return _new_client(uri(self._database))

    def upload(self, run_id: str, artifact: str, folder: Path) -> None:
        shutil.copytree(folder, self._artifacts / run_id / "artifacts" / artifact)

    def download(self, run_id: str, artifact: str) -> Path:
        return self._artifacts / run_id / "artifacts" / artifact


class Server(_Connection):
    artifact_location: str | None = None  # the server chooses

    def __init__(self, settings: Settings, url: str) -> None:
        super().__init__(settings)
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.netloc:
            raise InvalidInput("RISKWEAVE_MLFLOW_URL must be an MLflow server's http:// or https:// address.")
        self._url = url.rstrip("/")
        self.place = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"

    def exists(self) -> bool:
        return True

    def _open(self) -> "MlflowClient":
        """Probe first: the client's one timeout has to be long enough for uploads."""
        import requests

        try:
            requests.get(f"{self._url}/health", timeout=PROBE_TIMEOUT_S, allow_redirects=False)
        except requests.exceptions.SSLError:
            pass  # it answered, and MLflow's own TLS settings decide whether to trust it
        except requests.RequestException as error:
            raise self._unavailable() from error
        for name, value in _SERVER_DEFAULTS.items():
            os.environ.setdefault(name, value)
        return _new_client(self._url)

    def _unavailable(self) -> Unavailable:
        return Unavailable(
            f"The MLflow server at {self.place} does not answer. Start it, or correct RISKWEAVE_MLFLOW_URL."
        )

    def upload(self, run_id: str, artifact: str, folder: Path) -> None:
        with self.client() as client:
            client.log_artifacts(run_id, str(folder), artifact)

    def download(self, run_id: str, artifact: str) -> Path:
        cache = self._settings.folder("bundles")
        target = cache / uuid.uuid5(uuid.NAMESPACE_URL, f"{run_id}/{artifact}").hex
        if not target.exists():
            with FileLock(target.with_suffix(".lock")), tempfile.TemporaryDirectory(dir=cache) as draft:
                if not target.exists():
                    with self.client() as client:
                        Path(client.download_artifacts(run_id, artifact, draft)).rename(target)
        return target
