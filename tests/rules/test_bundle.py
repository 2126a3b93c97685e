"""A model version is one bundle."""

import json
import pickle
import shutil

import pytest
from runs import card_payments
from traffic import scores_of

import riskweave
from riskweave.errors import RiskweaveError
from riskweave.registry.bundle import Bundle
from riskweave.registry.models import Registry
from riskweave.scoring.batch import score_dataset
from riskweave.scoring.model import Model


def bundle_of(platform):
    return Registry(platform.settings).fetch(platform.models()[0])


def test_a_bundle_holds_all_its_parts_and_no_path_of_this_machine(platform):
    folder = bundle_of(platform)
    arrays = ("encoder", "network", "trees", "typical", "fitted", "reference")
    others = {"manifest.json", "evaluation.json", "report.html", "network.onnx", "encoder.onnx"}
    assert {path.name for path in folder.iterdir()} == others | {f"{name}.safetensors" for name in arrays}
    manifest = json.loads((folder / "manifest.json").read_bytes())
    assert all(manifest[key] for key in ("format", "config", "data_fingerprint", "input_schema", "layout", "scales"))
    source = riskweave.__path__[0].encode()
    assert [path.name for path in folder.iterdir() if source in path.read_bytes()] == []


def test_a_bundle_scores_on_its_own_with_no_pickle(cards, cards_trained, tmp_path, monkeypatch):
    expected = scores_of(cards.score("payments", cards_trained / "data"))
    folder = shutil.copytree(bundle_of(cards), tmp_path / "elsewhere")
    for name in ("load", "loads", "Unpickler"):
        monkeypatch.delattr(pickle, name)
    pieces = score_dataset(Model(Bundle.open(folder)), card_payments())
    assert {key: score for piece in pieces for key, score in scores_of(piece).items()} == expected


@pytest.mark.parametrize(
    ("file", "damage", "words"),
    [
        ("network.onnx", lambda content: content[:-1], "damaged: network.onnx"),
        ("trees.safetensors", None, "damaged.*trees"),
        ("manifest.json", lambda content: content[:50], "damaged"),
        ("manifest.json", lambda content: b"[]", "damaged"),
        ("manifest.json", lambda content: content.replace(b'"format": 1', b'"format": 99'), "format 99.*Upgrade"),
    ],
)
def test_a_damaged_or_newer_bundle_is_refused(cards, cards_trained, file, damage, words):
    path = bundle_of(cards) / file
    path.write_bytes(damage(path.read_bytes())) if damage else path.unlink()
    with pytest.raises(RiskweaveError, match=words):
        cards.score("payments", cards_trained / "data")
