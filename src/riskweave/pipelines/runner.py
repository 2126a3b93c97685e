"""KFP's local runner, as a program of its own: it takes over logging, printing and the environment."""

import os
import signal
import sys
import tempfile
import threading


def _end_with_caller() -> None:
    """Standard input closes when the caller ends, however it does. No step may outlive it."""
    while os.read(sys.stdin.fileno(), 1):
        pass
    os.killpg(0, signal.SIGKILL)


def main(request: str) -> None:
    threading.Thread(target=_end_with_caller, daemon=True).start()
    from kfp import local

    from riskweave.pipelines.graph import training

    scratch = tempfile.gettempdir()
    local.init(local.SubprocessRunner(use_venv=False), scratch, scratch)
    # The runner puts its interpreter's path wherever an argument says "python3".
    training(request=request.replace("python3", r"python\u0033"))


if __name__ == "__main__":
    main(sys.argv[1])
