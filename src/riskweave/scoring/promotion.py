"""What model versions derive from history. It is built before an alias moves, so that they serve at full speed."""

import contextlib
from typing import TYPE_CHECKING

from filelock import FileLock

from riskweave.errors import RiskweaveError
from riskweave.families import family_names
from riskweave.features.building import refresh_profiles
from riskweave.features.profiles import Entity
from riskweave.features.store_history import ProfileCache
from riskweave.registry.models import Registry
from riskweave.scoring.later import LaterWork
from riskweave.scoring.loading import load_model, open_feast
from riskweave.scoring.model import Model
from riskweave.settings import Settings
from riskweave.store.store import Store

if TYPE_CHECKING:
    from feast import FeatureView


def build_profiles(settings: Settings, family: str, incoming: Model | None = None) -> int:
    """Refresh the profiles of the aliased versions and of an incoming one, and drop all others."""
    if not (models := _models(settings, family, incoming)):
        return 0
    entities = _entities(models)
    with FileLock(settings.folder("locks") / "feast.lock"), contextlib.closing(Store(settings)) as store:
        feast = open_feast(settings, store)
        changed = refresh_profiles(store, feast, entities)
        feast.keep_only(f"{family}_", entities)
        if models[0].clock:
            LaterWork(store, models[0], models[0].clock, ProfileCache(feast.online)).skip_loaded()
    return changed


def profile_views(settings: Settings) -> list["FeatureView"]:
    with contextlib.closing(Store(settings)) as store:
        feast = open_feast(settings, store)
    return [feast.view(entity) for family in family_names() for entity in _entities(_models(settings, family, None))]


def _models(settings: Settings, family: str, incoming: Model | None) -> list[Model]:
    registry = Registry(settings)
    models = [incoming] if incoming else []
    for version in registry.versions(family):
        if version.aliases:
            try:
                models.append(load_model(registry, family, version.number))
            except RiskweaveError:
                if not incoming:  # a damaged version must not stand in the way of its replacement
                    raise
    return models


def _entities(models: list[Model]) -> list[Entity]:
    return list({entity.key: entity for model in models for entity in model.featurizer.entities}.values())
