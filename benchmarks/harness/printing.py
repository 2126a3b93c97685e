"""Markdown for docs/benchmarks.md."""

import platform
from collections.abc import Iterable, Sequence

import psutil


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print("| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|")
    for row in rows:
        print("| " + " | ".join(row) + " |")
    print(flush=True)


def print_machine() -> None:
    """Call it before any work, so that the load is that of other programs."""
    print(
        f"{psutil.cpu_count()} {platform.machine()} cores, {psutil.virtual_memory().total / 1e9:.0f} GB, "
        f"Python {platform.python_version()}; load average {psutil.getloadavg()[0]:.1f} at the start.\n",
        flush=True,
    )
