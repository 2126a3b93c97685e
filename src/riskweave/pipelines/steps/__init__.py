"""The steps of the training pipeline, as plain functions. Each runs in a process of its own."""

import importlib
import sys

from riskweave.errors import RiskweaveError
from riskweave.progress import Update
from riskweave.settings import Settings


def run_step(name: str, argument: str) -> str:
    """What every pipeline component calls. An error that the user can mend is reported without a traceback."""
    try:
        return getattr(importlib.import_module(f"{__name__}.{name}"), name)(Settings(), argument)
    except RiskweaveError as error:
        Update("error", str(error), status=error.status).send()
        sys.exit(1)
