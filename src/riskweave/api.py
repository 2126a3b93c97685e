"""The Python API: the verbs of the command line."""

import contextlib
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args
from zoneinfo import ZoneInfo

import polars as pl
from pydantic import ValidationError

from riskweave.errors import InvalidInput, NotFound
from riskweave.families import family_named, family_names
from riskweave.families.config import merged, read_settings, validated
from riskweave.registry.models import CHALLENGER, CHAMPION, Registry, Version
from riskweave.settings import Settings
from riskweave.tables.dataset import Dataset
from riskweave.tables.options import ReadOptions
from riskweave.tables.reading import read_dataset
from riskweave.tables.schema import TABLES
from riskweave.tables.summary import Summary, summarise
from riskweave.tables.writing import FrameWriter, check_suffix

if TYPE_CHECKING:
    from riskweave.pipelines.local import Listener
    from riskweave.pipelines.request import Outcome
    from riskweave.registry.changes import Change
    from riskweave.scoring.model import Model
    from riskweave.scoring.service import Service

Location = str | Path
Config = Mapping[str, Any] | Location | None  # settings, or a YAML file of them
Format = Literal["parquet", "csv", "jsonl"]


def simulate(
    family: str,
    out: Location,
    *,
    seed: int = 0,
    scale: float = 1.0,
    drift: str | None = None,
    format: Format = "parquet",
) -> Summary:
    """Write a labelled data set. A folder that holds other data is refused."""
    from riskweave.scoring.history import is_simulated

    dataset = family_named(family).simulate(seed, scale, drift)
    if _holds_tables(out) and not is_simulated(read_dataset(out)):
        raise InvalidInput(
            f"{out}: holds data that is not simulated, which would be overwritten. Choose another folder."
        )
    dataset.write(out, format)
    return summarise(dataset)


def check(data: Location, config: Config = None) -> Summary:
    """Validate a data set, and say what it holds."""
    return summarise(_read(data, _read_options({}, config)))


class Riskweave:
    """One installation. Its settings come from the arguments, then from `RISKWEAVE_*` variables."""

    def __init__(self, home: Location | None = None, **settings: Any) -> None:
        try:
            self.settings = Settings(**(settings | {"home": home} if home else settings))
        except ValidationError as error:
            problem = error.errors()[0]
            raise InvalidInput(f"RISKWEAVE_{str(problem['loc'][0]).upper()}: {problem['msg']}.") from None
        self._registry = Registry(self.settings)

    def run(
        self,
        family: str,
        data: Location,
        *,
        preset: str = "small",
        config: Config = None,
        listener: "Listener | None" = None,
    ) -> "Outcome":
        """Run the training pipeline here. `listener` is given each update of its progress."""
        from riskweave.pipelines.local import run_locally
        from riskweave.pipelines.request import RunRequest

        request = RunRequest(
            family=family_named(family).name, data=str(data), preset=preset, settings=_settings(config)
        )
        return run_locally(self.settings, request, listener or (lambda update: None))

    def score(
        self,
        family: str,
        data: Location,
        *,
        since: datetime | str | None = None,
        config: Config = None,
        version: int | str = CHAMPION,
    ) -> pl.DataFrame:
        """Decisions for every event from `since` on, with the data as the only history. It changes no state."""
        return pl.concat(self._score(family, data, since, config, version))

    def score_to_file(
        self,
        family: str,
        data: Location,
        out: Location,
        *,
        since: datetime | str | None = None,
        config: Config = None,
        version: int | str = CHAMPION,
    ) -> dict[str, int]:
        """`score`, written as it goes. Returns how many events got each decision."""
        check_suffix(out)
        if Path(out).stem.lower() in TABLES and Path(out).resolve().parent == Path(data).resolve():
            raise InvalidInput(f"{out}: would be read as a table of the data set. Choose another name.")
        counts = dict.fromkeys(("allow", "review", "block"), 0)
        with FrameWriter(out) as writer:
            for piece in self._score(family, data, since, config, version):
                writer.write(piece)
                for decision, count in piece["decision"].value_counts().rows():
                    counts[decision] += count
        return counts

    def serve(self, *, host: str = "127.0.0.1", port: int = 8080, grpc_port: int | None = None) -> None:
        """Serve every family's champion until the process is told to stop."""
        from riskweave.serving.server import serve

        serve(self.settings, host=host, port=port, grpc_port=grpc_port)

    def service(self) -> "Service":
        """Live scoring inside this process, with no server."""
        from riskweave.scoring.service import Service

        return Service(self.settings)

    def recalibrate(
        self,
        family: str,
        data: Location,
        *,
        since: datetime | str | None = None,
        config: Config = None,
        why: str | None = None,
    ) -> "Outcome":
        """Refit the champion's calibration and thresholds, as a new champion."""
        from riskweave.pipelines.recalibration import reading_config, recalibrate

        champion = self._model(family, CHAMPION)
        options = reading_config(champion, _settings(config))
        dataset = _read(data, options, champion)
        return recalibrate(self._registry, champion, dataset, options, _instant(since, options), why)

    def models(self, family: str | None = None) -> list[Version]:
        return [version for name in _families(family) for version in self._registry.versions(name)]

    def changes(self, family: str) -> list["Change"]:
        """Every move of the family's aliases: who, when and why."""
        return self._registry.changes(family_named(family).name)

    def promote(self, family: str, version: int | str = CHALLENGER, *, why: str | None = None) -> Version:
        """Make a version the champion, whatever the gate said."""
        return self._crown(
            self._registry.version(family_named(family).name, version),
            why or "Promoted on request.",
            rollback=False,
        )

    def rollback(self, family: str, *, why: str | None = None) -> Version:
        """Return to the champion before this one."""
        return self._crown(
            self._registry.previous_champion(family_named(family).name),
            why or "Rolled back on request.",
            rollback=True,
        )

    def load_history(self, data: Location, config: Config = None) -> dict[str, int]:
        """Add a data set's events and labels to the store, and count the new rows. A refusal adds none."""
        from riskweave.scoring import history
        from riskweave.store.store import Store

        champions = [self._model(name, CHAMPION) for name in family_names() if self._registry.aliased(name, CHAMPION)]
        dataset = _read(data, _read_options(merged(*(model.manifest.config for model in champions)), config))
        families = [
            family for family in map(family_named, family_names()) if set(family.levels.values()) & set(dataset.names)
        ]
        with contextlib.closing(Store(self.settings)) as store:
            history.check_conflicts(store, dataset)
            history.admit(store, dataset, {model.family.name: model.featurizer for model in champions})
            added = history.load(store, dataset, families, "load")
        if any(added.values()):
            self.refresh_profiles()
        return added

    def export_history(self, out: Location, format: Format = "parquet") -> dict[str, int]:
        """Write the store's events and labels as a data set, into a folder that holds none."""
        from riskweave.scoring.history import read_store
        from riskweave.store.store import Origin, Store

        if _holds_tables(out):
            raise InvalidInput(f"{out}: already holds a data set, which would be overwritten. Choose another folder.")
        with contextlib.closing(Store(self.settings)) as store:
            dataset = read_store(store, list(TABLES), get_args(Origin))
        if not dataset.names:
            raise NotFound("The store holds no history yet.")
        dataset.write(out, format)
        return {name: len(dataset[name]) for name in dataset.names}

    def refresh_profiles(self) -> int:
        """Bring Feast's profiles up to date with the store, and count those that changed."""
        from riskweave.scoring.promotion import build_profiles

        return sum(build_profiles(self.settings, family) for family in family_names())

    def _model(self, family: str, version: int | str) -> "Model":
        from riskweave.scoring.loading import load_model

        return load_model(self._registry, family, version)

    def _score(
        self, family: str, data: Location, since: datetime | str | None, config: Config, version: int | str
    ) -> Iterator[pl.DataFrame]:
        from riskweave.scoring.batch import score_dataset

        model = self._model(family, version)
        options = _read_options(model.manifest.config, config)
        start = _instant(since, options)
        return score_dataset(model, _read(data, options, model), start)

    def _crown(self, version: Version, why: str, *, rollback: bool) -> Version:
        from riskweave.scoring.promotion import build_profiles

        build_profiles(self.settings, version.family, self._model(version.family, version.number))
        self._registry.move(version.family, CHAMPION, version.number, why=why, rollback=rollback)
        return self._registry.version(version.family, version.number)


def _settings(config: Config) -> dict[str, Any]:
    return dict(config) if isinstance(config, Mapping) else read_settings(config)


def _read_options(saved: Mapping[str, Any], config: Config) -> ReadOptions:
    """A model's way of reading files, under the user's. The rest of a run's config may stand in the same file."""
    settings = _settings(config)
    known = {name for family in family_names() for name in family_named(family).config_type.model_fields}
    layers = (
        {k: v for k, v in layer.items() if k in ReadOptions.model_fields or k not in known}
        for layer in (saved, settings)
    )
    return validated(ReadOptions, *layers)


def _read(data: Location, options: ReadOptions, model: "Model | None" = None) -> Dataset:
    dataset = read_dataset(data, options, [*model.family.tables, "labels"] if model else None)
    if model and dataset.names == ("labels",):
        raise InvalidInput(f"{data}: holds labels, but none of {', '.join(model.family.levels.values())}.")
    return dataset


def _instant(time: datetime | str | None, options: ReadOptions) -> datetime | None:
    if time is None:
        return None
    try:
        moment = datetime.fromisoformat(time) if isinstance(time, str) else time
    except ValueError:
        raise InvalidInput(f"since: {time!r} is not a time. Write it as 2027-01-02 or 2027-01-02T10:00:00Z.") from None
    return (moment if moment.tzinfo else moment.replace(tzinfo=ZoneInfo(options.timezone))).astimezone(UTC)


def _families(family: str | None) -> list[str]:
    return [family_named(family).name] if family else family_names()


def _holds_tables(folder: Location) -> bool:
    return any(path.name.partition(".")[0].lower() in TABLES for path in Path(folder).expanduser().glob("*"))
