import contextlib
import itertools
import os
import shutil
from datetime import UTC, datetime

import pytest
import servers

import riskweave

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
os.environ.setdefault("OMP_NUM_THREADS", "1")  # tiny models gain nothing from threads that spin while they wait
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
for name in [name for name in os.environ if name.startswith("RISKWEAVE_")]:
    del os.environ[name]  # a developer's own store must never be a test's

TRAINED_UNTIL = datetime(2025, 3, 20, tzinfo=UTC)
_databases = itertools.count()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """In CI a skipped test fails, GPU tests aside."""
    report = yield
    if report.skipped and os.environ.get("CI") and not item.get_closest_marker("gpu"):
        report.outcome, report.longrepr = "failed", f"skipped in CI: {report.longrepr}"
    return report


def pytest_collection_modifyitems(items):
    for item in items:
        if {"trained", "empty_registry", "postgres"} & set(item.fixturenames):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session")
def simulated():
    """Ninety days of payments, with all four modalities."""
    from riskweave.families import family_named

    return family_named("payments").simulate(0, 0.1, None)


@pytest.fixture(scope="session")
def trained_until():
    return TRAINED_UNTIL


@pytest.fixture(scope="session")
def trained(simulated, tmp_path_factory):
    """A folder with `data`, the days before TRAINED_UNTIL, and `home`, in which a real run made a champion of it."""
    folder = tmp_path_factory.mktemp("trained")
    simulated.before(TRAINED_UNTIL).write(folder / "data")
    outcome = riskweave.Riskweave(folder / "home").run("payments", folder / "data", preset="tiny")
    assert outcome.alias == "champion"
    return folder


@pytest.fixture
def platform(trained, tmp_path):
    """A copy of the trained home, history included."""
    return riskweave.Riskweave(shutil.copytree(trained / "home", tmp_path / "home"))


@pytest.fixture(scope="session")
def postgres():
    with servers.postgres() as url:
        yield url


@pytest.fixture(scope="session")
def redis():
    with servers.redis() as url:
        yield url


@pytest.fixture(params=["sqlite", pytest.param("postgres-redis", marks=pytest.mark.slow)])
def backend(request):
    """The settings of an empty store and online store, of each kind."""
    if request.param == "sqlite":
        return {}
    import psycopg

    server, name = request.getfixturevalue("postgres"), f"test_{next(_databases)}"
    with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return {"store_url": f"{server}/{name}", "redis_url": request.getfixturevalue("redis")}


@pytest.fixture
def bare(trained, backend, tmp_path):
    """The trained champion over an empty store, on each backend."""
    shutil.copytree(trained / "home" / "mlflow", tmp_path / "bare" / "mlflow")
    return riskweave.Riskweave(tmp_path / "bare", **backend)


@pytest.fixture(scope="session")
def empty_registry(tmp_path_factory):
    """MLflow takes seconds to create its database, so homes start from a copy."""
    from riskweave.registry.models import Registry
    from riskweave.settings import Settings

    settings = Settings(home=tmp_path_factory.mktemp("empty"))
    Registry(settings).start_run("payments", {})
    return settings.home


@pytest.fixture
def untrained(empty_registry, tmp_path):
    return riskweave.Riskweave(shutil.copytree(empty_registry, tmp_path / "untrained"))


@pytest.fixture(scope="session")
def cards_trained(empty_registry, tmp_path_factory):
    """Like `trained`, from transactions alone, which are not marked as simulated."""
    from runs import card_payments, run_steps, written

    folder = tmp_path_factory.mktemp("cards")
    platform = riskweave.Riskweave(shutil.copytree(empty_registry, folder / "home"))
    assert run_steps(platform, written(card_payments(), folder / "data")).alias == "champion"
    return folder


@pytest.fixture
def cards(cards_trained, tmp_path):
    return riskweave.Riskweave(shutil.copytree(cards_trained / "home", tmp_path / "cards"))


@pytest.fixture
def serving():
    """Opens a platform's service, and closes it after the test."""
    with contextlib.ExitStack() as stack:
        yield lambda platform: stack.enter_context(contextlib.closing(platform.service()))
