"""The words, actions, accounts and ties behind a score, and the reasons for it."""

import json
import math

import polars as pl
import pytest
from traffic import ask, json_rows, post


def is_chinese(text):
    return any(0x4E00 <= ord(letter) <= 0x9FFF for letter in text)


def test_words_are_spans_of_their_post_in_english_and_chinese(scored, talk):
    text = dict(talk["posts"].select("id", "text").rows())
    words = [word for evidence in scored["evidence"].drop_nulls() for word in evidence["words"]]

    assert {is_chinese(word["word"]) for word in words} == {False, True}
    for word in words:
        assert text[word["post"]][word["start"] : word["end"]] == word["word"]
        assert word["contribution"] >= 0


def test_a_words_contribution_is_its_part_of_the_wording_score(social, serving):
    words = ["guaranteed", "稳赚不赔", "profit", "moon", "coffee", "天气", "banana"]
    decisions = ask(serving(social), True, "social", posts=[post(word, text=word) for word in words])

    scores = [max(one["evidence"]["features"]["wording"], 0) for one in decisions]
    assert any(scores)
    assert [sum(word["contribution"] for word in one["evidence"]["words"]) for one in decisions] == pytest.approx(
        scores, abs=1e-3
    )


def test_every_reason_speaks_of_its_subject(scored):
    reasons = scored.select("level", "reasons").explode("reasons").unnest("reasons")

    assert reasons["text"].str.ends_with(".").all()
    assert reasons["contribution"].is_finite().all(ignore_nulls=False)
    assert set(reasons.filter(level="post")["signal"]).isdisjoint({"view", "cohesion"})
    assert set(reasons.filter(level="user")["signal"]).isdisjoint({"view", "synchrony", "replies", "round_time"})


def test_flagged_decisions_and_groups_have_evidence_from_before_their_time(scored, talk):
    posts = {id: (author, time) for id, author, time in talk["posts"].select("id", "author", "time").rows()}
    shown = scored.filter((pl.col("decision") != "allow") | (pl.col("level") == "group"))

    assert set(shown["level"]) == {"post", "user", "group"}
    for one in shown.to_dicts():
        evidence, accounts = one["evidence"], [row["account"] for row in one["evidence"]["accounts"]]
        assert evidence["actions"]
        for action in evidence["actions"]:
            assert action["account"] in accounts
            if action["post"]:
                assert posts[action["post"]][0] == action["account"]
                assert posts[action["post"]][1] < one["as_of"]
        if one["level"] == "group":
            assert len(accounts) > 1
            assert all({tie["first"], tie["second"]} <= set(accounts) for tie in evidence["ties"])
        else:
            assert accounts[0] == (posts[one["id"]][0] if one["level"] == "post" else one["id"])


@pytest.mark.parametrize("suffix", ["parquet", "csv", "jsonl"])
def test_every_file_format_holds_the_evidence(social, social_trained, scored, cut, suffix, tmp_path):
    out, expected = tmp_path / f"decisions.{suffix}", scored.filter(pl.col("time") >= cut)["evidence"]
    social.score_to_file("social", social_trained / "all", out, since=cut)

    if suffix == "csv":
        found = [cell and json.loads(cell) for cell in pl.read_csv(out, infer_schema=False)["evidence"]]
    elif suffix == "jsonl":
        found = [json.loads(line).get("evidence") for line in out.read_bytes().splitlines()]
    else:
        found = pl.read_parquet(out)["evidence"].to_list()
    assert expected.count() > 20
    assert found == expected.to_list()


@pytest.mark.parametrize("chinese", [False, True])
def test_explain_keeps_the_evidence_and_its_signals_add_up(social, serving, talk, cut, chinese):
    risky = talk["posts"].join(talk["labels"].filter(level="post", label=1), on="id", how="semi")
    row = next(row for row in json_rows(risky.filter(kind="post")) if is_chinese(row["text"]) == chinese)
    row |= {"id": "again", "time": cut.isoformat()}
    service = serving(social)

    [plain], [explained] = (ask(service, explain, "social", posts=[row]) for explain in (False, True))

    evidence = explained["evidence"]
    assert plain["evidence"].items() <= evidence.items()
    assert evidence["words"]
    assert all(row["text"][word["start"] : word["end"]] == word["word"] for word in evidence["words"])
    logit = math.log(plain["score"] / (1 - plain["score"]))
    assert evidence["baseline"] + sum(evidence["signals"].values()) == pytest.approx(logit, abs=1e-3)
    assert explained["rationale"]["text"].startswith(plain["reasons"][0]["text"])
