"""The command line: argument parsing and printing only."""

import sys

from riskweave.cli.commands import app
from riskweave.errors import RiskweaveError


def main() -> None:
    try:
        app(prog_name="riskweave")
    except RiskweaveError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1)
