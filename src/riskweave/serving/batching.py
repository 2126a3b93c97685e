"""Dynamic batching: one thread decides whatever queued up while it was deciding the batch before.

So a lone request waits for nothing, and batches grow with the load until they keep up with it.
"""

import asyncio
import threading
import time
from collections import deque
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from riskweave.errors import Overloaded, RiskweaveError
from riskweave.serving.limits import Limits
from riskweave.serving.metrics import Metrics

if TYPE_CHECKING:
    from riskweave.scoring.service import Request, Service

Predictions = list[list[dict]]
_Outcome = Predictions | Exception


class _Job(NamedTuple):
    request: "Request"
    answer: "asyncio.Future[Predictions]"


class Batcher:
    """Create it, and call it, on the event loop."""

    def __init__(self, service: "Service", limits: Limits, metrics: Metrics) -> None:
        self._service = service
        self._limits = limits
        self._metrics = metrics
        self._loop = asyncio.get_running_loop()
        self._waiting: deque[_Job] = deque()
        self._wake = threading.Event()
        self._closing = False
        self._rows_in = self._rows_out = 0  # each has one writer, so neither needs a lock
        metrics.queue_requests.set_function(lambda: len(self._waiting))
        metrics.queue_rows.set_function(lambda: self._rows_in - self._rows_out)
        self._worker = threading.Thread(target=self._work, name="riskweave-batcher", daemon=True)
        self._worker.start()

    def submit(self, request: "Request") -> "asyncio.Future[Predictions]":
        """Once queued, a request is decided and logged even if its client leaves."""
        if (
            len(self._waiting) >= self._limits.queue_requests
            or self._rows_in - self._rows_out >= self._limits.queue_rows
        ):
            raise Overloaded("The server's queue is full. Send the same request again in a moment.")
        answer = self._loop.create_future()
        self._rows_in += request.rows
        self._waiting.append(_Job(request, answer))
        self._wake.set()
        return answer

    async def close(self) -> None:
        """Finish what is queued."""
        self._closing = True
        self._wake.set()
        await asyncio.to_thread(self._worker.join)

    def _work(self) -> None:
        while self._waiting or not self._closing:
            self._wake.wait()
            self._wake.clear()
            while self._waiting:
                for family, jobs in self._take().items():
                    self._run(family, jobs)

    def _take(self) -> dict[str, list[_Job]]:
        """The longest waiting requests that fit in a batch, by family, in their order of arrival."""
        batches: dict[str, list[_Job]] = {}
        rows = 0
        while self._waiting and (not batches or rows + self._waiting[0].request.rows <= self._limits.batch_rows):
            job = self._waiting.popleft()
            rows += job.request.rows
            batches.setdefault(job.request.family, []).append(job)
        self._rows_out += rows
        return batches

    def _run(self, family: str, jobs: list[_Job]) -> None:
        requests = [job.request for job in jobs]
        started = time.perf_counter()
        outcomes = self._decide(requests)
        seconds = time.perf_counter() - started
        try:
            answered = (outcome for outcome in outcomes if not isinstance(outcome, Exception))
            decisions = (one for predictions in answered for instance in predictions for one in instance)
            self._metrics.batch(family, len(jobs), sum(r.rows for r in requests), seconds, decisions)
        except Exception as error:  # a misshapen decision must not end the only worker
            outcomes = [error] * len(jobs)
        self._loop.call_soon_threadsafe(_deliver, jobs, outcomes)

    def _decide(self, requests: list["Request"]) -> Sequence[_Outcome]:
        try:
            return self._service.decide(requests)
        except Exception as error:
            if len(requests) == 1 or (isinstance(error, RiskweaveError) and error.status == 503):
                return [error] * len(requests)
        # One request may be the cause. Deciding again is safe, since a retry gets the logged decision.
        return [self._decide([request])[0] for request in requests]


def _deliver(jobs: list[_Job], outcomes: Sequence[_Outcome]) -> None:
    for job, outcome in zip(jobs, outcomes, strict=True):
        if job.answer.cancelled():
            continue
        if isinstance(outcome, Exception):
            job.answer.set_exception(outcome)
        else:
            job.answer.set_result(outcome)
