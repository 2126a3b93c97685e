"""Manipulation: blatant pumps, disguised campaigns and lone scammers."""

from riskweave.families.social.simulate.clock import DAY_S, HOUR_S, MINUTE_S, lag, starting_days, waking_time
from riskweave.families.social.simulate.world import (
    PLATFORMS,
    Account,
    Episode,
    Interaction,
    Platform,
    Post,
    Tone,
    World,
    reply,
    repost,
)

BLATANT, DISGUISED, LONE = "blatant_pump", "disguised_campaign", "lone_scammer"
_ROTATION = (BLATANT, DISGUISED, DISGUISED, BLATANT, DISGUISED)


def plan(world: World) -> None:
    veterans: dict[Platform, list[Account]] = {platform: [] for platform in PLATFORMS}
    for slot, day in enumerate(starting_days(3 * world.scale)):
        platform = PLATFORMS[slot % 4]
        start_s = waking_time(world.rng, day, platform.zone_h)
        members = _recruit(world, platform, start_s, veterans[platform])
        veterans[platform] += members
        _campaign(world, _ROTATION[slot % 5], members, start_s)
    for slot, day in enumerate(starting_days(2 * world.scale)):
        _scammer(world, PLATFORMS[(slot + 1) % 4], day)


def _recruit(world: World, platform: Platform, start_s: int, veterans: list[Account]) -> list[Account]:
    """One fresh account, then sleepers, members of recent campaigns, and accounts bought from their owners."""
    rng = world.rng
    recent = [account for account in veterans[-max(12, round(20 * world.scale)) :] if account.joined_s <= start_s]
    members = [world.join(platform, start_s - rng.randrange(min(start_s % DAY_S, 6 * HOUR_S) + 1), "ordinary")]
    for _ in range(world.group_size() - 1):
        draw = rng.random()
        if draw < 0.45 and recent:
            members.append(rng.choice(recent))
        elif draw > 0.85:
            members += world.public[platform].sample(rng, start_s, 1)
        else:
            members.append(world.join(platform, start_s - lag(rng, 9 * DAY_S), "ordinary"))
    rng.shuffle(members)
    return list(dict.fromkeys(members))


def _campaign(world: World, pattern: str, members: list[Account], start_s: int) -> None:
    rng = world.rng
    ticker, posts, time_s = rng.choice(world.tickers), [], start_s
    pace_s = rng.uniform(20, 120) if pattern == BLATANT else rng.uniform(45, 300)
    for wave in range(rng.randint(3, 6) if world.scale >= 0.5 else 3):
        present = [member for member in members if wave == 0 or rng.random() < 0.8] or members
        posts += _wave(world, pattern, rng.sample(present, len(present)), ticker, time_s, pace_s)
        time_s = waking_time(rng, time_s // DAY_S + rng.randint(1, 2), members[0].platform.zone_h)
    world.befriend(members, start_s)
    world.record(Episode(pattern, posts, risky=True))


def _wave(world: World, pattern: str, members: list[Account], ticker: str, time_s: int, pace_s: float) -> list[Post]:
    """The first member leads, and the rest push the same link, post or outsider within minutes."""
    rng = world.rng
    tone: Tone = "hype" if pattern == BLATANT else "bullish"
    tactic = rng.choice(("link", "amplify", "copy") if pattern == BLATANT else ("link", "link", "amplify", "swarm"))
    link = world.link() if tactic == "link" or rng.random() < 0.3 else None
    outsider = world.public[members[0].platform].active(rng, time_s) if tactic == "swarm" else None
    lead = Post(time_s, members[0], pattern, tone, ticker, link=link, mention=outsider)
    posts = [lead]
    for member in members[1:]:
        at_s = time_s + lag(rng, pace_s, 0.8)
        if tactic != "amplify":
            copies = lead if tactic == "copy" else None
            posts.append(Post(at_s, member, pattern, tone, ticker, copies=copies, link=link, mention=outsider))
        elif rng.random() < 0.5:
            posts.append(repost(at_s, member, pattern, lead))
        else:
            posts.append(reply(at_s, member, pattern, lead, rng.choice((tone, "answer"))))
    for post in posts[:]:
        other = rng.choice(members)
        if other is not post.author and rng.random() < 0.4:
            posts.append(reply(post.time_s + lag(rng, 4 * MINUTE_S), other, pattern, post))
        if rng.random() < 0.5:
            world.interactions.append(Interaction(post.time_s + lag(rng, pace_s), other, post.author, "like"))
    return posts


def _scammer(world: World, platform: Platform, day: int) -> None:
    rng = world.rng
    time_s = waking_time(rng, day, platform.zone_h)
    scammer, link = world.join(platform, time_s - lag(rng, 2 * DAY_S, 1.5), "ordinary"), world.link()
    for _ in range(rng.randint(4, 14) if world.scale >= 0.5 else 3):
        post = Post(time_s, scammer, LONE, rng.choice(("lure", "lure", "hype")), world.popular_ticker(), risky=True)
        post.link = link if rng.random() < 0.5 else None
        post.mention = world.public[platform].active(rng, time_s) if rng.random() < 0.4 else None
        world.posts.append(post)
        time_s += lag(rng, 6 * HOUR_S)
