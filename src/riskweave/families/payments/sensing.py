"""Raw touches and motion, as the fixed-size sequences that the encoders read (paper 3.2).

Each sequence is built from one range of readings, which the caller has cut at the decision time.
What was not observed is NaN, which the network turns into a mask (Eq. 2).
"""

import numpy as np
from numba import njit

STROKE_COLUMNS = (
    *("hold_ms", "gap_ms", "first_move_ms", "last_move_ms", "peak_pressure_ms"),
    *("x", "y", "shift_x", "shift_y", "path", "reach", "moves", "new_screen"),
    *("first_pressure", "last_pressure", "mean_pressure", "peak_pressure"),
    *("first_size", "last_size", "mean_size", "peak_size"),
)
STROKE_WIDTH = len(STROKE_COLUMNS)
TIMING_COLUMNS = 5  # the leading columns, which jitter moves (Eq. 9)
MOTION_WIDTH = 6  # accelerometer x, y, z, then gyroscope x, y, z
DOWN, MOVE, UP = 0, 1, 2

_ROBUST_LIMIT = 9.0  # median absolute deviations, about six standard deviations (Eq. 4)
_LOCAL_LIMIT = 3.0  # standard deviations of the neighbours (Eq. 3)
_NEIGHBOURS = 3  # K of Eq. 5


@njit(cache=True)
def _describe(values: np.ndarray, out: np.ndarray) -> int:
    """Write first, last, mean and peak of the values that are present; return where the peak is."""
    total, count, peak = 0.0, 0, -1
    for at in range(len(values)):
        if not np.isnan(values[at]):
            if count == 0:
                out[0] = values[at]
            if peak < 0 or values[at] > values[peak]:
                peak = at
            out[1] = values[at]
            total += values[at]
            count += 1
    if count:
        out[2], out[3] = total / count, values[peak]
    return peak


@njit(cache=True)
def strokes(
    time: np.ndarray,
    action: np.ndarray,
    screen: np.ndarray,
    touch: np.ndarray,
    ranges: np.ndarray,
    length: int,
) -> np.ndarray:
    """The latest `length` strokes of each range, newest last: (ranges, length, STROKE_WIDTH).

    A stroke runs from one `down` to the next. `touch` holds x, y, pressure and size.
    """
    out = np.full((len(ranges), length, STROKE_WIDTH), np.nan, np.float32)
    for row in range(len(ranges)):
        low, end = ranges[row, 0], ranges[row, 1]
        for slot in range(length - 1, -1, -1):
            if end <= low:
                break
            first, last = end - 1, end - 1
            while first > low and action[first] != DOWN:
                first -= 1
            stroke = out[row, slot]
            stroke[0] = (time[last] - time[first]) / 1e3
            if first > low:
                stroke[1] = (time[first] - time[first - 1]) / 1e3
                stroke[10] = np.hypot(touch[first, 0] - touch[first - 1, 0], touch[first, 1] - touch[first - 1, 1])
                stroke[12] = screen[first] != screen[first - 1]
            if last > first:
                stroke[2] = (time[first + 1] - time[first]) / 1e3
                stroke[3] = (time[last] - time[last - 1]) / 1e3
            path = 0.0
            for at in range(first, last):
                path += np.hypot(touch[at + 1, 0] - touch[at, 0], touch[at + 1, 1] - touch[at, 1])
            stroke[5], stroke[6] = touch[first, 0], touch[first, 1]
            stroke[7], stroke[8] = touch[last, 0] - touch[first, 0], touch[last, 1] - touch[first, 1]
            stroke[9], stroke[11] = path, max(last - first - 1, 0)
            peak = _describe(touch[first:end, 2], stroke[13:17])
            _describe(touch[first:end, 3], stroke[17:21])
            if peak >= 0:
                stroke[4] = (time[first + peak] - time[first]) / 1e3
            end = first
    return out


@njit(cache=True)
def denoise(values: np.ndarray) -> np.ndarray:
    """Replace each spike by the mean of its neighbours (Eq. 3 to 5).

    A spike is far from the window's median and from its own neighbours too. A real change of
    posture is only the former, and stays.
    """
    out = values.copy()
    count = len(values)
    if count <= _NEIGHBOURS:
        return out
    deviation = np.abs(values - np.sort(values)[count // 2])
    spread = np.sort(deviation)[count // 2] + 1e-6
    for at in range(count):
        if deviation[at] > _ROBUST_LIMIT * spread:
            total, squares, seen = 0.0, 0.0, 0
            for other in range(max(at - _NEIGHBOURS, 0), min(at + _NEIGHBOURS + 1, count)):
                if other != at:
                    total += values[other]
                    squares += values[other] ** 2
                    seen += 1
            mean = total / seen
            if abs(values[at] - mean) > _LOCAL_LIMIT * np.sqrt(max(squares / seen - mean**2, 0.0)):
                out[at] = mean
    return out


@njit(cache=True)
def motion_grid(
    time: np.ndarray, sensor: np.ndarray, axes: np.ndarray, ranges: np.ndarray, length: int, step_us: int
) -> np.ndarray:
    """Both sensors on one grid that ends at each range's last reading: (ranges, length, MOTION_WIDTH).

    Values are interpolated linearly (Eq. 1). A grid point with no reading within one step is masked.
    """
    out = np.full((len(ranges), length, MOTION_WIDTH), np.nan, np.float32)
    for row in range(len(ranges)):
        low, end = ranges[row, 0], ranges[row, 1]
        if end <= low:
            continue
        origin = time[end - 1] - (length - 1) * step_us
        low += np.searchsorted(time[low:end], origin - step_us)
        for kind in range(2):
            chosen = low + np.flatnonzero(sensor[low:end] == kind)
            if len(chosen) == 0:
                continue
            for axis in range(3):
                values = denoise(axes[:, axis][chosen])
                after = 0
                for slot in range(length):
                    point = origin + slot * step_us
                    while after < len(chosen) - 1 and time[chosen[after]] < point:
                        after += 1
                    before = max(after - 1, 0)
                    left, right = time[chosen[before]], time[chosen[after]]
                    if min(abs(point - left), abs(right - point)) <= step_us:
                        share = min(max((point - left) / max(right - left, 1), 0.0), 1.0)
                        value = values[before] + share * (values[after] - values[before])
                        out[row, slot, 3 * kind + axis] = value
    return out
