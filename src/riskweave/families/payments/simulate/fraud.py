"""The four frauds. Each tell appears in only some cases, so that none is enough alone.

The `at_least` volumes put 17 or more fraudulent payments in every tenth of the span, at any scale.
"""

import numpy as np
from numpy.random import Generator

from riskweave.families.payments.simulate import visits as v
from riskweave.families.payments.simulate.clock import HOUR_S, even_times
from riskweave.families.payments.simulate.visits import Visits, expand, running_total, usual
from riskweave.families.payments.simulate.world import World, strangers


def plan(world: World, rng: Generator) -> list[Visits]:
    return [scene(world, rng) for scene in (_takeovers, _coercions, _card_testing, _mule_chains)]


def _hand_to_attackers(visits: Visits, world: World, rng: Generator, remote: np.ndarray) -> None:
    """Another person's hands. Where not `remote`, they hold the owner's own phone, in the owner's town."""
    n = len(visits)
    attacker = rng.integers(0, world.attackers, n)
    visits.change(person=world.accounts + attacker)
    visits.change(remote, device=world.attacker_devices[attacker, rng.integers(0, 2, n)])
    visits.change(remote & (rng.random(n) < 0.3), device=strangers(rng, n))
    visits.change(remote & (rng.random(n) < 0.6), city=world.attacker_city[attacker])
    visits.change(remote, ip=np.where(rng.random(n) < 0.5, world.attacker_ip[attacker], strangers(rng, n)))
    visits.change(remote & (rng.random(n) < 0.2), network=v.VPN)


def _takeovers(world: World, rng: Generator) -> Visits:
    visits = usual(world, rng, even_times(rng, world.volume(16, at_least=3), sleepless=0.4))
    n = len(visits)
    _hand_to_attackers(visits, world, rng, remote=rng.random(n) < 0.7)
    visits.change(
        pattern=v.TAKEOVER,
        kind=rng.choice([v.PURCHASE, v.TRANSFER, v.TOP_UP], n, p=[0.42, 0.5, 0.08]),
        payments=rng.choice([1, 2, 3, 4], n, p=[0.45, 0.3, 0.17, 0.08]),
        novelty=0.85,
        log_amount=world.log_amount[visits.account] + rng.normal(0.8, 0.5, n),
        spread=0.6,
        decline_rate=0.08,
    )
    to_drop = (visits.kind == v.TRANSFER) & (rng.random(n) < 0.5)
    visits.change(to_drop, payee=rng.choice(world.drop_payees, n))
    # Some attackers look around first, and pay nothing.
    scouts = visits.take((rng.random(n) < 0.15) & (visits.start_s > world.opened_s[visits.account] + HOUR_S))
    scouts.change(payments=0, start_s=scouts.start_s - rng.uniform(600, HOUR_S, len(scouts)))
    return Visits.join([visits, scouts])


def _coercions(world: World, rng: Generator) -> Visits:
    """The owner's phone and hands, under instruction (section 4.6.1 of the paper)."""
    visits = usual(world, rng, even_times(rng, world.volume(13, at_least=3)))
    n = len(visits)
    visits.change(
        pattern=v.COERCION,
        person=visits.account,
        pace=rng.lognormal(np.log(0.68), 0.14, n),
        flat=rng.random(n) < 0.75,
        kind=v.TRANSFER,
        payee=np.where(rng.random(n) < 0.25, rng.choice(world.drop_payees, n), strangers(rng, n)),
        payments=1 + (rng.random(n) < 0.25),
        log_amount=world.log_amount[visits.account] + rng.normal(2.1, 0.7, n),
        spread=0.2,
    )
    network = rng.choice([v.WIFI, v.PUBLIC_WIFI, v.VPN], n, p=[0.3, 0.5, 0.2])
    return visits.change(rng.random(n) < 0.75, network=network, ip=strangers(rng, n))


def _card_testing(world: World, rng: Generator) -> Visits:
    """Bursts of small payments over many merchants, from a few devices that try many accounts."""
    visits = usual(world, rng, even_times(rng, world.volume(3, at_least=1), sleepless=0.4))
    n = len(visits)
    _hand_to_attackers(visits, world, rng, remote=np.full(n, True))
    rigs = world.attacker_devices[: world.volume(5, at_least=2), 0]
    visits.change(rng.random(n) < 0.7, device=rng.choice(rigs, n))
    visits.change(
        pattern=v.CARD_TESTING,
        in_app=rng.random(n) < 0.3,
        kind=v.PURCHASE,
        payments=rng.integers(5, 11, n),
        gap_s=rng.uniform(10, 70, n),
        novelty=0.95,
        log_amount=rng.normal(1.4, 0.6, n),
        spread=0.6,
        decline_rate=rng.uniform(0.25, 0.7, n),
    )
    return visits.change(~visits.in_app & (rng.random(n) < 0.2), device=v.ANY)


def _mule_chains(world: World, rng: Generator) -> Visits:
    """A victim pays the first mule; each mule keeps a cut and passes the rest on within the hour."""
    begins_s = even_times(rng, world.volume(6, at_least=2))
    chains, longest = len(begins_s), 5
    route = [world.someone(rng, begins_s)]
    for _ in range(longest):
        route.append(world.someone_else(rng, route[-1], begins_s, world.mule_weight))
    accounts = np.stack(route, axis=1)  # (chains, longest + 1)

    chain, hop = expand(rng.integers(3, longest + 1, chains))
    n = len(chain)
    wait_s = np.minimum(400 + rng.exponential(900, n), HOUR_S) * (hop > 0)
    cut = rng.uniform(0.01, 0.1, n) * (hop > 0)
    return usual(world, rng, begins_s[chain] + running_total(wait_s, hop), accounts[chain, hop]).change(
        pattern=v.MULE_CHAIN,
        kind=v.TRANSFER,
        payee=accounts[chain, hop + 1],
        payments=1,
        log_amount=rng.normal(5.2, 0.8, chains)[chain] - running_total(cut, hop),
        spread=0,
        decline_rate=0,
    )
