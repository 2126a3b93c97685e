"""Features of one entity's past: velocity, amounts, known fraud and novelty."""

from functools import cached_property

import numpy as np

from riskweave.families.payments import explain
from riskweave.families.payments.features.entities import (
    LATEST_EVENTS,
    LATEST_OUTCOMES,
    EventEntity,
    Measured,
    activity_of,
    day_angle,
    outcomes_of,
)
from riskweave.families.payments.features.money import log_amount
from riskweave.features.ledger import TIME
from riskweave.features.outcomes import streaks
from riskweave.features.profiles import Past
from riskweave.features.sheet import Sheet
from riskweave.features.windows import DAY, HOUR

_SPIKE = 2.5  # times the usual amount
_SPIKE_DAYS = (3, 14)


class EntityFeatures:
    def __init__(self, sheet: Sheet, entity: EventEntity, past: Past) -> None:
        self._sheet = sheet
        self._entity = entity
        self._past = past
        self._activity = activity_of(past.ledgers, past.queries)

    def _add(
        self,
        topic: str,
        features: dict[str, np.ndarray],
        shown: np.ndarray,
        usual: np.ndarray | float = np.nan,
        of: str = "",
    ) -> None:
        signal = explain.entity_signal(self._entity.table, self._entity.column, topic, of)
        named = {f"{signal.name}_{name}": values for name, values in features.items()}
        self._sheet.add(signal, named, shown, usual, self._past.absent | (np.isnan(shown) if of else False))

    @cached_property
    def _outcomes(self) -> Measured:
        return outcomes_of(self._past.ledgers, self._past.strictly_before)

    @cached_property
    def _days_ago(self) -> np.ndarray:
        """Of the latest events, newest first."""
        times = self._activity.ledger.latest(self._activity.span, LATEST_EVENTS, TIME)
        return (self._past.times[:, None] - times) / DAY

    def velocity(self) -> None:
        count = {window: self._activity[window]["count"] for window in ("5m", "1h", "1d", "7d", "30d")}
        daily = count["30d"] / 30
        hours_since = self._days_ago[:, 0] * 24
        self._add(
            "hour",
            {"5m": count["5m"], "1h": count["1h"], "hours_since": hours_since},
            count["1h"],
            daily / 24,
        )
        self._add("day", {"1d": count["1d"], "surge": count["1d"] / (daily + 0.5)}, count["1d"], daily)
        self._add("month", {"7d": count["7d"], "30d": count["30d"]}, count["30d"])

    def declines(self) -> None:
        hour, day = self._activity["1h"]["failed"], self._activity["1d"]["failed"]
        self._add("declines", {"1h": hour, "1d": day}, day, self._activity["30d"]["failed"] / 30)

    def known_fraud(self) -> None:
        week, month, quarter = (self._outcomes[window] for window in ("7d", "30d", "90d"))
        features: dict[str, np.ndarray] = {}
        for name, totals in (("7d", week), ("30d", month), ("90d", quarter)):
            fraud, genuine = totals["fraud_count"].clip(0), totals["genuine_count"].clip(0)
            features |= {name: fraud, f"rate_{name}": fraud / (fraud + genuine + 0.1)}
        run = streaks(self._outcomes.ledger, self._outcomes.span, self._past.times, LATEST_OUTCOMES)
        features |= dict(zip(("streak", "streak_days", "days_since_genuine", "days_since"), run, strict=True))
        if self._entity.money:
            features["mean_amount"] = month["fraud_amount"] / _positive(month["fraud_priced"])
            features["relative_amount"] = features["mean_amount"] / self._usual_amount
        self._add("fraud", features, features["30d"])

    @cached_property
    def _usual_amount(self) -> np.ndarray:
        """The mean of payments known to be genuine; of all payments, while few are known."""
        known, everything = self._outcomes["90d"], self._activity["90d"]
        mean = everything["amount"] / _positive(everything["priced"])
        return np.where(known["genuine_priced"] >= 5, known["genuine_amount"] / known["genuine_priced"], mean)

    def amount(self, amounts: np.ndarray) -> None:
        totals = self._activity["90d"]
        count = _positive(totals["priced"])
        mean_log = totals["log"] / count
        spread = np.sqrt((totals["log_squared"] / count - mean_log**2).clip(0) + 0.5 / count)
        features = {
            "ratio": amounts / self._usual_amount,
            "deviation": (log_amount(amounts) - mean_log) / spread,
            "usual": self._usual_amount,
            "spread": spread,
        }
        compared = np.where(np.isnan(self._usual_amount), np.nan, amounts)
        self._add("amount", features, compared, self._usual_amount)

    def spending(self) -> None:
        daily = self._activity["30d"]["amount"] / 30
        spent = {window: self._activity[window]["amount"] for window in ("5m", "1h", "1d")}
        relative = {window: total / self._usual_amount for window, total in spent.items()}
        self._add("spending", {"1d_total": spent["1d"], **relative}, spent["1d"], daily)
        ratios = self._activity.latest("amount") / self._usual_amount[:, None]
        features = {"last": ratios[:, 0]}
        for days in _SPIKE_DAYS:
            recent = np.where(self._days_ago <= days, ratios, 0.0)
            features |= {
                f"{days}d": (recent > _SPIKE).sum(axis=1),
                f"peak_{days}d": np.fmax.reduce(recent, axis=1),
            }
        features["days_since"] = np.fmin.reduce(np.where(ratios > _SPIKE, self._days_ago, np.nan), axis=1)
        self._add("spikes", features, features[f"{_SPIKE_DAYS[-1]}d"].astype(float))

    def money_in(self, amounts: np.ndarray, paid_out: "EntityFeatures") -> None:
        """This is the counterparty profile of the paying account: a mule passes on what it has just received."""
        hour, day = self._activity["1h"], self._activity["1d"]
        features = {
            "1h": hour["amount"],
            "1d": day["amount"],
            "hours_since": self._days_ago[:, 0] * (DAY / HOUR),
            "share_of_last": amounts / _positive(self._activity.latest("amount")[:, 0]),
            "passed_on": (np.nan_to_num(amounts) + paid_out._activity["1d"]["amount"]) / _positive(day["amount"]),
            "surge": day["amount"] / _positive(paid_out._usual_amount),
        }
        named = {f"money_in_{name}": values for name, values in features.items()}
        self._sheet.add(explain.MONEY_IN, named, day["amount"], self._activity["30d"]["amount"] / 30)

    def usual_hours(self) -> None:
        totals, angle = self._activity["90d"], day_angle(self._past.times)
        count = _positive(totals["count"])
        match = (totals["sine"] * np.sin(angle) + totals["cosine"] * np.cos(angle)) / count
        regularity = np.hypot(totals["sine"], totals["cosine"]) / count
        hours_off = np.arccos((match / regularity).clip(-1, 1)) * (12 / np.pi)
        self._add("hours", {"match": match, "regularity": regularity}, hours_off)

    def novelty(self, column: str, values: np.ndarray) -> None:
        ledger = self._past.ledgers[f"seen_{column}"]
        count, days = ledger.familiarity(self._past.queries, values)
        features = {
            "count": count,
            "share": count / (self._activity["90d"]["count"] + 1),
            "days_known": days,
            "distinct_1d": ledger.distinct(self._past.queries, "1d"),
        }
        self._add("novelty", features, count, of=column)

    def sharing(self, horizon: str) -> None:
        ledger = self._past.ledgers["seen_account"]
        features = {window: ledger.distinct(self._past.queries, window) for window in ("1h", horizon)}
        self._add("accounts", features, features[horizon])


def _positive(values: np.ndarray) -> np.ndarray:
    return np.where(values > 0, values, np.nan)
