"""Moving an alias. What a version derives from history is built first, so that it serves at full speed."""

import contextlib

from filelock import FileLock

from riskweave.errors import RiskweaveError
from riskweave.features.building import refresh_profiles
from riskweave.features.profiles import Entity
from riskweave.registry.models import Registry
from riskweave.scoring.loading import load_model, open_feast
from riskweave.scoring.model import Model
from riskweave.settings import Settings
from riskweave.store.store import Store


def build_profiles(settings: Settings, family: str, incoming: Model | None = None) -> int:
    """Refresh the profiles of the aliased versions and of an incoming one, and drop all others."""
    registry = Registry(settings)
    models = [incoming] if incoming else []
    for version in registry.versions(family):
        if version.aliases:
            with contextlib.suppress(*([RiskweaveError] if incoming else [])):  # a damaged one is being replaced
                models.append(load_model(registry, family, version.number))
    entities: dict[str, Entity] = {entity.key: entity for model in models for entity in model.featurizer.entities}
    if not entities:
        return 0
    with FileLock(settings.folder("locks") / "feast.lock"), contextlib.closing(Store(settings)) as store:
        feast = open_feast(settings, store)
        changed = refresh_profiles(store, feast, list(entities.values()))
        feast.keep_only(f"{family}_", entities.values())
    return changed
