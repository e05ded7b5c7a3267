"""Prometheus metrics. Every label comes from a fixed set, never from a request."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from cxr_screen import __version__
from cxr_screen.screening.results import CardiomegalyResult
from cxr_screen.screening.screener import Screening

_SECONDS = (0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)
_RATIOS = (0.35, 0.42, 0.46, 0.5, 0.525, 0.55, 0.575, 0.6, 0.65, 0.7)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter(
            "cxr_requests",
            "Requests that carried a film, by outcome",
            ["route", "outcome"],
            registry=registry,
        )
        self.request_seconds = Histogram(
            "cxr_request_seconds",
            "Time to answer a request",
            ["route"],
            buckets=_SECONDS,
            registry=registry,
        )
        self.stage_seconds = Histogram(
            "cxr_stage_seconds",
            "Time spent in each stage",
            ["stage"],
            buckets=_SECONDS,
            registry=registry,
        )
        self.stow_instances = Counter(
            "cxr_stow_instances",
            "Instances received by STOW-RS, by outcome",
            ["outcome"],
            registry=registry,
        )
        self.queue_depth = Gauge("cxr_queue_depth", "Films waiting for a worker", registry=registry)
        self.in_flight = Gauge(
            "cxr_requests_in_flight", "Requests admitted and not yet answered", registry=registry
        )
        self.buffered_bytes = Gauge(
            "cxr_buffered_bytes", "Memory reserved for uploads", registry=registry
        )
        self._results = Counter(
            "cxr_results", "Results by class", ["task", "class"], registry=registry
        )
        self._ctr = Histogram(
            "cxr_ctr",
            "Measured cardiothoracic ratios",
            ["view"],
            buckets=_RATIOS,
            registry=registry,
        )
        self._model = Gauge(
            "cxr_model_info",
            "Versions and device in use",
            ["version", "model_version", "device"],
            registry=registry,
        )

    def describe(self, model_version: str, device: str) -> None:
        self._model.labels(__version__, model_version, device).set(1)

    def count(self, screening: Screening) -> None:
        result = screening.result
        self._results.labels(screening.task, result.class_).inc()
        if isinstance(result, CardiomegalyResult):
            self._ctr.labels(result.view.value).observe(result.ctr.value)
