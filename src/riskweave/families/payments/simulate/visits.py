"""The plan: one row per visit, which is a session in the app or a run of card payments outside it.

Every pattern, honest or not, starts as the owner's usual visit and changes a few columns. Whatever it
leaves alone is drawn as for anyone else, and so cannot give the label away.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from riskweave.families.payments.simulate.clock import DAY_S
from riskweave.families.payments.simulate.world import World, strangers

PATTERNS = (
    *("takeover", "coercion", "card_testing", "mule_chain"),
    *("ordinary", "whale", "flash_sale", "travel", "new_phone", "desk", "hurried", "family_device"),
    *("new_landlord", "group_payment", "retry"),
)
TAKEOVER, COERCION, CARD_TESTING, MULE_CHAIN = FRAUDS = range(4)
ORDINARY, WHALE, FLASH_SALE, TRAVEL, NEW_PHONE, DESK, HURRIED, FAMILY_DEVICE = range(4, 12)
NEW_LANDLORD, GROUP_PAYMENT, RETRY = range(12, 15)

KINDS = ("purchase", "transfer", "bill", "top_up")
PURCHASE, TRANSFER, BILL, TOP_UP = range(4)
NETWORKS = ("wifi", "cellular", "public_wifi", "vpn")
WIFI, CELLULAR, PUBLIC_WIFI, VPN = range(4)
ANY = -1


@dataclass
class Visits:
    start_s: np.ndarray
    account: np.ndarray
    pattern: np.ndarray
    in_app: np.ndarray
    person: np.ndarray  # whose hands
    pace: np.ndarray  # multiplies every duration; below 1 is faster
    flat: np.ndarray  # the phone lies on a table
    device: np.ndarray
    city: np.ndarray
    network: np.ndarray
    ip: np.ndarray
    payments: np.ndarray
    gap_s: np.ndarray  # the median time between payments
    kind: np.ndarray
    payee: np.ndarray  # ANY draws one for each payment
    novelty: np.ndarray  # the chance that a drawn payee is not one of the account's usual ones
    log_amount: np.ndarray
    spread: np.ndarray  # of the log amount
    decline_rate: np.ndarray

    def __len__(self) -> int:
        return len(self.start_s)

    def change(self, where: np.ndarray | bool = True, /, **columns: np.ndarray | float) -> Self:
        """Overwrite columns, in place, in the rows of a mask."""
        for name, values in columns.items():
            np.copyto(getattr(self, name), values, where=where)
        return self

    def take(self, rows: np.ndarray) -> "Visits":
        return Visits(**{name: column[rows] for name, column in vars(self).items()})

    @staticmethod
    def join(parts: list["Visits"]) -> "Visits":
        names = vars(parts[0])
        return Visits(**{name: np.concatenate([getattr(part, name) for part in parts]) for name in names})


def expand(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For `counts[i]` children of each parent `i`: every child's parent, and its place among siblings."""
    parent = np.repeat(np.arange(len(counts)), counts)
    return parent, np.arange(len(parent)) - (np.cumsum(counts) - counts)[parent]


def running_total(values: np.ndarray, place: np.ndarray) -> np.ndarray:
    """The cumulative sum, restarting wherever `place` is 0."""
    total = np.cumsum(values)
    return total - (total - values)[np.arange(len(values)) - place]


def usual(world: World, rng: np.random.Generator, start_s: np.ndarray, account: np.ndarray | None = None) -> Visits:
    """What each account's owner would do at that time, wherever they are and whichever phone they have."""
    account = world.someone(rng, start_s) if account is None else account
    n = len(account)
    kind = rng.choice(len(KINDS), n, p=[0.52, 0.31, 0.12, 0.05])
    visits = Visits(
        start_s=start_s.copy(),
        account=account.copy(),
        pattern=np.where(world.whale[account], WHALE, ORDINARY),
        in_app=np.full(n, True),
        person=account.copy(),
        pace=rng.lognormal(0, 0.11, n),
        flat=rng.random(n) < world.desk_share[account],
        device=world.phone[account],
        city=world.city[account],
        network=np.full(n, WIFI),
        ip=np.where(rng.random(n) < 0.8, world.home_ip[account], world.work_ip[account]),
        payments=rng.choice(5, n, p=[0.14, 0.62, 0.16, 0.06, 0.02]),
        gap_s=np.full(n, 35.0),
        kind=kind,
        payee=np.full(n, ANY),
        novelty=np.full(n, 0.2),
        log_amount=world.log_amount[account] + np.array([-0.2, 0.5, 0.6, -0.4])[kind],
        spread=np.full(n, 0.9),
        decline_rate=np.full(n, 0.025),
    )
    visits.change(visits.flat, pattern=DESK)
    _place(visits, world, rng)
    _equip(visits, world, rng)
    return visits


def _place(visits: Visits, world: World, rng: np.random.Generator) -> None:
    n, account, time_s = len(visits), visits.account, visits.start_s
    away = (world.trip_start_s[account] <= time_s) & (time_s < world.trip_end_s[account])
    visits.change(away, pattern=TRAVEL, city=world.trip_city[account], ip=world.trip_ip[account], novelty=0.7)
    carrier_ip = world.carrier_ips[(2 * account + rng.integers(0, 5, n)) % len(world.carrier_ips)]
    visits.change(rng.random(n) > world.wifi_share[account], network=CELLULAR, ip=carrier_ip)
    visits.change(rng.random(n) < np.where(away, 0.3, 0.06), network=PUBLIC_WIFI, ip=strangers(rng, n))
    visits.change(rng.random(n) < world.vpn_share[account], network=VPN, ip=strangers(rng, n))


def _equip(visits: Visits, world: World, rng: np.random.Generator) -> None:
    n, account = len(visits), visits.account
    phone_age_s = visits.start_s - world.phone_changed_s[account]
    visits.change(phone_age_s >= 0, device=world.next_phone[account])
    visits.change((phone_age_s >= 0) & (phone_age_s < 5 * DAY_S), pattern=NEW_PHONE)
    visits.change(rng.random(n) < 0.012, pattern=NEW_PHONE, device=strangers(rng, n))
    shared = world.in_family[account] & (rng.random(n) < 0.15)
    visits.change(shared, pattern=FAMILY_DEVICE, device=world.tablet[account])
    visits.change(shared & (rng.random(n) < 0.3), person=world.family_head[account])
