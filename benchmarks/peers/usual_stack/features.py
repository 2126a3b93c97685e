"""The card model's features in pandas, from an entity's daily profile and its recent events.

They are written apart from Riskweave's, so the agreement of the two servers' scores checks both.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from peers.usual_stack.storage import PROFILED_WINDOWS, window_start
from riskweave.families.payments.features.entities import LATEST_EVENTS, LATEST_OUTCOMES
from riskweave.features.sheet import Inputs, Layout
from riskweave.features.windows import DAY, HOUR

_SPIKE = 2.5


@dataclass(frozen=True)
class Payment:
    id: str
    time: int  # microseconds
    account: str
    counterparty: str
    amount: float


class Features:
    """Values by column name, and by signal the two figures that a reason quotes."""

    def __init__(self) -> None:
        self.values: dict[str, float] = {}
        self.quoted: dict[str, tuple[float, float]] = {}

    def add(self, signal: str, values: dict[str, float], shown: float, usual: float = np.nan) -> None:
        self.values |= {f"{signal}_{name}": value for name, value in values.items()}
        self.quoted[signal] = (shown, usual)

    def inputs(self, layout: Layout) -> Inputs:
        values = np.array([[self.values[column] for column in layout.columns]], np.float32)
        values[np.isinf(values)] = np.nan
        shown, usual = np.array([self.quoted[signal.name] for signal in layout.signals], float).T
        return Inputs(values, shown[None], usual[None])


class Past:
    """One entity before a payment. `recent` has time, other, amount, label and known_at, in time order."""

    def __init__(self, entity: str, payment: Payment, profile: dict[str, float], recent: pd.DataFrame) -> None:
        self._entity, self._payment, self._recent = entity, payment, recent
        self._short = {window: self._since(window_start(payment.time, window)) for window in ("5m", "1h", "1d")}
        self._latest = self._since(window_start(payment.time, "90d")).tail(LATEST_EVENTS)
        known = recent[recent["known_at"] < payment.time]
        self._known = known.sort_values("known_at", kind="stable")
        today = self._totals(self._since(profile["as_of"]), known[known["known_at"] >= profile["as_of"]])
        self._total = {
            name: np.float64(total + today.get(name.rpartition("_")[0], 0)) for name, total in profile.items()
        }
        known_genuine = self._total["genuine_count_90d"]
        self._usual = (
            self._total["genuine_amount_90d"] / known_genuine
            if known_genuine >= 5
            else self._total["amount_90d"] / self._total["count_90d"]
        )

    def _since(self, time: float) -> pd.DataFrame:
        return self._recent.iloc[self._recent["time"].searchsorted(time) :]

    @staticmethod
    def _totals(events: pd.DataFrame, outcomes: pd.DataFrame) -> dict[str, float]:
        totals = {}
        if len(events):
            log, angle = _log(events["amount"]), _angle(events["time"])
            totals |= {"count": len(events), "amount": events["amount"].sum(), "log": log.sum()}
            totals |= {"log_squared": log.dot(log), "sine": np.sin(angle).sum(), "cosine": np.cos(angle).sum()}
        if len(outcomes):
            frauds, lost = outcomes["label"].sum(), outcomes["label"].dot(outcomes["amount"])
            totals |= {"fraud_count": frauds, "genuine_count": len(outcomes) - frauds}
            totals |= {"fraud_amount": lost, "genuine_amount": outcomes["amount"].sum() - lost}
        return totals

    def velocity(self, features: Features) -> None:
        total, count = self._total, {window: len(events) for window, events in self._short.items()}
        daily = total["count_30d"] / 30
        hour = {"5m": count["5m"], "1h": count["1h"]}
        hour["hours_since"] = (self._payment.time - self._latest["time"].max()) / HOUR
        month = {"7d": total["count_7d"], "30d": total["count_30d"]}
        features.add(f"{self._entity}_hour", hour, count["1h"], daily / 24)
        features.add(
            f"{self._entity}_day", {"1d": count["1d"], "surge": count["1d"] / (daily + 0.5)}, count["1d"], daily
        )
        features.add(f"{self._entity}_month", month, month["30d"])

    def known_fraud(self, features: Features) -> None:
        total, now, values = self._total, self._payment.time, {}
        for window in PROFILED_WINDOWS:
            fraud, genuine = total[f"fraud_count_{window}"], total[f"genuine_count_{window}"]
            values |= {window: fraud, f"rate_{window}": fraud / (fraud + genuine + 0.1)}
        first = self._known["known_at"].searchsorted(window_start(now, "90d"))
        latest = self._known.iloc[max(first, len(self._known) - LATEST_OUTCOMES) :]
        times, is_fraud = latest["time"], latest["label"] == 1
        frauds, last_genuine = times[is_fraud], times[~is_fraud].max()
        streak = frauds if frauds.empty or np.isnan(last_genuine) else frauds[frauds > last_genuine]
        mean_amount = total["fraud_amount_30d"] / total["fraud_count_30d"]
        values |= {
            "streak": len(streak),
            "streak_days": (now - streak.min()) / DAY,
            "days_since_genuine": (now - last_genuine) / DAY,
            "days_since": (now - frauds.max()) / DAY,
            "mean_amount": mean_amount,
            "relative_amount": mean_amount / self._usual,
        }
        features.add(f"{self._entity}_fraud", values, values["30d"])

    def amount(self, features: Features) -> None:
        amount, count = self._payment.amount, self._total["count_90d"]
        mean_log = self._total["log_90d"] / count
        spread = np.sqrt(max(self._total["log_squared_90d"] / count - mean_log**2, 0) + 0.5 / count)
        values = {"ratio": amount / self._usual, "deviation": (_log(amount) - mean_log) / spread}
        values |= {"usual": self._usual, "spread": spread}
        features.add(f"{self._entity}_amount", values, np.nan if np.isnan(self._usual) else amount, self._usual)

    def usual_hours(self, features: Features) -> None:
        angle, count = _angle(self._payment.time), self._total["count_90d"]
        sine, cosine = self._total["sine_90d"] / count, self._total["cosine_90d"] / count
        match, regularity = sine * np.sin(angle) + cosine * np.cos(angle), np.hypot(sine, cosine)
        hours_off = np.arccos(np.clip(match / regularity, -1, 1)) * 12 / np.pi
        features.add("account_hours", {"match": match, "regularity": regularity}, hours_off)

    def novelty(self, features: Features, visits: int, first_visit: int | None) -> None:
        values = {
            "count": visits,
            "share": visits / (self._total["count_90d"] + 1),
            "days_known": (self._payment.time - first_visit) / DAY if first_visit else 0,
            "distinct_1d": self._short["1d"]["other"].nunique(),
        }
        features.add("counterparty_novelty", values, visits)

    def spending(self, features: Features) -> None:
        spent = {window: events["amount"].sum() if len(events) else 0 for window, events in self._short.items()}
        values = {"1d_total": spent["1d"], **{window: total / self._usual for window, total in spent.items()}}
        features.add("account_spending", values, spent["1d"], self._total["amount_30d"] / 30)
        ratio, days_ago = self._latest["amount"] / self._usual, (self._payment.time - self._latest["time"]) / DAY
        spikes = days_ago[ratio > _SPIKE]
        values = {"last": ratio.iloc[-1] if len(ratio) else np.nan, "days_since": spikes.min()}
        for days in (3, 14):
            values[f"{days}d"] = (spikes <= days).sum()
            values[f"peak_{days}d"] = np.fmax(ratio[days_ago <= days].max(), 0)
        features.add("account_spikes", values, values["14d"])

    def sharing(self, features: Features) -> None:
        values = {window: self._short[window]["other"].nunique() for window in ("1h", "1d")}
        features.add("counterparty_accounts", values, values["1d"])


def payment_features(payment: Payment, account: Past, counterparty: Past, visits: tuple[int, int | None]) -> Features:
    """`visits` counts the account's payments to the counterparty in 90 days, and gives the time of the first."""
    features, angle = Features(), _angle(payment.time)
    features.values |= {"amount": payment.amount, "hour_sine": np.sin(angle), "hour_cosine": np.cos(angle)}
    features.values["weekend"] = (payment.time // DAY + 3) % 7 >= 5
    features.quoted |= {"amount": (payment.amount, np.nan), "time_of_day": (payment.time % DAY // HOUR, np.nan)}
    for past in (account, counterparty):
        past.velocity(features)
        past.known_fraud(features)
        past.amount(features)
    account.usual_hours(features)
    account.novelty(features, *visits)
    account.spending(features)
    counterparty.sharing(features)
    return features


def _log(amount: pd.Series | float) -> pd.Series | float:
    return np.sign(amount) * np.log1p(abs(amount))


def _angle(time: pd.Series | int) -> pd.Series | float:
    return time % DAY * (2 * np.pi / DAY)
