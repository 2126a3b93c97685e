import subprocess
import sys

import numpy as np
import pytest

from riskweave.families.social.groups.actions import LINK, MOMENT, TAG, TARGET, Actions, actions_of
from riskweave.families.social.groups.discovery import DAY_US, Tie, discover
from riskweave.families.social.groups.settings import Discovery
from riskweave.families.social.groups.ties import ties_of
from riskweave.families.social.simulate import simulate
from riskweave.features.sightings import hashed
from riskweave.tables.rows import Rows

SECOND_US, HOUR_US = 1_000_000, 3_600_000_000
BOUNDARY_US = 7 * DAY_US


def actions(rows):
    return Actions(*np.array(rows, np.int64).reshape(-1, 4).T.copy())


def waves(accounts, count=3, first_key=100, kind=LINK, gap_s=1):
    """In each wave the accounts act on a new key, in a new order."""
    rng = np.random.default_rng(0)
    return [
        (account, wave * HOUR_US + turn * gap_s * SECOND_US, first_key + wave, kind)
        for wave in range(count)
        for turn, account in enumerate(rng.permutation(list(accounts)))
    ]


def members(rows, boundary_us=BOUNDARY_US, **settings):
    return sorted(group.members.tolist() for group in discover(actions(rows), boundary_us, Discovery(**settings)))


def test_a_pairs_evidence_matches_values_worked_out_by_hand():
    (group,) = discover(actions(waves([1, 2], count=4, gap_s=300)), BOUNDARY_US, Discovery())
    assert group.ties == (Tie(1, 2, 4 * 0.5, 4, LINK),)
    assert (group.density, group.mean_weight, group.median_lag_s, group.shared_keys) == (1, 2, 300, 4)
    assert group.strength.tolist() == [1, 1]


def test_one_co_action_makes_no_group_however_many_keys_it_shares():
    assert members([(account, 0, key, LINK) for account in (1, 2) for key in range(10)]) == []


def test_repeating_oneself_makes_no_group():
    assert members([(1, 0, 5, LINK), *((2, minute * 61 * SECOND_US, 5, LINK) for minute in range(20))]) == []


def test_slow_actions_and_tags_count_for_less():
    assert members(waves([1, 2])) == [[1, 2]]
    assert members(waves([1, 2], gap_s=1200)) == members(waves([1, 2], kind=TAG)) == []


def test_timing_alone_ties_accounts_only_when_asked():
    rows = [(account, hour * HOUR_US, 0, MOMENT) for account in (1, 2) for hour in range(3)]
    assert members(rows) == []
    assert members(rows, moment_weight=1) == [[1, 2]]


def test_a_key_that_everyone_uses_counts_little():
    everyone = [(1000 + n, DAY_US + n * HOUR_US, 100 + wave, LINK) for wave in range(3) for n in range(100)]
    assert members(waves([1, 2]) + everyone) == []


def test_an_account_can_be_in_two_groups():
    assert members(waves([1, 2, 3, 4, 5, 6]) + waves([6, 7, 8, 9, 10, 11], first_key=200)) == [
        [1, 2, 3, 4, 5, 6],
        [6, 7, 8, 9, 10, 11],
    ]


def test_the_core_is_stronger_than_the_fringe():
    rows = waves([1, 2, 3, 4], count=6) + [(5, wave * HOUR_US, 100 + wave, LINK) for wave in range(2)]
    (group,) = discover(actions(rows), BOUNDARY_US, Discovery(reported_ties=6))
    assert group.strength.tolist() == pytest.approx([1, 1, 1, 1, 1 / 3], abs=0.03)
    assert {tie[:2] for tie in group.ties} == {(1, 2), (1, 3), (1, 4), (2, 3), (2, 4), (3, 4)}


def test_small_groups_can_be_left_out():
    assert members(waves([1, 2]) + waves([3, 4, 5], first_key=200), min_size=3) == [[3, 4, 5]]


def test_only_the_window_before_the_boundary_is_read():
    rows = [(account, day * DAY_US, day, LINK) for account in (1, 2) for day in (0, 1)]
    assert members(rows, DAY_US + 1) == members(rows, 7 * DAY_US) == [[1, 2]]
    assert members(rows, DAY_US) == members(rows, 7 * DAY_US + 1) == members([]) == []


def test_a_viral_post_is_no_group_and_hides_none():
    viral = [(account, account * 10_000, 7, TARGET) for account in range(100_000)]
    assert members(viral + waves([1, 2, 3])) == [[1, 2, 3]]


def test_ties_grow_linearly_even_where_crowds_are_not_discounted():
    viral = actions([(account, account * 10_000, 7, TARGET) for account in range(10_000)])
    assert 150_000 < len(ties_of(viral, Discovery(crowd=1e9), lightest=0).weight) <= 20 * 10_000


def test_a_large_ring_that_keeps_coming_back_is_one_group():
    assert members(waves(range(150), count=16)) == [list(range(150))]


@pytest.fixture(scope="module")
def planted():
    data = simulate(seed=2)
    return data, actions_of(Rows.from_frame(data["posts"]), Rows.from_frame(data["interactions"]))


def test_order_repeats_and_actions_outside_the_window_change_nothing(planted):
    _, everything = planted
    boundary_us = int(everything.time_us.min()) + 20 * DAY_US
    window = everything.between(boundary_us - 7 * DAY_US, boundary_us)
    shuffled = window.take(np.random.default_rng(0).permutation(2 * len(window)) % len(window))

    def described(given):
        groups = discover(given, boundary_us, Discovery())
        return [vars(g) | {"members": g.members.tolist(), "strength": g.strength.tolist()} for g in groups]

    assert len(described(everything)) > 3
    assert described(shuffled) == described(everything)


def test_planted_campaigns_are_recovered(planted):
    data, everything = planted
    campaigns = data["labels"].filter(level="group", label=1)
    overlaps = []
    for name, known_us in zip(campaigns["id"], campaigns["known_at"].dt.epoch("us"), strict=True):
        truth = set(hashed(data["groups"].filter(id=name)["account"].to_numpy()).tolist())
        guesses = [set(group.members.tolist()) for group in discover(everything, known_us + DAY_US, Discovery())]
        overlaps.append(max((len(truth & guess) / len(truth | guess) for guess in guesses), default=0))
    assert np.mean(overlaps) > 0.8


def test_settings_load_without_numba():
    check = "import sys, riskweave.families.social.groups.settings; print({'numba', 'polars'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", check], text=True).strip() == "set()"
