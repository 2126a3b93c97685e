"""Who exists: accounts and their habits, merchants, attackers, and everyone's hands."""

import numpy as np

from riskweave.families.payments.simulate.clock import DAY_S, SPAN_S

CITIES = (
    *("London", "Birmingham", "Manchester", "Leeds", "Glasgow", "Liverpool", "Bristol", "Sheffield"),
    *("Edinburgh", "Cardiff", "Belfast", "Nottingham", "Newcastle", "Brighton", "Oxford", "York"),
)
PIN_LENGTH = 6


def strangers(rng: np.random.Generator, count: int) -> np.ndarray:
    """Numbers for devices, addresses and outside payees. All share one range, so none tells its role."""
    return rng.integers(10**11, 10**12, count)


def popular(rng: np.random.Generator, choices: int, shape: int | tuple[int, int]) -> np.ndarray:
    """Draws from `range(choices)` with a long tail."""
    weights = 1 / (np.arange(choices) + 3)
    return rng.choice(choices, shape, p=weights / weights.sum())


class Hands:
    """How each person types, swipes and holds a phone. Attackers are drawn like everyone else."""

    def __init__(self, rng: np.random.Generator, people: int) -> None:
        self.tap_gap_s = rng.lognormal(np.log(0.3), 0.25, (people, 1))
        self.rhythm = rng.lognormal(0, 0.25, (people, PIN_LENGTH))
        self.hold_s = rng.lognormal(np.log(0.09), 0.22, people)
        self.pressure = rng.normal(0.5, 0.1, people)
        self.size = rng.lognormal(np.log(0.2), 0.18, people)
        self.offset_px = rng.normal(0, 22, (people, 2))
        self.swipe_x_px = rng.normal(600, 130, people)
        self.swipe_px = rng.lognormal(np.log(600), 0.25, people)
        self.swipe_s = rng.lognormal(np.log(0.25), 0.25, people)
        self.arc_px = rng.normal(25, 45, people)
        self.pitch_rad = rng.normal(0.75, 0.2, people)
        self.roll_rad = rng.normal(0, 0.15, people)
        self.tremor_ms2 = rng.lognormal(np.log(0.15), 0.4, people)
        self.tremor_hz = rng.uniform(4, 11, people)


class World:
    """Arrays indexed by account, in order of opening. Person `i` owns account `i`; attackers follow.

    Payees share one numbering: accounts, then merchants, then `strangers` at other banks.
    """

    def __init__(self, rng: np.random.Generator, scale: float) -> None:
        self.scale = scale
        self.accounts = n = max(20, round(600 * scale))
        self.merchants = max(40, round(300 * scale))
        self.attackers = max(6, round(50 * scale))
        self.founders = n - n // 5
        self.opened_s = np.zeros(n)
        self.opened_s[self.founders :] = np.sort(rng.uniform(0, 0.95 * SPAN_S, n - self.founders))
        self.activity = rng.lognormal(0, 0.6, n)
        self.whale = np.arange(n) % 30 == 7
        self.log_amount = rng.normal(3.3, 0.55, n) + 2.2 * self.whale
        self.pin = rng.integers(0, 10, (n, PIN_LENGTH))
        self.hands = Hands(rng, n + self.attackers)
        self.desk_share = rng.beta(0.9, 7, n)

        self.city = popular(rng, len(CITIES), n)
        self.home_ip, self.work_ip = strangers(rng, n), strangers(rng, n)
        self.carrier_ips = strangers(rng, 2 * n)
        self.wifi_share = rng.beta(4, 2.5, n)
        self.vpn_share = np.where(rng.random(n) < 0.12, 0.5, 0.01)
        self.trip_start_s = rng.uniform(0, 1.4 * SPAN_S, n)
        self.trip_end_s = self.trip_start_s + rng.uniform(2, 9, n) * DAY_S
        self.trip_city = (self.city + rng.integers(1, len(CITIES), n)) % len(CITIES)
        self.trip_ip = strangers(rng, n)

        self.phone, self.next_phone = strangers(rng, n), strangers(rng, n)
        self.phone_changed_s = rng.uniform(0, 3 * SPAN_S, n)
        # The first three of every twelve accounts are a family, with one home and one tablet.
        self.in_family = np.arange(n) % 12 < 3
        self.family_head = np.where(self.in_family, np.arange(n) // 12 * 12, np.arange(n))
        self.tablet = strangers(rng, n)[self.family_head]
        self.home_ip, self.city = self.home_ip[self.family_head], self.city[self.family_head]

        self.shops = n + popular(rng, self.merchants, (n, 6))
        self.billers = n + rng.integers(0, self.merchants, (n, 2))
        owner = np.repeat(np.arange(n), 3)
        self.friends = self.someone_else(rng, owner, self.opened_s[owner]).reshape(n, 3)

        self.attacker_devices = strangers(rng, 2 * self.attackers).reshape(-1, 2)
        self.attacker_ip = strangers(rng, self.attackers)
        self.attacker_city = popular(rng, len(CITIES), self.attackers)
        self.drop_payees = strangers(rng, 2 * self.attackers)
        self.mule_weight = np.where(rng.random(n) < 0.1, 12.0, 1.0) * self.activity

    def someone(self, rng: np.random.Generator, time_s: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        """For each time, an account that is open by then; the active ones more often."""
        total = np.cumsum(self.activity if weights is None else weights)
        newest = np.searchsorted(self.opened_s, time_s, side="right") - 1
        return np.searchsorted(total, rng.random(len(time_s)) * total[newest])

    def someone_else(
        self,
        rng: np.random.Generator,
        account: np.ndarray,
        time_s: np.ndarray,
        weights: np.ndarray | None = None,
    ) -> np.ndarray:
        other = self.someone(rng, time_s, weights)
        return np.where(other == account, (account + 1) % self.founders, other)

    def volume(self, at_scale_one: float, at_least: int = 1) -> int:
        return max(at_least, round(at_scale_one * self.scale))
