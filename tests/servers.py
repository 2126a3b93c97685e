"""Real PostgreSQL and Redis servers on loopback, for the tests that need them."""

import contextlib
import os
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def program(name):
    folders = [*sorted(Path("/usr/lib/postgresql").glob("*/bin")), *os.get_exec_path(), ROOT / ".tools/servers/bin"]
    return shutil.which(name, path=os.pathsep.join(map(str, folders))) or pytest.skip(f"no {name}: run `make tools`")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return found


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def started(command, **options):
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options)
    try:
        yield process
    finally:
        process.send_signal(2)
        process.wait(60)


@contextlib.contextmanager
def postgres():
    """Yields the server's address, without a database name."""
    binaries, port = Path(program("initdb")).resolve().parent, free_port()
    with tempfile.TemporaryDirectory() as folder:
        options = {"cwd": folder}
        if os.geteuid() == 0:  # which PostgreSQL refuses to run as
            shutil.chown(folder, "nobody")
            options["user"] = "nobody"
        create = [binaries / "initdb", "--auth=trust", "--username=test", "--encoding=UTF8", "--no-sync", folder]
        subprocess.run(create, check=True, capture_output=True, **options)
        with started(
            [binaries / "postgres", "-D", folder, "-k", folder, "-h", "127.0.0.1", "-p", str(port)], **options
        ):
            ready = [binaries / "pg_isready", "-q", "-h", "127.0.0.1", "-p", str(port)]
            wait_for(lambda: subprocess.run(ready).returncode == 0)
            yield f"postgresql://test@127.0.0.1:{port}"


@contextlib.contextmanager
def redis():
    port = free_port()
    with started([program("redis-server"), "--bind", "127.0.0.1", "--port", str(port), "--save", ""]):
        wait_for(lambda: listening(port))
        yield f"redis://127.0.0.1:{port}"
