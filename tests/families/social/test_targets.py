from datetime import UTC, datetime

import polars as pl

from riskweave.families import family_named
from riskweave.families.social.config import SocialConfig
from riskweave.tables.dataset import Dataset
from riskweave.training.examples import LABEL, label_events


def test_a_list_of_offenders_gives_way_to_each_days_labelled_posts():
    times = [datetime(2025, 1, day, hour, tzinfo=UTC) for day, hour in ((1, 9), (1, 10), (2, 0), (2, 9), (3, 9))]
    posts = pl.DataFrame({"id": list("pqrst"), "time": times, "author": list("aaabb"), "text": "hello"})
    labels = [
        ("post", "p", 0),
        ("post", "q", 1),
        ("post", "r", 0),
        ("post", "s", 0),
        ("user", "a", 1),
        ("user", "b", 1),
    ]
    dataset = Dataset({"posts": posts, "labels": pl.DataFrame(labels, ["level", "id", "label"], orient="row")})

    labelled = label_events(dataset, family_named("social"), SocialConfig())

    users = labelled.events["user"].select("id", pl.col("time").dt.day(), LABEL).rows()
    assert users == [("a", 2, 1), ("a", 3, 0), ("b", 3, 0), ("b", 4, None)]
    assert labelled.own == ["post", "post-initial"]
