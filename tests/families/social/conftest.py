import shutil
from datetime import UTC, datetime

import pytest
from runs import run_steps, written

import riskweave
from riskweave.families import family_named
from riskweave.scoring import later


@pytest.fixture(scope="session")
def talk():
    """Sixty days of posts and interactions, with groups, and labels at all three levels."""
    return family_named("social").simulate(1, 0.15, None)


@pytest.fixture(scope="session")
def cut():
    return datetime(2025, 2, 22, tzinfo=UTC)


@pytest.fixture(scope="session")
def social_trained(talk, cut, empty_registry, tmp_path_factory):
    """A folder with `all` of the talk, the `data` before the cut, and a `home` whose champion learned from that."""
    folder = tmp_path_factory.mktemp("social")
    platform = riskweave.Riskweave(shutil.copytree(empty_registry, folder / "home"))
    written(talk, folder / "all")
    assert run_steps(platform, written(talk.before(cut), folder / "data"), family="social").alias == "champion"
    return folder


@pytest.fixture
def social(social_trained, tmp_path):
    """A copy of the trained home, history included."""
    return riskweave.Riskweave(shutil.copytree(social_trained / "home", tmp_path / "social"))


@pytest.fixture
def bare_social(social_trained, backend, tmp_path):
    """The champion over an empty store, on each backend."""
    shutil.copytree(social_trained / "home" / "mlflow", tmp_path / "bare" / "mlflow")
    return riskweave.Riskweave(tmp_path / "bare", **backend)


@pytest.fixture(scope="session")
def social_model(social_trained):
    from riskweave.registry.models import CHAMPION, Registry
    from riskweave.scoring.loading import load_model

    return load_model(Registry(riskweave.Riskweave(social_trained / "home").settings), "social", CHAMPION)


@pytest.fixture(scope="session")
def scored(social_trained):
    return riskweave.Riskweave(social_trained / "home").score("social", social_trained / "all")


@pytest.fixture
def pause(monkeypatch):
    """Traffic never counts as paused, however slow the machine, until this is called."""
    monkeypatch.setattr(later, "_QUIET_US", 3600 * 10**6)
    return lambda: monkeypatch.setattr(later, "_QUIET_US", -1)
