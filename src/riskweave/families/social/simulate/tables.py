"""Names and words the plan, and lays it out as tables."""

from random import Random

import polars as pl

from riskweave.families.social.simulate import drifts
from riskweave.families.social.simulate.clock import DAY_S, HOUR_S, SPAN_S, START
from riskweave.families.social.simulate.wording import word
from riskweave.families.social.simulate.world import Account, Post, World

Label = tuple[str, str, int, int, str]  # level, id, label, known_at, pattern


def frames(world: World, seed: int, drift: str | None) -> dict[str, pl.DataFrame]:
    rng, prefix = world.rng, f"sim{seed}-"
    posts = sorted((post for post in world.posts if post.time_s < SPAN_S), key=lambda post: post.time_s)
    post_ids = {post: f"{prefix}p{number:09d}" for number, post in enumerate(posts)}
    names = dict(zip(world.accounts, _shuffled_ids(rng, f"{prefix}a", len(world.accounts)), strict=True))

    members, labels = _groups(world, names, prefix)
    labels += _user_labels(posts, names, rng)
    labels += [("post", post_ids[p], int(p.risky), p.time_s + _review_s(rng), p.pattern) for p in posts]
    interactions = [
        (act.time_s, names[act.source], names[act.target], act.kind)
        for act in world.interactions
        if act.time_s < SPAN_S and act.source is not act.target
    ]

    # Wording draws last and in time order, so that a drift moves nothing before it begins.
    texts: dict[Post, str] = {}
    for post in posts:
        mention = names[post.mention] if post.mention else None
        texts[post] = texts[post.copies] if post.copies else word(post, rng, mention, drifts.speaks_slang(post, drift))
    rows = [
        (post_ids[p], p.time_s, names[p.author], text, p.parent and post_ids[p.parent], p.kind, p.author.platform.name)
        for p, text in texts.items()
    ]
    return {
        "posts": _frame(rows, "id", "time", "author", "text", "parent", "kind", "platform"),
        "interactions": _frame(interactions, "time", "source", "target", "kind").unique(),
        "groups": _frame(members, "id", "account", "known_at"),
        "labels": _frame(labels, "level", "id", "label", "known_at", "source").with_columns(
            source="simulator:" + pl.col("source")
        ),
    }


def _groups(world: World, names: dict[Account, str], prefix: str) -> tuple[list[tuple], list[Label]]:
    """A group is known two to four days after it first acts, and a member no sooner than its own first act."""
    members: list[tuple] = []
    labels: list[Label] = []
    for episode, name in zip(world.episodes, _shuffled_ids(world.rng, f"{prefix}g", len(world.episodes)), strict=True):
        first_s: dict[Account, int] = {}
        for post in sorted(episode.posts, key=lambda post: post.time_s):
            if post.time_s < SPAN_S:
                first_s.setdefault(post.author, post.time_s)
        if len(first_s) > 1:
            known_s = min(first_s.values()) + world.rng.randrange(2 * DAY_S, 4 * DAY_S)
            members += [(name, names[account], max(known_s, time_s + HOUR_S)) for account, time_s in first_s.items()]
            labels.append(("group", name, int(episode.risky), known_s, episode.pattern))
    return members, labels


def _user_labels(posts: list[Post], names: dict[Account, str], rng: Random) -> list[Label]:
    """An account is judged once: after its first risky post if it has one, or else after its first post."""
    deciding: dict[Account, Post] = {}
    for post in posts:
        if post.author not in deciding or post.risky > deciding[post.author].risky:
            deciding[post.author] = post
    return [
        ("user", names[author], int(p.risky), p.time_s + DAY_S + _review_s(rng), p.pattern if p.risky else author.role)
        for author, p in deciding.items()
    ]


def _review_s(rng: Random) -> int:
    return rng.randrange(6 * HOUR_S, 2 * DAY_S)


def _shuffled_ids(rng: Random, prefix: str, count: int) -> list[str]:
    return [f"{prefix}{number:06d}" for number in rng.sample(range(count), count)]


def _frame(rows: list, *columns: str) -> pl.DataFrame:
    schema = {name: pl.Int64 if name in ("time", "known_at", "label") else pl.String for name in columns}
    times = [name for name in columns if name in ("time", "known_at")]
    frame = pl.DataFrame(rows, schema, orient="row")
    return frame.with_columns((pl.lit(START) + pl.duration(seconds=name)).alias(name) for name in times)
