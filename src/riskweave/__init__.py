"""Riskweave: calibrated, explained financial-risk decisions from raw events."""

import os
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from riskweave.api import Riskweave, check, simulate

__all__ = ["Riskweave", "check", "simulate"]

# Dependencies read these when they are imported, and would otherwise report usage to their makers.
for _name, _value in {
    "DO_NOT_TRACK": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "ORT_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
}.items():
    os.environ.setdefault(_name, _value)


def __getattr__(name: str) -> Any:
    """The API is imported on first use, so that `riskweave --help` loads no heavy library."""
    if name in __all__:
        from riskweave import api

        return getattr(api, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
