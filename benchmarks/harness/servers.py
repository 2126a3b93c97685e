"""Starting a server on loopback, and stopping it."""

import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

HOST = "127.0.0.1"
_START_S = 180
_STOP_S = 30


def free_ports(count: int) -> list[int]:
    listeners = [socket.create_server((HOST, 0)) for _ in range(count)]
    ports = [listener.getsockname()[1] for listener in listeners]
    for listener in listeners:
        listener.close()
    return ports


@contextmanager
def serving(
    command: Sequence[object], environment: Mapping[str, str], port: int, ready: Sequence[str]
) -> Iterator[None]:
    """Enters once the port is open and the server has printed each of the `ready` texts, repeats counted."""
    words = list(map(str, command))
    with tempfile.NamedTemporaryFile() as log:
        process = psutil.Popen(words, env=environment, stdout=log, stderr=log)
        output, deadline = Path(log.name), time.monotonic() + _START_S
        try:
            while not (all(output.read_text().count(text) >= ready.count(text) for text in ready) and _open(port)):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"{' '.join(words)} did not start.")
                time.sleep(0.2)
            yield
        except Exception as error:
            error.add_note(f"The server's output ends:\n{output.read_text()[-4000:]}")
            raise
        finally:
            _stop(process)


def _open(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def _stop(process: psutil.Popen) -> None:
    if process.poll() is None:
        tree = [process, *process.children(recursive=True)]
        process.terminate()
        with suppress(psutil.TimeoutExpired, subprocess.TimeoutExpired):
            process.wait(_STOP_S)
        for member in tree:
            with suppress(psutil.NoSuchProcess):
                member.kill()
