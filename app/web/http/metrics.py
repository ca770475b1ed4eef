"""Prometheus metrics of the HTTP requests that this process has served."""

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector

DURATION_BUCKETS_SECONDS = (0.005, 0.015, 0.05, 0.1, 0.25, 1, 5, 30)


class HttpMetrics:
    """A registry of request counts, request durations and process metrics."""

    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self._request_counter = Counter(
            "meterhound_http_requests",
            "Requests that were answered.",
            ["method", "route", "status"],
            registry=self.registry,
        )
        self._duration_histogram = Histogram(
            "meterhound_http_request_duration_seconds",
            "From a request's headers to the end of its answer.",
            ["method", "route"],
            buckets=DURATION_BUCKETS_SECONDS,
            registry=self.registry,
        )

    def record_request(self, method: str, route: str, status: int, seconds: float) -> None:
        """Count a request to the path template `route`, which took `seconds`."""
        self._request_counter.labels(method, route, status).inc()
        self._duration_histogram.labels(method, route).observe(seconds)
