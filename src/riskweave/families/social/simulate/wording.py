"""Turns a planned post into text: phrases, their slots, and typing slips."""

from random import Random

from riskweave.families.social.simulate.phrases import PHRASES
from riskweave.families.social.simulate.world import Post


def word(post: Post, rng: Random, mention: str | None, slang: bool) -> str:
    language = post.author.platform.language
    book = PHRASES[language]
    space, stop = (" ", ". ") if language == "en" else ("", "。")

    body = rng.choice(book[post.tone])
    if post.tone == "warning":
        body = body.replace("{q}", rng.choice(book[rng.choice(("hype", "lure"))]))
    elif post.tone != "news" and rng.random() < 0.45:
        body += stop + rng.choice(book[rng.choice((post.tone, post.tone, "talk", "bullish"))])
    opener = rng.choice(book["opener"]) + space if rng.random() < 0.5 else ""
    closer = stop + rng.choice(book["closer"]) if rng.random() < 0.5 else ""
    text = opener + body + closer + (" " + rng.choice(book["slang"]) if slang else "")

    price = f"{rng.lognormvariate(2.5, 1):.2f}"
    text = text.format(t="\0", n=rng.randint(2, 30), p=price, d=rng.choice(book["day"]))
    if rng.random() < 0.2:
        text = _slip(text, rng)
    text = text.replace("\0", f"${post.ticker}")
    return " ".join(part for part in (mention and f"@{mention}", text, post.link) if part)


def _slip(text: str, rng: Random) -> str:
    """Drop, double or swap a letter."""
    at = rng.randrange(len(text) - 1)
    first, second = text[at], text[at + 1]
    if not (first + second).isalpha():
        return text
    return text[:at] + rng.choice((second, first + first + second, second + first)) + text[at + 2 :]
