"""The record of alias moves, kept as tags of the family's registered model.

MLflow cannot write a tag and an alias in one transaction. So a move is recorded first as unconfirmed, then
made, then confirmed; an unconfirmed record counts only if its alias points where it says.
"""

import json
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import TYPE_CHECKING

from riskweave.errors import RiskweaveError

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities.model_registry import RegisteredModel

FORMAT = 1
_PREFIX = "riskweave.change."


@dataclass(frozen=True)
class Change:
    when: datetime
    who: str
    why: str
    alias: str
    from_version: int | None  # None: the alias was not set
    to_version: int | None  # None: the alias was cleared
    rollback: bool = False


def aliases_of(model: "RegisteredModel") -> dict[str, int]:
    return {alias: int(number) for alias, number in model.aliases.items()}


def read(model: "RegisteredModel") -> list[Change]:
    """The moves that took effect, oldest first."""
    aliases = aliases_of(model)
    return [change for _, change, confirmed in _records(model) if confirmed or _holds(change, aliases)]


def apply(client: "MlflowClient", model: "RegisteredModel", change: Change) -> None:
    """Move an alias and record it, after settling what an interrupted move left."""
    records, aliases = _records(model), aliases_of(model)
    for key, earlier, confirmed in records:
        if not confirmed and _holds(earlier, aliases):
            client.set_registered_model_tag(model.name, key, _encode(earlier, confirmed=True))
        elif not confirmed:
            client.delete_registered_model_tag(model.name, key)

    # The random ending keeps two machines that share a server from overwriting each other's record.
    last = int(records[-1][0].removeprefix(_PREFIX).partition("-")[0]) if records else 0
    key = f"{_PREFIX}{last + 1:08d}-{uuid.uuid4().hex[:8]}"
    client.set_registered_model_tag(model.name, key, _encode(change, confirmed=False))
    if change.to_version is None:
        client.delete_registered_model_alias(model.name, change.alias)
    else:
        client.set_registered_model_alias(model.name, change.alias, str(change.to_version))
    client.set_registered_model_tag(model.name, key, _encode(change, confirmed=True))


def former_holders(changes: Sequence[Change], alias: str) -> list[int]:
    """The versions that have held an alias and were not rolled back from, oldest first."""
    stack: list[int] = []
    for change in changes:
        if change.alias != alias:
            continue
        if change.from_version is not None and stack[-1:] != [change.from_version]:
            stack.append(change.from_version)  # the alias was moved in MLflow itself
        if change.rollback:
            del stack[-1:]
            while change.to_version in stack and stack[-1] != change.to_version:
                stack.pop()
        if change.to_version is not None and stack[-1:] != [change.to_version]:
            stack.append(change.to_version)
    return stack


def _holds(change: Change, aliases: Mapping[str, int]) -> bool:
    return aliases.get(change.alias) == change.to_version


def _encode(change: Change, *, confirmed: bool) -> str:
    fields = asdict(change) | {"when": change.when.isoformat()}
    return json.dumps({"format": FORMAT, "confirmed": confirmed, "change": fields})


def _records(model: "RegisteredModel") -> list[tuple[str, Change, bool]]:
    records = []
    for key in sorted(key for key in model.tags if key.startswith(_PREFIX)):
        record = json.loads(model.tags[key])
        if record["format"] != FORMAT:
            raise RiskweaveError(
                f"The changes of {model.name} are in format {record['format']}, and this Riskweave reads "
                f"format {FORMAT}. Upgrade Riskweave."
            )
        fields = record["change"] | {"when": datetime.fromisoformat(record["change"]["when"])}
        records.append((key, Change(**fields), record["confirmed"]))
    return records
