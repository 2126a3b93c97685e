"""Who acted on what, and when."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from riskweave.families.social import text
from riskweave.features.sightings import hashed
from riskweave.tables.rows import Rows

TEXT, LINK, TARGET, TAG, MOMENT = range(5)
KINDS = ("text", "link", "target", "tag", "moment")

_OF_TEXT_KIND = {text.TEXT: TEXT, text.NEAR: TEXT, text.LINK: LINK, text.TAG: TAG, text.MENTION: TARGET}
_KIND_TABLE = np.array([_OF_TEXT_KIND[kind] for kind in range(len(text.KINDS))], np.int64)
_ACCOUNT_SALT = 0x2545F4914F6CDD1D  # post 7 and account 7 are different targets


@dataclass(frozen=True, eq=False)
class Actions:
    """Four int64 columns, in any order, which must not be changed afterwards. A repeated row counts once."""

    account: np.ndarray
    time_us: np.ndarray
    key: np.ndarray
    kind: np.ndarray

    def __len__(self) -> int:
        return len(self.account)

    def take(self, index: np.ndarray | slice) -> "Actions":
        return Actions(self.account[index], self.time_us[index], self.key[index], self.kind[index])

    def between(self, start_us: int, end_us: int) -> "Actions":
        """The actions from the start until just before the end, in time order. Only the first call sorts."""
        low, high = self._in_time_order.time_us.searchsorted((start_us, end_us))
        return self._in_time_order.take(slice(low, high))

    @cached_property
    def _in_time_order(self) -> "Actions":
        return self.take(np.argsort(self.time_us, kind="stable"))


def actions_of(posts: Rows, interactions: Rows) -> Actions:
    """Each row's actions depend on that row alone. Accounts are `hashed` ids.

    A post also acts on itself as a target, which ties its author to those who answer it at once.
    All posts share the one MOMENT key, so they meet by time alone, and that counts less the more accounts there are.
    """
    author, time_us = hashed(posts["author"]), posts["time"]
    keys = text.keys_of([written or "" for written in posts["text"].tolist()])
    parent = hashed(posts["parent"])
    child = parent > 0
    on_targets = (
        (author, time_us, hashed(posts["id"])),
        (author[child], time_us[child], parent[child]),
        (hashed(interactions["source"]), interactions["time"], hashed(interactions["target"]) ^ _ACCOUNT_SALT),
    )
    parts = [(author[keys.row], time_us[keys.row], keys.key, _KIND_TABLE[keys.kind])]
    parts += [(account, at_us, key, np.full(len(key), TARGET)) for account, at_us, key in on_targets]
    parts.append((author, time_us, np.zeros_like(author), np.full(len(author), MOMENT)))
    return Actions(*(np.concatenate(column).astype(np.int64, copy=False) for column in zip(*parts, strict=True)))
