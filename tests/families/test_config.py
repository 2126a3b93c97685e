from datetime import timedelta

import pytest
from servers import ROOT

from riskweave.errors import InvalidInput
from riskweave.families.config import read_settings, validated
from riskweave.families.payments.config import PRESETS, PaymentsConfig
from riskweave.families.social.config import SocialConfig


def test_assignments_override_the_file_which_overrides_the_preset(tmp_path):
    (tmp_path / "run.yaml").write_text("trees: {rounds: 5, leaves: 4}\nlabel_delay: 36h")
    settings = read_settings(tmp_path / "run.yaml", ["trees.rounds=7", "decimal=,"])
    config = validated(PaymentsConfig, PRESETS["tiny"], settings)
    assert (config.trees.rounds, config.trees.leaves, config.trees.min_leaf) == (7, 4, 10)
    assert (config.label_delay, config.decimal) == (timedelta(hours=36), ",")
    assert PaymentsConfig.model_validate(config.model_dump(mode="json")) == config


@pytest.mark.parametrize(
    ("assignment", "words"),
    [
        ("tres.rounds=5", "tres: no such setting"),
        ("trees.round=5", "trees.round: no such setting"),
        ("trees=5", "trees"),
        ("thresholds.block=90", "thresholds.block"),
        ("thresholds.block=.nan", "thresholds.block"),
        ("label_delay=30", "give a unit"),
        ("splits.test=0.8", "leave at least 0.1"),
        ("rates.USD=0.9", "`rates` needs `currency`"),
        ("seed", "write KEY=VALUE"),
        ("seed=[", "not valid YAML"),
    ],
)
def test_a_bad_setting_is_named(assignment, words):
    with pytest.raises(InvalidInput, match=words):
        validated(PaymentsConfig, read_settings(None, [assignment]))


@pytest.mark.parametrize("content", [None, "- a list", "a: ["])
def test_a_bad_file_is_named(content, tmp_path):
    if content:
        (tmp_path / "run.yaml").write_text(content)
    with pytest.raises(InvalidInput, match=r"run\.yaml"):
        read_settings(tmp_path / "run.yaml")


@pytest.mark.parametrize(("kind", "family"), [(PaymentsConfig, "payments"), (SocialConfig, "social")])
def test_every_key_is_documented(kind, family):
    page = "".join((ROOT / "docs" / f"{name}.md").read_text() for name in ("lifecycle", family))
    keys = [
        f"{name}.{key}" if key and name != "discovery" else key or name
        for name, value in kind().model_dump(exclude={"habit_training"}).items()
        for key in (value if value and isinstance(value, dict) else [None])
    ]
    assert [key for key in keys if f"`{key}`" not in page] == []


def test_social_refuses_columns_that_it_would_not_read():
    with pytest.raises(InvalidInput, match="standard columns only"):
        validated(SocialConfig, {"tables": {"posts": {"features": {"likes": "number"}}}})
    shared = {"tables": {"transactions": {"entities": ["card"]}}}
    assert validated(SocialConfig, shared).table("transactions").entities == ["card"]
