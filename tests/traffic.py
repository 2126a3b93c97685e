"""Data sets as the requests that an application would send."""

import itertools
from collections import defaultdict

import httpx
import polars as pl

SCORED = ("transactions", "sessions", "posts")


def json_rows(frame):
    rows = frame.with_columns(pl.col(pl.Datetime("us", "UTC")).dt.to_string("iso:strict")).to_dicts()
    return [{name: value for name, value in row.items() if value is not None} for row in rows]


def timeline(dataset, since, until):
    """(endpoint, table, row) in the order in which they happen. A session is announced at its start."""
    steps = []
    for table in dataset.names:
        frame = dataset[table]
        for row, typed in zip(json_rows(frame), frame.to_dicts(), strict=True):
            if table == "sessions" and typed["start"] and typed["start"] < until and typed["time"] >= since:
                steps.append((typed["start"], "events", table, row))
            time = typed["known_at" if table in ("labels", "groups") else "time"]
            if time is not None and since <= time < until:
                steps.append((time, "predict" if table in SCORED else "events", table, row))
    steps.sort(key=lambda step: (step[0], step[1]))
    return [step[1:] for step in steps]


def replay(url, steps, family="payments", batch=1):
    """Send the steps in order, with up to `batch` scored rows in a request. Returns decisions by (level, id)."""
    decisions, pending = {}, {"events": defaultdict(list), "predict": defaultdict(list)}

    def send():
        if labels := pending["events"].pop("labels", None):
            client.post("/v1/labels", json={"labels": labels}).raise_for_status()
        client.post("/v1/events", json={"instances": [pending["events"]]}).raise_for_status()
        answer = client.post(f"/v1/models/{family}:predict", json={"instances": [pending["predict"]]})
        decisions.update({(one["level"], one["id"]): one for one in answer.raise_for_status().json()["predictions"][0]})
        for tables in pending.values():
            tables.clear()

    with httpx.Client(base_url=url, trust_env=False, timeout=120) as client:
        for endpoint, table, row in steps:
            pending[endpoint][table].append(row)
            if sum(map(len, pending["predict"].values())) >= batch:
                send()
        send()
    return decisions


def scores_of(frame):
    return {(level, id): score for level, id, score in frame.select("level", "id", "score").rows()}


def payment(id, time="2025-04-01T10:00:00Z", account="a1", amount=20.0, **others):
    return {"id": id, "time": time, "account": account, "amount": amount, **others}


def post(id, time="2025-04-01T10:00:00Z", author="a1", text="good morning", **others):
    return {"id": id, "time": time, "author": author, "text": text, **others}


def ask(service, explain=False, family="payments", **tables):
    """One request to a service in this process: its decisions, or its error raised."""
    [answer] = service.decide([service.parse(family, [tables], explain=explain)])
    if isinstance(answer, Exception):
        raise answer
    return answer[0]


def features_served(service, **tables):
    """The features of the request's last scored row."""
    return ask(service, explain=True, **tables)[-1]["evidence"]["features"]


def play(services, steps, batch=1, between=lambda: None):
    """`replay` with no server, taking the services in turn. Returns scores by (level, id)."""
    scores, pending, turns = {}, defaultdict(lambda: defaultdict(list)), itertools.cycle(services)
    for at, (endpoint, table, row) in enumerate(steps, 1):
        pending[endpoint][table].append(row)
        if at == len(steps) or sum(map(len, pending["predict"].values())) >= batch:
            service = next(turns)
            service.add_events([pending["events"]])
            scores |= {(one["level"], one["id"]): one["score"] for one in ask(service, **pending["predict"])}
            pending.clear()
            between()
    return scores
