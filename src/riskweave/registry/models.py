"""Training runs, model versions and their aliases, in MLflow. A bundle is an opaque folder here."""

import getpass
import json
import os
import re
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock

from riskweave.errors import InvalidInput, NotFound
from riskweave.registry import changes as change_log
from riskweave.registry.changes import Change
from riskweave.registry.connection import Refused, connect
from riskweave.settings import Settings

if TYPE_CHECKING:
    from mlflow.entities.model_registry import ModelVersion, RegisteredModel

CHAMPION = "champion"
CHALLENGER = "challenger"

_OURS = "riskweave.family"  # marks our models on a server that others use too
_MISSING = "RESOURCE_DOES_NOT_EXIST"
_PRESENT = "RESOURCE_ALREADY_EXISTS"
_INVALID = "INVALID_PARAMETER_VALUE"


@dataclass(frozen=True)
class Version:
    family: str
    number: int
    created: datetime
    run_id: str
    fingerprint: str
    gate: str
    summary: dict[str, float] = field(hash=False)
    aliases: tuple[str, ...]
    artifact: str = field(default="", repr=False)  # the bundle's path among its run's artifacts


class Registry:
    """Opening one costs nothing, and reading a local one that was never written creates nothing."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._mlflow = connect(settings)

    @staticmethod
    def exists(settings: Settings) -> bool:
        return connect(settings).exists()

    def lock(self, family: str) -> AbstractContextManager[object]:
        """Hold this around check-then-move. It is re-entrant, and excludes all others who share `home`."""
        if not re.fullmatch(r"[\w-]+", family):
            raise InvalidInput(f"{family!r} cannot name a family. Use letters, digits, - and _.")
        return FileLock(self._settings.folder("locks") / f"registry-{family}.lock", is_singleton=True)

    def start_run(self, family: str, params: Mapping[str, object]) -> str:
        """Nested params are logged under dotted names."""
        name = f"riskweave-{family}"
        with self.lock(family), _ignoring(_PRESENT), self._mlflow.client() as client:
            if client.get_experiment_by_name(name) is None:
                client.create_experiment(name, self._mlflow.artifact_location)
        with self._mlflow.client() as client:
            from mlflow.entities import Param

            experiment = client.get_experiment_by_name(name).experiment_id
            run_id = client.create_run(experiment, tags={"mlflow.user": _os_user()}).info.run_id
            client.log_batch(run_id, params=[Param(*pair) for pair in dict(_flatten(params)).items()])
        return run_id

    def log_metrics(self, run_id: str, metrics: Mapping[str, float], step: int = 0) -> None:
        with self._mlflow.client() as client:
            from mlflow.entities import Metric

            now_ms = int(time.time() * 1000)
            batch = [Metric(_key(name), float(value), now_ms, step) for name, value in metrics.items()]
            client.log_batch(run_id, metrics=batch)

    def end_run(self, run_id: str, status: str = "FINISHED") -> None:
        """`status` is FINISHED, FAILED or KILLED, in either case."""
        with self._mlflow.client() as client:
            client.set_terminated(run_id, status.upper())

    def register(
        self,
        family: str,
        run_id: str,
        bundle: Path,
        *,
        fingerprint: str,
        gate: str,
        summary: Mapping[str, float],
    ) -> Version:
        """Store a bundle as the next version, with no alias. It is listed only once its files are whole."""
        artifact = f"bundle-{uuid.uuid4().hex[:8]}"
        tags = {
            "riskweave.fingerprint": fingerprint,
            "riskweave.gate": gate,
            "riskweave.summary": json.dumps({name: float(value) for name, value in summary.items()}),
        }
        self._mlflow.upload(run_id, artifact, bundle)
        with self.lock(family):
            with _ignoring(_PRESENT), self._mlflow.client() as client:
                if self._model(family) is None:
                    client.create_registered_model(family, tags={_OURS: family})
            with self._mlflow.client() as client:
                created = client.create_model_version(family, f"runs:/{run_id}/{artifact}", run_id, tags)
        return _version(created, [])

    def families(self) -> list[str]:
        if not self._mlflow.exists():
            return []
        with self._mlflow.client() as client:
            models = client.search_registered_models(f"tags.`{_OURS}` LIKE '%'", max_results=1000)
        return sorted(model.name for model in models)

    def versions(self, family: str) -> list[Version]:
        """Oldest first."""
        if (model := self._model(family)) is None:
            return []
        with self._mlflow.client() as client:
            page = client.search_model_versions(f"name = '{family}'")
            found = list(page)
            while page.token:
                page = client.search_model_versions(f"name = '{family}'", page_token=page.token)
                found += page
        aliases = change_log.aliases_of(model)  # a search leaves them out
        versions = [_version(one, [a for a, n in aliases.items() if n == int(one.version)]) for one in found]
        return sorted(versions, key=lambda version: version.number)

    def version(self, family: str, ref: int | str) -> Version:
        """The version that `ref` names: 3, "3", "v3" or an alias."""
        versions = self.versions(family)
        if not versions:
            raise NotFound(f"{family} has no model yet. Train one with `riskweave run {family} --data DIR`.")
        for version in versions:
            if str(ref) in (str(version.number), f"v{version.number}", *version.aliases):
                return version
        names = [f"v{v.number}" + "".join(f" ({alias})" for alias in v.aliases) for v in versions]
        raise NotFound(f"{family} has no version {ref!r}. Its latest are {', '.join(names[-10:])}.")

    def aliased(self, family: str, alias: str) -> Version | None:
        if self._mlflow.exists():
            with _ignoring(_MISSING, _INVALID), self._mlflow.client() as client:
                found = client.get_model_version_by_alias(family, alias)
                return _version(found, list(found.aliases))
        return None

    def find(self, family: str, fingerprint: str) -> Version | None:
        """The newest version with this fingerprint."""
        return next((v for v in reversed(self.versions(family)) if v.fingerprint == fingerprint), None)

    def fetch(self, version: Version) -> Path:
        """The bundle's folder on this machine. It is shared: read it, and write elsewhere."""
        folder = self._mlflow.download(version.run_id, version.artifact)
        if not folder.is_dir():
            raise NotFound(f"The files of {version.family} v{version.number} are missing from {folder}.")
        return folder

    def move(
        self,
        family: str,
        alias: str,
        number: int | None,
        *,
        why: str,
        who: str | None = None,
        rollback: bool = False,
    ) -> None:
        """Point an alias at a version, or clear it with None. A new champion stops being the challenger."""
        who = who or _os_user()
        with self.lock(family):
            target = None if number is None else self.version(family, number)
            model = self._model(family)
            current = change_log.aliases_of(model).get(alias) if model else None
            if current != number:
                change = Change(datetime.now(UTC), who, why, alias, current, number, rollback)
                with self._mlflow.client() as client:
                    change_log.apply(client, model, change)
            if alias == CHAMPION and target and CHALLENGER in target.aliases:
                self.move(family, CHALLENGER, None, why=f"v{number} became champion", who=who)

    def changes(self, family: str) -> list[Change]:
        """Every move of an alias, oldest first."""
        model = self._model(family)
        return change_log.read(model) if model else []

    def previous_champion(self, family: str) -> Version:
        """What a rollback returns to. Each further rollback goes one champion further back."""
        others = {v.number: v for v in self.versions(family) if CHAMPION not in v.aliases}
        for number in reversed(change_log.former_holders(self.changes(family), CHAMPION)):
            if number in others:
                return others[number]
        raise NotFound(
            f"{family} has no earlier champion to return to. Choose a version from `riskweave models list`, "
            "and promote it."
        )

    def _model(self, family: str) -> "RegisteredModel | None":
        if self._mlflow.exists():
            with _ignoring(_MISSING, _INVALID), self._mlflow.client() as client:
                return client.get_registered_model(family)
        return None


def _version(found: "ModelVersion", aliases: list[str]) -> Version:
    return Version(
        family=found.name,
        number=int(found.version),
        created=datetime.fromtimestamp(found.creation_timestamp / 1000, UTC),
        run_id=found.run_id,
        fingerprint=found.tags.get("riskweave.fingerprint", ""),
        gate=found.tags.get("riskweave.gate", ""),
        summary=json.loads(found.tags.get("riskweave.summary", "{}")),
        aliases=tuple(sorted(aliases)),
        artifact=found.source.rpartition("/")[2],
    )


@contextmanager
def _ignoring(*codes: str) -> Iterator[None]:
    try:
        yield
    except Refused as error:
        if error.code not in codes:
            raise


def _key(name: object) -> str:
    """MLflow refuses a name such as `recall@1%`."""
    return re.sub(r"[^\w./ -]", "_", str(name))


def _flatten(params: Mapping[str, object], prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, value in params.items():
        if isinstance(value, Mapping) and value:
            yield from _flatten(value, f"{prefix}{name}.")
        else:
            yield _key(f"{prefix}{name}"), str(value)[:6000]  # MLflow's longest value


def _os_user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user often has no name
        return f"uid {os.getuid()}"
