"""Simulated time, in whole seconds from the start of the span."""

from datetime import UTC, datetime
from itertools import accumulate
from math import log
from random import Random

START = datetime(2025, 1, 1, tzinfo=UTC)
MINUTE_S = 60
HOUR_S = 3600
DAY_S = 24 * HOUR_S
DAYS = 60
SPAN_S = DAYS * DAY_S

_BY_HOUR = list(accumulate([4, 2, 1, 1, 1, 2, 4, 7, 10, 13, 13, 12, 14, 13, 12, 12, 11, 12, 14, 16, 17, 16, 12, 7]))


def waking_time(rng: Random, day: int, zone_h: int) -> int:
    """A time on that day, following the daily cycle of a zone `zone_h` hours ahead of UTC."""
    hour = (rng.choices(range(24), cum_weights=_BY_HOUR)[0] - zone_h) % 24
    return day * DAY_S + hour * HOUR_S + rng.randrange(HOUR_S)


def lag(rng: Random, median_s: float, spread: float = 1.0) -> int:
    """A log-normal delay of at least a second."""
    return 1 + int(rng.lognormvariate(log(median_s), spread))


def starting_days(per_tenth: float) -> list[int]:
    """Evenly spread days, the same number in each tenth of the span, and at least one."""
    count = 10 * max(1, round(per_tenth))
    return [slot * DAYS // count for slot in range(count)]
