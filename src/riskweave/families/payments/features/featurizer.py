"""All inputs of a payments model, by one function for training, `score` and serving."""

from functools import cached_property

import numpy as np

from riskweave.families.base import Pin, Runtime
from riskweave.families.payments import explain
from riskweave.families.payments.config import PaymentsConfig
from riskweave.families.payments.features.activity import EntityFeatures
from riskweave.families.payments.features.context import Context, add_context, context_of
from riskweave.families.payments.features.entities import EventEntity
from riskweave.families.payments.features.habits import VIEWS, Embed, HabitEntity
from riskweave.families.payments.features.money import Money
from riskweave.families.payments.features.readings import Sequences, sequences
from riskweave.families.payments.schema import LEVELS, Schema
from riskweave.features.dataset_history import DatasetHistory
from riskweave.features.profiles import Entity, History
from riskweave.features.sheet import Inputs, Layout, Sheet
from riskweave.features.user_views import UserViews
from riskweave.tables.dataset import Dataset
from riskweave.tables.rows import Rows

ENCODER = "encoder"

_ENTITIES = {"transactions": ("counterparty", "device"), "sessions": ("device", "ip")}
_REMEMBERED = {
    "transactions": ("counterparty", "device", "method"),
    "sessions": ("device", "city", "network", "ip"),
}


def habit_entity(config: PaymentsConfig, schema: Schema, encoder: str, embed: Embed) -> HabitEntity:
    name = f"{encoder}-{schema.strokes}-{schema.motion_steps}-{schema.motion_step_us}"
    return HabitEntity(
        *("payments_habits", "sessions", "account", "session", True),
        *(config.habits.sessions, config.normal_after_us, name, schema, embed),
    )


def add_tokens(sheet: Sheet, tokens: np.ndarray, schema: Schema) -> None:
    """`tokens` is (rows, 2, size): what the behaviour and motion encoders hand to fusion."""
    for at, (view, steps) in enumerate((("touch", schema.strokes), ("motion", schema.motion_steps))):
        if steps:
            sheet.add_encoded(explain.HABITS[view], tokens[:, at])


class PaymentsFeaturizer:
    def __init__(self, config: PaymentsConfig, schema: Schema, runtime: Runtime | None) -> None:
        self._config, self._schema, self._runtime = config, schema, runtime
        self._money = Money(schema.currency, tuple(sorted(config.rates.items())))
        self._user_views = UserViews(config.feast) if config.feast else None
        self._events = [
            self._entity(table, column)
            for table in LEVELS.values()
            for column in ("account", *_ENTITIES[table], *config.table(table).entities)
            if schema.has(table, column)
        ]
        self._habits = None
        if runtime and (schema.strokes or schema.motion_steps):
            self._habits = habit_entity(config, schema, runtime.digest(ENCODER), lambda read: self._encode(read)[0])

    @property
    def entities(self) -> list[Entity]:
        return [*self._events, *([self._habits] if self._habits else [])]

    @cached_property
    def layout(self) -> Layout:
        history = DatasetHistory(Dataset({}))
        return self.sheet("transaction", Rows.from_frame(history.events("transactions")), history).layout()

    def admit(self, table: str, rows: Rows, pin: Pin) -> None:
        if table == "transactions":
            self._money.admit(rows, pin)

    def stakes(self, level: str, subjects: Rows) -> np.ndarray | None:
        return self._money.amounts(subjects).clip(0) if level == "transaction" else None

    def inputs(self, level: str, subjects: Rows, history: History) -> Inputs:
        return self.sheet(level, subjects, history).inputs()

    @np.errstate(divide="ignore", invalid="ignore", over="ignore")
    def sheet(self, level: str, subjects: Rows, history: History) -> Sheet:
        sheet = Sheet(len(subjects))
        context = context_of(level, subjects, history, self._schema)
        amounts = self._money.amounts(context.rows["transactions"])
        if self._schema.has("transactions"):
            sheet.add(explain.AMOUNT, {"amount": amounts}, amounts)
        add_context(sheet, context, self._config, self._schema)
        for entity in self._events:
            self._add_entity(sheet, entity, context, amounts, history)
        if self._user_views:
            for name, values in self._user_views.read(subjects, live=history.live).items():
                sheet.add(explain.number(name, "feast"), {name: values}, values)
        if self._habits:
            read = sequences(history, context.session, subjects["time"], self._schema)
            views, tokens = self._encode(read)
            past = history.past(self._habits, subjects["account"], context.table, subjects)
            self._habits.add_features(sheet, past, context.session, read, views)
            add_tokens(sheet, tokens, self._schema)
        return sheet

    def _add_entity(
        self, sheet: Sheet, entity: EventEntity, context: Context, amounts: np.ndarray, history: History
    ) -> None:
        def features(of: EventEntity, keys: np.ndarray) -> EntityFeatures:
            return EntityFeatures(sheet, of, history.past(of, keys, context.table, context.subjects))

        own = features(entity, context.value(entity.table, entity.column))
        own.velocity()
        own.known_fraud()
        if entity.money:
            own.amount(amounts)
            if self._schema.has("transactions", "status"):
                own.declines()
        if entity.column != "account":
            own.sharing(entity.sighted[0][1])
            return
        own.usual_hours()
        for column, _ in entity.sighted:
            own.novelty(column, context.value(entity.table, column))
        if entity.money:
            own.spending()
            if self._schema.transfers:
                payee = next(other for other in self._events if other.column == "counterparty")
                features(payee, context.subjects["account"]).money_in(amounts, own)

    def _entity(self, table: str, column: str) -> EventEntity:
        config, pays = self._config, table == "transactions"
        if column == "account":
            columns = (*_REMEMBERED[table], *config.table(table).entities)
            sighted = tuple((name, "90d") for name in columns if self._schema.has(table, name))
        else:
            sighted = (("account", explain.sharing_window(column)),)
        return EventEntity(
            *(f"payments_{table}_{column}", table, column, "transaction" if pays else "session", False),
            *(sighted, config.normal_after_us, self._money if pays else None),
            tuple(sorted(status.lower() for status in config.failed_statuses)),
        )

    def _encode(self, read: Sequences) -> tuple[np.ndarray, np.ndarray]:
        """Views and tokens. Subjects with no readings are not sent through the encoder."""
        assert self._runtime
        sizes, count = self._config.network, len(read.strokes)
        views = np.full((count, len(VIEWS), sizes.embedding), np.nan, np.float32)
        tokens = np.full((count, 2, sizes.token), np.nan, np.float32)
        present = np.flatnonzero(read.touched | read.moved)
        if len(present):
            some = read.take(present)
            views[present], tokens[present] = self._runtime.run(
                ENCODER, {"strokes": some.strokes, "motion": some.motion}
            )
        return views, tokens
