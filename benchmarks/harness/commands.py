"""Running the `riskweave` command, and measuring what it costs."""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

RISKWEAVE = (sys.executable, "-m", "riskweave")
_SAMPLE_S = 0.1


@dataclass(frozen=True)
class Cost:
    wall_s: float
    peak_gb: float  # resident memory, summed over the process tree


def environment(home: Path) -> dict[str, str]:
    """Without the caller's settings, which may name a real store or registry."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("RISKWEAVE_")}
    return kept | {"RISKWEAVE_HOME": str(home)}


def riskweave(home: Path, *arguments: object) -> Cost:
    words = list(map(str, arguments))
    print("riskweave", *words, file=sys.stderr)
    with tempfile.TemporaryFile("w+") as output:
        started, peak = time.perf_counter(), 0
        with psutil.Popen([*RISKWEAVE, *words], env=environment(home), stdout=output, stderr=output) as process:
            status = None
            while status is None:
                peak = max(peak, _resident_bytes(process))
                with contextlib.suppress(psutil.TimeoutExpired, subprocess.TimeoutExpired):
                    status = process.wait(_SAMPLE_S)
        wall_s = time.perf_counter() - started
        if status:
            output.seek(0)
            raise SystemExit(f"riskweave {' '.join(words)} failed:\n{output.read()}")
    return Cost(wall_s, peak / 1e9)


def _resident_bytes(root: psutil.Process) -> int:
    total = 0
    with contextlib.suppress(psutil.NoSuchProcess):
        for process in (root, *root.children(recursive=True)):
            with contextlib.suppress(psutil.NoSuchProcess):
                total += process.memory_info().rss
    return total
