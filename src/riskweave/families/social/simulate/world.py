"""The platforms and their accounts, and the plan of everything that happens on them."""

from bisect import bisect_right
from dataclasses import dataclass, field
from random import Random
from typing import Literal

from riskweave.families.social.simulate.clock import DAY_S, SPAN_S

Tone = Literal["talk", "bullish", "answer", "hype", "lure", "warning", "news"]


@dataclass(frozen=True)
class Platform:
    name: str
    language: str
    zone_h: int
    replies: float
    reposts: float


PLATFORMS = (
    Platform("en-microblog", "en", -5, replies=0.22, reposts=0.18),
    Platform("zh-microblog", "zh", 8, replies=0.18, reposts=0.24),
    Platform("en-forum", "en", 0, replies=0.40, reposts=0.05),
    Platform("zh-forum", "zh", 8, replies=0.36, reposts=0.07),
)


@dataclass(eq=False, slots=True)
class Account:
    platform: Platform
    joined_s: int
    activity: float
    tickers: list[str]
    role: str


@dataclass(eq=False, slots=True)
class Post:
    """A post before it is worded. One with `copies` repeats that post's text."""

    time_s: int
    author: Account
    pattern: str
    tone: Tone
    ticker: str
    kind: str = "post"
    parent: "Post | None" = None
    copies: "Post | None" = None
    link: str | None = None
    mention: Account | None = None
    risky: bool = False


@dataclass(frozen=True, slots=True)
class Interaction:
    time_s: int
    source: Account
    target: Account
    kind: str


@dataclass(frozen=True)
class Episode:
    """The posts of one campaign or crowd. Their authors are its members."""

    pattern: str
    posts: list[Post]
    risky: bool = False


@dataclass
class Roll:
    """Accounts in order of joining, to draw from by activity."""

    accounts: list[Account] = field(default_factory=list)
    joined_s: list[int] = field(default_factory=list)
    activity: list[float] = field(default_factory=list)  # cumulative

    @classmethod
    def of(cls, accounts: list[Account], platform: Platform) -> "Roll":
        roll, total = cls(), 0.0
        for account in sorted((a for a in accounts if a.platform is platform), key=lambda a: a.joined_s):
            total += account.activity
            roll.accounts.append(account)
            roll.joined_s.append(account.joined_s)
            roll.activity.append(total)
        return roll

    def active(self, rng: Random, time_s: int) -> Account:
        last = bisect_right(self.joined_s, time_s) - 1
        return self.accounts[bisect_right(self.activity, rng.random() * self.activity[last], hi=last)]

    def sample(self, rng: Random, time_s: int, count: int) -> list[Account]:
        """Up to `count` different accounts that have joined, busy and quiet alike."""
        joined = bisect_right(self.joined_s, time_s)
        return [self.accounts[at] for at in rng.sample(range(joined), min(count, joined))]


class World:
    def __init__(self, rng: Random, scale: float) -> None:
        self.rng, self.scale = rng, scale
        self.accounts: list[Account] = []
        self.posts: list[Post] = []
        self.interactions: list[Interaction] = []
        self.episodes: list[Episode] = []
        self.tickers = [self._ticker() for _ in range(max(24, round(80 * scale)))]

        founders = max(16, round(270 * scale))
        for number in range(founders):
            self.join(PLATFORMS[number % 4], 0, "analyst" if number % 13 == 3 else "ordinary")
        later = max(10, round(270 * scale))
        for number in range(later):
            joined_s = int((number + rng.random()) * (SPAN_S - DAY_S) / later)
            self.join(PLATFORMS[number % 4], joined_s, "analyst" if number % 29 == 7 else "ordinary")
        self.public = {platform: Roll.of(self.accounts, platform) for platform in PLATFORMS}

    def join(self, platform: Platform, joined_s: int, role: str) -> Account:
        tickers = [self.popular_ticker() for _ in range(self.rng.randint(1, 5))]
        activity = 0.05 if role == "news_bot" else self.rng.lognormvariate(0, 0.9)
        self.accounts.append(Account(platform, max(0, joined_s), activity, tickers, role))
        return self.accounts[-1]

    def popular_ticker(self) -> str:
        return self.tickers[int(len(self.tickers) * self.rng.random() ** 2)]

    def link(self) -> str:
        """Honest and dishonest links are on the same sites, so that an address proves nothing."""
        site = self.rng.choice(("news", "charts", "blog", "chat", "go", "research", "video", "club"))
        return f"https://{site}.example.{self.rng.choice(('com', 'org', 'net'))}/{self.rng.getrandbits(32):08x}"

    def group_size(self) -> int:
        return self.rng.randint(5, 11) if self.scale >= 0.5 else self.rng.randint(4, 6)

    def record(self, episode: Episode) -> None:
        for post in episode.posts:
            post.risky = episode.risky
        self.posts += episode.posts
        self.episodes.append(episode)

    def befriend(self, members: list[Account], time_s: int) -> None:
        for member in members:
            for other in self.rng.sample(members, min(2, len(members))):
                self.interactions.append(Interaction(time_s + self.rng.randrange(DAY_S), member, other, "follow"))

    def _ticker(self) -> str:
        return "".join(self.rng.choice(letters) for letters in ("QXZVJK", "AEIOUY", "BDGLMNPRTW", "QXZVJK"))


def repost(time_s: int, author: Account, pattern: str, original: Post) -> Post:
    return Post(time_s, author, pattern, original.tone, original.ticker, "repost", original, copies=original)


def reply(time_s: int, author: Account, pattern: str, parent: Post, tone: Tone = "answer") -> Post:
    return Post(time_s, author, pattern, tone, parent.ticker, "reply", parent)
