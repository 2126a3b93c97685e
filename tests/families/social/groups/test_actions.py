from collections import defaultdict

import numpy as np
import polars as pl

from riskweave.families.social.groups.actions import LINK, MOMENT, TAG, TARGET, TEXT, actions_of
from riskweave.features.sightings import hashed
from riskweave.tables.rows import Rows

NOTHING = Rows.from_frame(pl.DataFrame())


def posts(*rows):
    return Rows.from_frame(pl.DataFrame(list(rows), ["id", "time", "author", "text", "parent"], orient="row"))


def interactions(*rows):
    return Rows.from_frame(pl.DataFrame(list(rows), ["time", "source", "target"], orient="row"))


def shared(actions):
    """The kind and the accounts of each key that several accounts used."""
    names = dict(zip(hashed(np.array(list("abcd"), object)).tolist(), "abcd", strict=True))
    users = defaultdict(set)
    for account, key, kind in zip(actions.account.tolist(), actions.key.tolist(), actions.kind.tolist(), strict=True):
        users[kind, key].add(names[account])
    return {(kind, "".join(sorted(accounts))) for (kind, _), accounts in users.items() if len(accounts) > 1}


def test_posts_meet_on_text_links_tags_and_parents():
    rows = posts(
        ("1", 1, "a", "Buy NOW https://example.com/x", None),
        ("2", 2, "b", "buy now https://example.com/y", None),
        ("3", 3, "c", "$QOBX at https://example.com/x", None),
        ("4", 4, "d", "why $qobx", "2"),
    )
    assert shared(actions_of(rows, NOTHING)) == {
        (TEXT, "ab"),
        (LINK, "ac"),
        (TAG, "cd"),
        (TARGET, "bd"),
        (MOMENT, "abcd"),
    }


def test_a_post_and_an_account_with_one_id_are_different_targets():
    found = actions_of(posts(("7", 1, "a", "hello", "6")), interactions((2, "b", "7"), (3, "c", "7")))
    assert shared(found) == {(TARGET, "bc")}


def test_no_rows_give_empty_integer_columns():
    found = actions_of(NOTHING, NOTHING)
    assert len(found) == 0
    assert {column.dtype.name for column in (found.account, found.time_us, found.key, found.kind)} == {"int64"}
