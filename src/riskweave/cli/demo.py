"""The whole loop on simulated data, in a home of its own, so that it never touches real state."""

import json
import shutil
import sys
import urllib.request
from datetime import datetime, timedelta
from typing import Any

import polars as pl

from riskweave.api import Riskweave
from riskweave.cli import printing
from riskweave.families import family_named, family_names
from riskweave.scoring.decisions import Decision
from riskweave.serving.server import running
from riskweave.tables.dataset import Dataset

_SCALE = 0.3
_LIVE_DAYS = 7
_SHOWN = 3


def run_demo(only: str | None) -> None:
    families = [family_named(name) for name in ([only] if only else family_names())]
    home = Riskweave().settings.folder("demo")
    shutil.rmtree(home)
    platform = Riskweave(home, store_url=None, redis_url=None, mlflow_url=None, tokens_file=None)
    for family in families:
        print(f"\n{family.name}: simulating, and training on all but the last {_LIVE_DAYS} days", flush=True)
        dataset = family.simulate(0, _SCALE, None)
        end = max(dataset[table]["time"][-1] for table in family.levels.values() if table in dataset)
        start = end - timedelta(days=_LIVE_DAYS)
        data = platform.settings.folder("data") / family.name
        dataset.before(start).write(data)
        with printing.progress() as listener:
            outcome = platform.run(family.name, data, config=family.demo_settings, listener=listener)
        printing.outcome(outcome)
        answers, later = _replay(platform, family.name, dataset, start)
        _show(answers, dataset)
        _show_later(later)
    print(
        f"\nThese figures are from simulated data. To serve the demo yourself:\n  RISKWEAVE_HOME={home} riskweave serve"
    )


def _replay(
    platform: Riskweave, family: str, dataset: Dataset, start: datetime
) -> tuple[list[Decision], list[Decision]]:
    """Send the events and labels to a real endpoint, hour by hour. Returns its answers, and what it decided later."""
    decisions = []
    service = platform.service()
    with running(service, platform.settings) as urls:
        print(f"\nSending those days to {urls.http}/v1/models/{family}:predict", flush=True)
        for hour in range(_LIVE_DAYS * 24 + 1):
            period = (start + timedelta(hours=hour), start + timedelta(hours=hour + 1))
            instance = {table: _rows(dataset[table], period) for table in (*family_named(family).tables, "labels")}
            answer = _post(f"{urls.http}/v1/models/{family}:predict", {"instances": [instance]})
            decisions += answer["predictions"][0]
    service.refresh()
    answered = {one["decision_id"] for one in decisions}
    levels = {view.level for view in family_named(family).views.values()}
    logged = service.feed(0, sys.maxsize)[0]
    later = [one for one in logged if one["level"] in levels and one["decision_id"] not in answered]
    service.close()
    return decisions, later


def _rows(frame: pl.DataFrame, period: tuple[datetime, datetime]) -> list[dict[str, Any]]:
    within = frame.filter(pl.col("time" if "time" in frame.columns else "known_at").is_between(*period, "left"))
    return within.with_columns(pl.col(pl.Datetime("us", "UTC")).dt.to_string("iso:strict")).to_dicts()


def _post(url: str, body: object) -> Any:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(url, json.dumps(body).encode()) as response:
        return json.load(response)


def _show(decisions: list[dict[str, Any]], dataset: Dataset) -> None:
    truth = {
        (level, id): rest for level, id, *rest in dataset["labels"].select("level", "id", "label", "source").rows()
    }
    flagged = sorted((one for one in decisions if one["decision"] != "allow"), key=lambda one: -one["score"])
    right = sum(truth.get((one["level"], one["id"]), [0])[0] == 1 for one in flagged)
    print(f"{len(decisions):,} decisions; {len(flagged)} went to review, and {right} of those are planted fraud.")
    by_pattern: dict[str, dict[str, Any]] = {}
    for one in flagged:
        by_pattern.setdefault(truth.get((one["level"], one["id"]), [0, "not labelled"])[1], one)
    for pattern, one in list(by_pattern.items())[:_SHOWN]:
        _print(one, pattern)


def _show_later(decisions: list[Decision]) -> None:
    riskiest = {one["level"]: one for one in sorted(decisions, key=lambda one: one["score"])}
    if riskiest:
        print(f"\n{len(decisions):,} more decisions came later, in the feed. The riskiest of each level:")
    for one in riskiest.values():
        _print(one, f"as of {one['as_of']}")


def _print(decision: Decision, remark: str) -> None:
    print(f"\n  {decision['level']} {decision['id']}: {decision['decision']}, score {decision['score']:.3f} ({remark})")
    for reason in decision["reasons"]:
        print(f"    {reason['contribution']:+.1f}  {reason['text']}")
    for name, field in (("words", "word"), ("accounts", "account")):
        if found := decision.get("evidence", {}).get(name):
            print(f"    {name}: {', '.join(one[field] for one in found[:_SHOWN])}")
