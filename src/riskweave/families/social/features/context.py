"""Features that need nothing learned: timing, copies, known labels, replies and co-action.

Counts are logarithms, so that the linear model and the network can read them as the trees do.
"""

import numpy as np

from riskweave.families.social import text
from riskweave.families.social.config import VIEWS
from riskweave.families.social.explain import SIGNALS
from riskweave.families.social.features.entities import PostEntity, parent_keys
from riskweave.families.social.features.surroundings import Surroundings
from riskweave.features.profiles import History, Past
from riskweave.features.sheet import Sheet
from riskweave.features.windows import DAY, HOUR, MINUTE, SECOND

_NO_EARLIER_S = 280 * DAY / SECOND


class Context:
    def __init__(self, sheet: Sheet, around: Surroundings, wait_us: int) -> None:
        self._sheet, self._around, self._wait_s = sheet, around, wait_us / SECOND
        self._view, self._time = VIEWS[around.view], around.subjects["time"]
        self._not_a_post = np.full(len(self._time), self._view.periodic)

    def add_all(self, history: History, authors: PostEntity, keys: PostEntity) -> None:
        self._add_view()
        self._add_timing()
        self._add_authors(history, authors)
        self._add_keys(history, keys)
        self._add_coaction()

    def _add(
        self, name: str, features: dict[str, np.ndarray], shown: np.ndarray, absent: np.ndarray | None = None
    ) -> None:
        self._sheet.add(
            SIGNALS[name], {f"{name}_{key}": values for key, values in features.items()}, shown, absent=absent
        )

    def _add_view(self) -> None:
        size = len(self._time)
        flags = {name: np.full(size, name == self._around.view) for name in VIEWS}
        self._add("view", flags, np.full(size, float(list(VIEWS).index(self._around.view))))
        kinds = self._around.pool.kinds[self._around.posts[:, 0]]
        self._add("kind", {"reply": kinds == 1, "repost": kinds == 2}, kinds.astype(float), self._not_a_post)

    def _add_timing(self) -> None:
        around, time = self._around, self._time
        off = {
            f"{minutes}m": np.minimum(time % (minutes * MINUTE), -time % (minutes * MINUTE)) / SECOND
            for minutes in (60, 30, 5)
        }
        self._add(
            "round_time", {name: np.log1p(seconds) for name, seconds in off.items()}, off["60m"], self._not_a_post
        )
        angle = time % DAY * (2 * np.pi / DAY)
        self._add(
            "time_of_day", {"sine": np.sin(angle), "cosine": np.cos(angle)}, time % DAY // HOUR * 1.0, self._not_a_post
        )
        before, after = (self._seconds_to(posts) for posts in (around.earlier, around.later))
        last_hour = (before < HOUR / SECOND).sum(axis=1)
        features = {
            "since_last": np.fmin.reduce(before, axis=1, initial=_NO_EARLIER_S),
            "until_next": np.fmin.reduce(after, axis=1, initial=2 * self._wait_s),
            "last_hour": last_hour,
            "next_hour": (around.later >= 0).sum(axis=1),
        }
        self._add("pace", _logs(features), last_hour.astype(float))

    def _seconds_to(self, posts: np.ndarray) -> np.ndarray:
        return np.where(posts >= 0, np.abs(self._around.pool["time"][posts] - self._time[:, None]) / SECOND, np.nan)

    def _add_authors(self, history: History, entity: PostEntity) -> None:
        """A group's figures are the mean of its strongest members'."""
        accounts = self._around.accounts
        subjects = self._around.subjects.take(np.arange(len(accounts)).repeat(accounts.shape[1]))
        past = history.past(entity, accounts.ravel(), "", subjects)
        present = ~past.absent.reshape(accounts.shape)
        own, others = present.copy(), present.copy()
        own[:, 1:] &= self._view.level == "group"
        others[:, 0] = False

        def mean(values: np.ndarray, of: np.ndarray) -> np.ndarray:
            return (values.reshape(of.shape) * of).sum(axis=1) / of.sum(axis=1).clip(1)

        counts = {window: mean(count, own) for window, count in _counts(past, past.queries, "1d", "7d", "90d").items()}
        self._add("volume", _logs(counts), counts["7d"])
        risky, harmless, lean = _labels(past)
        known = _logs({"risky": mean(risky, own), "harmless": mean(harmless, own)}) | {"lean": mean(lean, own)}
        self._add("author_labels", known, mean(risky, own))
        flagged = ((risky > 0).reshape(others.shape) & others).sum(axis=1).astype(float)
        self._add("peer_labels", {"flagged": np.log1p(flagged), "lean": mean(lean, others)}, flagged)

    def _add_keys(self, history: History, entity: PostEntity) -> None:
        """Posts are counted until the decision time. Labels are read at the post's own, so it never sees its own."""
        around, size, keys = self._around, len(self._time), self._around.keys
        answered = np.arange(0 if self._view.periodic else size)
        row, kind = np.concatenate([keys.row, answered]), np.concatenate([keys.kind, np.full(len(answered), -1)])
        wanted = np.concatenate([keys.key, parent_keys(around.subjects["id"][answered])])
        past = history.past(entity, wanted, "posts", around.subjects.take(row))
        at_end, itself = past.later(around.until[row]), self._view.waits & (kind >= 0)
        counts = {window: count - itself for window, count in _counts(past, at_end, "1d", "7d", "90d").items()}
        counts["5m"] = _counts(past, past.queries, "5m")["5m"]
        counts["authors"] = past.ledgers["authors"].distinct(at_end, "1d") - itself
        risky, harmless, lean = _labels(past)

        def most(values: np.ndarray, of: np.ndarray) -> np.ndarray:
            found = np.zeros(size)
            np.maximum.at(found, row[of], values[of])
            return found

        for name, of in (("copies", (kind == text.TEXT) | (kind == text.NEAR)), ("target", kind > text.NEAR)):
            seen = {window: most(count, of) for window, count in counts.items()}
            self._add(name, _logs(seen), seen["7d" if name == "copies" else "1d"], self._not_a_post)
            mean_lean = np.bincount(row[of], lean[of], size) / np.bincount(row[of], minlength=size).clip(1)
            known = _logs({"risky": most(risky, of), "harmless": most(harmless, of)}) | {"lean": mean_lean}
            self._add(f"{name}_labels", known, most(risky, of), self._not_a_post)
        delays, replies = self._seconds_to(around.replies), most(counts["1d"], kind < 0)
        read = (around.replies >= 0).sum(axis=1)
        timing = {
            name: np.where(read > 0, delays[np.arange(size), ((read - 1) * share).astype(int)], self._wait_s)
            for name, share in (("first", 0), ("quarter", 0.25), ("median", 0.5), ("last", 1))
        }
        features = {"count": replies, "in_5m": (delays < 300).sum(axis=1), **timing}
        self._add("replies", _logs(features), replies, np.full(size, not self._view.waits))

    def _add_coaction(self) -> None:
        around = self._around
        close = (around.lags < 300).sum(axis=1)
        nearest = np.fmin.reduce(around.lags, axis=1, initial=DAY / SECOND)
        self._add("synchrony", _logs({"accounts": close, "nearest": nearest}), close.astype(float), self._not_a_post)
        shared = around.together.sum(axis=2)
        features = {"own": shared[:, 0], "most": shared[:, 1:].max(axis=1), "habitual": (shared[:, 1:] > 1).sum(axis=1)}
        self._add("shared_past", _logs(features), shared[:, 0].astype(float))
        names = ("groups", "size", "density", "mean_weight", "median_lag_s", "shared_keys")
        figures = {name: np.array([getattr(about, name) for about in around.about], float) for name in names}
        figures["strength"] = np.array([about.members[0][1] for about in around.about], float)
        self._add("cohesion", _logs(figures), figures["size"], ~self._not_a_post)


def _counts(past: Past, queries: np.ndarray, *windows: str) -> dict[str, np.ndarray]:
    ledger = past.ledgers["activity"]
    span = ledger.locate(queries)
    return {window: ledger.totals(span, window, (1.0,))[0] for window in windows}


def _labels(past: Past) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Posts known as risky, as harmless, and the balance of the two, from -1 to 1."""
    ledger = past.ledgers["outcomes"]
    harmless, risky = ledger.totals(ledger.locate(past.strictly_before), "90d", (1.0, 1.0)).clip(0)
    return risky, harmless, (risky - harmless) / (risky + harmless + 1)


def _logs(features: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {name: np.log1p(values) for name, values in features.items()}
