"""The time windows of all features.

A window starts on a bucket boundary, so it reaches back by up to one bucket more than its name
says. That is what lets a profile hold one total for a bucket and still give the exact answer.
"""

import numpy as np

SECOND = 1_000_000
MINUTE, HOUR, DAY = 60 * SECOND, 3_600 * SECOND, 86_400 * SECOND

# Each bucket size divides the next.
WINDOWS = {
    "5m": (5 * MINUTE, 10 * SECOND),
    "1h": (HOUR, MINUTE),
    "1d": (DAY, HOUR),
    "7d": (7 * DAY, DAY),
    "30d": (30 * DAY, DAY),
    "90d": (90 * DAY, 7 * DAY),
}
NAMES = tuple(WINDOWS)
SPANS, BUCKETS = np.array(list(WINDOWS.values()), np.int64).T.copy()


def starts(times: np.ndarray) -> np.ndarray:
    """Where each window starts for each time: (times, windows)."""
    return (times[:, None] - SPANS) // BUCKETS * BUCKETS
