"""Each subject's subgraph, as the arrays that the network reads."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from riskweave.families.lesson import Batch
from riskweave.families.social.config import LEVELS, VIEWS
from riskweave.families.social.features.embedding import Embedder
from riskweave.families.social.features.pool import ACTION_KINDS
from riskweave.families.social.features.surroundings import THREAD, Surroundings
from riskweave.features.windows import HOUR, SECOND

# An action is its age in hours, then: its kind, the interval before it, how near the hour it fell,
# and whether its target is that of the action before, and of another account in the subgraph.
ACTION_WIDTH = 1 + len(ACTION_KINDS) + 4


@dataclass(frozen=True)
class Subgraphs:
    """Nodes are the slots' accounts, then their posts. Texts are kept once, and gathered for each batch."""

    vectors: np.ndarray
    texts: np.ndarray  # (subjects, slots), positions in `vectors`
    topics: np.ndarray  # (subjects, slots, actions), likewise
    actions: np.ndarray  # (subjects, slots, actions, ACTION_WIDTH), NaN for none
    edges: np.ndarray  # (subjects, nodes, nodes); a node that is present has a loop
    members: np.ndarray  # (subjects, slots): the accounts that acted together
    level: np.ndarray  # (subjects, levels), one-hot

    def __len__(self) -> int:
        return len(self.texts)

    def batch(self, rows: np.ndarray | slice) -> Batch:
        return {
            "texts": self.vectors[self.texts[rows]],
            "topics": self.vectors[self.topics[rows]],
            **{name: getattr(self, name)[rows].astype(np.float32) for name in ("actions", "edges", "members", "level")},
        }

    @staticmethod
    def joined(pieces: Sequence["Subgraphs"]) -> "Subgraphs":
        offsets = np.cumsum([0, *(len(piece.vectors) for piece in pieces)])
        moved = [
            vars(piece) | {"texts": piece.texts + offset, "topics": piece.topics + offset}
            for piece, offset in zip(pieces, offsets, strict=False)
        ]
        return Subgraphs(**{name: np.concatenate([piece[name] for piece in moved]) for name in moved[0]})


def subgraphs(around: Surroundings, embedder: Embedder) -> Subgraphs:
    read = np.hstack([around.posts, around.actions.reshape(len(around.posts), np.prod(around.actions.shape[1:]))])
    used, place = np.unique(read, return_inverse=True)
    texts, topics = np.split(place.reshape(read.shape), [around.posts.shape[1]], axis=1)
    vectors = embedder.static(around.pool["text"][used].tolist())
    if embedder.has_transformer:
        posts, place = np.unique(around.posts, return_inverse=True)
        texts = len(vectors) + place.reshape(texts.shape)
        vectors = np.concatenate([vectors, embedder.contextual(around.pool["text"][posts].tolist())])
    level = np.tile(np.array(LEVELS) == VIEWS[around.view].level, (len(texts), 1))
    return Subgraphs(vectors, texts, topics.reshape(around.actions.shape), _actions(around), *_edges(around), level)


def _actions(around: Surroundings) -> np.ndarray:
    pool, index = around.pool, around.actions
    present = index >= 0
    time, objects = np.where(present, pool["time"][index], 0), pool.objects[index]
    before = np.append(time[..., 1:], np.zeros_like(time[..., :1]), axis=2)
    again = np.append(
        (objects[..., 1:] == objects[..., :-1]) & present[..., 1:], np.zeros_like(present[..., :1]), axis=2
    )
    columns = [
        (around.until[:, None, None] - time) / HOUR,
        *(pool.kinds[index] == kind for kind in range(len(ACTION_KINDS))),
        np.where(before > 0, np.log1p((time - before).clip(0) / SECOND) / 8 - 1, 1.0),
        1 - np.log1p(np.minimum(time % HOUR, -time % HOUR) / SECOND) / 4,
        again,
        around.together,
    ]
    return np.where(present[..., None], np.stack(columns, axis=-1, dtype=np.float32), np.float32(np.nan))


def _edges(around: Surroundings) -> tuple[np.ndarray, np.ndarray]:
    """Authorship; replies and reposts between posts; co-action and direct interaction between accounts."""
    count, slots = around.posts.shape
    accounts, posts = np.not_equal(around.accounts, np.array(None)), around.posts >= 0
    edges, members, slot = np.zeros((count, 2 * slots, 2 * slots), bool), accounts.copy(), np.arange(slots)
    edges[:, slot, slot], edges[:, slots + slot, slots + slot], edges[:, slot, slots + slot] = accounts, posts, posts
    for row, (about, names) in enumerate(zip(around.about, around.accounts.tolist(), strict=True)):
        for first, second, kind, _ in about.ties:
            if first in names and second in names:
                one, other = names.index(first), names.index(second)
                edges[row, slots * (kind == THREAD) + one, slots * (kind == THREAD) + other] = True
                members[row, other] = kind != THREAD
    aimed_at, names = around.pool["parent"][around.actions], "@" + np.where(accounts, around.accounts, "")
    rows, source, action = np.nonzero(around.pool.kinds[around.actions] == ACTION_KINDS.index("interaction"))
    hit, target = np.nonzero(aimed_at[rows, source, action, None] == names[rows])
    edges[rows[hit], source[hit], target] = True
    return edges | edges.transpose(0, 2, 1), members
