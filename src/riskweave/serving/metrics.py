"""What Prometheus reads. No label's value comes from a request, so the number of series is bounded."""

import collections
from collections.abc import Callable, Iterable
from functools import cache

from prometheus_client import REGISTRY, CollectorRegistry, Counter, Gauge, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)
_SIZES = tuple(2**power for power in range(12))


class Metrics:
    def __init__(self, versions: Callable[[], dict[str, str]]) -> None:
        self._versions = versions
        self._registry = CollectorRegistry()

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"riskweave_{name}", meaning, labels, registry=self._registry)

        def gauge(name: str, meaning: str, *labels: str) -> Gauge:
            return Gauge(f"riskweave_{name}", meaning, labels, registry=self._registry)

        def histogram(name: str, meaning: str, label: str, buckets: tuple[float, ...]) -> Histogram:
            return Histogram(f"riskweave_{name}", meaning, [label], buckets=buckets, registry=self._registry)

        # Finding a labelled series costs more than updating it, hence the caches.
        self._requests = cache(counter("requests", "Requests answered.", "route", "status").labels)
        self._latency = cache(histogram("request_seconds", "Time to answer.", "route", _SECONDS).labels)
        self._batch_requests = cache(histogram("batch_requests", "Requests a batch.", "family", _SIZES).labels)
        self._batch_rows = cache(histogram("batch_rows", "Rows a batch.", "family", _SIZES).labels)
        self._batch_time = cache(histogram("batch_seconds", "Time a batch.", "family", _SECONDS).labels)
        self._decisions = cache(
            counter("decisions", "Decisions answered, retries too.", "family", "level", "decision").labels
        )
        self._registry.register(self)
        self.queue_requests = gauge("queue_requests", "Requests that wait for a batch.")
        self.queue_rows = gauge("queue_rows", "Rows that wait for a batch.")
        self.refresh_failures = counter("refresh_failures", "Failed refreshes.", "of")

    def request(self, route: str, status: int, seconds: float) -> None:
        self._requests(route, status).inc()
        self._latency(route).observe(seconds)

    def batch(self, family: str, requests: int, rows: int, seconds: float, decisions: Iterable[dict]) -> None:
        self._batch_requests(family).observe(requests)
        self._batch_rows(family).observe(rows)
        self._batch_time(family).observe(seconds)
        counts = collections.Counter((decision["level"], decision["decision"]) for decision in decisions)
        for (level, decision), count in counts.items():
            self._decisions(family, level, decision).inc(count)

    def collect(self) -> Iterable[GaugeMetricFamily]:
        serving = GaugeMetricFamily(
            "riskweave_model_info", "The version that is serving.", labels=["family", "version"]
        )
        for labels in self._versions().items():
            serving.add_metric(labels, 1)
        return [serving]

    def render(self) -> bytes:
        """These, then the process's own and whatever other packages registered."""
        return generate_latest(self._registry) + generate_latest(REGISTRY)
