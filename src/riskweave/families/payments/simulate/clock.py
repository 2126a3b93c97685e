"""Simulated time, in seconds from the start of the span."""

from datetime import UTC, datetime

import numpy as np

START = datetime(2025, 1, 1, tzinfo=UTC)
HOUR_S = 3600
DAY_S = 24 * HOUR_S
DAYS = 90
SPAN_S = DAYS * DAY_S
LONGEST_VISIT_S = HOUR_S

_BY_HOUR = np.array([3, 2, 1, 1, 1, 2, 4, 8, 11, 12, 12, 13, 16, 15, 12, 12, 13, 16, 18, 18, 16, 13, 9, 5.0])
_BY_WEEKDAY = np.array([0.9, 0.9, 0.95, 1.0, 1.3, 1.25, 0.75])


def time_of_day(rng: np.random.Generator, count: int, sleepless: float = 0.0) -> np.ndarray:
    """Seconds from midnight. The `sleepless` share ignores the daily cycle."""
    weights = (1 - sleepless) * _BY_HOUR / _BY_HOUR.sum() + sleepless / 24
    return (rng.choice(24, count, p=weights) + rng.random(count)) * HOUR_S


def everyday_times(rng: np.random.Generator, count: int) -> np.ndarray:
    """Times that follow the daily and the weekly cycle."""
    weights = _BY_WEEKDAY[(np.arange(DAYS) + START.weekday()) % 7]
    return rng.choice(DAYS, count, p=weights / weights.sum()) * DAY_S + time_of_day(rng, count)


def even_times(rng: np.random.Generator, per_tenth: int, sleepless: float = 0.0) -> np.ndarray:
    """The same number of times in each tenth of the span, each with six hours of that tenth left."""
    count, tenth_s = 10 * per_tenth, SPAN_S // 10
    day = np.floor((np.arange(count) + rng.random(count)) * DAYS / count)
    times = day * DAY_S + time_of_day(rng, count, sleepless)
    return times - DAY_S * (times % tenth_s > tenth_s - 6 * HOUR_S)
