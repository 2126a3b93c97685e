"""Turns planned visits into payments, which settle when each visit ends."""

import numpy as np
import polars as pl

from riskweave.families.payments.simulate import visits as v
from riskweave.families.payments.simulate.clock import DAY_S
from riskweave.families.payments.simulate.visits import Visits, expand, running_total
from riskweave.families.payments.simulate.world import World, popular, strangers

METHODS = ("card", "wallet", "bank")
CARD, WALLET, BANK = range(3)
SIGN_IN_S = 20  # no payment comes sooner, which leaves room for the slowest PIN


def ledger(visits: Visits, world: World, rng: np.random.Generator) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The visits, with their ends and label delays, and their payments."""
    visit, place = expand(visits.payments)
    of, n = visits.take(visit), len(visit)

    ready_s = visits.start_s + SIGN_IN_S + np.minimum(rng.lognormal(2.8, 0.7, len(visits)) * visits.pace, 240)
    gap_s = np.clip(of.gap_s * rng.lognormal(0, 0.6, n), 2, 240) * (place > 0)
    end_s = ready_s + np.bincount(visit, gap_s, len(visits)) + rng.uniform(4, 40, len(visits))

    amount = np.exp(of.log_amount + of.spread * rng.normal(size=n))
    is_round = np.isin(of.kind, (v.TRANSFER, v.TOP_UP)) & (amount > 20) & (rng.random(n) < 0.4)
    is_round &= of.pattern != v.NEW_LANDLORD
    last_attempt = (of.pattern == v.RETRY) & (place == of.payments - 1)
    habit = np.where(np.isin(of.kind, (v.TRANSFER, v.BILL)), BANK, CARD)
    payments = pl.DataFrame(
        {
            "visit": visit,
            "time_s": ready_s[visit] + running_total(gap_s, place),
            "amount": np.where(is_round, 5 * np.floor(amount / 5), np.maximum(amount, 0.3).round(2)),
            "payee": _payees(of, world, rng),
            "method": np.where(of.in_app & (rng.random(len(visits)) < 0.3)[visit], WALLET, habit),
            "declined": (rng.random(n) < of.decline_rate) & ~last_attempt,
        }
    )
    # One law for both classes: the labels known at any moment are then a fair sample of their period.
    delay_s = np.clip(rng.lognormal(np.log(4), 0.7, len(visits)), 1, 30) * DAY_S
    played = {"visit": np.arange(len(visits)), **vars(visits), "end_s": end_s, "label_delay_s": delay_s}
    return pl.DataFrame(played), payments


def _payees(of: Visits, world: World, rng: np.random.Generator) -> np.ndarray:
    n = len(of)

    def one_of(usual: np.ndarray) -> np.ndarray:
        return usual[of.account, popular(rng, usual.shape[1], n)]

    novel, transfer = rng.random(n) < of.novelty, of.kind == v.TRANSFER
    anyone = np.where(rng.random(n) < 0.5, world.someone_else(rng, of.account, of.start_s), strangers(rng, n))
    return np.select(
        [of.payee != v.ANY, transfer & novel, transfer, novel, of.kind == v.PURCHASE],
        [
            of.payee,
            anyone,
            one_of(world.friends),
            world.accounts + popular(rng, world.merchants, n),
            one_of(world.shops),
        ],
        one_of(world.billers),
    )
