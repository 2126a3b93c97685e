"""Running the pipeline on this machine, and following its progress."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable

from filelock import FileLock, Timeout

from riskweave.errors import Conflict, RiskweaveError
from riskweave.pipelines.request import Outcome, RunRequest
from riskweave.progress import Update
from riskweave.settings import Settings

Listener = Callable[[Update], None]

# Threads that spin while they wait make training three times slower beside one busy process.
_PATIENT = {"OMP_WAIT_POLICY": "passive"}


def run_locally(settings: Settings, request: RunRequest, listener: Listener) -> Outcome:
    try:
        lock = FileLock(settings.folder("locks") / f"run-{request.family}.lock").acquire(timeout=0)
    except Timeout:
        raise Conflict(f"Another run of {request.family} is under way in {settings.home}. Wait for it.") from None
    log_path = settings.folder("logs") / f"run-{request.family}-{time.strftime('%Y%m%d-%H%M%S')}.log"
    last: dict[str, Update] = {}
    with (
        lock,
        log_path.open("a", buffering=1, encoding="utf-8") as log,
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch,
        subprocess.Popen(
            [sys.executable, "-P", "-m", "riskweave.pipelines.runner", request.model_dump_json()],
            env=_PATIENT
            | os.environ
            | settings.environment()
            | {"PYTHONUNBUFFERED": "1", "PYTHONUTF8": "1", "TMPDIR": scratch},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            start_new_session=True,
        ) as runner,
    ):
        for line in runner.stdout or ():
            if update := Update.parse(line.strip()):
                last[update.kind] = update
                listener(update)
            if not update or update.kind != "working":
                log.write(line)
    if failure := last.get("error"):
        kinds = {kind.status: kind for kind in RiskweaveError.__subclasses__()}
        raise kinds.get(failure.status, RiskweaveError)(failure.text)
    if "outcome" not in last:
        raise RiskweaveError(f"The run stopped on an unexpected error. Its log is {log_path}.")
    return Outcome.model_validate_json(last["outcome"].text)
