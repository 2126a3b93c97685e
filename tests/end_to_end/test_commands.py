"""The commands, as a user types them."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import polars as pl
import psutil
import pytest
from commands import COMMAND, environment, without_torch
from runs import card_payments, run_steps, written
from servers import ROOT, wait_for

import riskweave
from riskweave.cli import main


@pytest.fixture
def typed(monkeypatch, capsys):
    """Runs a command in this process, and gives its exit code and all that it printed."""

    def typed(platform, *arguments):
        monkeypatch.setenv("RISKWEAVE_HOME", str(platform.settings.home))
        monkeypatch.setattr(sys, "argv", ["riskweave", *map(str, arguments)])
        with pytest.raises(SystemExit) as end:
            main()
        return end.value.code, "".join(capsys.readouterr())

    return typed


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_help_imports_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "riskweave", "--help"]
    shown = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in shown.stderr.splitlines()}
    assert "recalibrate" in shown.stdout and "typer" in imported
    assert not imported & {"numpy", "polars", "pandas", "torch", "feast", "mlflow", "kfp", "kserve", "onnxruntime"}


def test_score_works_without_torch_and_changes_no_state(platform, trained, tmp_path):
    before = contents(platform.settings.home)
    command = [
        *COMMAND,
        "score",
        "payments",
        trained / "data",
        "--since",
        "2025-03-15",
        "--out",
        tmp_path / "d.parquet",
    ]
    done = subprocess.run(command, env=environment(platform, **without_torch(tmp_path / "site")), capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
    assert set(pl.read_parquet(tmp_path / "d.parquet")["level"]) == {"transaction", "session"}
    assert contents(platform.settings.home) == before


@pytest.mark.parametrize(("since", "count"), [("2025-03-01", 168), ("2030-01-01", 0)])
def test_score_writes_the_same_decisions_in_each_format(cards, cards_trained, typed, since, count, tmp_path):
    for suffix in ("parquet", "csv", "jsonl"):
        out = tmp_path / f"d.{suffix}"
        code, printed = typed(cards, "score", "payments", cards_trained / "data", "--out", out, "--since", since)
        assert (code, f"Wrote {count} decisions" in printed) == (0, True)
    parquet = pl.read_parquet(tmp_path / "d.parquet")
    csv = pl.read_csv(tmp_path / "d.csv")
    lines = [json.loads(line) for line in (tmp_path / "d.jsonl").read_text().splitlines()]
    assert (len(parquet), csv.columns) == (count, parquet.columns)
    assert parquet["score"].to_list() == csv["score"].to_list() == [line["score"] for line in lines]
    assert parquet["reasons"].to_list() == [*map(json.loads, csv["reasons"])] == [line["reasons"] for line in lines]


def test_the_registry_and_history_commands_report_what_they_did(cards, cards_trained, typed, tmp_path):
    data = cards_trained / "data"
    for arguments, words in [
        (["check", data], "transactions: 3,000 rows"),
        (["simulate", "payments", "--out", tmp_path / "sim", "--scale", "0.05"], "touches: "),
        (["recalibrate", "payments", "--data", data, "--set", "thresholds.block=0.9"], "v2 is champion"),
        (["models", "rollback", "payments", "--why", "too strict"], "v1 is champion again"),
        (["models", "promote", "payments", "v2"], "v2 is champion"),
        (["models", "list"], "too strict"),
        (["history", "load", written(card_payments(3010), tmp_path / "more")], "Added 10 transactions, 10 labels"),
        (["history", "export", tmp_path / "out"], "Wrote 3,010 transactions"),
        (["history", "refresh"], "Refreshed 0 profiles"),
    ]:
        code, printed = typed(cards, *arguments)
        assert (code, words in printed) == (0, True), printed
    listed = json.loads(typed(cards, "models", "list", "--json")[1])
    assert [version["aliases"] for version in listed["versions"]] == [[], ["champion"]]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("score payments . --out d.csv", "has no model yet"),
        ("serve --port 0", "No family has a champion"),
        ("run fraud --data .", "not a model family"),
        ("check missing", "missing"),
        ("check . --set timezone=Mars", "timezone"),
        ("score payments . --out d.xlsx", "d.xlsx"),
        ("models rollback payments", "no earlier champion"),
        ("history export out", "no history yet"),
        ("simulate payments --out sim --drift tides", "tides"),
    ],
)
def test_a_mistake_gets_a_message_and_exit_code_1(typed, arguments, words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code, printed = typed(riskweave.Riskweave(tmp_path / "home"), *arguments.split())
    assert (code, printed.startswith("Error: "), words in printed) == (1, True, True), printed


def test_a_steps_error_reaches_the_user_and_an_unset_store_is_not_inherited(untrained, tmp_path, monkeypatch):
    """The demo relies on the latter to stay out of a real store."""
    monkeypatch.setenv("RISKWEAVE_STORE_URL", "not-for-this-run")
    platform = riskweave.Riskweave(untrained.settings.home, store_url=None)
    with pytest.raises(riskweave.errors.InvalidInput, match="too few to split"):
        platform.run("payments", written(card_payments(19, seed=2), tmp_path / "few"))


def test_an_interrupted_run_leaves_the_champion_and_no_step_behind_and_resumes(cards, tmp_path):
    data = written(card_payments(4000), tmp_path / "data")
    command = [*COMMAND, "run", "payments", "--data", data, "--preset", "tiny", "--set", "gate.margin=1", "--json"]
    runs, store = cards.settings.home / "runs", cards.settings.home / "store"
    before = contents(store)

    def alive(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    for number, mark, code in ((signal.SIGINT, "*/bundle", 130), (signal.SIGKILL, "*/checkpoints/*.pt", -9)):
        with subprocess.Popen(
            command, env=environment(cards), preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
        ) as run:
            wait_for(lambda mark=mark: any(runs.glob(mark)) or run.poll() is not None, 600)
            steps = psutil.Process(run.pid).children(recursive=True)
            run.send_signal(number)
        assert (run.returncode, len(steps) > 1) == (code, True)
        wait_for(lambda steps=steps: not any(map(alive, steps)))
        assert not any(runs.glob("*/evaluate.done"))
        assert ([version.aliases for version in cards.models()], contents(store)) == ([("champion",)], before)

    [plan] = runs.glob("*/plan.json")
    run_id = json.loads(plan.read_bytes())["run_id"]
    done = subprocess.run(command, env=environment(cards), stdout=subprocess.PIPE, check=True)
    assert (json.loads(done.stdout)["alias"], cards.models()[-1].run_id) == ("champion", run_id)
    assert list(runs.iterdir()) == []


def test_feast_apply_registers_the_champions_views(cards, tmp_path):
    from feast import FeatureStore

    repo = shutil.copytree(ROOT / "feature_repo", tmp_path / "repo")
    shutil.rmtree(cards.settings.home / "feast")
    feast = Path(sys.executable).with_name("feast")
    variables = environment(cards, **without_torch(tmp_path / "site"))
    subprocess.run([feast, "--chdir", repo, "apply"], env=variables, check=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(os.environ, "RISKWEAVE_HOME", str(cards.settings.home))
        names = sorted(view.name for view in FeatureStore(repo).list_feature_views())
    assert [name.split("_")[2] for name in names] == ["account", "counterparty"]
    assert cards.refresh_profiles() == 52


def test_the_demo_trains_serves_and_explains_in_a_home_of_its_own(cards, typed, monkeypatch):
    def train_briefly(platform, family, data, config, listener):
        return run_steps(platform, data, {"thresholds": {"budget": 0.2}})

    monkeypatch.setattr("riskweave.cli.demo._SCALE", 0.05)
    monkeypatch.setattr("riskweave.cli.demo._LIVE_DAYS", 2)
    monkeypatch.setattr(riskweave.Riskweave, "run", train_briefly)
    before = contents(cards.settings.home)
    code, printed = typed(cards, "demo", "payments")
    assert (code, "v1 is champion" in printed, ": review, score" in printed) == (0, True, True), printed
    assert {path: held for path, held in contents(cards.settings.home).items() if "demo" not in path.parts} == before
