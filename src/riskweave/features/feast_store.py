"""Profiles in Feast: joined point-in-time from DuckDB, and read online from SQLite or Redis."""

import contextlib
import io
import json
import logging
import shutil
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import pandas as pd
import polars as pl
from feast import FeatureStore, FeatureView, RepoConfig

from riskweave.features.feast_views import ENTITY, JOIN_KEY, profile_view
from riskweave.features.profiles import NOTHING, Entity, Profile
from riskweave.tables.schema import INSTANT

_log = logging.getLogger(__name__)


class FeastProfiles:
    """A profile counts arrivals in one history, so `scope`, that history's identity, is in each view's name."""

    def __init__(
        self, folder: Path, scope: str, redis_url: str | None = None, holds: Callable[[int], bool] = bool
    ) -> None:
        """`holds` says whether the history has an arrival. One that was restored or pruned may not."""
        self._holds = lru_cache(1024)(holds)
        self._folder = folder
        self._scope = scope
        self.feast = FeatureStore(
            config=RepoConfig(
                project="riskweave",
                provider="local",
                registry={"path": str(folder / "registry.db"), "cache_ttl_seconds": 0},
                offline_store={"type": "duckdb"},
                online_store=_redis(redis_url) if redis_url else {"type": "sqlite", "path": str(folder / "online.db")},
                entity_key_serialization_version=3,
                repo_path=folder,
            )
        )

    def view(self, entity: Entity) -> FeatureView:
        return profile_view(self._name(entity), self._folder / self._name(entity))

    def write(self, entity: Entity, keys: Sequence[str], profiles: Sequence[Profile], as_of: int) -> None:
        """Add profiles to the offline store."""
        source = self._folder / self._name(entity)
        source.mkdir(parents=True, exist_ok=True)
        frame = pl.DataFrame(
            {JOIN_KEY: keys, "profile": [profile.to_bytes() for profile in profiles]},
            schema={JOIN_KEY: pl.String, "profile": pl.Binary},
        )
        frame.with_columns(as_of=pl.lit(as_of).cast(INSTANT)).write_parquet(
            source / f"{len(list(source.iterdir())):06}.parquet", compression="uncompressed"
        )

    def apply(self, entities: Iterable[Entity]) -> None:
        self.feast.apply([ENTITY, *map(self.view, entities)])

    def joined(self, entity: Entity, keys: list[str], as_of: int) -> list[Profile]:
        """Each key's profile as it stood at a time."""
        if not keys or not (self._folder / self._name(entity)).exists():
            return [NOTHING] * len(keys)
        wanted = pd.DataFrame({JOIN_KEY: keys, "event_timestamp": pd.Timestamp(as_of, unit="us", tz="UTC")})
        found = self.feast.get_historical_features(wanted, [f"{self._name(entity)}:profile"]).to_arrow()
        by_key = dict(zip(found[JOIN_KEY].to_pylist(), found["profile"].to_pylist(), strict=True))
        return _decoded(by_key.get(key) for key in keys)

    def materialise(self, entity: Entity, as_of: int) -> None:
        """Move the profiles written at a time to the online store."""
        moment = datetime.fromtimestamp(as_of / 1e6, UTC)
        with contextlib.redirect_stdout(io.StringIO()):
            self.feast.materialize(moment - timedelta(seconds=1), moment + timedelta(seconds=1), [self._name(entity)])
        shutil.rmtree(self._folder / self._name(entity))

    def online(self, entity: Entity, keys: list[str]) -> list[Profile]:
        """The online store is a cache: what it cannot give is worked out from the store instead."""
        try:
            found = self.feast.get_online_features([f"{self._name(entity)}:profile"], {JOIN_KEY: keys})
            profiles = _decoded(found.to_dict()["profile"])
        except Exception as error:
            _log.warning("Feast gave no %s profiles, so they are read from the store: %s", entity.name, error)
            return [NOTHING] * len(keys)
        return [profile if profile is NOTHING or self._holds(profile.arrival) else NOTHING for profile in profiles]

    def keep_only(self, prefix: str, entities: Iterable[Entity]) -> None:
        """Drop the other views whose name starts with the prefix, and their profiles."""
        kept = set(map(self._name, entities))
        views = self.feast.list_feature_views()
        if unused := [view for view in views if view.name.startswith(prefix) and view.name not in kept]:
            self.feast.apply([ENTITY], objects_to_delete=unused, partial=False)

    def _name(self, entity: Entity) -> str:
        return f"{entity.key}_{self._scope}"


def _decoded(values: Iterable[bytes | None]) -> list[Profile]:
    return [Profile.from_bytes(value) if value else NOTHING for value in values]


def _redis(url: str) -> dict[str, Any]:
    parts = urlsplit(url)
    options = {
        "db": int(parts.path.strip("/") or 0),
        "ssl": parts.scheme == "rediss",
        "username": unquote(parts.username or ""),
        "password": unquote(parts.password or ""),
        "socket_timeout": 5,
    }
    given = [f"{name}={json.dumps(value).replace(',', _COMMA)}" for name, value in options.items() if value]
    return {
        "type": "redis",
        "connection_string": ",".join([f"{parts.hostname}:{parts.port or 6379}", *given]),
    }


_COMMA = r"\u002c"  # Feast splits the string at commas, then reads each value as JSON
