"""Riskweave: calibrated, explained financial-risk decisions from raw events."""

import os

# Dependencies read these when they are imported, and would otherwise report usage to their makers.
for _name, _value in {
    "DO_NOT_TRACK": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "ORT_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
}.items():
    os.environ.setdefault(_name, _value)
