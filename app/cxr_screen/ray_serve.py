"""The same application as a Ray Serve deployment. deploy/ray-serve.yaml configures it."""

from typing import Any

from fastapi import FastAPI
from ray import serve
from ray.serve.metrics import Gauge

from cxr_screen.logs import configure_logging
from cxr_screen.main import create_app
from cxr_screen.service.service import Service
from cxr_screen.settings import Settings


def _build() -> FastAPI:
    """Runs in each replica, since a FastAPI app cannot be pickled."""
    configure_logging()
    return create_app(Settings.load())


class _Replica:
    app: FastAPI  # Ray's wrapper sets it

    def __init__(self) -> None:
        self._gauges: dict[str, Gauge] = {}

    def _publish(self, service: Service) -> None:
        """Copies each series to Ray's own metrics port, where one scrape sees every replica."""
        for family in service.metrics.registry.collect():
            for name, labels, value, *_ in family.samples:
                if name.startswith("cxr_") and not name.endswith("_created"):
                    if name not in self._gauges:
                        keys: Any = tuple(labels)  # Ray's annotation allows only one
                        self._gauges[name] = Gauge(name, family.documentation, keys)
                    self._gauges[name].set(value, dict(labels))

    async def check_health(self) -> None:
        """Ray calls this every 10 s, and replaces a replica for which it keeps raising."""
        self._publish(self.app.state.service)
        await self.app.state.service.health.check_ready()


# Ray's access log records paths, which may hold a study's UID.
application = serve.deployment(name="screen", logging_config={"enable_access_log": False})(
    serve.ingress(_build)(_Replica)
).bind()
