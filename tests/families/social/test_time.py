"""No future, no order of rows, and no thread, account or group on two sides of a split."""

from datetime import UTC, datetime, timedelta

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from runs import changed

from riskweave.scoring.batch import score_dataset
from riskweave.tables.dataset import Dataset
from riskweave.tables.reading import read_dataset
from riskweave.training.examples import LABEL, SPLITS, label_events, split_by_time


def decisions(model, dataset, since=None):
    return pl.concat(score_dataset(model, dataset, since))


def test_later_rows_change_no_earlier_decision_at_any_level(social_model, talk, scored):
    moment = datetime(2025, 2, 10, 13, 30, tzinfo=UTC)
    early = decisions(social_model, talk.before(moment)).filter(pl.col("as_of") <= moment)

    assert set(early["level"]) == {"post", "user", "group"}
    assert_frame_equal(early, scored.filter(pl.col("as_of") <= moment), abs_tol=1e-4)


def test_the_order_of_rows_and_the_format_change_nothing(social_model, talk, cut, scored, tmp_path):
    for name in talk.names:
        talk[name].sample(fraction=1, shuffle=True, seed=0).write_csv(tmp_path / f"{name}.csv")

    found = decisions(social_model, read_dataset(tmp_path), cut)

    assert_frame_equal(found, scored.filter(pl.col("time") >= cut), abs_tol=1e-4)


@pytest.mark.parametrize("known_after", [timedelta(days=-1), timedelta(0), timedelta(minutes=1)])
def test_a_post_never_sees_its_own_label(social_model, known_after):
    start = datetime(2025, 4, 1, 10, tzinfo=UTC)
    text = "the same long words again and again at https://example.org/a"
    posts = pl.DataFrame({"id": ["p1", "p2"], "time": [start, start + timedelta(hours=3)], "author": "a", "text": text})

    def scores(label):
        labels = pl.DataFrame({"level": "post", "id": ["p1"], "label": label, "known_at": start + known_after})
        return decisions(social_model, Dataset({"posts": posts, "labels": labels}))["score"]

    harmless, risky = scores(0.0), scores(1.0)
    assert harmless[0] == risky[0]
    assert harmless[1] != risky[1]


def test_membership_of_a_given_group_counts_only_from_known_at(social_model):
    day = [datetime(2025, 4, number, 12, tzinfo=UTC) for number in range(1, 5)]
    rows = [(f"{name}{at}", time, name, name * (at + 1)) for at, time in enumerate(day) for name in "abcd"]
    posts = pl.DataFrame(rows, ["id", "time", "author", "text"], orient="row")
    groups = pl.DataFrame({"id": "club", "account": list("abcd"), "known_at": [day[1], day[1], day[3], None]})

    club = decisions(social_model, Dataset({"posts": posts, "groups": groups})).filter(id="club")

    members = {one["time"].day: [row["account"] for row in one["evidence"]["accounts"]] for one in club.to_dicts()}
    assert members == {3: ["a", "b"], 4: ["a", "b"], 5: ["a", "b", "c"]}


@pytest.mark.parametrize("first_posts", ["present", "missing"])
def test_threads_accounts_and_groups_are_on_one_side_of_each_split(social_model, talk, first_posts):
    family, config, posts = social_model.family, social_model.bundle.config, talk["posts"]
    slow = pl.int_range(pl.len()) % 40 == 39  # answers to the very first post, all through the data
    posts = posts.with_columns(parent=pl.when(slow).then(pl.col("id").first()).otherwise("parent"))
    thread = {}
    for id, parent in posts.select("id", "parent").rows():
        thread[id] = thread.get(parent, id)
    labelled = label_events(changed(talk, posts=posts[1:] if first_posts == "missing" else posts), family, config)
    periods = split_by_time(labelled, family, config.splits)

    for view, subjects in periods.unshared(labelled).events.items():
        known = subjects.drop_nulls(LABEL)
        sides = [{thread.get(id, id) for id in known.filter(periods.holds(split))["id"]} for split in SPLITS]
        assert sides[0], view
        assert sides[-1], view
        assert sum(map(len, sides)) == len(set().union(*sides)), view
