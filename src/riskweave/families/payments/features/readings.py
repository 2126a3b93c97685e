"""Sessions' touches and motion, cut at a decision time and put on the encoders' grids."""

from dataclasses import dataclass

import numpy as np

from riskweave.families.payments import sensing
from riskweave.families.payments.schema import Schema
from riskweave.features.ledger import Ledger, changes, table
from riskweave.features.profiles import History
from riskweave.features.sightings import hashed
from riskweave.tables.rows import Rows, numbered, positions

_ACTIONS = {"down": sensing.DOWN, "move": sensing.MOVE, "up": sensing.UP}
_SENSORS = {"accelerometer": 0, "gyroscope": 1}

TOUCH_TRAITS = ("hold", "pace", "pressure", "finger_size")
MOTION_TRAITS = ("tilt", "shake", "rotation")


@dataclass(frozen=True)
class Sequences:
    """A modality that the model does not read is one masked step."""

    strokes: np.ndarray
    motion: np.ndarray

    def take(self, index: np.ndarray) -> "Sequences":
        return Sequences(self.strokes[index], self.motion[index])

    @property
    def touched(self) -> np.ndarray:
        return ~np.isnan(self.strokes[:, -1, 0])

    @property
    def moved(self) -> np.ndarray:
        return ~np.isnan(self.motion[:, -1]).all(axis=1)

    def traits(self) -> np.ndarray:
        """Plain figures that a reason can quote, in the order of TOUCH_TRAITS and MOTION_TRAITS."""
        column = sensing.STROKE_COLUMNS.index
        hold, gap = (_mean(np.log1p(self.strokes[:, :, column(name)].clip(0))) for name in ("hold_ms", "gap_ms"))
        pressure, size = (_mean(self.strokes[:, :, column(name)]) for name in ("mean_pressure", "mean_size"))
        acceleration, rotation = self.motion[:, :, :3], self.motion[:, :, 3:]
        gravity = _mean(acceleration)
        tilt = np.degrees(np.arctan2(np.hypot(gravity[:, 0], gravity[:, 1]), np.abs(gravity[:, 2])))
        shake = _mean(np.linalg.norm(acceleration - gravity[:, None], axis=2))
        turning = _mean(np.linalg.norm(rotation, axis=2))
        return np.stack([np.expm1(hold), np.expm1(gap), pressure, size, tilt, shake, turning], axis=1)


def _mean(steps: np.ndarray) -> np.ndarray:
    seen = ~np.isnan(steps)
    count = seen.sum(axis=1)
    return np.where(seen, steps, 0).sum(axis=1, dtype=np.float64) / np.where(count, count, np.nan)


def sequences(history: History, sessions: np.ndarray, until: np.ndarray, schema: Schema) -> Sequences:
    """What each session (or None) had recorded by its `until`."""
    known = numbered(sessions)
    queries = table(positions(sessions, known), until, np.ones(len(until), int))

    touches = history.rows("touches", "session", list(known) if schema.strokes else [])
    action, screen = positions(touches["action"], _ACTIONS), hashed(touches["screen"])
    touch = np.stack([touches[name] for name in ("x", "y", "pressure", "size")], axis=1)
    order, ranges = _cut(touches, known, queries, action, screen, *touch.T)
    strokes = sensing.strokes(
        touches["time"][order], action[order], screen[order], touch[order], ranges, schema.strokes or 1
    )

    motion = history.rows("motion", "session", list(known) if schema.motion_steps else [])
    sensor, axes = positions(motion["sensor"], _SENSORS), np.stack([motion[axis] for axis in "xyz"], axis=1)
    order, ranges = _cut(motion, known, queries, sensor, *axes.T)
    grid = sensing.motion_grid(
        motion["time"][order],
        sensor[order],
        axes[order],
        ranges,
        schema.motion_steps or 1,
        schema.motion_step_us,
    )
    return Sequences(strokes, grid)


def _cut(
    readings: Rows, known: dict[str, int], queries: np.ndarray, *content: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """An order of the readings that does not depend on how they came, and each query's range in it."""
    session, time = positions(readings["session"], known), readings["time"]
    order = np.lexsort((content[0], time, session))
    if not changes(session[order], time[order], content[0][order]).all():
        order = np.lexsort((*content[::-1], time, session))
    span = Ledger(table(session[order], time[order], np.zeros(len(order), int)), ordered=True).locate(queries)
    return order, table(span.start("90d"), span.end)
