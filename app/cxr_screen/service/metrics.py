"""Prometheus metrics. Every label comes from a fixed set, never from a request."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import product

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from cxr_screen import __version__
from cxr_screen.findings import FINDINGS
from cxr_screen.library.jobs import Tally

_SECONDS = (0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)
_STAGES = ("upload", "queue", "decode", "inference", "report", "delivery")

Labels = Mapping[str, Iterable[str]]  # each label's every value


class Metrics:
    """A door adds its own with `counter`, `histogram` and `gauge`."""

    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self.stage_seconds = self.histogram(
            "cxr_stage_seconds", "Time spent in each stage", {"stage": _STAGES}
        )
        self.queue_depth = self.gauge("cxr_queue_depth", "Films waiting for a worker")
        self.in_flight = self.gauge(
            "cxr_requests_in_flight", "Requests admitted and not yet answered"
        )
        self.buffered_bytes = self.gauge("cxr_buffered_bytes", "Memory held by films and replies")
        self._model = self.gauge(
            "cxr_model_info", "Versions and device in use", "version", "model_version", "device"
        )
        self._results = self.counter("cxr_results", "Results by class", {"task": (), "class": ()})
        for name, finding in FINDINGS.items():
            for class_ in finding.answers:
                self._results.labels(name, class_)
        self._of_findings = {
            h.name: self.histogram(h.name, h.description, {h.label: h.label_values}, h.buckets)
            for finding in FINDINGS.values()
            for h in finding.histograms
        }

    def counter(self, name: str, description: str, labels: Labels) -> Counter:
        """Every series starts at zero, since `increase` misses the event that creates one."""
        counter = Counter(name, description, list(labels), registry=self.registry)
        for values in product(*labels.values()) if labels else ():
            counter.labels(*values)
        return counter

    def histogram(
        self, name: str, description: str, labels: Labels, buckets: Sequence[float] = _SECONDS
    ) -> Histogram:
        made = Histogram(name, description, list(labels), buckets=buckets, registry=self.registry)
        for values in product(*labels.values()) if labels else ():
            made.labels(*values)
        return made

    def gauge(self, name: str, description: str, *labels: str) -> Gauge:
        return Gauge(name, description, labels, registry=self.registry)

    def describe(self, model_version: str, device: str) -> None:
        self._model.labels(__version__, model_version, device).set(1)

    def count(self, tallies: Iterable[Tally]) -> None:
        for tally in tallies:
            self._results.labels(tally.finding, tally.class_).inc()
            for histogram, label, value in tally.observations:
                self._of_findings[histogram].labels(label).observe(value)
