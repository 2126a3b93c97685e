"""What was around a post, account or group at its decision time: nearby posts, and a sampled subgraph."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from riskweave.families.social.clock import About
from riskweave.families.social.config import VIEWS, SocialConfig
from riskweave.families.social.features.entities import KEYS, KINDS, PostKeys, parent_keys, post_keys
from riskweave.families.social.features.pool import Pool
from riskweave.features.profiles import History
from riskweave.features.timeline import Moments
from riskweave.features.windows import DAY, SECOND
from riskweave.tables.rows import Rows, numbered, positions

_PEERS_PER_KEY = 3  # on each side of a post
_REPLY_SLOTS = 2
THREAD = "thread"  # the tie to a parent or a reply; the others are co-actions


@dataclass(frozen=True)
class Surroundings:
    """Arrays of positions in `pool`, one row for each subject, with -1 for none.

    The subgraph has a slot for each of a few accounts, with one post and the latest actions of each.
    Slot 0 is the post's author, the account itself, or the group's strongest member.
    """

    view: str
    subjects: Rows
    until: np.ndarray
    pool: Pool
    keys: PostKeys  # of the subjects; none for accounts and groups
    earlier: np.ndarray  # the account's posts, nearest first
    later: np.ndarray
    replies: np.ndarray
    about: list[About]  # for a post: the accounts in its slots, and their ties to the author
    accounts: np.ndarray
    posts: np.ndarray
    actions: np.ndarray  # (subjects, slots, actions), newest first
    lags: np.ndarray  # seconds to the co-actions of other accounts, shortest first; NaN for none

    @cached_property
    def together(self) -> np.ndarray:
        """For each action, whether another slot acted on the same thing within half an hour.

        Slot 0 is compared with all the others, and they with it.
        """
        objects, times = self.pool.objects[self.actions], self.pool["time"][self.actions]
        same = (objects[:, 1:, :, None] == objects[:, :1, None, :]) & (objects[:, 1:, :, None] > 0)
        same &= np.abs(times[:, 1:, :, None] - times[:, :1, None, :]) < 1800 * SECOND
        return np.concatenate([same.any(axis=(1, 2))[:, None], same.any(axis=3)], axis=1)


def surroundings(view: str, subjects: Rows, history: History, config: SocialConfig, wait_us: int) -> Surroundings:
    pool, time, count = Pool(), subjects["time"], len(subjects)
    until = time + wait_us * VIEWS[view].waits
    slots, width = config.network.accounts, config.wording.neighbours
    if VIEWS[view].periodic:
        about = list(map(About.parse, subjects["about"]))
        accounts, keys = _slotted(about, slots), post_keys(Rows.from_tuples("posts", []))
        own = history.nearest("posts", "author", Moments(accounts[:, 0], time, until), 2 * width)
        replies, lags, posts = np.full((count, 1), -1), np.full((count, 1), np.nan), None
    else:
        keys = post_keys(subjects)
        own = history.nearest("posts", "author", Moments(subjects["author"], time, until, subjects), width, width)
        answers = history.nearest(
            "posts", KEYS, Moments(parent_keys(subjects["id"]), time, until), 0, config.wording.replies
        )
        replies = pool.add_posts(answers.rows, answers.after)
        about, posts, lags = _neighbours(subjects, keys, until, replies, pool, history, slots)
        accounts = _slotted(about, slots)
    moments = Moments(accounts.ravel(), until.repeat(slots), until.repeat(slots))
    written, done = (
        history.nearest(table, column, moments, config.network.actions)
        for table, column in (("posts", "author"), ("interactions", "source"))
    )
    latest = pool.add_posts(written.rows, written.before)
    actions = np.hstack([latest, pool.add_interactions(done.rows, done.before)])
    earlier, later = pool.add_posts(own.rows, own.before), pool.add_posts(own.rows, own.after)
    newest = np.argsort(~pool["time"][actions], axis=1, kind="stable")[:, : config.network.actions]
    actions = np.take_along_axis(actions, newest, axis=1).reshape(count, slots, config.network.actions)
    posts = latest[:, 0].reshape(count, slots) if posts is None else posts
    return Surroundings(
        view, subjects, until, pool, keys, earlier, later, replies, about, accounts, posts, actions, lags
    )


def _slotted(about: list[About], slots: int) -> np.ndarray:
    accounts = np.full((len(about), slots), None, object)
    for row, one in zip(accounts, about, strict=True):
        row[: len(one.members)] = [name for name, _ in one.members[:slots]]
    return accounts


def _neighbours(
    subjects: Rows, keys: PostKeys, until: np.ndarray, replies: np.ndarray, pool: Pool, history: History, slots: int
) -> tuple[list[About], np.ndarray, np.ndarray]:
    """Fill each post's slots with other accounts: its parent's, its first replies', then its closest co-actions'."""
    time, count = subjects["time"], len(subjects)
    focal = pool.add_posts(subjects, np.arange(count))
    found = history.rows("posts", "id", list(numbered(subjects["parent"])))
    parents = positions(subjects["parent"], numbered(found["id"]))
    parents = pool.add_posts(found, np.where(found.at(parents)["time"] < time, parents, -1))
    moments = Moments(keys.key, time[keys.row], until[keys.row], subjects.take(keys.row))
    near = history.nearest("posts", KEYS, moments, _PEERS_PER_KEY, _PEERS_PER_KEY)
    peers = pool.add_posts(near.rows, np.hstack([near.before, near.after]))

    key, side = np.nonzero(peers >= 0)
    row, peer = keys.row[key], peers[key, side]
    lag = np.abs(pool["time"][peer] - time[row])
    order = np.lexsort((side, key, lag, row))
    order = order[lag[order] < DAY]
    candidates = list(
        zip(peer[order].tolist(), keys.kind[key[order]].tolist(), (lag[order] / SECOND).tolist(), strict=True)
    )
    bounds, authors = np.searchsorted(row[order], np.arange(count + 1)).tolist(), pool["author"].tolist()
    threads = np.hstack([parents[:, None], replies[:, :_REPLY_SLOTS]]).tolist()
    about, posts, lags = [], np.full((count, slots), -1), np.full((count, 2 * _PEERS_PER_KEY), np.nan)
    for at, own in enumerate(focal.tolist()):
        author, acting = authors[own], {}
        for post, kind, seconds in candidates[bounds[at] : bounds[at + 1]]:
            if authors[post] != author and authors[post] not in acting:
                acting[authors[post]] = (post, KINDS[kind], seconds)
        chosen = {author: (own, "", 0.0)} | {
            authors[post]: (post, THREAD, 0.0) for post in threads[at] if post >= 0 and authors[post] != author
        }
        taken = list((chosen | {name: one for name, one in acting.items() if name not in chosen}).items())[:slots]
        posts[at, : len(taken)] = [post for _, (post, _, _) in taken]
        lags[at, : len(acting)] = [seconds for _, _, seconds in acting.values()][: lags.shape[1]]
        closeness = [(name, round(300 / (300 + seconds), 4)) for name, (_, _, seconds) in taken]
        ties = [
            (author, name, one[1], weight) for (name, one), (_, weight) in zip(taken[1:], closeness[1:], strict=True)
        ]
        about.append(About(closeness, ties))
    return about, posts, lags
