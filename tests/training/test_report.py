import re
from datetime import UTC, datetime
from html.parser import HTMLParser

import numpy as np
import pytest
from scipy.special import expit

from riskweave.training.evaluation import Evaluation, LevelReport, evaluate
from riskweave.training.gate import Check, LevelVerdict, judge
from riskweave.training.report import Axis, Chart, render_report


def level(name, rng, with_amounts):
    splits = {}
    for split in ("validation", "gate", "test"):
        network, trees = rng.normal(0, 1.6, 4000), rng.normal(0, 2.2, 4000)
        logits = {"blend": network + trees - 6, "trees": 0.85 * trees - 4.9, "network": 0.75 * network - 4.1}
        labels = rng.random(4000) < expit(logits["blend"])
        amounts = rng.lognormal(4, 1, 4000) if with_amounts else None
        splits[split] = {
            member: evaluate(labels, expit(logit), threshold=0.4, budget=0.01, amounts=amounts)
            for member, logit in logits.items()
        }
    verdict = judge(labels, expit(logits["blend"]), expit(logits["trees"]), margin=0.02, min_positives=10)
    return LevelReport(level=name, review_threshold=0.4, splits=splits), verdict


def example():
    rng = np.random.default_rng(0)
    (transaction, verdict), (session, _) = level("transaction", rng, True), level("session", rng, False)
    evaluation = Evaluation(
        family="payments",
        preset="small",
        simulated=True,
        budget=0.01,
        blend={"trees": 0.6, "network": 0.4},
        periods={
            split: (datetime(2025, month, 1, tzinfo=UTC), datetime(2025, month + 1, 1, tzinfo=UTC))
            for month, split in enumerate(("validation", "gate", "test"), 1)
        },
        levels=[transaction, session],
        importance={"typing speed": 0.1, "new payee": 0.4, "amount against the usual": 0.2},
        losses={"supervised": [(0.5 / epoch, 0.4 / epoch + 0.01 * epoch) for epoch in range(1, 13)]},
    )
    return evaluation, {"transaction": verdict}


class Page(HTMLParser):
    def __init__(self, evaluation, verdicts, **changes):
        super().__init__()
        self.html = render_report(evaluation.model_copy(update=changes), verdicts)
        self.tags, self.attributes, self.words = set(), set(), []
        self.feed(self.html)
        self.text = " ".join(self.words)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attrs)

    def handle_data(self, data):
        self.words += data.split()


@pytest.fixture(scope="module")
def run():
    return example()


def test_members_stand_side_by_side_with_test_figures_first(run):
    text, splits = Page(*run).text, run[0].levels[0].splits
    places = []
    for split in ("test", "gate", "validation"):
        values = (f"{splits[split][member].average_precision:.3f}" for member in ("network", "trees", "blend"))
        places.append(text.index(f"Ranking network trees blend Average precision {' '.join(values)}"))
    assert places == sorted(places)


def test_it_shows_the_checks_thresholds_and_strongest_signal_first(run):
    text = Page(*run).text
    assert all(check.detail in text for check in run[1]["transaction"].checks)
    assert "Review from a score of 0.4. No block threshold is set." in text
    assert "new payee 0.4 amount against the usual 0.2 typing speed 0.1" in text


def test_the_banner_appears_only_for_simulated_data(run):
    assert "Simulated data." in Page(*run).text
    assert "Simulated" not in Page(*run, simulated=False).text


def test_money_is_left_out_where_there_are_no_amounts(run):
    with_amounts, without = Page(*run).text.split("Session level")
    assert "Money caught" in with_amounts
    assert "Money" not in without


def test_the_page_runs_and_fetches_nothing(run):
    page = Page(*run)
    assert page.html.startswith("<!doctype html>")
    assert page.html.count("<svg") == 5 + 4 + 1
    assert not page.tags & {"script", "link", "img", "iframe"}
    assert not re.search(r"https?:|url\(|href|src=", page.html)


def test_names_from_the_data_are_shown_as_text_in_tables_and_charts(run):
    name = '"><b title="x">R&D</b>'
    splits = {"test": {name: run[0].levels[0].splits["test"]["blend"]}}
    page = Page(
        run[0],
        {name: LevelVerdict(outcome="fail", checks=[Check(name=name, passed=False, detail=name)])},
        family=name,
        levels=[LevelReport(level=name, note=name, review_threshold=0.5, splits=splits)],
        importance={name: 1.0},
        losses={name: [(1.0, 1.0)]},
    )
    assert name in page.text
    assert "b" not in page.tags
    assert "title" not in page.attributes


def test_a_run_with_little_to_report_still_renders(run):
    levels = [
        LevelReport(level="group", note="It has no labels.", review_threshold=0.5, block_threshold=0.95),
        LevelReport(level="user", review_threshold=0.5, splits={"test": {}}),
    ]
    text = Page(run[0], {}, levels=levels, importance={"amount": 0.0}, losses={"pretraining": []}).text
    assert "Block from 0.95. Not evaluated: It has no labels." in text
    assert "There are no test figures" in text
    assert "Training loss" not in text


def test_points_land_where_the_ticks_say():
    chart = Chart("", Axis("", {0: "", 1: ""}, power=0.5), Axis("", {2: "", 4: ""}), {})
    assert chart.points([(0, 2), (0.25, 3), (1, 4)]) == "52.0,200.0 179.0,105.0 306.0,10.0"
