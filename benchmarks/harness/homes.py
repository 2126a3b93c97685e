"""Throwaway homes that hold a payments champion and no history."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness.commands import Cost, riskweave
from riskweave.registry.models import Registry
from riskweave.scoring.loading import load_model
from riskweave.scoring.model import Model
from riskweave.settings import Settings

_REGISTRY = "mlflow"


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="riskweave-bench-") as folder:
        yield Path(folder)


def make_home(home: Path, data: Path, trained: Path | None = None) -> Cost | None:
    """Copy the models of a `trained` home, or train on the data and return what that cost."""
    if trained:
        if not (trained / _REGISTRY).is_dir():
            raise SystemExit(f"{trained}: holds no models. Name a home in which `riskweave run` has finished.")
        shutil.copytree(trained / _REGISTRY, home / _REGISTRY)
        return None
    with scratch() as training:
        cost = riskweave(training, "run", "payments", "--data", data)
        make_home(home, data, training)
    return cost


def champion(home: Path) -> Model:
    return load_model(Registry(Settings(home=home, mlflow_url=None)), "payments")
