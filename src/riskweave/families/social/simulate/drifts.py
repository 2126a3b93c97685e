"""Changes to the last 30% of the span."""

from riskweave.families.social.simulate.clock import SPAN_S
from riskweave.families.social.simulate.world import Post

DRIFTS = {
    "slang": "A new way of talking catches on: posts grow longer, with words not seen before.",
    "new_fraud": "Pumps and scammers drop their tell-tale words, and write like any hopeful holder.",
    "missing_parents": "The thread feed breaks: replies and reposts arrive as plain posts.",
}
BEGINS_S = SPAN_S * 7 // 10


def change(posts: list[Post], drift: str | None) -> None:
    """Rewrite the late posts of the plan."""
    for post in posts:
        if post.time_s < BEGINS_S:
            continue
        if drift == "new_fraud" and post.risky and post.tone in ("hype", "lure"):
            post.tone = "bullish"
        elif drift == "missing_parents":
            post.kind, post.parent = "post", None


def speaks_slang(post: Post, drift: str | None) -> bool:
    return drift == "slang" and post.time_s >= BEGINS_S
