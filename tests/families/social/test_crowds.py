"""A viral post and a hot author: counts stay exact, and the work for each post stays bounded."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from runs import written
from traffic import ask, json_rows

from riskweave.features.dataset_history import DatasetHistory
from riskweave.store.lookups import Lookups
from riskweave.tables.dataset import Dataset
from riskweave.tables.rows import Rows

START, REPOSTS = datetime(2025, 4, 1, 10, tzinfo=UTC), 20_000


@pytest.fixture(scope="module")
def viral():
    """One post, reposted 20,000 times in 50 minutes. One account makes a quarter of the reposts."""
    rows = [("root", START, "star", "big news", None, "post")] + [
        (f"r{n:05}", START + timedelta(milliseconds=150 * n), f"a{n}" if n % 4 else "hot", "", "root", "repost")
        for n in range(1, REPOSTS + 1)
    ]
    return Dataset({"posts": pl.DataFrame(rows, ["id", "time", "author", "text", "parent", "kind"], orient="row")})


def features(model, view, dataset, rows):
    history = DatasetHistory(dataset)
    values = model.featurizer.inputs(view, Rows.from_frame(history.events("posts")[rows]), history).values
    return dict(zip(model.layout.columns[: model.layout.tabular], values.T, strict=False))


def test_counts_are_not_capped_and_a_post_reads_few_others(social_model, viral):
    found, history = features(social_model, "post", viral, [0, REPOSTS]), DatasetHistory(viral)
    around = social_model.featurizer.around("post", Rows.from_frame(history.events("posts")[[0, 10_000]]), history)

    assert np.expm1(found["replies_count"][0]) == pytest.approx(REPOSTS, rel=1e-5)
    assert np.expm1(found["target_1d"][1]) == pytest.approx(REPOSTS - 1, rel=1e-5)
    assert np.expm1(found["volume_1d"][1]) == pytest.approx(REPOSTS / 4 - 1, rel=1e-5)
    assert len(around.pool["id"]) < 200


def test_a_live_repost_gets_exact_counts_without_reading_the_crowd(
    bare_social, social_model, viral, serving, pause, monkeypatch, tmp_path
):
    posts, read, since = viral["posts"], [], Lookups.since
    bare_social.load_history(written(Dataset({"posts": posts[:-8]}), tmp_path / "crowd"))
    service = serving(bare_social)

    def counted(*arguments):
        found = since(*arguments)
        read.append(len(found[0]))
        return found

    monkeypatch.setattr(Lookups, "since", counted)
    answers = [ask(service, True, "social", posts=[row])[0] for row in json_rows(posts[-8:])]

    expected = features(social_model, "post-initial", viral, list(range(REPOSTS - 7, REPOSTS + 1)))
    for name, values in expected.items():
        served = np.array([one["evidence"]["features"][name] for one in answers], float)
        assert served == pytest.approx(values, abs=1e-4, nan_ok=True), name
    assert 0 < sum(read) < 200
