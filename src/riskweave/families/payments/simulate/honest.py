"""Ordinary life, and the honest visits that look like fraud."""

import numpy as np
from numpy.random import Generator

from riskweave.families.payments.simulate import visits as v
from riskweave.families.payments.simulate.clock import DAY_S, HOUR_S, everyday_times
from riskweave.families.payments.simulate.visits import Visits, expand, usual
from riskweave.families.payments.simulate.world import World, popular, strangers


def plan(world: World, rng: Generator) -> list[Visits]:
    scenes = (_app_visits, _card_payments, _flash_sales, _new_landlords, _group_payments, _retries)
    return [scene(world, rng) for scene in scenes]


def _app_visits(world: World, rng: Generator) -> Visits:
    visits = usual(world, rng, everyday_times(rng, world.volume(18_000, at_least=50)))
    n = len(visits)
    return visits.change(rng.random(n) < 0.07, pattern=v.HURRIED, pace=rng.uniform(0.6, 0.85, n), gap_s=18)


def _card_payments(world: World, rng: Generator) -> Visits:
    visits = usual(world, rng, everyday_times(rng, world.volume(4_300, at_least=10)))
    n = len(visits)
    visits.change(np.isin(visits.pattern, (v.DESK, v.FAMILY_DEVICE)), pattern=v.ORDINARY)
    visits.change(in_app=False, kind=v.PURCHASE, payments=1, log_amount=world.log_amount[visits.account] - 0.5)
    # Fares, games and app stores: runs of small payments, as in card testing.
    visits.change(rng.random(n) < 0.08, payments=rng.integers(2, 6, n), log_amount=1.0, spread=0.6)
    return visits.change(rng.random(n) < 0.35, device=v.ANY)


def _flash_sales(world: World, rng: Generator) -> Visits:
    """A crowd at one merchant within minutes, fast, with many declines."""
    sales = 8
    sale, _ = expand(np.full(sales, world.volume(35, at_least=2)))
    n = len(sale)
    opens_s = (np.arange(sales) * 11 + rng.integers(1, 11, sales)) * DAY_S + rng.integers(9, 22, sales) * HOUR_S
    return usual(world, rng, opens_s[sale] + rng.exponential(400, n)).change(
        pattern=v.FLASH_SALE,
        kind=v.PURCHASE,
        payee=(world.accounts + rng.integers(0, world.merchants, sales))[sale],
        payments=rng.integers(1, 6, n),
        gap_s=12,
        pace=rng.uniform(0.65, 1, n),
        log_amount=rng.uniform(1, 4.5, sales)[sale],
        spread=0.3,
        decline_rate=0.25,
    )


def _new_landlords(world: World, rng: Generator) -> Visits:
    """A large transfer to a new payee, which then recurs monthly."""
    first_s = everyday_times(rng, world.volume(130, at_least=3))
    tenant = world.someone(rng, first_s)
    lease, month = expand(np.full(len(tenant), 3))
    return usual(world, rng, first_s[lease] + month * 30 * DAY_S, tenant[lease]).change(
        pattern=v.NEW_LANDLORD,
        kind=v.TRANSFER,
        payee=strangers(rng, len(tenant))[lease],
        payments=1,
        log_amount=rng.normal(6.3, 0.5, len(tenant))[lease],
        spread=0,
    )


def _group_payments(world: World, rng: Generator) -> Visits:
    """Friends pay an organiser, who soon passes the sum on, as a mule would."""
    begins_s = everyday_times(rng, world.volume(110, at_least=3))
    groups = len(begins_s)
    organiser = world.someone(rng, begins_s)
    members, log_share = rng.integers(1, 5, groups), rng.normal(4.2, 0.7, groups)
    group, _ = expand(members)
    paid_s = begins_s[group] + rng.uniform(0, HOUR_S, len(group))
    paid_in = usual(world, rng, paid_s, world.someone_else(rng, organiser[group], paid_s))
    paid_in.change(payee=organiser[group], log_amount=log_share[group])
    passed_on = usual(world, rng, begins_s + HOUR_S + 300 + rng.exponential(HOUR_S, groups), organiser)
    passed_on.change(payee=world.someone_else(rng, organiser, begins_s), log_amount=log_share + np.log(members))
    both = Visits.join([paid_in, passed_on])
    return both.change(pattern=v.GROUP_PAYMENT, kind=v.TRANSFER, payments=1, spread=0, decline_rate=0)


def _retries(world: World, rng: Generator) -> Visits:
    """One purchase, declined until the last attempt."""
    visits = usual(world, rng, everyday_times(rng, world.volume(300, at_least=3)))
    n = len(visits)
    return visits.change(
        pattern=v.RETRY,
        in_app=rng.random(n) < 0.6,
        kind=v.PURCHASE,
        payee=world.accounts + popular(rng, world.merchants, n),
        payments=rng.integers(2, 5, n),
        gap_s=20,
        log_amount=world.log_amount[visits.account] + rng.normal(0, 1.1, n),
        spread=0,
        decline_rate=1,
    )
