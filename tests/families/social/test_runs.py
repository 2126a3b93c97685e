"""Training on odd shapes of data and with pretrained encoders, and the rest of a model's life."""

import contextlib
import shutil
import subprocess
from datetime import UTC, datetime

import httpx
import numpy as np
import polars as pl
import pytest
from commands import COMMAND, environment, without_torch
from runs import changed, run_steps, written
from traffic import payment, post

from riskweave.errors import InvalidInput
from riskweave.families.social.config import Text
from riskweave.families.social.pretrained import embedder_in
from riskweave.pipelines.job import Job
from riskweave.registry.bundle import Bundle
from riskweave.registry.models import CHAMPION, Registry
from riskweave.scoring.batch import score_dataset
from riskweave.scoring.model import Model
from riskweave.serving.server import running
from riskweave.training.evaluation import Ranking

BRIEFLY = {"training": {"epochs": 1, "steps": 3}}


@pytest.fixture(scope="module")
def month(talk):
    return talk.before(datetime(2025, 1, 26, tzinfo=UTC))


def trained_on(platform, dataset, folder, **config):
    data = written(dataset, folder / "data")
    job = Job(platform.settings, run_steps(platform, data, BRIEFLY | config, family="social", until="evaluate"))
    return Model(Bundle.open(job.bundle), "1")


def assert_scores_every_level(model, dataset, truth):
    decisions = pl.concat(score_dataset(model, dataset))
    posts = decisions.filter(level="post").join(truth["labels"].filter(level="post"), on="id")
    assert set(decisions["level"]) == {"post", "user", "group"}
    assert decisions["score"].is_between(0, 1).all()
    assert Ranking(posts["label"].to_numpy(), posts["score"].to_numpy()).average_precision > posts["label"].mean()


SHAPES = {
    "labelled posts alone, with no parents": lambda data: changed(
        data,
        posts=data["posts"].select("id", "time", "author", "text"),
        labels=data["labels"].filter(level="post").drop("known_at"),
        interactions=None,
        groups=None,
    ),
    "labels of users only": lambda data: changed(data, labels=data["labels"].filter(level="user"), groups=None),
    "only positives for users and groups": lambda data: changed(
        data, labels=data["labels"].filter((pl.col("level") == "post") | (pl.col("label") == 1))
    ),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_every_level_is_scored_whichever_have_labels(untrained, month, shape, tmp_path):
    dataset = SHAPES[shape](month)

    assert_scores_every_level(trained_on(untrained, dataset, tmp_path), dataset, month)


@pytest.fixture(scope="module")
def stand_in_encoder(month, tmp_path_factory):
    """A tiny BERT with random weights, which stands in for a pretrained one."""
    from tokenizers import BertWordPieceTokenizer
    from transformers import BertConfig, BertModel, PreTrainedTokenizerFast, set_seed

    folder, tokenizer = tmp_path_factory.mktemp("stand-in-bert"), BertWordPieceTokenizer()
    tokenizer.train_from_iterator(month["posts"]["text"].to_list(), vocab_size=1500, show_progress=False)
    tokenizer.save(str(folder / "tokenizer.json"))
    PreTrainedTokenizerFast(tokenizer_file=str(folder / "tokenizer.json"), unk_token="[UNK]").save_pretrained(folder)
    set_seed(0)
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    BertModel(BertConfig(vocab_size=tokenizer.get_vocab_size(), **sizes)).save_pretrained(folder)
    return folder


@pytest.mark.parametrize("transformer", [False, True])
def test_a_bundle_scores_without_the_encoder_that_it_was_made_from(
    untrained, month, stand_in_encoder, transformer, tmp_path
):
    encoder = shutil.copytree(stand_in_encoder, tmp_path / "stand-in-bert")
    text = {"encoder": str(encoder), "transformer": transformer, "size": 8, "tokens": 24}
    model = trained_on(untrained, month, tmp_path, text=text)
    learned_with = embedder_in(tmp_path, model.bundle.config.text)
    shutil.rmtree(encoder)

    assert_scores_every_level(model, month, month)
    texts, exported = ["", *month["posts"]["text"][:20]], model.featurizer._embedder
    assert exported.has_transformer == transformer
    assert exported.static(texts) == pytest.approx(learned_with.static(texts), abs=1e-4)
    if transformer:
        assert exported.contextual(texts) == pytest.approx(learned_with.contextual(texts), abs=1e-4)


@pytest.mark.slow
def test_a_real_encoder_puts_texts_of_one_meaning_together(tmp_path):
    config = Text(encoder="sentence-transformers/all-MiniLM-L6-v2", transformer=True, size=128, tokens=32)
    embedder = embedder_in(tmp_path, config)
    texts = ["buy this stock for huge profits", "purchase these shares for big gains", "my cat sleeps in the garden"]

    for vectors in (embedder.static(texts), embedder.contextual(texts)):
        assert np.linalg.norm(vectors, axis=1) == pytest.approx(1, abs=1e-4)
        assert vectors[0] @ vectors[1] > vectors[0] @ vectors[2] + 0.2


def test_an_encoder_that_cannot_be_loaded_says_how_to_do_without(tmp_path):
    with pytest.raises(InvalidInput, match=r"text\.encoder=null"):
        embedder_in(tmp_path, Text(encoder=str(tmp_path)))


def test_recalibration_keeps_each_levels_ranking_and_meets_the_budget(social, social_trained, scored, cut):
    outcome = social.recalibrate("social", social_trained / "all", since=cut, config={"thresholds": {"budget": 0.1}})

    before, after = scored.filter(pl.col("time") >= cut), social.score("social", social_trained / "all", since=cut)
    assert (outcome.version, set(after["model_version"])) == (2, {"2"})
    for level in ("post", "user", "group"):
        order = before.filter(level=level)["score"].arg_sort()
        assert after.filter(level=level)["score"][order].diff().min() > -1e-6
    for level in ("post", "user"):
        assert (after.filter(level=level)["decision"] == "review").mean() == pytest.approx(0.1, abs=0.02)


def test_one_home_and_one_server_hold_both_families(cards, social_trained, social_model):
    registry = Registry(cards.settings)
    run_id = registry.start_run("social", {})
    registry.register("social", run_id, social_model.bundle.folder, fingerprint="", gate="pass", summary={})
    registry.move("social", CHAMPION, 1, why="")
    cards.load_history(social_trained / "data")

    with (
        contextlib.closing(cards.service()) as service,
        running(service, cards.settings) as urls,
        httpx.Client(base_url=f"{urls.http}/v1/models", trust_env=False, timeout=120) as client,
    ):
        paid, posted, mistaken = (
            client.post(f"/{family}:predict", json={"instances": [instance]})
            for family, instance in (
                ("payments", {"transactions": [payment("1")]}),
                ("social", {"posts": [post("1")]}),
                ("payments", {"posts": [post("2")]}),
            )
        )

    [[paid]], [[posted]] = paid.json()["predictions"], posted.json()["predictions"]
    assert [(one["level"], one["stage"]) for one in (paid, posted)] == [("transaction", "final"), ("post", "initial")]
    assert mistaken.status_code == 422


def test_score_needs_no_torch(social, social_trained, scored, tmp_path):
    command = [*COMMAND, "score", "social", social_trained / "all", "--out", tmp_path / "out.parquet"]

    subprocess.run(command, env=environment(social, **without_torch(tmp_path / "site")), check=True)

    assert pl.read_parquet(tmp_path / "out.parquet")["score"].to_list() == pytest.approx(
        list(scored["score"]), abs=1e-6
    )
