"""Overlapping communities of a weighted graph, each grown from a strong tie.

Growth reads only a community's own surroundings. Unlike modularity, it gives the same community whatever the size of
the graph and whatever happens elsewhere in it, which keeps groups steady from day to day.
"""

import heapq

import numpy as np
from numba import njit

_ENOUGH_TIES = 8
"""A newcomer is held to its mean tie with this many members at most, since a large group's ties are only sampled."""

_MOST_SHARED = 0.7
"""A community with more of its weight than this inside earlier ones only repeats them."""


def communities(
    first: np.ndarray, second: np.ndarray, weight: np.ndarray, min_tie: float, cohesion: float
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each community's sorted nodes and the rows of the ties among them, from the strongest first tie down."""
    if not len(weight) or weight.max() < min_tie:
        return []
    nodes, ends = np.unique(np.concatenate((first, second)), return_inverse=True)
    grown = _communities(ends, len(nodes), weight.astype(np.float64), float(min_tie), float(cohesion))
    return [(nodes[members], ties) for members, ties in grown]


@njit(cache=True)
def _communities(
    ends: np.ndarray, nodes: int, weight: np.ndarray, min_tie: float, cohesion: float
) -> list[tuple[np.ndarray, np.ndarray]]:
    count = len(weight)
    by_node = np.argsort(ends, kind="mergesort")
    starts = np.searchsorted(ends[by_node], np.arange(nodes + 1))
    tie, neighbour = by_node % count, ends[(by_node + count) % (2 * count)]
    strongest = np.zeros(nodes)
    for at in range(2 * count):
        strongest[ends[at]] = max(strongest[ends[at]], weight[at % count])

    found = []
    covered = np.zeros(count, np.bool_)
    inside, pull, tie_weight = np.zeros(nodes, np.bool_), np.zeros(nodes), weight[tie]
    for seed in np.argsort(-weight, kind="mergesort"):
        if weight[seed] < min_tie:
            break
        one, other = ends[seed], ends[seed + count]
        is_bridge = weight[seed] < cohesion * min(strongest[one], strongest[other])
        if covered[seed] or is_bridge:
            continue
        members = _grow(one, other, cohesion * weight[seed], starts, neighbour, tie_weight, inside, pull)
        among = []
        for member in members:
            for at in range(starts[member], starts[member + 1]):
                pull[neighbour[at]] = 0
                if inside[neighbour[at]] and member < neighbour[at]:
                    among.append(tie[at])
        ties = np.array(sorted(among))
        inside[members] = False
        if weight[ties[covered[ties]]].sum() <= _MOST_SHARED * weight[ties].sum():
            found.append((members, ties))
        covered[ties] = True
    return found


@njit(cache=True)
def _grow(
    one: int,
    other: int,
    needed: float,
    starts: np.ndarray,
    neighbour: np.ndarray,
    weight: np.ndarray,
    inside: np.ndarray,
    pull: np.ndarray,
) -> np.ndarray:
    """Keep adding the node most tied to the members, while its mean tie to them is `needed` or more."""
    members = [one][:0]
    waiting = [(-np.inf, min(one, other)), (-np.inf, max(one, other))]
    while waiting:
        negative_pull, node = heapq.heappop(waiting)
        if inside[node]:
            continue
        if -negative_pull < needed * min(len(members), _ENOUGH_TIES):
            break
        members.append(node)
        inside[node] = True
        for at in range(starts[node], starts[node + 1]):
            if not inside[neighbour[at]]:
                pull[neighbour[at]] += weight[at]
                heapq.heappush(waiting, (-pull[neighbour[at]], neighbour[at]))
    return np.array(sorted(members))
