"""The groups at one boundary, with the evidence for each."""

from dataclasses import dataclass
from statistics import median
from typing import NamedTuple

import numpy as np
from numba import njit

from riskweave.families.social.groups.actions import Actions
from riskweave.families.social.groups.communities import communities
from riskweave.families.social.groups.settings import Discovery
from riskweave.families.social.groups.ties import Ties, ties_of

DAY_US = 86_400_000_000
_CORE_TIES = 3


class Tie(NamedTuple):
    first: int
    second: int
    weight: float
    occasions: int  # how many times the two acted together
    kind: int


@dataclass(frozen=True, eq=False)
class Group:
    members: np.ndarray  # accounts, sorted
    strength: np.ndarray  # of each member: its three strongest ties in the group, where the best member has 1
    ties: tuple[Tie, ...]  # the strongest, in that order
    density: float  # the share of pairs that are tied
    mean_weight: float  # of a tie
    median_lag_s: float
    shared_keys: float  # the mean number of distinct keys behind a tie


def discover(actions: Actions, boundary_us: int, settings: Discovery) -> list[Group]:
    """The groups that acted in the window that ends just before the boundary, strongest first. They may overlap."""
    window = actions.between(boundary_us - round(settings.window_days * DAY_US), boundary_us)
    if len(window) < 2:
        return []
    ties = ties_of(window, settings, lightest=settings.min_tie * settings.cohesion)
    found = communities(ties.first, ties.second, ties.weight, settings.min_tie, settings.cohesion)
    return [_group(members, rows, ties, settings) for members, rows in found if len(members) >= settings.min_size]


def _group(members: np.ndarray, rows: np.ndarray, ties: Ties, settings: Discovery) -> Group:
    rows = rows[np.argsort(-ties.weight[rows], kind="stable")]
    first, second, weight, occasions, kind, lag_s, keys = (column[rows] for column in ties)
    listed = (column[: settings.reported_ties].tolist() for column in (first, second, weight, occasions, kind))
    return Group(
        members=members,
        strength=_strength(members, first, second, weight),
        ties=tuple(map(Tie, *listed)),
        density=2 * len(rows) / (len(members) * (len(members) - 1)),
        mean_weight=sum(weight.tolist()) / len(rows),
        median_lag_s=median(lag_s.tolist()),
        shared_keys=sum(keys.tolist()) / len(rows),
    )


@njit(cache=True)
def _strength(members: np.ndarray, first: np.ndarray, second: np.ndarray, falling_weight: np.ndarray) -> np.ndarray:
    """A sum over all ties would favour the accounts through which a large group's ties happen to be sampled."""
    strength, counted = np.zeros(len(members)), np.zeros(len(members), np.int64)
    for row in range(len(first)):
        for account in (first[row], second[row]):
            member = np.searchsorted(members, account)
            if counted[member] < _CORE_TIES:
                strength[member] += falling_weight[row]
                counted[member] += 1
    return strength / strength.max()
