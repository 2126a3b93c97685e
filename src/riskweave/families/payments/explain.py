"""The signals of a payments model, and the sentence that a reason gives for each.

A sentence states a fact and passes no judgement, so it is true whichever way the signal pushed.
"""

from functools import cache

from riskweave.features.sheet import Signal

MODALITIES = ("transaction", "environment", "behaviour", "motion")

AMOUNT = Signal(
    name="amount",
    modality="transaction",
    sentence="The amount is {value:,.2f}; a typical payment is {usual:,.2f}.",
    absent="The event has no amount.",
)
MONEY_IN = Signal(
    name="money_in",
    modality="transaction",
    sentence="The account received {value:,.2f} in the last day; its daily mean is {usual:,.2f}.",
    absent="The account has received nothing.",
)
TIME_OF_DAY = Signal(
    name="time_of_day",
    modality="environment",
    sentence="It happened in the hour from {value:02.0f}:00.",
    absent="",
)
LEVEL = Signal(
    name="level",
    modality="environment",
    sentence="The event is a {value}.",
    absent="",
    words=("payment", "session"),
)
SESSION_AGE = Signal(
    name="session_age",
    modality="environment",
    sentence="The session began {value:,.0f} seconds earlier; {usual:,.0f} is typical.",
    absent="The start of the session is not known.",
    needs=("sessions",),
)


def _sensed(name: str, table: str, sentence: str, absent: str) -> Signal:
    modality = "behaviour" if table == "touches" else "motion"
    return Signal(name=name, modality=modality, sentence=sentence, absent=absent, needs=("sessions", table))


HABITS = {
    view: _sensed(
        f"{view}_habit",
        table,
        f"{what} at a distance of {{value:.2f}} from the account's habit; {{usual:.2f}} is usual.",
        f"There is no {view} to compare with the account's habit.",
    )
    for view, table, what in (
        ("touch", "touches", "The way of touching is"),
        ("motion", "motion", "The phone's motion is"),
        ("handling", "touches", "The handling of the phone as a whole is"),
    )
}
TRAITS = {
    name: _sensed(name, table, sentence, f"The session's {name.replace('_', ' ')} is not known.")
    for name, table, sentence in (
        ("hold", "touches", "A touch lasts {value:.0f} ms; {usual:.0f} ms is usual."),
        ("pace", "touches", "Touches come {value:.0f} ms apart; {usual:.0f} ms is usual."),
        ("pressure", "touches", "Touch pressure is {value:.3g}; {usual:.3g} is usual."),
        ("finger_size", "touches", "The touch area is {value:.3g}; {usual:.3g} is usual."),
        ("tilt", "motion", "The phone is tilted {value:.0f} degrees from flat; {usual:.0f} is usual."),
        ("shake", "motion", "The phone shakes by {value:.2g}; {usual:.2g} is usual."),
        ("rotation", "motion", "The phone turns at a rate of {value:.2g}; {usual:.2g} is usual."),
    )
}

_TOPICS = {
    "hour": "{Events} of this {entity} in the last hour: {{value:,.0f}}; its hourly mean is {{usual:,.2f}}.",
    "day": "{Events} of this {entity} in the last day: {{value:,.0f}}; its daily mean is {{usual:,.1f}}.",
    "month": "{Events} of this {entity} in the last 30 days: {{value:,.0f}}; {{usual:,.0f}} is typical.",
    "declines": "Failed payments of this {entity} in the last day: {{value:,.0f}}; its daily mean is {{usual:,.2f}}.",
    "fraud": "{Events} of this {entity} reported as fraud in the last 30 days: {{value:,.0f}}.",
    "amount": "The amount is {{value:,.2f}}; this {entity}'s usual amount is {{usual:,.2f}}.",
    "spending": "The account spent {{value:,.2f}} in the last day; its daily mean is {{usual:,.2f}}.",
    "spikes": "Of the account's latest payments, those over 2.5 times its usual amount: {{value:,.0f}}.",
    "hours": "The time is {{value:.1f}} hours from the account's usual time for {events}.",
    "novelty": "Earlier {events} of the account with this {of}, in 90 days: {{value:,.0f}}; {{usual:,.0f}} is typical.",
    "accounts": "Accounts seen at this {entity} in the last {window}: {{value:,.0f}}; {{usual:,.0f}} is typical.",
}
_NOUNS = {"ip": "IP address"}


def sharing_window(column: str) -> str:
    """Many accounts at one device is telling for weeks; a merchant's customers are too many to remember."""
    return "30d" if column == "device" else "1d"


@cache
def entity_signal(table: str, column: str, topic: str, of: str) -> Signal:
    events = "payments" if table == "transactions" else "sessions"
    entity, window = _NOUNS.get(column, column), {"30d": "30 days", "1d": "day"}[sharing_window(column)]
    stem = of or column
    needs = [] if stem == "account" else [stem]
    if table == "sessions" and needs and stem != "device":
        needs.append("sessions")
    return Signal(
        name=f"{'session_' if table == 'sessions' else ''}{stem}_{topic}",
        modality="environment" if table == "sessions" or stem == "device" else "transaction",
        sentence=_TOPICS[topic].format(
            events=events, Events=events.capitalize(), entity=entity, of=_NOUNS.get(of, of), window=window
        ),
        absent=f"The {_NOUNS.get(stem, stem)} is not given, or has no earlier {events} to compare with.",
        needs=tuple(needs),
    )


def _own_column(name: str, source: str, sentence: str, words: tuple[str, ...] = ()) -> Signal:
    return Signal(
        name=f"session_{name}" if source == "sessions" else name,
        modality="environment" if source == "sessions" else "transaction",
        sentence=sentence,
        absent=f"The {name} is not given.",
        needs=(name, "sessions") if source == "sessions" else (name,),
        words=words,
    )


@cache
def category(table: str, column: str, words: tuple[str, ...]) -> Signal:
    return _own_column(column, table, f"The {column} is {{value}}.", (*words, "a rare one"))


@cache
def number(name: str, source: str) -> Signal:
    return _own_column(name, source, f"The {name} is {{value:,.6g}}; {{usual:,.6g}} is typical.")
