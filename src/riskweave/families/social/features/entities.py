"""Profiles of authors, and of the keys under which posts meet: a text, a link, a tag, a parent."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from riskweave.families.social import text
from riskweave.features.ledger import Totals, table
from riskweave.features.outcomes import outcomes
from riskweave.features.profiles import Entity, History, LedgerKind, Tail
from riskweave.features.sightings import Sightings, hashed, sighting_rows
from riskweave.store.links import Derived
from riskweave.tables.rows import Rows

PARENT = len(text.KINDS)  # a kind of key, after those of the text
KINDS = (*text.KINDS, "parent")


@dataclass(frozen=True)
class PostKeys:
    row: np.ndarray
    key: np.ndarray  # text
    kind: np.ndarray


def parent_keys(ids: np.ndarray) -> np.ndarray:
    """The key that the replies and reposts of each post are under."""
    return np.array([f"p{key:x}" if key else None for key in hashed(ids).tolist()], object)


def post_keys(posts: Rows) -> PostKeys:
    found = text.keys_of(posts["text"].tolist())
    children = np.flatnonzero(np.not_equal(posts["parent"], np.array(None)))
    row = np.concatenate([found.row, children])
    key = np.array([*map("{:x}".format, found.key.tolist()), *parent_keys(posts["parent"][children])], object)
    order = np.argsort(row, kind="stable")
    return PostKeys(row[order], key[order], np.concatenate([found.kind, np.full(len(children), PARENT)])[order])


def _keys(posts: Rows) -> tuple[np.ndarray, np.ndarray]:
    found = post_keys(posts)
    return found.row, found.key


KEYS = Derived("social_keys_1", _keys)


@dataclass(frozen=True)
class PostEntity(Entity):
    normal_after: int | None

    @cached_property
    def kinds(self) -> Mapping[str, LedgerKind]:
        return {"activity": Totals(0), "outcomes": Totals(0)} | (
            {"authors": Sightings("1d")} if self.column == KEYS else {}
        )

    def facts(self, tail: Tail, history: History) -> Mapping[str, np.ndarray]:
        new = tail.new
        facts = {
            "activity": table(new["@entity"], new["time"], new["@rank"], np.ones(len(new), int)),
            "outcomes": outcomes(tail, self.normal_after).rows(tail),
        }
        return facts | ({"authors": sighting_rows(new, "author")} if self.column == KEYS else {})
