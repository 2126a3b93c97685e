"""When posts get their final score, and which accounts and groups are scored at a boundary."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from datetime import timedelta

import numpy as np
import orjson
import polars as pl

from riskweave.families.social.config import SocialConfig
from riskweave.families.social.groups.actions import KINDS, Actions, actions_of
from riskweave.families.social.groups.discovery import Group, discover
from riskweave.families.social.groups.tracking import Tracked, track
from riskweave.features.profiles import History
from riskweave.features.sightings import hashed
from riskweave.features.windows import DAY
from riskweave.tables.rows import NO_TIME, numbered, positions

_PEERS_LISTED = 20


@dataclass(frozen=True)
class About:
    """What discovery knows of a group, or of an account and its strongest group."""

    members: list[tuple[str, float]] = field(default_factory=list)  # with their strength; the subject's own first
    ties: list[tuple[str, str, str, float]] = field(default_factory=list)  # two accounts, what they shared, a weight
    groups: int = 0
    size: int = 0
    density: float = 0.0
    mean_weight: float = 0.0
    median_lag_s: float | None = None
    shared_keys: float = 0.0

    @classmethod
    def parse(cls, text: str) -> "About":
        return cls(**orjson.loads(text))

    def subject(self, id: str, boundary: int) -> dict:
        return {"id": id, "time": boundary, "about": orjson.dumps(self).decode()}


@dataclass(frozen=True)
class _Period:
    actions: Actions
    names: dict[int, str]  # of the accounts that acted


class SocialClock:
    tables = ("posts", "interactions")

    def __init__(self, config: SocialConfig) -> None:
        self.wait_us = config.final_after // timedelta(microseconds=1)
        self.period_us = config.boundary_every // timedelta(microseconds=1)
        self._settings = config.discovery
        self._periods: dict[int, _Period] = {}

    def origins(self, events: pl.DataFrame) -> pl.Series:
        """Follows parents by doubling, so a long chain costs few passes and a loop of parents ends.

        A thread whose first post is missing begins with the first answer to it.
        """
        own, parent = np.arange(len(events)), pl.col("parent")
        eldest = events.select(parent, at=pl.Series(own)).select(
            pl.when(parent.is_null()).then("at").otherwise(pl.col("at").min().over(parent))
        )
        root = positions(events["parent"].to_numpy(), numbered(events["id"].to_numpy()))
        root = np.where((root >= 0) & (root < own), root, eldest.to_series().to_numpy())
        while not np.array_equal(root, root[root]):
            root = root[root]
        return events["time"].gather(root)

    def at_boundary(self, history: History, boundary: int, state: str | None) -> tuple[dict[str, list[dict]], str]:
        """Accounts that acted since the last boundary; and groups, found or given, in which one of them is."""
        periods = self._window(history, boundary)
        names = {account: name for period in periods for account, name in period.names.items()}
        actions = Actions(*map(np.concatenate, zip(*(_columns(period.actions) for period in periods), strict=True)))
        groups = discover(actions, boundary, self._settings)
        ids, tracked = track(Tracked.model_validate_json(state) if state else Tracked(), groups, boundary)
        active = set(periods[-1].names.values())
        found = {id: _about(group, names) for id, group in zip(ids, groups, strict=True)}
        memberships = defaultdict(list)
        for about in found.values():
            for name, strength in about.members:
                memberships[name].append((strength, about))
        users = [_of_account(name, memberships[name]).subject(name, boundary) for name in sorted(active)]
        scored = {id: about for id, about in found.items() if any(name in active for name, _ in about.members)}
        scored |= {id: _of_given(members, memberships) for id, members in _given(history, boundary, active).items()}
        subjects = {"user": users, "group": [about.subject(id, boundary) for id, about in sorted(scored.items())]}
        return subjects, tracked.model_dump_json()

    def _window(self, history: History, boundary: int) -> list[_Period]:
        """A data set's periods are read once. The store's are read again, since late events may have come."""
        count = -(-round(self._settings.window_days * DAY) // self.period_us)
        known, self._periods = {} if history.live else self._periods, {}
        for start in range(boundary - count * self.period_us, boundary, self.period_us):
            self._periods[start] = known.get(start) or self._read(history, start)
        return list(self._periods.values())

    def _read(self, history: History, start: int) -> _Period:
        posts, interactions = (history.between(table, start, start + self.period_us) for table in self.tables)
        accounts = np.concatenate([posts["author"], interactions["source"]])
        return _Period(actions_of(posts, interactions), dict(zip(hashed(accounts).tolist(), accounts, strict=True)))


def _columns(actions: Actions) -> tuple[np.ndarray, ...]:
    return actions.account, actions.time_us, actions.key, actions.kind


def _about(group: Group, names: dict[int, str]) -> About:
    members = zip((names[account] for account in group.members.tolist()), group.strength.round(4).tolist(), strict=True)
    return About(
        sorted(members, key=lambda member: (-member[1], member[0])),
        [(names[tie.first], names[tie.second], KINDS[tie.kind], round(tie.weight, 4)) for tie in group.ties],
        *(1, len(group.members), group.density, group.mean_weight, group.median_lag_s, group.shared_keys),
    )


def _of_account(name: str, memberships: list[tuple[float, About]]) -> About:
    if not memberships:
        return About([(name, 0.0)])
    strength, group = max(memberships, key=lambda membership: membership[0] * membership[1].mean_weight)
    peers = [member for member in group.members[:_PEERS_LISTED] if member[0] != name]
    ties = [tie for tie in group.ties if name in tie[:2]]
    return replace(group, members=[(name, strength), *peers], ties=ties, groups=len(memberships))


def _given(history: History, boundary: int, active: set[str]) -> dict[str, set[str]]:
    """The user's own groups in which two members acted, with the members that were known by the boundary."""
    rows = history.whole("groups")
    known = (rows["known_at"] != NO_TIME) & (rows["known_at"] < boundary)
    members = defaultdict(set)
    for id, account in zip(rows["id"][known], rows["account"][known], strict=True):
        members[id].add(account)
    return {id: accounts for id, accounts in members.items() if len(accounts & active) > 1}


def _of_given(members: set[str], memberships: dict[str, list[tuple[float, About]]]) -> About:
    """A given group takes its figures from the found one that holds most of it."""
    shared: dict[int, tuple[About, dict[str, float]]] = {}
    for name in sorted(members):
        for strength, about in memberships.get(name, ()):
            shared.setdefault(id(about), (about, {}))[1][name] = strength
    closest, strengths = max(shared.values(), key=lambda pair: len(pair[1]), default=(About(), {}))
    if len(strengths) < 2:
        closest, strengths = About(), {}
    return replace(
        closest,
        members=sorted(((name, strengths.get(name, 0.0)) for name in members), key=lambda one: (-one[1], one[0])),
        ties=[tie for tie in closest.ties if members.issuperset(tie[:2])],
        size=len(members),
        density=closest.density * (len(strengths) / len(members)) ** 2,
    )
