"""Ids that stay with a group from one boundary to the next."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict
from xxhash import xxh3_64_hexdigest

from riskweave.families.social.groups.discovery import DAY_US, Group

MEMORY_US = 45 * DAY_US
"""A group that has not been seen for this long is forgotten, which bounds the state."""

_LEAST_CONTAINED, _LEAST_JACCARD = 0.5, 0.2


class Sighting(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    id: str
    members: tuple[int, ...]
    seen_us: int


class Tracked(BaseModel):
    """Each remembered group as it was last seen. `Tracked()` is the state before the first boundary."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    format: Literal[1] = 1
    groups: tuple[Sighting, ...] = ()


def track(previous: Tracked, groups: Sequence[Group], boundary_us: int) -> tuple[list[str], Tracked]:
    """An id for each group, and the next state. After a split or a merger, the closest match keeps the id."""
    known = [old for old in previous.groups if boundary_us - old.seen_us <= MEMORY_US]
    members = [tuple(group.members.tolist()) for group in groups]
    inherited: dict[int, str] = {}
    taken: set[int] = set()
    for *_, new, old in sorted(_matches(members, known)):
        if new not in inherited and old not in taken:
            inherited[new] = known[old].id
            taken.add(old)
    ids = [inherited.get(new) or _new_id(accounts, boundary_us) for new, accounts in enumerate(members)]
    seen = [
        Sighting(id=name, members=accounts, seen_us=boundary_us) for name, accounts in zip(ids, members, strict=True)
    ]
    return ids, Tracked(groups=(*seen, *(old for at, old in enumerate(known) if at not in taken)))


def _matches(members: list[tuple[int, ...]], known: list[Sighting]) -> list[tuple[float, int, int, int]]:
    """Pairs that share two accounts and half of the smaller one, to be sorted: the most alike, then the most recent."""
    groups_of = defaultdict(list)
    for new, accounts in enumerate(members):
        for account in accounts:
            groups_of[account].append(new)
    matches = []
    for old, sighting in enumerate(known):
        hits = [new for account in sighting.members for new in groups_of.get(account, ())]
        for new, shared in Counter(hits).items() if len(hits) > 1 else ():
            sizes = len(members[new]), len(sighting.members)
            jaccard = shared / (sum(sizes) - shared)
            if shared >= max(2, _LEAST_CONTAINED * min(sizes)) and jaccard >= _LEAST_JACCARD:
                matches.append((-jaccard, -sighting.seen_us, new, old))
    return matches


def _new_id(accounts: tuple[int, ...], boundary_us: int) -> str:
    return "g-" + xxh3_64_hexdigest(np.array([boundary_us, *accounts], "<i8").tobytes())
