"""The ordinary life of every account, those of campaigns included: talk, replies, reposts, likes and follows."""

from bisect import bisect_left
from random import Random

from riskweave.families.social.simulate.clock import DAY_S, DAYS, HOUR_S, MINUTE_S, lag, waking_time
from riskweave.families.social.simulate.world import (
    PLATFORMS,
    Account,
    Interaction,
    Platform,
    Post,
    Roll,
    Tone,
    World,
    reply,
    repost,
)

POSTS = 20_300  # at scale 1, with those of campaigns and crowds
_TONES: tuple[Tone, ...] = ("talk", "bullish", "news", "hype", "lure", "warning")
_TONE_WEIGHTS = {"analyst": (30, 10, 15, 0, 0, 45), "news_bot": (0, 0, 1, 0, 0, 0)}
_USUAL_WEIGHTS = (58, 33, 6, 1, 0.4, 1.6)


def plan(world: World) -> None:
    count = max(200, round(POSTS * world.scale) - len(world.posts) - len(world.accounts)) // len(PLATFORMS)
    planted = world.posts[:]
    for platform in PLATFORMS:
        roll = Roll.of(world.accounts, platform)
        timeline = _timeline(world, platform, roll, [p for p in planted if p.author.platform is platform], count)
        _react(world, roll, timeline)


def _timeline(world: World, platform: Platform, roll: Roll, planted: list[Post], count: int) -> list[Post]:
    """All of the platform's posts in time order. Each account posts soon after it joins."""
    rng = world.rng
    times = (waking_time(rng, rng.randrange(DAYS), platform.zone_h) for _ in range(count))
    slots: list[tuple[int, Account | Post]] = [(time_s, roll.active(rng, time_s)) for time_s in times]
    slots += [(a.joined_s + (lag(rng, HOUR_S) if a.joined_s else rng.randrange(4 * DAY_S)), a) for a in roll.accounts]
    slots += [(post.time_s, post) for post in planted]
    slots.sort(key=lambda slot: slot[0])
    times_s = [time_s for time_s, _ in slots]
    timeline: list[Post] = []
    for time_s, actor in slots:
        if isinstance(actor, Post):
            timeline.append(actor)
            continue
        seen = bisect_left(times_s, time_s - lag(rng, 15 * MINUTE_S, 1.6)) - 1
        timeline.append(_post(world, roll, actor, time_s, timeline[seen] if seen >= 0 else None))
        world.posts.append(timeline[-1])
    return timeline


def _post(world: World, roll: Roll, author: Account, time_s: int, seen: Post | None) -> Post:
    rng, platform, pattern = world.rng, author.platform, author.role
    tone = rng.choices(_TONES, _TONE_WEIGHTS.get(pattern, _USUAL_WEIGHTS))[0]
    draw = rng.random()
    if seen and seen.author is not author:
        if draw < platform.replies or (seen.risky and tone == "warning"):
            return reply(time_s, author, pattern, seen, tone if tone == "warning" or draw < 0.06 else "answer")
        if draw > 1 - platform.reposts and not seen.risky:
            return repost(time_s, author, pattern, seen.copies or seen)
    post = Post(time_s, author, pattern, tone, _interest(world, rng, author))
    post.link = world.link() if rng.random() < (0.7 if tone == "news" else 0.25) else None
    post.mention = roll.active(rng, time_s) if rng.random() < 0.15 else None
    return post


def _interest(world: World, rng: Random, author: Account) -> str:
    return rng.choice(author.tickers) if rng.random() < 0.6 else world.popular_ticker()


def _react(world: World, roll: Roll, timeline: list[Post]) -> None:
    rng, add = world.rng, world.interactions.append
    for post in timeline:
        if post.mention:
            add(Interaction(post.time_s, post.author, post.mention, "mention"))
        for _ in range(int(rng.expovariate(1 / 1.9))):
            time_s = post.time_s + lag(rng, 40 * MINUTE_S, 1.5)
            add(Interaction(time_s, roll.active(rng, time_s), post.author, "follow" if rng.random() < 0.1 else "like"))
