import numpy as np
import pytest
from pydantic import ValidationError

from riskweave.families.social.groups.discovery import DAY_US, Group
from riskweave.families.social.groups.tracking import Tracked, track


def follow(days):
    """The ids on each day, with the state passing through JSON in between."""
    state, ids = Tracked(), []
    for day, memberships in days.items():
        groups = [Group(np.array(members), np.ones(len(members)), (), 1, 1, 1, 1) for members in memberships]
        found, state = track(Tracked.model_validate_json(state.model_dump_json()), groups, day * DAY_US)
        ids.append(found)
    return ids


def test_an_id_outlives_every_founding_member():
    ids = follow({day: [range(2**62 + day, 2**62 + day + 4)] for day in range(8)})
    assert ids == [ids[0]] * 8


def test_an_id_survives_a_quiet_spell_but_not_for_ever():
    first, _, back, much_later = follow({0: [[1, 2, 3]], 1: [], 30: [[1, 2, 3]], 100: [[1, 2, 3]]})
    assert first == back != much_later


def test_the_larger_part_of_a_split_keeps_the_id():
    (whole,), (smaller, larger) = follow({0: [range(8)], 1: [range(3), range(3, 8)]})
    assert whole == larger != smaller


def test_groups_that_merge_and_part_again_get_their_own_ids_back():
    before, merged, after = follow({0: [range(5), range(5, 8)], 1: [range(8)], 2: [range(5, 8), range(5)]})
    assert merged == before[:1]
    assert after == before[::-1]


def test_one_shared_member_is_not_the_same_group():
    first, second = follow({0: [[1, 2]], 1: [[2, 3]]})
    assert first != second


def test_a_state_of_another_format_is_refused():
    with pytest.raises(ValidationError, match="format"):
        Tracked.model_validate_json('{"format": 2, "groups": []}')
