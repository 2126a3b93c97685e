"""Opening what scoring needs, from the settings."""

from typing import TYPE_CHECKING

from riskweave.errors import NotFound
from riskweave.families import family_named
from riskweave.registry.bundle import Bundle
from riskweave.registry.models import CHAMPION, Registry
from riskweave.scoring.model import Model
from riskweave.settings import Settings
from riskweave.store.store import Store

if TYPE_CHECKING:
    from riskweave.features.feast_store import FeastProfiles


def load_model(registry: Registry, family: str, ref: int | str = CHAMPION) -> Model:
    """`ref` is a version's number or an alias."""
    family_named(family)
    if ref == CHAMPION and registry.versions(family) and not registry.aliased(family, CHAMPION):
        raise NotFound(f"{family} has no champion: no version passed the gate. See `riskweave models list`.")
    version = registry.version(family, ref)
    return Model(Bundle.open(registry.fetch(version)), str(version.number))


def open_feast(settings: Settings, store: Store) -> "FeastProfiles":
    from riskweave.features.feast_store import FeastProfiles  # slow to import, and `score` does without

    return FeastProfiles(settings.folder("feast"), store.identity, settings.redis_url, store.has_commit)
