"""One feature, one definition: a live endpoint gives the scores of `score`."""

import contextlib
from datetime import timedelta

import pytest
from traffic import replay, scores_of, timeline

from riskweave.serving.server import running


@pytest.mark.parametrize("batch", [1, 37])
def test_replay_through_an_endpoint_gives_the_scores_of_score(bare, trained, simulated, trained_until, batch, tmp_path):
    end = trained_until + timedelta(days=4 if batch == 1 else 13)
    simulated.write(tmp_path / "all")
    expected = bare.score("payments", tmp_path / "all", since=trained_until)
    expected = scores_of(expected.filter(expected["time"] < end))
    bare.load_history(trained / "data")

    with contextlib.closing(bare.service()) as service, running(service, bare.settings) as urls:
        served = replay(urls.http, timeline(simulated, trained_until, end), batch=batch)

    assert len(expected) > 150
    assert {key: one["score"] for key, one in served.items()} == pytest.approx(expected, abs=1e-6)
