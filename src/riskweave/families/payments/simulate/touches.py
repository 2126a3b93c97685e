"""Touches on a 1080 by 2340 screen: the PIN, then swipes through the app."""

import numpy as np
import polars as pl

from riskweave.families.payments.simulate.visits import expand
from riskweave.families.payments.simulate.world import PIN_LENGTH, World

ACTIONS = ("down", "move", "up")
DOWN, MOVE, UP = range(3)
SCREENS = ("pin", "home", "history", "pay")
PIN_BEGINS_S = 1.5
_SWIPES_BEGIN_S = 13
_SWIPE_POINTS = 5
_KEYS_PX = np.array([(540, 2050), *((240 + 300 * (k % 3), 1330 + 240 * (k // 3)) for k in range(9))])


def touches(sessions: pl.DataFrame, world: World, rng: np.random.Generator) -> pl.DataFrame:
    points = pl.concat([_pin_taps(sessions, world, rng), _swipes(sessions, world, rng)])
    row, n, count = points["row"].to_numpy(), len(points), len(sessions)
    person, device = sessions["person"].to_numpy(), sessions["device"].to_numpy()
    # Each screen reads pressure a little differently, so a new phone shifts its owner's profile.
    gain = 0.92 + 0.16 * (device % 101) / 100
    pressure = world.hands.pressure[person] * gain + rng.normal(0, 0.035, count)
    size = world.hands.size[person] * rng.lognormal(0, 0.07, count)
    lifting = np.where(points["action"].to_numpy() == UP, 0.8, 1.0)
    return points.select(
        "action",
        "screen",
        visit=sessions["visit"].gather(row),
        time_s=pl.col("after_s") + sessions["start_s"].gather(row),
        x=pl.col("x").clip(0, 1079).round(1),
        y=pl.col("y").clip(0, 2339).round(1),
        pressure=pl.Series(np.clip(pressure[row] * lifting + rng.normal(0, 0.05, n), 0.02, 1).round(3)),
        size=pl.Series((size[row] * rng.lognormal(0, 0.1, n)).round(3)),
    )


def _pin_taps(sessions: pl.DataFrame, world: World, rng: np.random.Generator) -> pl.DataFrame:
    hands, person, pace = world.hands, sessions["person"].to_numpy(), sessions["pace"].to_numpy()[:, None]
    shape = (len(sessions), PIN_LENGTH)
    gap_s = hands.tap_gap_s[person] * hands.rhythm[person] * pace * rng.lognormal(0, 0.16, shape)
    gap_s = np.clip(gap_s + (rng.random(shape) < 0.02) * rng.exponential(0.5, shape), 0.06, 1.5)
    down_s = PIN_BEGINS_S + np.cumsum(gap_s, axis=1) - gap_s
    hold_s = hands.hold_s[person, None] * np.sqrt(pace) * rng.lognormal(0, 0.15, shape)
    up_s = down_s + np.minimum(hold_s, 0.9 * gap_s)

    aim = _KEYS_PX[world.pin[sessions["account"].to_numpy()]] + hands.offset_px[person, None]
    down = aim + rng.normal(0, 9, (len(sessions), 1, 2)) + rng.normal(0, 18, (*shape, 2))
    xy = np.stack([down, down + rng.normal(0, 2, down.shape)], axis=2).reshape(-1, 2)
    return pl.DataFrame(
        {
            "row": np.repeat(np.arange(len(sessions)), 2 * PIN_LENGTH),
            "after_s": np.stack([down_s, up_s], axis=2).ravel(),
            "action": np.tile([DOWN, UP], down_s.size),
            "screen": np.zeros(len(xy), dtype=np.int64),
            "x": xy[:, 0],
            "y": xy[:, 1],
        }
    )


def _swipes(sessions: pl.DataFrame, world: World, rng: np.random.Generator) -> pl.DataFrame:
    counts = rng.integers(2, 6, len(sessions))
    row, place = expand(counts)
    hands, person, n = world.hands, sessions["person"].to_numpy()[row], len(row)

    # Each swipe has its own slot of the session, so that no two overlap.
    slot_s = (((sessions["end_s"] - sessions["start_s"]).to_numpy() - _SWIPES_BEGIN_S) / counts)[row]
    begins_s = _SWIPES_BEGIN_S + (place + rng.uniform(0, 0.5, n)) * slot_s
    lasts_s = hands.swipe_s[person] * sessions["pace"].to_numpy()[row] * rng.lognormal(0, 0.2, n)
    length_px = hands.swipe_px[person] * rng.lognormal(0, 0.2, n)
    arc_px = hands.arc_px[person] + rng.normal(0, 20, n)

    progress = np.linspace(0, 1, _SWIPE_POINTS)
    eased = progress**2 * (3 - 2 * progress)
    x = rng.normal(hands.swipe_x_px[person], 55)[:, None] + np.outer(arc_px, np.sin(0.75 * np.pi * eased))
    y = rng.normal(1750, 120, (n, 1)) - np.outer(length_px, eased)
    return pl.DataFrame(
        {
            "row": np.repeat(row, _SWIPE_POINTS),
            "after_s": (begins_s[:, None] + np.outer(np.minimum(lasts_s, 1), progress)).ravel(),
            "action": np.tile([DOWN, *[MOVE] * (_SWIPE_POINTS - 2), UP], n),
            "screen": np.repeat(np.where(place == 0, 1, rng.integers(1, len(SCREENS), n)), _SWIPE_POINTS),
            "x": (x + rng.normal(0, 3, x.shape)).ravel(),
            "y": (y + rng.normal(0, 3, y.shape)).ravel(),
        }
    )
