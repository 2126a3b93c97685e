"""Accelerometer (m/s²) and gyroscope (rad/s) readings, sampled irregularly around the PIN entry."""

import numpy as np
import polars as pl

from riskweave.families.payments.simulate.touches import PIN_BEGINS_S
from riskweave.families.payments.simulate.visits import expand, running_total
from riskweave.families.payments.simulate.world import World

SENSORS = ("accelerometer", "gyroscope")
ACCELEROMETER, GYROSCOPE = range(2)
GRAVITY_MS2 = 9.81


def motion(sessions: pl.DataFrame, world: World, rng: np.random.Generator) -> pl.DataFrame:
    """One device in eight reports no motion, and another one in eight has no gyroscope."""
    sessions = sessions.filter(pl.col("device") % 8 != 0)
    hands, n = world.hands, len(sessions)
    person, flat = sessions["person"].to_numpy(), sessions["flat"].to_numpy()

    pitch = np.where(flat, rng.normal(0, 0.025, n), rng.normal(hands.pitch_rad[person], 0.11))
    roll = np.where(flat, rng.normal(0, 0.025, n), rng.normal(hands.roll_rad[person], 0.08))
    down = np.stack([np.cos(pitch) * np.sin(roll), np.sin(pitch), np.cos(pitch) * np.cos(roll)], axis=1)
    walking = np.where(rng.random(n) < 0.1, 3.0, 1.0)
    shake = np.where(flat, 0.02, hands.tremor_ms2[person] * walking) * rng.lognormal(0, 0.2, n)

    def readings(sensor: int, counts: np.ndarray, at_rest: np.ndarray, unit: float) -> pl.DataFrame:
        row, place = expand(counts)
        shape = (len(row), 3)
        after_s = running_total(np.clip(rng.gamma(3, 1 / counts[row]), 0.01, 0.6), place)
        phase = 2 * np.pi * ((hands.tremor_hz[person[row]] * after_s)[:, None] + rng.random((n, 3))[row])
        tremor = shake[row, None] * (np.sin(phase) + rng.normal(0, 0.5, shape))
        spikes = (rng.random((len(row), 1)) < 0.008) * rng.normal(0, 5, shape)
        xyz = (at_rest[row] + unit * (tremor + spikes)).round(4)
        return pl.DataFrame(
            {
                "visit": sessions["visit"].gather(row),
                "time_s": sessions["start_s"].to_numpy()[row] + PIN_BEGINS_S - 0.5 + after_s,
                "sensor": np.full(len(row), sensor),
                **dict(zip("xyz", xyz.T, strict=True)),
            }
        )

    has_gyroscope = sessions["device"].to_numpy() % 8 != 1
    return pl.concat(
        [
            readings(ACCELEROMETER, rng.integers(18, 29, n), GRAVITY_MS2 * down, unit=1.0),
            readings(GYROSCOPE, rng.integers(12, 21, n) * has_gyroscope, np.zeros((n, 3)), unit=0.4),
        ]
    )
