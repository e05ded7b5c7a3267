"""The forwarder's metrics and health, and the small HTTP server that shows them."""

import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from prometheus_client import (
    CONTENT_TYPE_LATEST,
    CollectorRegistry,
    Counter,
    Gauge,
    generate_latest,
)

_OUTCOMES = ("done", "failed", "postponed", "gone")
_STALE_SECONDS = 30


class ForwarderStatus:
    def __init__(self) -> None:
        self._registry = CollectorRegistry()
        self._heard: float | None = None
        self._oldest: float | None = None
        self._films = Counter(
            "cxr_forward_films", "Attempts by outcome", ["outcome"], registry=self._registry
        )
        for outcome in _OUTCOMES:
            self._films.labels(outcome)
        self._backlog = self._gauge("backlog", "Films that wait to be forwarded")
        self.stored = self._gauge("stored_films", "Films in the gateway, waiting or not")
        self._gauge("oldest_seconds", "How long the oldest film has waited").set_function(
            lambda: max(time.time() - (self._oldest or time.time()), 0)
        )
        self._gauge("gateway_up", "1 while Orthanc answers").set_function(self.is_healthy)

    def _gauge(self, name: str, description: str) -> Gauge:
        return Gauge(f"cxr_forward_{name}", description, registry=self._registry)

    def count(self, outcome: str) -> None:
        self._films.labels(outcome).inc()

    def report(self, backlog: int, oldest: float | None) -> None:
        """Called each time that Orthanc has told its changes."""
        self._backlog.set(backlog)
        self._heard, self._oldest = time.monotonic(), oldest

    def report_silence(self) -> None:
        self._heard = None

    def is_healthy(self) -> bool:
        """A backlog is no ill health: a restart would not cure it."""
        heard = self._heard
        return heard is not None and time.monotonic() - heard < _STALE_SECONDS

    def _page(self, path: str) -> tuple[int, str, bytes]:
        if path == "/metrics":
            return 200, CONTENT_TYPE_LATEST, generate_latest(self._registry)
        if path != "/health/ready":
            return 404, "text/plain", b"There is /health/ready, and /metrics.\n"
        if self.is_healthy():
            return 200, "text/plain", b"ok\n"
        return 503, "text/plain", b"Orthanc does not answer.\n"

    def serve(self, host: str, port: int) -> None:
        """On threads of its own, so that it can tell of a forwarder that is stuck."""
        page = self._page

        class Handler(BaseHTTPRequestHandler):
            timeout = 10

            def do_GET(self) -> None:
                status, media_type, body = page(self.path.partition("?")[0])
                self.send_response(status)
                self.send_header("Content-Type", media_type)
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, format: str, *args: object) -> None:
                """Probes are not worth a line."""

        server = ThreadingHTTPServer((host, port), Handler)
        threading.Thread(target=server.serve_forever, daemon=True).start()
