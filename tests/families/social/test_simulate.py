import re
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, roc_auc_score

from riskweave.errors import InvalidInput
from riskweave.families.social.simulate import DRIFTS, simulate

START = datetime(2025, 1, 1, tzinfo=UTC)
DRIFT_BEGINS = START + timedelta(days=42)


@pytest.fixture(scope="module")
def data():
    return simulate()


@pytest.fixture(scope="module")
def small():
    return simulate(scale=0.15)


def labels_of(data, level):
    return data["labels"].filter(level=level).select("id", "label", "known_at", "source")


def labelled_posts(data):
    return data["posts"].join(labels_of(data, "post"), on="id", maintain_order="left")


def separating(frame, features):
    """The features that pass ROC-AUC 0.85 on their own, in either direction."""
    values = frame.select(**features).cast(pl.Float64).fill_null(-1)
    areas = {column.name: roc_auc_score(frame["label"], column) for column in values}
    return {name: area for name, area in areas.items() if not 0.15 < area < 0.85}


def test_the_seed_decides_everything(small):
    assert simulate(scale=0.15).fingerprint() == small.fingerprint()
    assert simulate(seed=1, scale=0.15)["posts"]["text"].to_list() != small["posts"]["text"].to_list()


def test_scale_one_has_the_stated_size_and_the_papers_share_of_edges(data):
    posts = data["posts"]
    assert 20_000 <= posts.height <= 20_500
    assert 750 <= posts["author"].n_unique() <= 850
    assert START <= posts["time"].min() < posts["time"].max() < START + timedelta(days=60)
    assert posts.height + posts["parent"].count() + data["interactions"].height >= 790_000 / 14.25
    assert set(posts["kind"]) == {"post", "reply", "repost"}
    assert set(data["interactions"]["kind"]) == {"mention", "like", "follow"}


def test_ids_carry_the_seed_and_posts_are_numbered_in_time_order():
    data = simulate(seed=7, scale=0.05)
    for ids in (data["posts"]["id"], data["posts"]["author"], data["groups"]["id"], data["interactions"]["target"]):
        assert ids.str.starts_with("sim7-").all()
    assert data["posts"]["id"].is_sorted()


def test_parents_come_first_and_labels_come_later(data):
    posts = labelled_posts(data)
    children = posts.join(posts, left_on="parent", right_on="id")
    assert children.height == posts.filter(pl.col("kind") != "post").height
    assert (children["time"] > children["time_right"]).all()
    assert (posts["known_at"] > posts["time"]).all()


def test_links_stay_on_reserved_domains(data):
    hosts = re.findall(r"https://([^/]+)/", " ".join(data["posts"]["text"]))
    assert {host.split(".", 1)[1] for host in hosts} == {"example.com", "example.org", "example.net"}


def test_every_platform_has_every_kind_of_manipulation(data):
    found = labelled_posts(data).filter(label=1).group_by("platform").agg(pl.col("source").n_unique())
    assert found["source"].to_list() == [3, 3, 3, 3]


def test_lookalikes_are_innocent_and_groups_overlap(data):
    innocent = set(labels_of(data, "post").filter(label=0)["source"].str.strip_prefix("simulator:"))
    assert innocent == {"ordinary", "analyst", "fan_club", "news_burst", "news_bot", "viral_post"}
    campaigns = data["groups"].join(labels_of(data, "group").filter(label=1), on="id")
    assert campaigns["account"].is_duplicated().sum() > 30
    assert labelled_posts(data).join(campaigns, left_on="author", right_on="account", how="semi")["label"].mean() < 0.5


@pytest.mark.parametrize("seed", range(4))
def test_every_tenth_has_both_classes_at_each_level_even_when_small(seed):
    data = simulate(seed, scale=0.15)
    times = {
        "post": data["posts"].select("id", "time"),
        "user": data["posts"].group_by(id="author").agg(pl.col("time").min()),
        "group": data["groups"].group_by("id").agg(time=pl.col("known_at").min()),
    }
    for level, first in times.items():
        rows = first.join(labels_of(data, level), on="id")
        seen = rows.select((pl.col("time") - START).dt.total_days() // 6, "label").rows()
        assert set(seen) >= {(tenth, label) for tenth in range(10) for label in (0, 1)}, level


def test_no_single_feature_separates_posts(data):
    text, time = pl.col("text"), pl.col("time")
    features = {
        "length": text.str.len_chars(),
        "link": text.str.contains("https://"),
        "mention": text.str.contains("@"),
        "cashtags": text.str.count_matches(r"\$"),
        "copies": pl.len().over("text"),
        "parent": pl.col("parent").is_null(),
        "hour": time.dt.hour(),
        "age": (time - time.min().over("author")).dt.total_seconds(),
        "posts": pl.len().over("author"),
        "gap": time.diff().over("author").dt.total_seconds(),
        "platform_gap": time.diff().over("platform").dt.total_seconds(),
    }
    assert separating(labelled_posts(data), features) == {}


def test_no_single_feature_separates_users_or_groups(data):
    users = (
        data["posts"]
        .group_by(id="author")
        .agg(
            posts=pl.len(),
            joined=pl.col("time").min().dt.epoch("s"),
            links=pl.col("text").str.contains("https://").mean(),
            replies=(pl.col("kind") == "reply").mean(),
        )
    )
    groups = data["groups"].group_by("id").agg(size=pl.len(), known=pl.col("known_at").min().dt.epoch("s"))
    for level, frame in (("user", users), ("group", groups)):
        features = {name: pl.col(name) for name in frame.columns[1:]} | {"number": pl.col("id").rank()}
        assert separating(frame.join(labels_of(data, level), on="id"), features) == {}


def test_text_finds_blatant_pumps_but_not_disguised_ones(data):
    posts = labelled_posts(data)
    train, test = posts[:14_000], posts[14_000:]
    words = TfidfVectorizer(token_pattern=r"[a-z]+|[\u4e00-\u9fff]", ngram_range=(1, 2), min_df=3)
    model = LogisticRegression(C=3, solver="liblinear").fit(words.fit_transform(train["text"]), train["label"])
    test = test.with_columns(score=model.predict_proba(words.transform(test["text"]))[:, 1])

    def area(pattern):
        rows = test.filter((pl.col("label") == 0) | (pl.col("source") == f"simulator:{pattern}"))
        return roc_auc_score(rows["label"], rows["score"])

    assert area("blatant_pump") > 0.8 > area("disguised_campaign")
    assert roc_auc_score(test["label"], test["score"]) < 0.85
    assert average_precision_score(test["label"], test["score"]) < 0.6


@pytest.mark.parametrize("drift", DRIFTS)
def test_a_drift_changes_only_the_last_three_tenths(small, drift):
    drifted = simulate(scale=0.15, drift=drift)
    assert drifted.before(DRIFT_BEGINS).fingerprint() == small.before(DRIFT_BEGINS).fingerprint()
    assert not drifted["posts"].equals(small["posts"])


@pytest.mark.parametrize(
    ("arguments", "message"), [({"seed": -1}, "negative"), ({"scale": 0}, "above 0"), ({"drift": "x"}, "slang")]
)
def test_bad_arguments_say_what_is_allowed(arguments, message):
    with pytest.raises(InvalidInput, match=message):
        simulate(**arguments)
