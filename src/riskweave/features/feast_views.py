"""The Feast objects that hold profiles."""

from pathlib import Path

from feast import Entity as FeastEntity
from feast import FeatureView, Field, FileSource, ValueType
from feast.data_format import ParquetFormat
from feast.types import Bytes, String

JOIN_KEY = "entity_key"
ENTITY = FeastEntity(name="entity", join_keys=[JOIN_KEY], value_type=ValueType.STRING)


def profile_view(name: str, source: Path) -> FeatureView:
    """A view has no TTL: an old profile is completed from the store, so it is never wrong."""
    return FeatureView(
        name=name,
        entities=[ENTITY],
        schema=[Field(name=JOIN_KEY, dtype=String), Field(name="profile", dtype=Bytes)],
        source=FileSource(name=name, path=str(source), file_format=ParquetFormat(), timestamp_field="as_of"),
    )
