"""The posts and interactions around a batch of subjects, each held once."""

from functools import cached_property

import numpy as np

from riskweave.families.social import text
from riskweave.features.sightings import hashed
from riskweave.tables.rows import NO_TIME, Rows

ACTION_KINDS = ("post", "reply", "repost", "interaction")

_ABSENT = {"id": None, "time": NO_TIME, "author": None, "text": "", "parent": None, "kind": None}


class Pool:
    """Positions are handed out as rows are added. Position -1 is a row in which everything is absent."""

    def __init__(self) -> None:
        self._posts: dict[str, int] = {}
        self._pieces: list[Rows] = []
        self._size = 0
        self._columns: dict[str, np.ndarray] = {}

    def add_posts(self, rows: Rows, index: np.ndarray) -> np.ndarray:
        used, inverse = np.unique(np.append(index, -1), return_inverse=True)
        places = [-1]
        new: list[int] = []
        for row, id in zip(used[1:].tolist(), rows["id"][used[1:]].tolist(), strict=True):
            if id not in self._posts:
                self._posts[id] = self._size + len(new)
                new.append(row)
            places.append(self._posts[id])
        self._append(rows.take(np.array(new, int)))
        return np.array(places)[inverse[:-1]].reshape(index.shape)

    def add_interactions(self, rows: Rows, index: np.ndarray) -> np.ndarray:
        """Each as a post with no text, whose parent is the account that it is aimed at."""
        used, inverse = np.unique(np.append(index, -1), return_inverse=True)
        places, some = np.append(-1, self._size + np.arange(len(used) - 1)), rows.take(used[1:])
        filled = {name: np.full(len(some), value, object) for name, value in (("text", ""), ("kind", "interaction"))}
        self._append(
            some.adding(author=some["source"], parent="@" + some["target"], id=np.full(len(some), None), **filled)
        )
        return places[inverse[:-1]].reshape(index.shape)

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self._columns:
            absent = np.array([_ABSENT[name]], np.int64 if name == "time" else object)
            self._columns[name] = np.concatenate([*(piece[name] for piece in self._pieces), absent])
        return self._columns[name]

    def _append(self, rows: Rows) -> None:
        self._pieces.append(rows)
        self._size += len(rows)
        self._columns.clear()

    # What follows is read once the pool is complete.

    @cached_property
    def kinds(self) -> np.ndarray:
        """Positions in ACTION_KINDS. A post that names no kind is a reply if it has a parent."""
        named = zip(self["kind"].tolist(), self["parent"].tolist(), strict=True)
        return np.array([ACTION_KINDS.index(kind) if kind else int(parent is not None) for kind, parent in named])

    @cached_property
    def objects(self) -> np.ndarray:
        """A hash of what each row acts on: its parent, or else a link, a tag or its own words. 0 for nothing."""
        keys, found = text.keys_of(self["text"].tolist()), np.zeros(self._size + 1, np.int64)
        for kind in (text.TEXT, text.TAG, text.LINK):
            rows, first = np.unique(keys.row[keys.kind == kind], return_index=True)
            found[rows] = keys.key[keys.kind == kind][first]
        parents = hashed(self["parent"])
        return np.where(parents > 0, parents, found)
