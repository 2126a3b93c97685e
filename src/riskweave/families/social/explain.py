"""The signals of a social model, and the sentence that a reason gives for each.

A signal's modality is the level of the network that reads it. The network reads no n-gram score.
Which view a decision is of, and a signal that its view lacks, say nothing about the subject, and have no sentence.
"""

from riskweave.features.sheet import Signal

_SENTENCES = {
    "all": {"view": ""},
    "post": {
        "kind": "It is a {value}.",
        "round_time": "It was posted {value:,.0f} seconds from a full hour; {usual:,.0f} is typical.",
        "time_of_day": "It was posted in the hour from {value:02.0f}:00 UTC.",
    },
    "user": {
        "pace": "Of the account's latest posts, those within the hour before: {value:,.0f}; {usual:,.0f} is typical.",
        "volume": "Posts by the account in the last 7 days: {value:,.0f}; {usual:,.0f} is typical.",
        "author_labels": "Posts by the account that were labelled risky in the last 90 days: {value:,.0f}.",
    },
    "group": {
        "peer_labels": "Closely tied accounts that have a post labelled risky: {value:,.0f}.",
        "copies": "Other posts with the same or nearly the same text in the last 7 days: {value:,.0f}.",
        "copies_labels": "Copies of this text that were labelled risky in the last 90 days: {value:,.0f}.",
        "target": "Other posts with the same link, tag, mention or parent in the last day: {value:,.0f}.",
        "target_labels": "Posts with the same link, tag, mention or parent that were labelled risky: {value:,.0f}.",
        "replies": "Replies and reposts by the time of the decision: {value:,.0f}; {usual:,.0f} is typical.",
        "synchrony": "Of the nearest accounts, those that acted on the same thing within 5 minutes: {value:,.0f}.",
        "shared_past": "Of the account's latest actions, those shared with a tied account: {value:,.0f}.",
        "cohesion": "The size of the group that acts together is {value:,.0f}.",
    },
    "n-grams": {
        "wording": "The wording scores {value:+.1f}; {usual:+.1f} is typical.",
        "nearby_wording": "The wording of the latest posts around it scores {value:+.1f}; {usual:+.1f} is typical.",
        "reply_wording": "The wording of the replies scores {value:+.1f}; {usual:+.1f} is typical.",
        "peer_wording": "The wording of tied accounts' posts scores {value:+.1f}; {usual:+.1f} is typical.",
    },
}
_WORDS = {"kind": ("post", "reply", "repost")}
_ABSENT = {"peer_wording": "No other account is tied to it."}

SIGNALS = {
    name: Signal(
        name=name,
        modality=modality,
        sentence=sentence,
        absent=_ABSENT.get(name, ""),
        words=_WORDS.get(name, ()),
    )
    for modality, sentences in _SENTENCES.items()
    for name, sentence in sentences.items()
}
