"""Honest accounts that act together: fan clubs, news bursts, scheduled bots and one viral post."""

from riskweave.families.social.simulate.clock import DAY_S, HOUR_S, MINUTE_S, lag, starting_days, waking_time
from riskweave.families.social.simulate.world import PLATFORMS, Episode, Platform, Post, World, reply, repost


def plan(world: World) -> None:
    rotation = (_fan_club, _news_burst, _fan_club, _news_bots, _news_burst)
    for slot, day in enumerate(starting_days(5 * world.scale)):
        platform = PLATFORMS[(slot + 2) % 4]
        world.record(rotation[slot % 5](world, platform, waking_time(world.rng, day, platform.zone_h)))
    platform = world.rng.choice(PLATFORMS)
    time_s = waking_time(world.rng, world.rng.randint(15, 50), platform.zone_h)
    world.record(_burst(world, "viral_post", platform, time_s, round(120 * world.scale) + 10, HOUR_S))


def _fan_club(world: World, platform: Platform, start_s: int) -> Episode:
    """Holders of one ticker, who cheer for it and share links when one of them starts."""
    rng, pattern = world.rng, "fan_club"
    fans = [world.join(platform, start_s - lag(rng, DAY_S, 1.5), "ordinary") for _ in range(rng.randint(1, 4))]
    fans += world.public[platform].sample(rng, start_s, world.group_size() - 1)
    ticker, pace_s, time_s, posts = rng.choice(world.tickers), rng.uniform(3, 40) * MINUTE_S, start_s, []
    for _ in range(rng.randint(2, 6) if world.scale >= 0.5 else 2):
        host, *guests = rng.sample(fans, rng.randint(len(fans) // 2 + 1, len(fans)))
        lead = Post(time_s, host, pattern, "bullish", ticker, link=world.link() if rng.random() < 0.6 else None)
        thread = [lead]
        for fan in guests:
            at_s, draw = time_s + lag(rng, pace_s, 1.2), rng.random()
            if draw < 0.2:
                thread.append(repost(at_s, fan, pattern, lead))
            elif draw < 0.55:
                thread.append(reply(at_s, fan, pattern, rng.choice([p for p in thread if p.time_s < at_s])))
            else:
                link = lead.link if rng.random() < 0.5 else None
                thread.append(Post(at_s, fan, pattern, "hype" if draw > 0.96 else "bullish", ticker, link=link))
        posts += thread
        time_s = waking_time(rng, time_s // DAY_S + rng.randint(1, 4), platform.zone_h)
    world.befriend(fans, start_s)
    return Episode(pattern, posts)


def _news_burst(world: World, platform: Platform, time_s: int) -> Episode:
    size = world.group_size() * world.rng.randint(1, 4)
    return _burst(world, "news_burst", platform, time_s, size, world.rng.uniform(2, 20) * MINUTE_S)


def _burst(world: World, pattern: str, platform: Platform, time_s: int, size: int, pace_s: float) -> Episode:
    rng, public = world.rng, world.public[platform]
    story = Post(time_s, public.active(rng, time_s), pattern, "news", world.popular_ticker(), link=world.link())
    posts = [story]
    for reader in public.sample(rng, time_s, size):
        at_s, draw = time_s + lag(rng, pace_s, 1.2), rng.random()
        if draw < 0.7:
            posts.append(repost(at_s, reader, pattern, story))
        elif draw < 0.85:
            posts.append(reply(at_s, reader, pattern, story))
        else:
            posts.append(Post(at_s, reader, pattern, "talk", story.ticker, link=story.link))
    return Episode(pattern, posts)


def _news_bots(world: World, platform: Platform, start_s: int) -> Episode:
    """Feeds that carry the same headline within seconds, at the same hour of each day."""
    rng, pattern, posts = world.rng, "news_bot", []
    first_s = start_s - start_s % HOUR_S
    bots = [world.join(platform, first_s - lag(rng, DAY_S), pattern) for _ in range(rng.randint(2, 5))]
    for day in range(rng.randint(8, 20) if world.scale >= 0.5 else 6):
        lead = Post(first_s + day * DAY_S, bots[0], pattern, "news", world.popular_ticker(), link=world.link())
        posts.append(lead)
        posts += [Post(lead.time_s + lag(rng, 15), bot, pattern, "news", lead.ticker, copies=lead) for bot in bots[1:]]
    return Episode(pattern, posts)
