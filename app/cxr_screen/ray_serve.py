"""The same application as a Ray Serve deployment. deploy/ray-serve.yaml configures it."""

from fastapi import FastAPI
from ray import serve

from cxr_screen.logs import configure_logging
from cxr_screen.main import create_app
from cxr_screen.settings import Settings


def _build() -> FastAPI:
    """Runs in each replica, since a FastAPI app cannot be pickled."""
    configure_logging()
    return create_app(Settings.load())


class _Replica:
    app: FastAPI  # Ray's wrapper sets it

    async def check_health(self) -> None:
        """Ray replaces a replica for which this keeps raising."""
        await self.app.state.service.health.check_ready()


# Ray's access log records paths, which may hold a study's UID.
application = serve.deployment(name="screen", logging_config={"enable_access_log": False})(
    serve.ingress(_build)(_Replica)
).bind()
