"""Which candidate becomes champion."""

import numpy as np
import polars as pl
import pytest
from runs import card_payments, changed, run_steps, written
from traffic import ask, payment

from riskweave.errors import InvalidInput
from riskweave.registry.models import Registry

LENIENT = {"gate": {"margin": 1}}


def aliases(platform):
    return {alias: version.number for version in platform.models() for alias in version.aliases}


def test_the_same_data_config_and_code_again_is_a_no_op(cards, tmp_path):
    outcome = run_steps(cards, written(card_payments(), tmp_path / "as-csv", "csv"))
    assert (outcome.unchanged, outcome.version, len(cards.models())) == (True, 1, 1)


def test_a_worse_candidate_is_refused_until_it_is_promoted(cards, tmp_path):
    data = card_payments()
    early = pl.col("id").str.slice(1).cast(int) < 1800
    noisy = data["labels"].with_columns(label=pl.when(early).then(pl.col("label").shuffle(0)).otherwise("label"))
    outcome = run_steps(cards, written(changed(data, labels=noisy), tmp_path / "noisy"))
    assert (outcome.gate, outcome.alias, aliases(cards)) == ("fail", None, {"champion": 1})
    assert "against the champion's" in outcome.why
    cards.promote("payments", 2, why="a drill")
    change = cards.changes("payments")[-1]
    assert (change.from_version, change.to_version, change.why, bool(change.who)) == (1, 2, "a drill", True)


def test_rows_that_the_champion_was_fitted_on_are_left_out_and_too_few_labels_replace_nothing(cards, tmp_path):
    outcome = run_steps(cards, written(card_payments(2000), tmp_path / "older"), LENIENT)
    assert (outcome.gate, outcome.alias, aliases(cards)) == ("undecided", None, {"champion": 1})
    assert "0 positives and 0 negatives" in outcome.why


def test_a_damaged_champion_loses(cards, cards_trained):
    (Registry(cards.settings).fetch(cards.models()[0]) / "manifest.json").write_text("{")
    outcome = run_steps(cards, cards_trained / "data", {"seed": 1})
    assert (outcome.alias, "cannot read" in outcome.why) == ("champion", True)


def test_beside_live_traffic_a_candidate_is_the_challenger_and_keeps_the_users_thresholds(
    cards, cards_trained, serving, tmp_path
):
    data = cards_trained / "data"
    assert set(cards.score("payments", data)["decision"]) == {"allow", "review"}
    cards.recalibrate("payments", data, since="2025-02-25", config={"thresholds": {"review": 0.2, "block": 0.6}})
    service = serving(cards)
    ask(service, transactions=[payment("live")])

    outcome = run_steps(cards, written(card_payments(5000), tmp_path / "more"), LENIENT)
    service.refresh()
    assert (outcome.gate, aliases(cards)) == ("pass", {"champion": 2, "challenger": 3})
    assert service.versions() == {"payments": "2"}

    cards.promote("payments")
    assert aliases(cards) == {"champion": 3}
    scored = cards.score("payments", data)
    expected = np.select([scored["score"] >= 0.6, scored["score"] >= 0.2], ["block", "review"], "allow")
    assert scored["decision"].to_list() == expected.tolist()
    assert len(set(expected)) == 3


@pytest.mark.parametrize("labelled", [True, False])
def test_recalibration_keeps_the_ranking(cards, labelled, tmp_path):
    data = card_payments(2000, seed=1)
    later = data["transactions"].with_columns(pl.col("time").dt.offset_by("1y"), pl.col("amount") * 1.7)
    folder = written(changed(data, transactions=later, labels=data["labels"].drop("known_at")), tmp_path / "new")
    if not labelled:
        (folder / "labels.parquet").unlink()
    before = cards.score("payments", folder)
    outcome = cards.recalibrate("payments", folder)
    after = cards.score("payments", folder)

    assert (outcome.version, outcome.alias, outcome.gate) == (2, "champion", "skipped")
    assert after["score"].rank().equals(before["score"].rank())
    assert (after["decision"] == "review").sum() == 20 != (before["decision"] == "review").sum()
    if labelled:
        assert after["score"].mean() == pytest.approx(data["labels"]["label"].mean(), abs=0.005)
        assert before["score"].mean() > after["score"].mean() + 0.01
    else:
        assert after["score"].equals(before["score"])
    assert cards.recalibrate("payments", folder).unchanged


def test_recalibration_refuses_what_only_a_run_can_change(cards, cards_trained):
    with pytest.raises(InvalidInput, match="trees can change only in a new run"):
        cards.recalibrate("payments", cards_trained / "data", config={"trees": {"rounds": 5}})
