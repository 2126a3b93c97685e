"""A closed-loop load generator: each connection sends the next request when its last one is answered."""

import asyncio
import gc
import time
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass

import numpy as np
import uvloop

from harness.protocols import Client, Send

_PATIENCE_S = 120


@dataclass(frozen=True)
class Measurement:
    seconds: float
    latencies_ms: list[float]
    scores: dict[str, float]  # by decision id

    @property
    def decisions_per_s(self) -> float:
        return len(self.scores) / self.seconds

    def percentile_ms(self, percent: float) -> float:
        return float(np.percentile(self.latencies_ms, percent))


def apply_load(client: Client, instances: Sequence[bytes], connections: int, most_s: float) -> Measurement:
    """Send the instances in order, one a request, until they or the time run out. Any error ends the benchmark."""
    requests = list(map(client.encode, instances))
    gc.disable()
    try:
        seconds, latencies_ms, answers = uvloop.run(_send_all(client, requests, connections, most_s))
    finally:
        gc.enable()
    decisions = (decision for answer in answers for decision in client.decisions(answer))
    return Measurement(seconds, latencies_ms, {one["decision_id"]: one["score"] for one in decisions})


async def _send_all(
    client: Client, requests: list[bytes], connections: int, most_s: float
) -> tuple[float, list[float], list[bytes]]:
    waiting, latencies_ms, answers = iter(requests), [], []

    async def keep_sending(send: Send, deadline: float) -> None:
        while (sent := time.perf_counter()) < deadline and (request := next(waiting, None)):
            answers.append(await send(request))
            latencies_ms.append((time.perf_counter() - sent) * 1e3)

    async with asyncio.timeout(most_s + _PATIENCE_S), AsyncExitStack() as stack:
        senders = [await stack.enter_async_context(client.connect()) for _ in range(connections)]
        started = time.perf_counter()
        await asyncio.gather(*(keep_sending(send, started + most_s) for send in senders))
        return time.perf_counter() - started, latencies_ms, answers
