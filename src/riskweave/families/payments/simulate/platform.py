"""Plans every visit, plays the plan out, and returns the tables."""

import numpy as np
import polars as pl

from riskweave.errors import InvalidInput
from riskweave.families.payments.simulate import drifts, fraud, honest, tables
from riskweave.families.payments.simulate.clock import LONGEST_VISIT_S, SPAN_S
from riskweave.families.payments.simulate.ledger import ledger
from riskweave.families.payments.simulate.motion import motion
from riskweave.families.payments.simulate.touches import touches
from riskweave.families.payments.simulate.visits import Visits
from riskweave.families.payments.simulate.world import World
from riskweave.tables.dataset import Dataset

MAX_SCALE = 1000


def simulate(seed: int = 0, scale: float = 1.0, drift: str | None = None) -> Dataset:
    """Ninety days of about `600 * scale` accounts. A drift changes only the last 30% of them."""
    if seed < 0:
        raise InvalidInput(f"seed {seed} is negative. Use a whole number from 0 up.")
    if not 0 < scale <= MAX_SCALE:
        raise InvalidInput(f"scale {scale} must be above 0 and at most {MAX_SCALE}. Scale 1 is 600 accounts.")
    if drift is not None and drift not in drifts.DRIFTS:
        raise InvalidInput(f'payments has no drift "{drift}". Choose one of: {", ".join(drifts.DRIFTS)}.')

    planning, early_rng, late_rng, drift_rng = np.random.default_rng(seed).spawn(4)
    world = World(planning, scale)
    plan = Visits.join([*honest.plan(world, planning), *fraud.plan(world, planning)])
    plan = plan.take(plan.start_s < SPAN_S - LONGEST_VISIT_S)

    # The two periods draw from separate streams, so that changing the late plan moves no early row. The
    # margin lets every session that is open when the drift begins end, and take its id, before any changes.
    is_late = plan.start_s >= drifts.BEGINS_S + LONGEST_VISIT_S
    early, late = plan.take(~is_late), plan.take(is_late)
    if drift == "new_fraud":
        drifts.change_habits(late, world, drift_rng)
    periods = _play(early, world, early_rng, 0), _play(late, world, late_rng, len(early))

    events = tables.Events(*(pl.concat(parts) for parts in zip(*periods, strict=True)))
    return Dataset(tables.frames(drifts.distort(events, drift), world, seed))


def _play(visits: Visits, world: World, rng: np.random.Generator, first_visit: int) -> tables.Events:
    played, payments = ledger(visits, world, rng)
    sessions = played.filter("in_app")
    events = played, payments, touches(sessions, world, rng), motion(sessions, world, rng)
    return tables.Events(*(frame.with_columns(pl.col("visit") + first_visit) for frame in events))
