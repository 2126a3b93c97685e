"""Changes to the last 30% of the span."""

import numpy as np
import polars as pl

from riskweave.families.payments.simulate import visits as v
from riskweave.families.payments.simulate.clock import SPAN_S
from riskweave.families.payments.simulate.tables import Events
from riskweave.families.payments.simulate.world import World

DRIFTS = {
    "amounts": "Inflation: every amount is 2.5 times as large.",
    "behaviour": "An app update moves the keypad, and reports pressure and size on another scale.",
    "new_fraud": "Fraud drops its old tells, and makes everyday-sized top-ups from the owner's own phone.",
    "missing_motion": "The motion feed breaks: no more readings arrive.",
}
BEGINS_S = SPAN_S * 7 // 10


def change_habits(visits: v.Visits, world: World, rng: np.random.Generator) -> None:
    """Rewrite the planned frauds for `new_fraud`. Mule chains carry on as before."""
    owner = v.usual(world, rng, visits.start_s, visits.account)
    visits.change(
        np.isin(visits.pattern, (v.TAKEOVER, v.COERCION, v.CARD_TESTING)),
        device=owner.device,
        city=owner.city,
        network=owner.network,
        ip=owner.ip,
        pace=owner.pace,
        flat=owner.flat,
        kind=v.TOP_UP,
        payee=world.accounts + world.merchants - rng.integers(1, 6, len(visits)),
        gap_s=120,
        log_amount=world.log_amount[visits.account],
        spread=0.4,
        decline_rate=owner.decline_rate,
    )


def distort(events: Events, drift: str | None) -> Events:
    """Apply a drift that changes how events are recorded."""
    late = pl.col("time_s") >= BEGINS_S

    def shifted(name: str, times: float, plus: float, decimals: int) -> pl.Expr:
        return pl.when(late).then((pl.col(name) * times + plus).round(decimals)).otherwise(pl.col(name))

    if drift == "amounts":
        return events._replace(payments=events.payments.with_columns(shifted("amount", 2.5, 0, 2)))
    if drift == "behaviour":
        update = shifted("y", 0.85, 60, 1), shifted("pressure", 0.65, 0, 3), shifted("size", 1.5, 0, 3)
        return events._replace(touches=events.touches.with_columns(update))
    if drift == "missing_motion":
        return events._replace(motion=events.motion.filter(~late))
    return events
