import getpass
import json
import os
import shutil
import socket
import subprocess
import sys
import threading
import time

import httpx
import pytest
from mlflow import MlflowClient

from riskweave.errors import InvalidInput, NotFound, RiskweaveError, Unavailable
from riskweave.registry.models import Registry
from riskweave.settings import Settings


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundle")
    (folder / "network").mkdir()
    (folder / "network" / "weights").write_bytes(b"\x00\x01")
    return folder


@pytest.fixture(scope="module")
def three_versions(tmp_path_factory, bundle):
    home = tmp_path_factory.mktemp("odd home 100%?")
    for number in (1, 2, 3):
        add(Registry(Settings(home=home)), bundle, f"f{number}")
    return home


@pytest.fixture
def settings(three_versions, tmp_path):
    return Settings(home=shutil.copytree(three_versions, tmp_path / "home"))


@pytest.fixture
def registry(settings):
    return Registry(settings)


@pytest.fixture
def mlflow(settings):
    uri = f"sqlite:///{settings.home}/mlflow/mlflow.db"
    return MlflowClient(uri, uri)


def add(registry, bundle, fingerprint):
    run = registry.start_run("payments", {"preset": "tiny"})
    version = registry.register(
        "payments", run, bundle, fingerprint=fingerprint, gate="passed", summary={"pr_auc": 0.5}
    )
    registry.end_run(run, "FINISHED")
    return version


def moves(registry):
    return [(c.alias, c.from_version, c.to_version) for c in registry.changes("payments")]


def roll_back(registry):
    number = registry.previous_champion("payments").number
    registry.move("payments", "champion", number, why="worse", rollback=True)
    return number


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def test_reading_a_new_home_creates_nothing_and_imports_no_mlflow(tmp_path):
    script = """
import sys
from riskweave.registry.models import Registry, Settings
registry = Registry(Settings(home="home"))
print(Registry.exists(Settings(home="home")), registry.families(), registry.aliased("payments", "champion"))
print("mlflow" in sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout == "False [] None\nFalse\n"
    assert list(tmp_path.iterdir()) == []


def test_a_version_keeps_what_it_was_registered_with(registry, settings):
    version = registry.find("payments", "f2")
    assert (version.number, version.gate, version.aliases) == (2, "passed", ())
    assert version.summary == {"pr_auc": 0.5}
    assert (registry.fetch(version) / "network" / "weights").read_bytes() == b"\x00\x01"
    assert registry.find("payments", "f4") is None
    assert Registry.exists(settings)


def test_a_run_keeps_params_metrics_and_status(registry, mlflow):
    run_id = registry.start_run("social", {"train": {"epochs": 3}, **{f"p{i}": i for i in range(150)}})
    registry.log_metrics(run_id, {"recall@1%": 0.25}, step=4)
    registry.end_run(run_id, "failed")
    run = mlflow.get_run(run_id)
    assert (run.data.params["train.epochs"], len(run.data.params), run.info.status) == ("3", 151, "FAILED")
    assert [(m.step, m.value) for m in mlflow.get_metric_history(run_id, "recall_1_")] == [(4, 0.25)]


def test_other_models_in_mlflow_are_not_families(registry, mlflow):
    mlflow.create_registered_model("churn")
    assert registry.families() == ["payments"]


def test_a_version_is_named_by_number_or_alias(registry):
    registry.move("payments", "champion", 2, why="first")
    assert [registry.version("payments", ref).number for ref in (2, "2", "v2", "champion")] == [2] * 4
    assert registry.aliased("payments", "champion") == registry.version("payments", 2)
    assert registry.aliased("payments", "challenger") is None
    assert registry.aliased("social", "champion") is None
    with pytest.raises(NotFound, match=r"no version 'v9'.*v1, v2 \(champion\), v3"):
        registry.version("payments", "v9")
    with pytest.raises(NotFound, match="riskweave run social"):
        registry.version("social", 1)


def test_promoting_the_challenger_clears_it_and_records_who_and_why(registry):
    registry.move("payments", "champion", 1, why="first")
    registry.move("payments", "challenger", 2, why="passed")
    registry.move("payments", "champion", 2, why="better", who="ana")
    registry.move("payments", "champion", 2, why="again")
    assert registry.version("payments", 2).aliases == ("champion",)
    assert moves(registry)[2:] == [("champion", 1, 2), ("challenger", 2, None)]
    first, _, promoted, _ = registry.changes("payments")
    assert (first.who, promoted.who, promoted.why) == (getpass.getuser(), "ana", "better")


def test_repeated_rollbacks_walk_further_back(registry):
    for number in (1, 2, 3):
        registry.move("payments", "champion", number, why="newer")
    assert [roll_back(registry), roll_back(registry)] == [2, 1]
    with pytest.raises(NotFound, match="no earlier champion"):
        roll_back(registry)
    registry.move("payments", "champion", 3, why="mended")
    assert roll_back(registry) == 1


def test_rollback_undoes_a_move_made_in_mlflow_itself(registry, mlflow):
    registry.move("payments", "champion", 1, why="first")
    registry.move("payments", "champion", 2, why="newer")
    mlflow.set_registered_model_alias("payments", "champion", "3")
    assert [roll_back(registry), roll_back(registry)] == [2, 1]


@pytest.mark.parametrize(("writes", "moved"), [(0, False), (1, False), (2, True)])
def test_an_interrupted_move_is_on_record_exactly_if_it_happened(registry, monkeypatch, writes, moved):
    allowed = iter(range(writes))

    def interruptible(write):
        def call(*arguments):
            if next(allowed, None) is None:
                raise KeyboardInterrupt
            write(*arguments)

        return call

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        for name in ("set_registered_model_tag", "set_registered_model_alias"):
            patch.setattr(MlflowClient, name, interruptible(getattr(MlflowClient, name)))
        registry.move("payments", "champion", 1, why="first")
    assert (registry.aliased("payments", "champion") is not None) == moved
    assert moves(registry) == [("champion", None, 1)] * moved
    registry.move("payments", "champion", 2, why="next")
    registry.move("payments", "champion", 1, why="last")
    assert [to for _, _, to in moves(registry)] == [1] * moved + [2, 1]


def test_changes_in_a_newer_format_ask_for_an_upgrade(registry, mlflow):
    mlflow.set_registered_model_tag("payments", "riskweave.change.00000001-a", json.dumps({"format": 2}))
    with pytest.raises(RiskweaveError, match="Upgrade Riskweave"):
        registry.changes("payments")


def test_a_copied_home_neither_reads_nor_writes_the_original(registry, settings, three_versions, bundle):
    before = sorted(three_versions.rglob("*"))
    add(registry, bundle, "f4")
    assert [registry.fetch(v).is_relative_to(settings.home) for v in registry.versions("payments")] == [True] * 4
    assert sorted(three_versions.rglob("*")) == before


def test_the_lock_is_reentrant_and_makes_others_wait(registry, settings):
    other = threading.Thread(target=lambda: Registry(settings).move("payments", "champion", 2, why="second"))
    with registry.lock("payments"):
        other.start()
        other.join(0.3)
        Registry(settings).move("payments", "champion", 1, why="first")
    other.join()
    assert moves(registry) == [("champion", None, 1), ("champion", 1, 2)]


@pytest.mark.slow
def test_two_processes_start_one_home_together_and_quietly(tmp_path, bundle):
    script = f"""
from riskweave.registry.models import Path, Registry, Settings
registry = Registry(Settings(home="home"))
run = registry.start_run("payments", {{}})
version = registry.register("payments", run, Path({str(bundle)!r}), fingerprint="f", gate="", summary={{}})
registry.move("payments", "champion", version.number, why="raced")
"""
    command = [sys.executable, "-c", script]
    both = [subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) for _ in range(2)]
    assert [process.communicate()[1] for process in both] == ["", ""]
    assert [path.name for path in tmp_path.iterdir()] == ["home"]
    assert sorted(to for _, _, to in moves(Registry(Settings(home=tmp_path / "home")))) == [1, 2]


def test_an_unreachable_server_is_unavailable_and_its_password_is_not_shown(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://ana:secret@127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(Unavailable, match=r"at http://127\.0\.0\.1:\d+ does not answer"):
            Registry(Settings(home=tmp_path, mlflow_url=url)).families()


def test_a_database_address_is_not_taken_for_a_server(tmp_path):
    with pytest.raises(InvalidInput, match="http://"):
        Registry(Settings(home=tmp_path, mlflow_url="sqlite:///other.db"))


@pytest.mark.slow
def test_a_real_server_holds_the_registry_and_fetched_bundles_outlive_it(tmp_path, bundle, capfd):
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    command = f"-m mlflow server --host 127.0.0.1 --port {port} --workers 1 --backend-store-uri sqlite:///m.db"
    server = subprocess.Popen(
        [sys.executable, *command.split()],
        cwd=tmp_path,
        env=os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    registry = Registry(Settings(home=tmp_path / "home", mlflow_url=url))
    try:
        for _ in range(600):
            assert server.poll() is None
            try:
                httpx.get(f"{url}/health", timeout=120)
                break
            except httpx.ConnectError:
                time.sleep(0.2)
        assert registry.aliased("payments", "champion") is None
        for number in (1, 2):
            add(registry, bundle, f"f{number}")
            assert registry.aliased("payments", "challenger") is None
            registry.move("payments", "challenger", number, why="passed")
            registry.move("payments", "champion", number, why="better")
        assert (roll_back(registry), registry.families()) == (1, ["payments"])
        champion = registry.aliased("payments", "champion")
        folder = registry.fetch(champion)
    finally:
        os.killpg(server.pid, 9)
        server.wait()
    assert folder.is_relative_to(tmp_path / "home")
    assert (registry.fetch(champion) / "network" / "weights").read_bytes() == b"\x00\x01"
    with pytest.raises(Unavailable):
        registry.aliased("payments", "champion")
    assert capfd.readouterr() == ("", "")
