"""The command line, as a process of its own."""

import contextlib
import os
import subprocess
import sys
from types import SimpleNamespace

COMMAND = [sys.executable, "-m", "riskweave"]


def environment(platform, **more):
    return os.environ | platform.settings.environment() | more


def without_torch(folder):
    """Variables under which torch is as good as uninstalled."""
    folder.mkdir(exist_ok=True)
    (folder / "sitecustomize.py").write_text(
        "import sys\n"
        "from importlib.machinery import PathFinder\n"
        "find = PathFinder.find_spec\n"
        "PathFinder.find_spec = staticmethod(lambda name, *rest: None if name == 'torch' else find(name, *rest))\n"
    )
    variables = {"PYTHONPATH": os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))}
    probe = subprocess.run([sys.executable, "-c", "import torch"], env=os.environ | variables, capture_output=True)
    assert b"No module named 'torch'" in probe.stderr
    return variables


@contextlib.contextmanager
def served(platform, **variables):
    command = [*COMMAND, "serve", "--port", "0"]
    with subprocess.Popen(
        command, env=environment(platform, **variables), stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            http, grpc = (process.stdout.readline().split()[-1] for _ in range(2))
            yield SimpleNamespace(process=process, http=http, grpc=grpc)
        finally:
            process.terminate()
