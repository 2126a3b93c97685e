"""How much one server takes on at a time."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Limits:
    body_bytes: int = 16 * 2**20
    batch_rows: int = 2048  # a larger request is a batch of its own
    queue_requests: int = 2048
    queue_rows: int = 65_536
    feed_decisions: int = 1000
    drain_s: int = 20  # inside the 30 seconds that Kubernetes gives a pod to stop
