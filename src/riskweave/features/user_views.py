"""Features from the user's own Feast repository."""

import re
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, field_validator

from riskweave.errors import InvalidInput, Unavailable
from riskweave.tables.rows import Rows

_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")


class FeastViews(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    repo: Path
    features: list[Annotated[str, Field(pattern=r"^\w+:\w+$")]] = Field(min_length=1)  # view:feature, numeric
    keys: dict[str, str] = Field(min_length=1)  # join key: our column

    @field_validator("repo")
    @classmethod
    def _absolute(cls, repo: Path) -> Path:
        return repo.expanduser().resolve()


class UserViews:
    def __init__(self, views: FeastViews) -> None:
        self._views = views

    def read(self, subjects: Rows, *, live: bool) -> dict[str, np.ndarray]:
        """Each feature by name: the online value for live subjects, and a point-in-time join for others."""
        names = [feature.replace(":", "__") for feature in self._views.features]
        columns = {name: np.full(len(subjects), np.nan) for name in names}
        if not len(subjects):
            return columns
        try:
            keys = {key: self._typed(key, subjects[column]) for key, column in self._views.keys.items()}
            keyed = np.flatnonzero(np.all([np.not_equal(values, np.array(None)) for values in keys.values()], axis=0))
            if len(keyed):
                wanted = {key: values[keyed].tolist() for key, values in keys.items()}
                found = self._online(wanted) if live else self._joined(wanted, subjects["time"][keyed])
                for name in names:
                    columns[name][keyed] = np.array(found[name], float)
        except Exception as error:
            kind = Unavailable if live else InvalidInput
            raise kind(f"feast: cannot read {names} from {self._views.repo}: {error}") from error
        return columns

    def _online(self, wanted: dict[str, list]) -> Any:
        return self._feast.get_online_features(self._views.features, wanted, full_feature_names=True).to_dict()

    def _joined(self, wanted: dict[str, list], times: np.ndarray) -> Any:
        import pandas as pd

        rows = pd.DataFrame({**wanted, "event_timestamp": pd.to_datetime(times, unit="us", utc=True)})
        job = self._feast.get_historical_features(rows.drop_duplicates(), self._views.features, full_feature_names=True)
        return rows.merge(job.to_df(), on=list(rows.columns), how="left")

    def _typed(self, key: str, values: np.ndarray) -> np.ndarray:
        """Our ids are text. In a view that keys on integers, an id such as `a1` or `007` has no row."""
        if key not in self._integer_keys:
            return values
        return np.array([int(value) if value and _INTEGER.fullmatch(value) else None for value in values], object)

    @cached_property
    def _integer_keys(self) -> set[str]:
        columns = (column for view in self._feast.list_feature_views() for column in view.entity_columns)
        return {column.name for column in columns if column.dtype.to_value_type().name.startswith("INT")}

    @cached_property
    def _feast(self) -> Any:
        from feast import FeatureStore

        return FeatureStore(repo_path=str(self._views.repo))
