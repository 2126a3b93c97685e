"""Live scoring: each family's champion over the store, with one commit for each batch."""

import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from riskweave.errors import Conflict, InvalidInput, NotFound, RiskweaveError, TooLarge
from riskweave.families import family_names
from riskweave.features.store_history import ProfileCache, StoreHistory
from riskweave.registry.models import CHAMPION, Registry, Version
from riskweave.scoring.decisions import Decision, decided, decision_id, explained
from riskweave.scoring.intake import Instance, Intake
from riskweave.scoring.later import LaterWork
from riskweave.scoring.loading import load_model, open_feast
from riskweave.scoring.model import Model
from riskweave.settings import Settings
from riskweave.store.decisions import Logged
from riskweave.store.store import Store, Transaction
from riskweave.tables.options import ReadOptions
from riskweave.tables.requests import parse_instance
from riskweave.tables.rows import Rows
from riskweave.tables.schema import TABLES

MAX_SCORED_ROWS = 10_000  # in one request

_WARMED_EVENTS, _WARMED_KEYS = 100_000, 10_000  # a model starts with the profiles of the latest events in memory
_KNOWN_AT = TABLES["labels"].names.index("known_at")

Predictions = list[list[Decision]]


@dataclass(frozen=True)
class Request:
    family: str
    instances: list[Instance]
    rows: int
    explain: bool


@dataclass(frozen=True)
class _Serving:
    model: Model
    profiles: ProfileCache
    later: LaterWork | None


class Service:
    """Every method blocks, and may be called from any thread."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._registry = Registry(settings)
        if not any(self._registry.aliased(family, CHAMPION) for family in family_names()):
            raise NotFound(
                f"No family has a champion in {(settings.mlflow_url and 'the registry') or settings.home}. "
                "Train one with `riskweave run FAMILY --data DIR`."
            )
        self._store = Store(settings)
        self._serving: dict[str, _Serving] = {}
        self._refreshing = threading.Lock()
        self._past_model = lru_cache(4)(lambda family, ref: load_model(self._registry, family, ref))
        self._swap()

    def versions(self) -> dict[str, str]:
        return {family: serving.model.version for family, serving in self._serving.items()}

    def refresh(self) -> None:
        """Swap in each moved champion once it is loaded and warm, decide what has come due, and apply retention."""
        with self._refreshing:
            self._swap()
            while any([serving.later.run() for serving in self._serving.values() if serving.later]):  # noqa: C419
                self._swap()
            self._store.prune()

    def _swap(self) -> None:
        for family in family_names():
            champion = self._registry.aliased(family, CHAMPION)
            if champion and str(champion.number) != self.versions().get(family):
                self._serving = {**self._serving, family: self._load(champion)}

    def parse(self, family: str, instances: object, *, explain: bool = False) -> Request:
        if family not in self._serving:
            raise NotFound(f"No model is named {family[:100]!r}. Served here: {', '.join(self._serving)}.")
        model = self._serving[family].model
        parsed = _parse(instances, model.bundle.config)
        for at, instance in enumerate(parsed):
            for table in instance:
                if table not in model.family.tables and table != "labels":
                    reads = ", ".join(model.family.tables)
                    raise InvalidInput(f"instances[{at}].{table}: {family} does not read this table, only {reads}.")
        scored = sum(len(instance.get(table, ())) for instance in parsed for table in model.family.levels.values())
        if scored > MAX_SCORED_ROWS:
            raise TooLarge(f"instances: {scored:,} rows to score is over the limit of {MAX_SCORED_ROWS:,}. Split them.")
        return Request(family, parsed, sum(len(rows) for instance in parsed for rows in instance.values()), explain)

    def decide(self, requests: Sequence[Request]) -> list[Predictions | RiskweaveError]:
        """For each request of one family, its decisions or its own error. Decisions are committed first."""
        serving = self._serving[requests[0].family]
        model, refused = serving.model, {}
        with self._store.writing("live") as work:
            intake = Intake(work, (instance for request in requests for instance in request.instances))
            for at, request in enumerate(requests):
                try:
                    intake.take(request.instances, {request.family: model.featurizer})
                except RiskweaveError as error:
                    refused[at] = error
            intake.store()
            taken = [one for at, request in enumerate(requests) if at not in refused for one in request.instances]
            answers = {
                model.family.levels[view.level]: self._answer(work, serving, name, taken, intake)
                for name, view in model.family.views.items()
                if not (view.waits or view.periodic)
            }
        return [refused.get(at) or self._predictions(request, model, answers) for at, request in enumerate(requests)]

    def add_events(self, instances: object) -> int:
        models = [serving.model for serving in self._serving.values()]
        return self._add(_parse(instances, _options_for(instances, models)), models)

    def add_labels(self, rows: object) -> int:
        options = next(iter(self._serving.values())).model.bundle.config
        try:
            return self._add(_parse([{"labels": rows}], options), [])
        except (InvalidInput, Conflict) as error:
            raise type(error)(str(error).removeprefix("instances[0].")) from None

    def _add(self, instances: list[Instance], models: list[Model]) -> int:
        with self._store.writing("live") as work:
            intake = Intake(work, instances)
            intake.take(instances, {model.family.name: model.featurizer for model in models})
            return intake.store()

    def decision(self, decision_id: str) -> Decision:
        with self._store.reading() as work:
            found = work.decisions.find([decision_id] if decision_id.isascii() and decision_id.isalnum() else [])
        if not found:
            raise NotFound(f"No decision has the id {decision_id[:100]!r}.")
        return found[decision_id].decision

    def feed(self, cursor: int, limit: int) -> tuple[list[Decision], int]:
        with self._store.reading() as work:
            return work.decisions.after(cursor, limit)

    def close(self) -> None:
        self._store.close()

    def _answer(
        self, work: Transaction, serving: _Serving, name: str, instances: list[Instance], intake: Intake
    ) -> dict[str, Logged]:
        """By event id: the logged decision where there is one, and otherwise a new one."""
        model, view = serving.model, serving.model.family.views[name]
        table, family = model.family.levels[view.level], model.family.name
        rows = {row[0]: row for instance in instances for row in instance.get(table, ())}
        repeats = [decision_id(family, view, event) for event in rows if event in intake.stored[table]]
        answers = {logged.decision["id"]: logged for logged in work.decisions.find(repeats).values()}
        if new := [row for event, row in rows.items() if event not in answers]:
            subjects = Rows.from_tuples(table, new)
            entries = decided(model, name, subjects, StoreHistory(work, serving.profiles))
            work.decisions.add(family, entries, subjects["time"].tolist())
            if view.stage == "initial":
                work.due.add(family, view.level, subjects["id"].tolist(), subjects["time"].tolist())
            answers.update(zip(subjects["id"].tolist(), entries, strict=True))
        return answers

    def _predictions(self, request: Request, model: Model, answers: dict[str, dict[str, Logged]]) -> Predictions:
        def answer(logged: Logged) -> Decision:
            if not request.explain:
                return logged.decision
            version = logged.decision["model_version"]
            author = model if version == model.version else self._past_model(request.family, version)
            return explained(author, logged.decision, np.frombuffer(logged.inputs, "<f4").copy())

        return [
            [answer(answers[table][row[0]]) for table, rows in instance.items() if table in answers for row in rows]
            for instance in request.instances
        ]

    def _load(self, version: Version) -> _Serving:
        model = load_model(self._registry, version.family, version.number)
        feast = open_feast(self._settings, self._store)
        profiles = ProfileCache(feast.online)
        for entity in model.featurizer.entities:
            self._store.index(entity.table, entity.column)
            with self._store.reading() as work:
                keys = work.lookups.latest_keys(entity.table, entity.column, _WARMED_EVENTS)
            profiles.get(entity, ["", *keys[: _WARMED_KEYS // 10 if entity.has_readings else _WARMED_KEYS]])
        # Later work asks about older moments, which the profiles that requests fold would be too new for.
        later = model.clock and LaterWork(self._store, model, model.clock, ProfileCache(feast.online))
        return _Serving(model, profiles, later or None)


def _parse(instances: object, options: ReadOptions) -> list[Instance]:
    if not isinstance(instances, list):
        raise InvalidInput('instances: must be a list, such as [{"transactions": [{...}]}].')
    now = time.time_ns() // 1000
    parsed = [parse_instance(instance, options, f"instances[{at}]", now) for at, instance in enumerate(instances)]
    for instance in parsed:
        if "labels" in instance:
            instance["labels"] = [
                (*row[:_KNOWN_AT], now, *row[_KNOWN_AT + 1 :]) if row[_KNOWN_AT] is None else row
                for row in instance["labels"]
            ]
    return list(parsed)


def _options_for(instances: object, models: list[Model]) -> ReadOptions:
    """Times with no zone are read as the model that scores those tables reads them."""
    listed = instances if isinstance(instances, list) else []
    tables = {table for instance in listed if isinstance(instance, dict) for table in instance}
    return max(models, key=lambda model: len(tables.intersection(model.family.tables))).bundle.config
